cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

cdef extern from *:
    void prefetch "__builtin_prefetch"(const void *address) noexcept nogil

cdef enum:
    # Text is compared in 16-byte steps, so every buffer has this many bytes of padding at its end.
    PADDING = 16
    MAX_TOKEN_BYTES = 16 << 20
    # A key is UTF-8, or one of these bytes, which UTF-8 never uses, and then an integer.
    INT64_MARK = 0xFF
    DECIMAL_MARK = 0xFE


@cython.final
cdef class Spans:
    cdef const uint8_t[::1] text
    cdef const uint32_t[::1] edges
    cdef int32_t[::1] id_view
    cdef Py_ssize_t count
    cdef object missing
    cdef readonly object ids
    cdef public object sentence_ends


@cython.final
cdef class WordTable:
    cdef bytearray text_buffer, starts_buffer
    cdef uint32_t[::1] slots
    cdef uint8_t *text
    cdef uint32_t *starts
    cdef Py_ssize_t size
    cdef uint32_t mask

    cdef int32_t lookup_id(self, const uint8_t *word, Py_ssize_t length) noexcept nogil
    cdef void find_all(
        self, const uint8_t *text, const uint32_t *edges, Py_ssize_t count, int32_t *ids
    ) noexcept nogil
