# Products of one vector with quantized rows, which are decoded in registers.

from libc.stdint cimport int16_t

from fastvec._native.vector cimport load_float16, load_int8

cdef enum:
    CENTROID_COUNT = 256


cdef inline void accumulate_span(
    vec *totals, const int8_t *codes, Py_ssize_t row_bytes, vec factors, bint is_float16
) noexcept nogil:
    """Adds the products of `factors` with LANES values of each of LANES rows."""
    cdef int row
    for row in range(LANES):
        if is_float16:
            totals[row] += load_float16(<const int16_t *>(codes + row * row_bytes)) * factors
        else:
            totals[row] += load_int8(codes + row * row_bytes) * factors


cdef inline void multiply_rows(
    const int8_t *codes, const float *vector, const float *tail, Py_ssize_t size, float *out, bint is_float16
) noexcept nogil:
    """Multiplies LANES rows. `tail` multiplies their last LANES values, and is 0 where spans cover them."""
    cdef vec[LANES] totals
    cdef Py_ssize_t i, span, row_bytes = size << is_float16, span_bytes = LANES << is_float16
    for i in range(LANES):
        totals[i] = splat(0)
    for span in range(size // LANES):
        for i in range((LANES * span_bytes + 63) // 64):  # An equal share of a later group of rows.
            prefetch_for_read(codes + LANES * (2 * row_bytes + span * span_bytes) + 64 * i)
        accumulate_span(totals, codes + span * span_bytes, row_bytes, load(vector + span * LANES), is_float16)
    if size % LANES:
        accumulate_span(totals, codes + row_bytes - span_bytes, row_bytes, load(tail), is_float16)
    store(out, sum_each(totals))


def multiply_codes(codes, vector):
    """Returns `codes @ vector` in float32. `codes` is a matrix of int8 or float16."""
    if codes.dtype not in (np.int8, np.float16) or codes.ndim != 2 or vector.shape != codes.shape[1:]:
        raise ValueError(f"cannot multiply {codes.dtype} {codes.shape} by a vector of shape {vector.shape}")
    cdef Py_ssize_t i, row, row_count = codes.shape[0], size = codes.shape[1]
    if min(row_count, size) < LANES:
        return codes @ vector.astype(np.float32)
    products = np.empty(row_count, np.float32)
    cdef const int8_t[:, ::1] data = np.require(codes, requirements="CA").view(np.int8)
    cdef const float[::1] factors = np.ascontiguousarray(vector, np.float32)
    cdef float[::1] out = products
    cdef float[LANES] tail
    for i in range(LANES):
        tail[i] = factors[size - LANES + i] if i >= LANES - size % LANES else 0
    with nogil:
        for i in range((row_count + LANES - 1) // LANES):
            row = min(i * LANES, row_count - LANES)  # The last group overlaps the previous one.
            if data.shape[1] == size:
                multiply_rows(&data[row, 0], &factors[0], tail, size, &out[row], False)
            else:
                multiply_rows(&data[row, 0], &factors[0], tail, size, &out[row], True)
    return products


def decode_float16(values):
    """Returns a float16 array as float32, several times faster than NumPy's cast."""
    result = np.empty(values.shape, np.float32)
    flat_values, flat_result = np.require(values, np.float16, "CA").reshape(-1), result.reshape(-1)
    cdef const int16_t[::1] bits = flat_values.view(np.int16)
    cdef float[::1] out = flat_result
    cdef Py_ssize_t span, span_count = out.shape[0] // LANES
    with nogil:
        for span in range(span_count):
            store(&out[span * LANES], load_float16(&bits[span * LANES]))
    flat_result[span_count * LANES :] = flat_values[span_count * LANES :]
    return result


def sum_lookups(const uint8_t[:, ::1] codes, const float[:, ::1] tables):
    """Returns the sum of `tables[j, codes[i, j]]` over j, for each row i."""
    cdef Py_ssize_t row, start, i, size = codes.shape[1]
    if tables.shape[0] != size or tables.shape[1] != CENTROID_COUNT:
        raise ValueError(f"tables has shape {(tables.shape[0], tables.shape[1])}; expected ({size}, 256)")
    sums = np.zeros(codes.shape[0], np.float32)
    cdef float[::1] out = sums
    cdef const float *table
    cdef const uint8_t *code
    cdef float[4] totals
    with nogil:
        for row in range(codes.shape[0]):
            table, code, start = &tables[0, 0], &codes[row, 0], 0
            totals[:] = [0, 0, 0, 0]  # Independent sums hide the latency of addition.
            while start + 4 <= size:
                for i in range(4):
                    totals[i] += table[(start + i) * CENTROID_COUNT + code[start + i]]
                start += 4
            for i in range(start, size):
                totals[0] += table[i * CENTROID_COUNT + code[i]]
            out[row] = (totals[0] + totals[1]) + (totals[2] + totals[3])
    return sums
