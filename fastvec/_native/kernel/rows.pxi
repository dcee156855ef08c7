# Rows of the shared matrices, and each worker's private copies of the most frequent ("hot") rows.
#
# Cores that write the same row invalidate each other's cache lines at every step, which can halve their
# throughput. So each worker trains copies of the hot rows, and periodically merges its deltas.

# The factor by which all workers together may overshoot a row's update. Each merges from a copy that lacks
# its peers' latest deltas, so with many workers a row oscillates once this reaches pi / 2.
cdef float MAX_MERGE_GAIN = 1.5

cdef struct Matrix:
    float *shared
    const float *lock_factors   # scales each row's updates; may be NULL
    size_t first_hot_row, hot_count
    const int32_t *source_rows  # the shared row of each hot row
    const float *curvatures     # of the loss along each hot row, per corpus token
    float *hot                  # the private rows, then their values at the last merge


cdef inline float *get_row(Shape shape, const Matrix *matrix, size_t row) noexcept nogil:
    cdef size_t rank = row - matrix.first_hot_row
    cdef size_t shared = <size_t>matrix.shared + row * shape.size * sizeof(float)
    cdef size_t private = <size_t>matrix.hot + rank * shape.padded * sizeof(float)
    # Selects with a mask, because a branch would be unpredictable.
    return <float *>(shared ^ ((shared ^ private) & -<size_t>(rank < matrix.hot_count)))


cdef inline float get_lock_factor(const Matrix *matrix, size_t row) noexcept nogil:
    return 1 if matrix.lock_factors == NULL else matrix.lock_factors[row]


cdef inline void prefetch_row(Shape shape, const float *row) noexcept nogil:
    cdef Py_ssize_t column = 0
    while column < shape.size:
        prefetch_for_write(row + column)
        column += 16
    prefetch_for_write(row + shape.size - 1)


cdef inline void add_delta(
    Shape shape, float *row, const float *value, const float *initial, float scale
) noexcept nogil:
    """row += scale * (value - initial), where `value` and `initial` are private rows."""
    cdef Py_ssize_t column = 0
    cdef int lanes = count_last_lanes(shape)
    cdef vec delta
    while column < shape.last:
        delta = load(value + column) - load(initial + column)
        store(row + column, load(row + column) + splat(scale) * delta)
        column += LANES
    delta = load(value + column) - load(initial + column)
    store_partial(row + column, load_partial(row + column, lanes) + splat(scale) * delta, lanes)


cdef inline void add_to_rows(
    Shape shape, float **rows, int count, const float *private, const float *scales
) noexcept nogil:
    cdef Py_ssize_t column = 0
    cdef int k, lanes = count_last_lanes(shape)
    cdef vec value
    while column < shape.last:
        value = load(private + column)
        for k in range(count):
            store(rows[k] + column, load(rows[k] + column) + splat(scales[k]) * value)
        column += LANES
    for k in range(count):
        value = load_partial(rows[k] + column, lanes) + splat(scales[k]) * load(private + column)
        store_partial(rows[k] + column, value, lanes)


cdef inline void add_scaled(Shape shape, float *row, const float *private, float scale) noexcept nogil:
    add_to_rows(shape, &row, 1, private, &scale)


cdef inline void add_rows(Shape shape, float *private, float **rows, int count, float scale) noexcept nogil:
    cdef Py_ssize_t column = 0
    cdef vec total
    cdef int k, lanes = count_last_lanes(shape)
    while column < shape.last:
        total = load(rows[0] + column)
        for k in range(1, count):
            total += load(rows[k] + column)
        store(private + column, load(private + column) + splat(scale) * total)
        column += LANES
    total = load_partial(rows[0] + column, lanes)
    for k in range(1, count):
        total += load_partial(rows[k] + column, lanes)
    store(private + column, load(private + column) + splat(scale) * total)


cdef inline void copy_row(Shape shape, float *value, float *initial, const float *row) noexcept nogil:
    """Copies `row` to two private rows: `value` is trained, and `initial` yields its delta afterwards."""
    cdef Py_ssize_t column = 0
    cdef vec source
    while column < shape.last:
        source = load(row + column)
        store(value + column, source)
        store(initial + column, source)
        column += LANES
    source = load_partial(row + column, count_last_lanes(shape))
    store(value + column, source)
    store(initial + column, source)


cdef inline float compute_merge_weight(float curvature, float peer_count) noexcept nogil:
    """Returns the fraction of a hot row's delta to merge; `curvature` is summed over the merge interval.

    A row that is far from converging contributes its whole delta. One that has converged made the same
    update as each of its peers, so the deltas are averaged.
    """
    cdef float convergence = 1 - 1 / (1 + curvature)
    return min(1, MAX_MERGE_GAIN / (1 + peer_count * convergence))


def compute_merge_weights(const double[::1] curvatures, float peer_count):
    """Returns the fraction of each hot row's delta that a worker merges."""
    return np.array([compute_merge_weight(curvature, peer_count) for curvature in curvatures])


cdef void merge_hot_rows(
    Shape shape, const Matrix *matrix, float cumulative_learning_rate, float peer_count, bint refresh
) noexcept nogil:
    """Adds the private deltas to the shared rows, and with `refresh` copies the shared rows again."""
    cdef float *value
    cdef float *initial
    cdef float *shared
    cdef float weight
    cdef size_t rank
    for rank in range(matrix.hot_count):
        if rank + 8 < matrix.hot_count:
            prefetch_row(shape, matrix.shared + matrix.source_rows[rank + 8] * shape.size)
        value = matrix.hot + rank * shape.padded
        initial = value + matrix.hot_count * shape.padded
        shared = matrix.shared + matrix.source_rows[rank] * shape.size
        if cumulative_learning_rate:
            weight = compute_merge_weight(cumulative_learning_rate * matrix.curvatures[rank], peer_count)
            add_delta(shape, shared, value, initial, weight)
        if refresh:
            copy_row(shape, value, initial, shared)
