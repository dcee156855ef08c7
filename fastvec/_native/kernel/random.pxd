from libc.stdint cimport uint64_t


cdef inline uint64_t next_random(uint64_t *state) noexcept nogil:
    """SplitMix64. Draws depend on a counter only, so the processor can pipeline them."""
    state[0] += 0x9e3779b97f4a7c15ULL
    cdef uint64_t bits = state[0]
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9ULL
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebULL
    return bits ^ (bits >> 31)
