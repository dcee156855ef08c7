"""Detects the SIMD levels that the processor and the operating system support."""

cdef extern from *:
    """
    #if defined(__x86_64__)
    #define has_avx2() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    #define has_avx512() (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq"))
    #else
    #define has_avx2() 0
    #define has_avx512() 0
    #endif
    """
    bint has_avx2()
    bint has_avx512()


def detect_simd_levels():
    """Returns the supported SIMD levels, fastest first."""
    return ["avx512"] * bool(has_avx512()) + ["avx2"] * bool(has_avx2()) + ["baseline"]
