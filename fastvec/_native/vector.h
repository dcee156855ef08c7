/* SIMD operations that Cython cannot express. The compiler flags select the vector width. */
#ifndef FASTVEC_VECTOR_H
#define FASTVEC_VECTOR_H
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__AVX512F__)
#define LANES 16
#define EVENS 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30
#define ODDS 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31
#elif defined(__AVX2__)
#define LANES 8
#else
#define LANES 4
#define EVENS 0, 2, 4, 6
#define ODDS 1, 3, 5, 7
#endif
#if LANES > 4
#include <immintrin.h>
#endif

/* The kernel's loops unroll only if each helper is inlined with its constant arguments. */
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline))
#define OP static CYTHON_INLINE

typedef float vec __attribute__((vector_size(4 * LANES)));
typedef int32_t ivec __attribute__((vector_size(4 * LANES)));
/* Unlike memcpy, a store through this type is known to change nothing but floats. */
typedef float unaligned_vec __attribute__((vector_size(4 * LANES), aligned(4)));

OP vec splat(float x) { return x - (vec){0}; }
OP vec load(const float *p) { return *(const unaligned_vec *)p; }
OP void store(float *p, vec v) { *(unaligned_vec *)p = v; }
/* For a vector with several uses. GCC would load it again for each, and loads limit AVX2's dot products. */
OP vec load_once(const float *p) {
    vec v = load(p);
#if LANES == 8
    __asm__("" : "+x"(v));
#endif
    return v;
}
/* p + offset. GCC would keep offset + k * LANES for each k out of the loop, and spill those to the stack. */
OP float *add_offset(const float *p, ptrdiff_t offset) {
    p += offset;
    __asm__("" : "+r"(p));
    return (float *)p;
}
OP void prefetch_for_write(const void *p) { __builtin_prefetch(p, 1); }
OP void prefetch_for_read(const void *p) { __builtin_prefetch(p, 0); }
OP vec select_lanes(ivec mask, vec a, vec b) { return (vec)(((ivec)a & mask) | ((ivec)b & ~mask)); }
/* A NaN becomes `low`, so that a table index made from the result is always in range. */
OP vec clamp(vec v, float low, float high) {
#if LANES == 16
    return _mm512_min_ps(_mm512_max_ps(v, splat(low)), splat(high));
#elif LANES == 8
    return _mm256_min_ps(_mm256_max_ps(v, splat(low)), splat(high));
#else
    v = select_lanes(v > low, v, splat(low));
    return select_lanes(v < high, v, splat(high));
#endif
}
OP vec round_toward_zero(vec v) { return __builtin_convertvector(__builtin_convertvector(v, ivec), vec); }
/* Accurate to about 12 bits, which suffices for a step size. */
OP vec estimate_rsqrt(vec v) {
#if LANES == 16
    return _mm512_rsqrt14_ps(v);
#elif LANES == 8
    return _mm256_rsqrt_ps(v);
#else
    for (int i = 0; i < LANES; i++) v[i] = 1 / __builtin_sqrtf(v[i]);
    return v;
#endif
}

/* The first n lanes, 0 < n <= LANES; the others read as zero and are not written. */
#if LANES == 16
OP vec load_partial(const float *p, int n) { return _mm512_maskz_loadu_ps((1u << n) - 1, p); }
OP void store_partial(float *p, vec v, int n) { _mm512_mask_storeu_ps(p, (1u << n) - 1, v); }
#elif LANES == 8
OP __m256i make_lane_mask(int n) { return (__m256i)((ivec){0, 1, 2, 3, 4, 5, 6, 7} < n); }
/* Masked stores, and masked loads after a store, are slow on AMD's older cores. Half a vector is common. */
OP vec load_partial(const float *p, int n) {
    return n == 4 ? _mm256_zextps128_ps256(_mm_loadu_ps(p)) : _mm256_maskload_ps(p, make_lane_mask(n));
}
OP void store_partial(float *p, vec v, int n) {
    if (n == 4) _mm_storeu_ps(p, _mm256_castps256_ps128(v));
    else if (n == 8) store(p, v);
    else _mm256_maskstore_ps(p, make_lane_mask(n), v);
}
#else
OP vec load_partial(const float *p, int n) {
    return n == 4 ? load(p) : (vec){p[0], n > 1 ? p[1] : 0, n > 2 ? p[2] : 0, 0};
}
OP void store_partial(float *p, vec v, int n) {
    if (n == 4) store(p, v);
    else { p[0] = v[0]; if (n > 1) p[1] = v[1]; if (n > 2) p[2] = v[2]; }
}
#endif

/* The sums of adjacent lanes: a's in the first half of the result, b's in the second. */
#if LANES == 8
OP vec add_pairs(vec a, vec b) { return (vec)_mm256_permute4x64_pd((__m256d)_mm256_hadd_ps(a, b), 0xd8); }
#elif defined(__clang__)
OP vec add_pairs(vec a, vec b) { return __builtin_shufflevector(a, b, EVENS) + __builtin_shufflevector(a, b, ODDS); }
#else
OP vec add_pairs(vec a, vec b) { return __builtin_shuffle(a, b, (ivec){EVENS}) + __builtin_shuffle(a, b, (ivec){ODDS}); }
#endif
OP float sum_lanes(vec v) {
    for (int width = LANES; width > 1; width /= 2) v = add_pairs(v, v);
    return v[0];
}

/* Lane k of the result is the sum of the lanes of v[k]. Overwrites v. */
OP vec sum_each(vec *v) {
#if LANES == 8
    /* Only the last round crosses the 128-bit halves, which is slow. */
#define FOLD(a, b) (_mm256_shuffle_ps(a, b, 0x88) + _mm256_shuffle_ps(a, b, 0xdd))
    vec low = FOLD(FOLD(v[0], v[1]), FOLD(v[2], v[3])), high = FOLD(FOLD(v[4], v[5]), FOLD(v[6], v[7]));
#undef FOLD
    return _mm256_blend_ps(low, high, 0xf0) + _mm256_permute2f128_ps(low, high, 0x21);
#else
    for (int count = LANES / 2; count; count /= 2)
        for (int k = 0; k < count; k++) v[k] = add_pairs(v[2 * k], v[2 * k + 1]);
    return v[0];
#endif
}

/* table[int(position)] in each lane. Sixteen entries fit in registers, which is faster than a gather. */
OP vec lookup16(const float *table, vec position) {
    ivec index = __builtin_convertvector(position, ivec);
#if LANES == 16
    return _mm512_permutexvar_ps((__m512i)index, load(table));
#elif LANES == 8
    return select_lanes(index > 7, _mm256_permutevar8x32_ps(load(table + 8), (__m256i)index),
                  _mm256_permutevar8x32_ps(load(table), (__m256i)index));
#else
    return (vec){table[index[0]], table[index[1]], table[index[2]], table[index[3]]};
#endif
}
/* LANES int8 or float16 values, converted. The compiler does not find the widening loads by itself. */
#if LANES == 16
OP ivec widen_int8(const int8_t *p) { return (ivec)_mm512_cvtepi8_epi32(_mm_loadu_si128((const __m128i *)p)); }
OP vec load_float16(const int16_t *p) { return _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i *)p)); }
#elif LANES == 8
OP ivec widen_int8(const int8_t *p) { return (ivec)_mm256_cvtepi8_epi32(_mm_loadl_epi64((const __m128i *)p)); }
OP vec load_float16(const int16_t *p) {
    vec v; /* Every processor with AVX2 and FMA has F16C, whose intrinsic would need one more compiler flag. */
    __asm__("vcvtph2ps %1, %0" : "=x"(v) : "xm"(_mm_loadu_si128((const __m128i *)p)));
    return v;
}
#else
typedef int8_t bytes4 __attribute__((vector_size(4), aligned(1)));
typedef int16_t shorts4 __attribute__((vector_size(8), aligned(2)));
OP ivec widen_int8(const int8_t *p) {
    return __builtin_convertvector(__builtin_convertvector(*(const bytes4 *)p, shorts4), ivec);
}
OP vec load_float16(const int16_t *p) {
    ivec bits = __builtin_convertvector(*(const shorts4 *)p, ivec);
    /* The product corrects the exponent's bias, also of subnormals. Infinity and NaN keep a full exponent. */
    vec finite = (vec)(bits * 8192 & ~0x70000000) * 0x1p112f;
    return (vec)((ivec)finite | (((bits & 0x7c00) == 0x7c00) & 0x7f800000));
}
#endif
OP vec load_int8(const int8_t *p) { return __builtin_convertvector(widen_int8(p), vec); }

#undef OP
#endif
