# A control variate for the shared negative samples, so that a smaller pool has the same variance.
#
# The gradient of a negative pair is sigmoid * partner. With b the mean sigmoid, the step applies only
# (sigmoid - b) * partner, and the rest is applied from averages, with the same expectation: an input gets
# b * (the mean negative sample), and b * input is divided among the samples of the following steps.

cdef enum:
    ESTIMATE_INTERVAL = 16  # steps
    AVERAGE_LENGTH = 128    # blocks
    DEFERRAL_LENGTH = 64    # samples, among which the outputs' deferred update is divided

cdef float MIN_VARIANCE_RATIO = 0.35


cdef void reset_control_variate(Worker *w) noexcept nogil:
    """Estimates start anew in each chunk, so that its result does not depend on the worker's history."""
    w.variate = ControlVariate(w.variate.output_mean, w.variate.deferred_update, 0, 1, 0, 0, 0)
    memset(w.variate.output_mean, 0, 2 * w.model.shape.padded * sizeof(float))
    store(w.accumulator.negative_sums, splat(0))
    store(w.accumulator.negative_squares, splat(0))


cdef inline void apply_output_mean(
    Shape shape, ControlVariate *variate, Inputs inputs, const float *weights, float step, const float *sample
) noexcept nogil:
    """Subtracts step * weights[i] * output_mean from input i, and defers the outputs' counterpart."""
    cdef float *deferred_update = variate.deferred_update
    cdef float *output_mean = variate.output_mean
    variate.block_count += 1
    variate.total_weight += weights[0] + weights[1] + weights[2] + weights[3]
    cdef float rate = <float>1 / min(variate.block_count, <int>AVERAGE_LENGTH)
    cdef Py_ssize_t offset, column = 0
    cdef vec mean, deferred, value
    cdef int i
    while column < shape.padded:
        mean, deferred = load(output_mean + column), load(deferred_update + column)
        for i in range(TILE):
            offset = i * shape.padded + column
            store(inputs.sums + offset, load(inputs.sums + offset) - splat(step * weights[i]) * mean)
            # In this order, because an input that is updated in place is biased without its mean term.
            deferred -= splat(step * weights[i]) * load(inputs.values + offset)
        store(deferred_update + column, deferred)
        load_vector(&value, sample + column, count_last_lanes(shape) * (column == shape.last))
        store(output_mean + column, mean + splat(rate) * (value - mean))
        column += LANES


cdef void train_negative_block(
    Worker *w, Inputs *inputs, int count, int separate_count, int negative_count, const float *weights
) noexcept nogil:
    """Trains `w.block`, which ends with `negative_count` samples. Each has `weights`, unless it is masked."""
    cdef float totals[TILE]
    cdef int i
    for i in range(LANES):
        w.block.baselines[i] = w.variate.baseline * weights[i & (TILE - 1)]
    for i in range(TILE):
        totals[i] = negative_count * weights[i]
    w.block.negative_count = negative_count
    train_block(w, inputs, &w.block, count, separate_count)
    w.block.negative_count = 0
    cdef float step = w.learning_rate * w.variate.baseline
    if w.model.control_variate and negative_count:
        apply_output_mean(w.model.shape, &w.variate, inputs[0], totals, step, w.block.rows[count - 1])


cdef inline void estimate_baseline(Worker *w) noexcept nogil:
    cdef float total = sum_lanes(load(w.accumulator.negative_sums))
    cdef float squares = sum_lanes(load(w.accumulator.negative_squares))
    if squares > 0:
        w.variate.baseline = total / w.variate.total_weight
        w.variate.variance_ratio = max(MIN_VARIANCE_RATIO, 1 - w.variate.baseline * total / squares)


cdef void apply_deferred_update(Worker *w, size_t count) noexcept nogil:
    """Ends a step: the pool's first `count` samples get a fraction each. DEFERRAL_LENGTH of them get all."""
    cdef float *update = w.variate.deferred_update
    cdef float fraction = <float>1 / max(count, <size_t>DEFERRAL_LENGTH)
    cdef size_t negative
    if w.variate.baseline and not w.model.frozen:
        for negative in range(w.negative_head, w.negative_head + count):
            add_scaled(w.model.shape, w.negative_rows[negative & w.negative_mask], update, fraction)
        add_scaled(w.model.shape, update, update, -fraction * count)
    w.variate.step_count += 1
    if w.variate.step_count % ESTIMATE_INTERVAL == 0:
        estimate_baseline(w)
