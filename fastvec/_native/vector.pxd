from libc.stdint cimport int8_t, int16_t

# Vectors of LANES floats. Declaring `vec` as a float lets Cython pass + - * / on to the C compiler.
# A cdef function cannot return a vec; it stores through a pointer instead.
cdef extern from "vector.h" nogil:
    enum: LANES
    ctypedef float vec

    vec splat(float x)
    vec load(const float *p)
    vec load_once(const float *p)
    void store(float *p, vec v)
    vec load_int8(const int8_t *p)
    vec load_float16(const int16_t *p)
    vec load_partial(const float *p, int n)
    void store_partial(float *p, vec v, int n)
    float *add_offset(const float *p, Py_ssize_t offset)
    void prefetch_for_write(const void *p)
    void prefetch_for_read(const void *p)
    vec clamp(vec v, float low, float high)
    vec round_toward_zero(vec v)
    vec estimate_rsqrt(vec v)
    vec sum_each(vec *v)
    float sum_lanes(vec v)
    vec lookup16(const float *table, vec position)
    int count_trailing_zeros "__builtin_ctz"(unsigned int x)
