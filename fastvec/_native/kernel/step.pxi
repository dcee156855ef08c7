# The gradient step that all models share: TILE inputs against a block of output rows.

cdef enum:
    TILE = 4
    BLOCK = 32
    # The number of outputs whose dot products with all inputs fill one vector.
    GROUP = LANES // TILE
    # The number of vectors per input in one pass of an update.
    STRIP = 2

cdef struct Shape:
    Py_ssize_t size    # floats per row
    Py_ssize_t last    # offset of the row's last vector, the only one that may be partial
    Py_ssize_t padded  # floats per private row, which is aligned and zero-padded

cdef struct Inputs:
    # Each is TILE private rows. A step writes `sums = initial_sums + update`, and the next one adds to that.
    # If all three are the same, the inputs are updated in place.
    const float *values
    const float *initial_sums
    float *sums

cdef struct Block:
    # An output is one row for all inputs, or a separate row for each. The other arrays are [output][input].
    float *rows[BLOCK]
    float *separate_rows[BLOCK * TILE]
    float weights[BLOCK * TILE]
    float positive_weights[BLOCK * TILE]  # label * weight
    # The last `negative_count` outputs have `baselines`, by input, subtracted from weight * sigmoid.
    int negative_count
    float baselines[LANES]

cdef struct LossAccumulator:
    bint is_enabled
    double loss
    float squares[LANES]  # of all dot products: not finite once training has diverged
    # Over the pairs of a block's negative_count: weight * sigmoid, and weight * sigmoid ** 2.
    float negative_sums[LANES]
    float negative_squares[LANES]

cdef float[2 * BLOCK * TILE] UNIT_STEP = [0] * (BLOCK * TILE) + [1] * (BLOCK * TILE)

# A cubic for each unit interval from -8 to 8, as [power][interval].
cdef float[4][16] SOFTPLUS = np.linalg.solve(
    np.vander([0, 0.25, 0.75, 1], increasing=True),
    np.logaddexp(0, np.add.outer([0, 0.25, 0.75, 1], np.arange(-8, 8))),
).tolist()


cdef inline int count_last_lanes(Shape shape) noexcept nogil:
    # In this form the compiler can prove that the result is not 0.
    return ((shape.size - 1) & (LANES - 1)) + 1


cdef inline Shape make_shape(Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t last = (size - 1) // LANES * LANES
    return Shape(size, last, last + LANES)


cdef inline void compute_softplus(vec x, vec *result) noexcept nogil:
    cdef vec position = clamp(x + splat(8), 0, 15.999999)
    cdef vec fraction = position - round_toward_zero(position)
    cdef int power
    result[0] = lookup16(SOFTPLUS[3], position)
    for power in range(2, -1, -1):
        result[0] = result[0] * fraction + lookup16(SOFTPLUS[power], position)
    result[0] += clamp(x - splat(8), 0, INFINITY)


cdef inline void compute_sigmoid(vec x, vec *result) noexcept nogil:
    """The [7/6] Padé approximant, with an error below 1e-4. It is exactly 0 or 1 for abs(x) >= 10."""
    x = clamp(x, -10, 10)
    cdef vec square = x * x
    cdef vec odd = ((square * splat(0.5) + splat(756)) * square + splat(138600)) * square + splat(4324320)
    cdef vec even = ((square * splat(56) + splat(25200)) * square + splat(1995840)) * square + splat(17297280)
    result[0] = clamp(splat(0.5) + x * odd / even, 0, 1)


cdef inline void load_vector(vec *result, const float *source, int lanes) noexcept nogil:
    """`lanes` is the length of a partial vector, or 0 for a full one, here and below."""
    result[0] = load_partial(source, lanes) if lanes else load(source)


cdef inline void store_vector(float *destination, vec value, int lanes) noexcept nogil:
    if lanes:
        store_partial(destination, value, lanes)
    else:
        store(destination, value)


cdef inline void accumulate_products(
    vec *sums, const float *inputs, Py_ssize_t padded, Block *block, int first, int separate_count,
    Py_ssize_t column, int lanes,
) noexcept nogil:
    cdef int o, i
    cdef vec outputs[GROUP]
    cdef vec value
    for o in range(separate_count, GROUP):
        load_vector(outputs + o, block.rows[first + o] + column, lanes)
    for i in range(TILE):
        value = load_once(inputs + i * padded + column)
        for o in range(GROUP):
            if o < separate_count:
                load_vector(outputs + o, block.separate_rows[TILE * (first + o) + i] + column, lanes)
            sums[TILE * o + i] += outputs[o] * value


cdef inline void compute_dot_products(
    Shape shape, const float *inputs, Block *block, int first, int separate_count, float *dots
) noexcept nogil:
    """Computes GROUP outputs from `first` on, of which the leading `separate_count` have separate rows."""
    cdef vec sums[LANES]
    cdef Py_ssize_t column = 0
    cdef int k
    for k in range(LANES):
        sums[k] = splat(0)
    accumulate_products(
        sums, inputs, shape.padded, block, first, separate_count, shape.last, count_last_lanes(shape)
    )
    while column < shape.last:
        accumulate_products(sums, inputs, shape.padded, block, first, separate_count, column, 0)
        column += LANES
    store(dots + TILE * first, sum_each(sums))


cdef inline void update_strip(
    Inputs inputs, Py_ssize_t padded, Block *block, int count, int separate_count, const float *gradients,
    Py_ssize_t column, int width, int lanes, bint update_rows,
) noexcept nogil:
    """Updates `width` vectors of each row, of which the last has `lanes` lanes."""
    cdef vec values[STRIP][TILE]
    cdef vec sums[STRIP][TILE]
    cdef vec old_row[STRIP]
    cdef vec new_row[STRIP]
    cdef vec gradient
    cdef float *row
    cdef int v, i, o
    for v in range(width):
        for i in range(TILE):
            values[v][i] = load(inputs.values + i * padded + column + v * LANES)
            sums[v][i] = load(inputs.initial_sums + i * padded + column + v * LANES)
    for o in range(separate_count):
        for i in range(TILE):
            row, gradient = block.separate_rows[TILE * o + i] + column, splat(gradients[TILE * o + i])
            for v in range(width):
                load_vector(old_row, row + v * LANES, lanes * (v == width - 1))
                sums[v][i] += gradient * old_row[0]
                if update_rows:
                    new_row[0] = old_row[0] + gradient * values[v][i]
                    store_vector(row + v * LANES, new_row[0], lanes * (v == width - 1))
    for o in range(separate_count, count):
        row = block.rows[o] + column
        for v in range(width):
            load_vector(old_row + v, row + v * LANES, lanes * (v == width - 1))
            new_row[v] = old_row[v]
        for i in range(TILE):
            gradient = splat(gradients[TILE * o + i])
            for v in range(width):
                sums[v][i] += gradient * old_row[v]
                new_row[v] += gradient * values[v][i]
        for v in range(width * update_rows):
            store_vector(row + v * LANES, new_row[v], lanes * (v == width - 1))
    for v in range(width):
        for i in range(TILE):
            store(inputs.sums + i * padded + column + v * LANES, sums[v][i])


cdef inline void apply_gradients(
    Shape shape, Inputs inputs, Block *block, int count, int separate_count, const float *gradients,
    bint update_rows,
) noexcept nogil:
    """sums += gradients.T @ rows and rows += gradients @ values, both from the old values."""
    cdef Py_ssize_t column = 0, padded = shape.padded
    cdef int lanes = count_last_lanes(shape)
    while column + STRIP * LANES <= shape.last:
        update_strip(inputs, padded, block, count, separate_count, gradients, column, STRIP, 0, update_rows)
        column += STRIP * LANES
    if STRIP > 1 and column < shape.last:
        update_strip(inputs, padded, block, count, separate_count, gradients, column, 2, lanes, update_rows)
    else:
        update_strip(inputs, padded, block, count, separate_count, gradients, column, 1, lanes, update_rows)


cdef void run_step(
    Shape shape, Inputs *inputs, Block *block, int count, int separate_count, float learning_rate,
    bint update_rows, LossAccumulator *accumulator,
) noexcept nogil:
    """One descent step on the sum over pairs of weight * (softplus(dot) - label * dot).

    The leading `separate_count` outputs have a separate row for each input. It is 0, 1 or `count`.
    """
    cdef float gradients[BLOCK * TILE]
    cdef vec dots, positive_weight, weight, activation, is_negative, gradient
    cdef vec negative_sums = load(accumulator.negative_sums)
    cdef vec negative_squares = load(accumulator.negative_squares)
    cdef vec squares = load(accumulator.squares), loss = splat(0)
    cdef int o = 0, i
    for o in range(count, count + (-count & (GROUP - 1))):
        block.rows[o] = <float *>inputs.values
        for i in range(TILE):
            block.separate_rows[TILE * o + i] = <float *>inputs.values
            block.weights[TILE * o + i] = block.positive_weights[TILE * o + i] = 0
    # The sigmoid has a loop of its own, so that its long dependency chains overlap.
    o = 0
    while o < count:
        if o >= separate_count:
            compute_dot_products(shape, inputs.values, block, o, 0, gradients)
        elif separate_count == 1:
            compute_dot_products(shape, inputs.values, block, o, 1, gradients)
        else:
            compute_dot_products(shape, inputs.values, block, o, GROUP, gradients)
        o += GROUP
    o = 0
    while o < count:
        dots = load(gradients + TILE * o)
        positive_weight, weight = load(block.positive_weights + TILE * o), load(block.weights + TILE * o)
        compute_sigmoid(dots, &activation)
        is_negative = load(UNIT_STEP + TILE * (BLOCK + o - count + block.negative_count))
        gradient = positive_weight + is_negative * load(block.baselines) - weight * activation
        store(gradients + TILE * o, splat(learning_rate) * gradient)
        negative_sums += is_negative * weight * activation
        negative_squares += is_negative * weight * activation * activation
        squares += dots * dots
        if accumulator.is_enabled:
            compute_softplus(dots, &activation)
            loss += weight * activation - positive_weight * dots
        o += GROUP
    store(accumulator.squares, squares)
    store(accumulator.negative_sums, negative_sums)
    store(accumulator.negative_squares, negative_squares)
    if accumulator.is_enabled:
        accumulator.loss += sum_lanes(loss)
    # Constant arguments specialize the inlined loops.
    if not update_rows:
        apply_gradients(shape, inputs[0], block, count, separate_count, gradients, False)
    elif separate_count == 0:
        apply_gradients(shape, inputs[0], block, count, 0, gradients, True)
    elif separate_count == 1:
        apply_gradients(shape, inputs[0], block, count, 1, gradients, True)
    else:
        apply_gradients(shape, inputs[0], block, count, count, gradients, True)
    inputs.initial_sums = inputs.sums
