"""Row normalization in one pass over a matrix, where NumPy needs two."""

from cpython cimport buffer
from libc.math cimport sqrt
from libc.string cimport memset, strcmp

from fastvec._native.vector cimport LANES, load, splat, sum_lanes, vec


cdef inline float compute_inverse_norm(const float* row, Py_ssize_t size) noexcept nogil:
    cdef vec even = splat(0), odd = even
    cdef Py_ssize_t i, start = 0
    while start + 2 * LANES <= size:
        even += load(row + start) * load(row + start)
        odd += load(row + start + LANES) * load(row + start + LANES)
        start += 2 * LANES
    cdef float total = sum_lanes(even + odd)
    for i in range(start, size):
        total += row[i] * row[i]
    return 1 / sqrt(total) if total else 0


cdef void scale_rows(const float* rows, float* out, Py_ssize_t value_count, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i, start = 0
    cdef float scale, next_scale = compute_inverse_norm(rows, size) if value_count else 0
    while start < value_count:
        scale = next_scale
        if start + size < value_count:  # Its square root and division overlap the stores of this row.
            next_scale = compute_inverse_norm(rows + start + size, size)
        for i in range(start, start + size):
            out[i] = rows[i] * scale
        start += size


cdef inline bint is_native(Py_buffer* view) noexcept:
    # NumPy's format for unaligned float32 is "=f".
    return view.ndim > 0 and strcmp(view.format, "f") == 0 and buffer.PyBuffer_IsContiguous(view, b"C")


def normalize_rows(vectors, out):
    """Writes the unit rows of `vectors` to `out`, which has its shape and may be `vectors` itself.

    Returns False, and writes nothing, unless both are aligned and C-contiguous float32.
    """
    # Two typed memoryviews would cost more than normalizing one vector.
    cdef Py_buffer source, target
    buffer.PyObject_GetBuffer(vectors, &source, buffer.PyBUF_RECORDS_RO)
    memset(&target, 0, sizeof(target))
    try:
        buffer.PyObject_GetBuffer(out, &target, buffer.PyBUF_RECORDS)
        if not (is_native(&source) and is_native(&target) and source.len == target.len):
            return False
        with nogil:
            scale_rows(<float*>source.buf, <float*>target.buf, source.len // 4, source.shape[source.ndim - 1])
        return True
    finally:
        buffer.PyBuffer_Release(&source)
        buffer.PyBuffer_Release(&target)
