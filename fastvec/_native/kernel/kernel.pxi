# The kernel's Python interface.

cdef void *get_address(array) except? NULL:
    return NULL if array is None else <void *><size_t>array.ctypes.data


cdef Matrix make_matrix(source) except *:
    if source is None:
        return Matrix(NULL, NULL, 0, 0, NULL, NULL, NULL)
    return Matrix(
        <float *>get_address(source.values), <float *>get_address(source.lock_factors),
        source.first_hot_row, len(source.source_rows),
        <int32_t *>get_address(source.source_rows), <float *>get_address(source.curvatures), NULL,
    )


cdef InputLayer make_input_layer(source) except *:
    return InputLayer(
        make_matrix(source.item_weights), make_matrix(source.component_weights),
        <int64_t *>get_address(source.component_offsets), <int32_t *>get_address(source.component_rows),
    )


cdef inline Matrix *get_matrix(Model *m, int index) noexcept nogil:
    cdef Matrix *matrices[4]
    matrices[:] = [&m.word_inputs.items, &m.word_inputs.components, &m.outputs, &m.nodes]
    return matrices[index]


cdef void merge_matrices(Model *m, float cumulative_learning_rate, bint refresh) noexcept nogil:
    cdef int index
    for index in range(4):
        merge_hot_rows(m.shape, get_matrix(m, index), cumulative_learning_rate, m.peer_count, refresh)


cdef size_t compute_ring_mask(size_t min_size):
    return (1 << int(min_size).bit_length()) - 1


cdef void init_model_struct(Model *m, problem) except *:
    m.shape, m.vocabulary_size = make_shape(problem.vector_size), problem.vocabulary_size
    m.word_inputs = make_input_layer(problem.word_inputs)
    m.document_inputs = make_input_layer(problem.document_inputs)
    m.outputs, m.nodes = make_matrix(problem.output_weights), make_matrix(problem.node_weights)
    m.negative_table = <uint32_t *>get_address(problem.negative_table)
    m.tree, m.path_table = <int32_t *>get_address(problem.tree), <int32_t *>get_address(problem.path_table)
    m.ids, m.token_count = <int32_t *>get_address(problem.ids), len(problem.ids)
    m.offsets, m.sentence_count = <int64_t *>get_address(problem.offsets), len(problem.offsets) - 1
    m.token_table, m.type_count = <uint32_t *>get_address(problem.token_table), len(problem.token_table) - 1
    m.max_window = problem.max_window
    m.peer_count, m.merge_interval = problem.peer_count, problem.merge_interval
    m.has_documents = problem.document_inputs.component_weights is not None
    m.has_subwords = problem.word_inputs.component_weights is not None
    config = problem.config
    m.skip_gram, m.bag_of_words, m.dbow = config.skip_gram, config.bag_of_words, config.dbow
    m.window, m.shrink_windows, m.cbow_mean = config.window, config.shrink_windows, config.cbow_mean
    m.negative, m.exact, m.frozen = config.negative, config.exact, config.frozen
    m.min_pool_size, m.pool_fraction = config.min_pool_size, config.pool_fraction
    m.refresh_fraction, m.control_variate = config.refresh_fraction, config.control_variate


cdef void allocate_worker_buffers(Worker *w, Arena arena, Py_ssize_t max_chunk_size) except *:
    cdef Model *m = &w.model
    cdef Py_ssize_t span = 2 * m.max_window + MAX_SEGMENT + 1, capacity = max_chunk_size + span
    cdef size_t row_bytes = m.shape.padded * sizeof(float)
    w.words = <int32_t *>arena.allocate(capacity * sizeof(int32_t))
    w.sentence_starts = <int32_t *>arena.allocate(capacity * sizeof(int32_t))
    w.sentence_ends = <int32_t *>arena.allocate(capacity * sizeof(int32_t))
    if m.has_documents:
        w.documents = <int64_t *>arena.allocate(capacity * sizeof(int64_t))
    w.window_mask = <float *>arena.allocate((span + TILE) * sizeof(float)) + m.max_window + TILE
    max_pool_size = MAX_TARGETS * m.negative * m.pool_fraction * MAX_POOL_GROWTH + m.min_pool_size
    w.negative_mask = compute_ring_mask(<size_t>max_pool_size + DEFERRAL_LENGTH + 2 * NEGATIVE_BATCH_SIZE)
    w.negatives = <int32_t *>arena.allocate((w.negative_mask + 1) * sizeof(int32_t))
    w.negative_rows = <float **>arena.allocate((w.negative_mask + 1) * sizeof(float *))
    w.hidden = <float *>arena.allocate((TILE + STREAMS * MAX_SEGMENT) * row_bytes)
    w.variate.output_mean = <float *>arena.allocate(2 * row_bytes)
    w.variate.deferred_update = w.variate.output_mean + m.shape.padded
    w.zeros = <float *>arena.allocate(TILE * row_bytes + 16 * LANES * sizeof(float))
    for index in range(STREAMS):
        w.streams[index].contexts = <WeightedRow *>arena.allocate(span * sizeof(WeightedRow))
        w.streams[index].document.row = <float *>arena.allocate(2 * row_bytes)
    if m.has_subwords:
        w.cache.mask = compute_ring_mask(2 * m.max_window + span + STREAMS * TILE)
        w.cache.rows = <float *>arena.allocate((w.cache.mask + 1) * 2 * row_bytes)
        w.cache.words = <int32_t *>arena.allocate((w.cache.mask + 1) * sizeof(int32_t))
    for index in range(4):
        matrix = get_matrix(m, index)
        matrix.hot = <float *>arena.allocate(matrix.hot_count * 2 * row_bytes)


@cython.final
cdef class Kernel:
    """Trains a validated `fastvec.training.problem.TrainingProblem` in place. Each thread needs its own."""
    cdef Worker *worker
    cdef Arena arena
    cdef object problem  # keeps the arrays alive
    cdef Py_ssize_t max_chunk_size

    def __cinit__(self, problem, Py_ssize_t max_chunk_size):
        self.problem, self.max_chunk_size, self.arena = problem, max_chunk_size, Arena()
        self.worker = <Worker *>self.arena.allocate(sizeof(Worker))
        self.worker.accumulator.is_enabled = problem.config.compute_loss
        init_model_struct(&self.worker.model, problem)
        allocate_worker_buffers(self.worker, self.arena, max_chunk_size)

    @property
    def pair_count(self):
        """The pairs of an input and an output row that all steps so far have computed."""
        return self.worker.pair_count

    def train(self, const int64_t[:, ::1] spans, const float[:, ::1] rates, const uint64_t[::1] seeds):
        """Trains chunks, each a span of tokens with its first and last learning rate. Returns losses."""
        cdef Worker *w = self.worker
        cdef Py_ssize_t chunk, count = min(spans.shape[0], rates.shape[0], seeds.shape[0])
        cdef int64_t begin, end
        cdef float cumulative_learning_rate = 0
        for chunk in range(count):
            begin, end = spans[chunk, 0], spans[chunk, 1]
            if not 0 <= begin <= end <= min(w.model.token_count, begin + self.max_chunk_size):
                raise ValueError(f"span ({begin}, {end}) exceeds max_chunk_size or lies outside the corpus")
        losses = np.zeros(count)
        cdef double[::1] loss = losses
        with nogil:
            merge_matrices(&w.model, 0, True)
            for chunk in range(count):
                begin, end, w.accumulator.loss = spans[chunk, 0], spans[chunk, 1], 0
                if begin < end:
                    train_chunk(w, begin, end, rates[chunk, 0], rates[chunk, 1], seeds[chunk])
                loss[chunk] = w.accumulator.loss
                cumulative_learning_rate += (end - begin) * max(rates[chunk, 0], rates[chunk, 1])
                if (chunk + 1) % w.model.merge_interval == 0 or chunk + 1 == count:
                    merge_matrices(&w.model, cumulative_learning_rate, chunk + 1 < count)
                    cumulative_learning_rate = 0
        if not isfinite(sum_lanes(load(w.accumulator.squares))):
            error = FloatingPointError("training diverged: the weights are not finite; use a lower alpha")
            error.parameters = ("alpha",)
            raise error
        return losses


def run_single_step(inputs, outputs, labels, weights, float learning_rate, int separate_count=0):
    """Runs the step on copies of the arrays, for tests. `labels` and `weights` are [output, input].

    Each of the first `separate_count` outputs takes TILE rows of `outputs`, and each later one a single row.
    Returns the new inputs, the new outputs and the loss.
    """
    cdef float[:, ::1] rows = np.array(outputs, np.float32, order="C")
    cdef Shape shape = make_shape(rows.shape[1])
    cdef int o, i, count = rows.shape[0] - (TILE - 1) * separate_count
    if not 0 < count <= BLOCK or separate_count not in (0, 1, count) or np.shape(inputs) != (4, shape.size):
        raise ValueError(f"expected {TILE} inputs and 1 to {BLOCK} outputs of the same size")
    cdef float[:, ::1] hidden = np.pad(np.float32(inputs), [(0, 0), (0, shape.padded - shape.size)])
    cdef Block block
    cdef LossAccumulator accumulator
    memset(&block, 0, sizeof(block))
    memset(&accumulator, 0, sizeof(accumulator))
    accumulator.is_enabled = True
    for o in range(count):
        block.rows[o] = &rows[o + (TILE - 1) * separate_count, 0]
        for i in range(TILE):
            block.separate_rows[TILE * o + i] = &rows[TILE * o + i, 0] if o < separate_count else NULL
            block.weights[TILE * o + i] = weights[o, i]
            block.positive_weights[TILE * o + i] = labels[o, i] * weights[o, i]
    cdef Inputs in_place = Inputs(&hidden[0, 0], &hidden[0, 0], &hidden[0, 0])
    run_step(shape, &in_place, &block, count, separate_count, learning_rate, True, &accumulator)
    return np.asarray(hidden)[:, :shape.size], np.asarray(rows), accumulator.loss
