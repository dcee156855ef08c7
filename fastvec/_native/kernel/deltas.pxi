# The row deltas that replicas exchange, quantized to one byte per value and one scale per row.
#
# fastvec.distributed.delta_codec validates the shapes.

# Adding this leaves a small number, rounded, in a float's lowest bits. Unlike a cast, it is defined for NaN.
cdef float ROUNDING_BIAS = 1.5 * 2 ** 23
cdef float MIN_DELTA = 1e-30  # whose inverse is still finite

cdef union FloatBits:
    float number
    uint32_t bits


cdef inline float quantize_delta(
    const float *current, const float *previous, Py_ssize_t size, int8_t *codes
) noexcept nogil:
    """Returns the scale: 0 if the row is unchanged, and not finite if it has diverged."""
    cdef FloatBits value, maximum
    cdef Py_ssize_t column
    cdef float bias = ROUNDING_BIAS
    maximum.bits = 0
    for column in range(size):
        value.number = current[column] - previous[column]
        maximum.bits = max(maximum.bits, value.bits & 0x7fffffffu)
    if maximum.number < MIN_DELTA:
        return 0
    cdef float inverse = 127 / maximum.number
    for column in range(size):
        value.number = (current[column] - previous[column]) * inverse + bias
        codes[column] = <int8_t>value.bits
    return maximum.number / 127


def extract_deltas(
    float[:, ::1] values, const float[:, ::1] synced, const int32_t[::1] owned_rows,
    int32_t[::1] rows, float[::1] scales, int8_t[:, ::1] codes,
):
    """Quantizes the deltas of the changed rows, resets those rows to `synced`, and returns their number."""
    cdef Py_ssize_t index, row, count = 0, size = values.shape[1]
    with nogil:
        for index in range(owned_rows.shape[0]):
            row = owned_rows[index]
            rows[count] = row
            scales[count] = quantize_delta(&values[row, 0], &synced[row, 0], size, &codes[count, 0])
            if scales[count] != 0:
                memcpy(&values[row, 0], &synced[row, 0], size * sizeof(float))
                count += 1
    return count


def encode_deltas(const float[:, ::1] deltas, float[::1] scales, int8_t[:, ::1] codes):
    cdef const float[::1] zeros = np.zeros(deltas.shape[1], np.float32)
    cdef Py_ssize_t row
    with nogil:
        for row in range(deltas.shape[0]):
            scales[row] = quantize_delta(&deltas[row, 0], &zeros[0], deltas.shape[1], &codes[row, 0])


def apply_deltas(
    float[:, ::1] values, const int32_t[::1] rows, const float[::1] scales, const int8_t[:, ::1] codes,
    float[:, ::1] mirror,
):
    """Adds the deltas to `values`, and copies each updated row to `mirror` unless that is None."""
    cdef Py_ssize_t index, column, size = values.shape[1]
    cdef bint has_mirror = mirror is not None
    cdef float *row
    cdef const int8_t *code
    cdef float scale
    with nogil:
        for index in range(rows.shape[0]):
            row, code, scale = &values[rows[index], 0], &codes[index, 0], scales[index]
            for column in range(size):
                row[column] += scale * code[column]
            if has_mirror:
                memcpy(&mirror[rows[index], 0], row, size * sizeof(float))
