"""Records of word2vec's binary format: a key, a space, then float32 values."""

from libc.stdint cimport uint32_t
from libc.string cimport memchr, memcpy


cdef inline bint copy_finite(void* target, const void* source, Py_ssize_t size) noexcept nogil:
    cdef uint32_t bits, flags = 0
    cdef Py_ssize_t i
    for i in range(size):
        memcpy(&bits, <const char*>source + 4 * i, 4)
        memcpy(<char*>target + 4 * i, &bits, 4)
        flags |= (bits & 0x7F800000U) + 0x00800000U  # Only the exponent of NaN and infinity carries.
    return not flags >> 31


cdef inline int count_outliers(const void* values, Py_ssize_t size) noexcept nogil:
    """Counts nonzero magnitudes outside [2^-34, 2^30): 3 in 4 of misaligned floats, and few real ones."""
    cdef uint32_t bits
    cdef int count = 0, i
    for i in range(size):
        memcpy(&bits, <const char*>values + 4 * i, 4)
        count += (bits << 1 != 0) & (((bits >> 23) & 255) - 93 >= 64)
    return count


cdef Py_ssize_t find_key_suffix(
    const unsigned char* values, Py_ssize_t size, Py_ssize_t max_length, const float* previous, bint no_key
) noexcept nogil:
    """Returns the number of bytes at `values` that belong to a key with a space in it, or 0.

    The format cannot mark such a key. The evidence is text that ends in a space, after which the floats
    have far fewer outliers than they have at `values`. The `previous` row gives the usual outlier count.
    With `no_key`, the record starts with a space, which is more evidence.
    """
    cdef Py_ssize_t i
    cdef int usual, evidence
    for i in range(max_length):
        if values[i] == c" ":
            usual = count_outliers(previous, size) if previous != NULL else 0
            evidence = count_outliers(values, size) + (no_key and i == 0)
            if evidence > 2 * (usual + count_outliers(values + i + 1, size)):
                return i + 1
        elif values[i] < c" " and values[i] != c"\t" and values[i] != c"\n":
            break
    return 0


def parse_records(const unsigned char[::1] data, float[:, ::1] out, unsigned char[::1] keys, bint is_final):
    """Copies complete records to `out`, and their keys, each followed by a space, to `keys`.

    Returns the row count, the bytes consumed, the bytes of keys, and why the next record is invalid or "".
    Unless `is_final`, a record is consumed only if `data` has the lookahead for `find_key_suffix`.
    """
    cdef Py_ssize_t row = 0, consumed = 0, key_bytes = 0, start, end, length, suffix = 0, size = out.shape[1]
    cdef Py_ssize_t total = data.shape[0], lookahead = min(4 * size, 256)
    cdef const unsigned char* space
    cdef bint is_finite = True
    if keys.shape[0] < total:
        raise ValueError("keys is shorter than data")
    with nogil:
        while row < out.shape[0]:
            start = consumed
            while start < total and data[start] == c"\n":  # The C tool writes one after each row.
                start += 1
            space = <const unsigned char*>memchr(&data[start], c" ", total - start)
            if space == NULL:
                break
            length = space + 1 - &data[start]
            end = start + length + 4 * size
            if end + (0 if is_final else lookahead) > total:
                break
            suffix = find_key_suffix(
                space + 1, size, min(lookahead, total - end), &out[row - 1, 0] if row else NULL, length == 1
            )
            is_finite = copy_finite(&out[row, 0], space + 1, size)
            if suffix or not is_finite:
                break
            memcpy(&keys[key_bytes], &data[start], length)
            row, consumed, key_bytes = row + 1, end, key_bytes + length
    problem = "" if is_finite else "contains NaN or infinity"
    if suffix:
        key = bytes(data[start : start + length + suffix - 1]).decode("utf-8", "replace")
        problem = f"has the key {key!r}; the binary format cannot store a space in a key, so export as text"
    return row, consumed, key_bytes, problem


def format_records(const unsigned char[::1] keys, const float[:, ::1] rows, unsigned char[::1] out):
    """Writes a record for each row and each line of `keys` to `out`. Returns the bytes written."""
    cdef Py_ssize_t row, length, start = 0, written = 0, size = rows.shape[1]
    cdef const unsigned char* end
    if out.shape[0] < keys.shape[0] + 4 * size * rows.shape[0]:
        raise ValueError("out is too small")
    with nogil:
        for row in range(rows.shape[0]):
            end = <const unsigned char*>memchr(&keys[start], c"\n", keys.shape[0] - start)
            if end == NULL:
                break
            length = end - &keys[start]
            memcpy(&out[written], &keys[start], length)
            out[written + length] = c" "
            memcpy(&out[written + length + 1], &rows[row, 0], 4 * size)
            start, written = start + length + 1, written + length + 1 + 4 * size
    return written
