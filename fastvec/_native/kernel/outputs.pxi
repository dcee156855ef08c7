# Turns targets into blocks of output rows, by negative sampling or by hierarchical softmax.

# A shared negative sample counts several times, which adds variance in proportion to the learning rate. So
# above BASE_LEARNING_RATE the pool grows in proportion, up to MAX_POOL_GROWTH times, and is replaced faster.
cdef float BASE_LEARNING_RATE = 0.025, MAX_POOL_GROWTH = 4
# All gradients of a block are computed from the same values, so its total weight is limited too.
cdef float MAX_BLOCK_STEP = 1.6


cdef inline float *get_output_row(Worker *w, size_t word) noexcept nogil:
    return get_row(w.model.shape, &w.model.outputs, word)


cdef inline size_t select_bucket(uint64_t bits, uint64_t bucket_count) noexcept nogil:
    return (bits >> 32) * bucket_count >> 32


cdef void draw_negatives(Worker *w) noexcept nogil:
    """Draws a batch without branches, so that its cache misses in the alias table overlap."""
    cdef const uint32_t *table = w.model.negative_table
    cdef int32_t *negatives = w.negatives + (w.drawn_count & w.negative_mask)
    cdef uint64_t bits, state = w.random_state, bucket_count = w.model.vocabulary_size
    cdef uint32_t bucket, keep_mask
    cdef int k
    for k in range(NEGATIVE_BATCH_SIZE):
        bits = next_random(&state)
        bucket = select_bucket(bits, bucket_count)
        keep_mask = -<uint32_t>(<uint32_t>bits < table[2 * <size_t>bucket])
        negatives[k] = (bucket & keep_mask) | (table[2 * <size_t>bucket + 1] & ~keep_mask)
    w.random_state = state
    for k in range(NEGATIVE_BATCH_SIZE):  # The next batch's buckets.
        prefetch_for_read(table + 2 * select_bucket(next_random(&state), bucket_count))
    w.drawn_count += NEGATIVE_BATCH_SIZE


cdef inline void prefetch_negatives(Worker *w, int count) noexcept nogil:
    cdef size_t index = w.prefetched_count, end = w.negative_head + count + NEGATIVE_LOOKAHEAD
    cdef float *row
    while w.drawn_count < end:
        draw_negatives(w)
    while index < end:
        row = get_output_row(w, w.negatives[index & w.negative_mask])
        w.negative_rows[index & w.negative_mask] = row
        prefetch_row(w.model.shape, row)
        index += 1
    w.prefetched_count = index


cdef inline void set_output(
    Block *block, int index, float *row, float label, const float *weights
) noexcept nogil:
    cdef float copied[TILE]
    cdef int i
    memcpy(copied, weights, sizeof(copied))
    for i in range(TILE):
        block.weights[TILE * index + i] = copied[i]
        block.positive_weights[TILE * index + i] = label * copied[i]
    block.rows[index] = row


cdef void mask_accidental_hits(Worker *w, int32_t word, float scale, float *weights) noexcept nogil:
    """Drops a negative sample for the targets that it equals, and only for those."""
    cdef int t, i
    for t in range(w.targets.count):
        if w.targets.words[t] == word:
            for i in range(TILE):
                weights[i] -= scale * w.targets.weights[TILE * t + i]


cdef inline float compute_pool_growth(Worker *w) noexcept nogil:
    return min(MAX_POOL_GROWTH, max(<float>1, w.learning_rate / BASE_LEARNING_RATE))


cdef inline float compute_pool_size(Worker *w, float max_weight) noexcept nogil:
    """Returns the number of shared negative samples that replace word2vec's `max_weight * negative`."""
    cdef const Model *m = &w.model
    cdef float size = max(m.min_pool_size, max_weight * m.negative * m.pool_fraction * compute_pool_growth(w))
    return size * w.variate.variance_ratio


cdef inline int round_pool_size(Worker *w, float size, int target_count) noexcept nogil:
    """With the targets, the pool fills whole pairs of outputs."""
    cdef int rounded = max(1, <int>(size + <float>0.5))
    return w.model.negative if w.model.exact else rounded + ((rounded + target_count) & 1)


cdef inline void advance_pool(Worker *w, float size) noexcept nogil:
    cdef float fraction = max(w.model.refresh_fraction, compute_pool_growth(w) / MAX_POOL_GROWTH)
    cdef int count = w.model.negative if w.model.exact else max(1, <int>(size * fraction + <float>0.5))
    if w.model.control_variate:
        apply_deferred_update(w, count)
    w.negative_head += count


cdef void train_shared_targets(Worker *w, Inputs *inputs) noexcept nogil:
    """Negative sampling for `w.targets`, each of which has a weight for every input."""
    cdef const Model *m = &w.model
    cdef Targets *targets = &w.targets
    cdef float negative_weights[TILE]
    cdef size_t negative, negative_end, mask = w.negative_mask
    cdef int t, i, b, first, index, size, count = targets.count
    cdef int32_t word
    cdef float max_weight = 0
    for i in range(TILE):
        negative_weights[i] = 0
    for t in range(count):
        w.target_filter[targets.words[t] & (FILTER_SIZE - 1)] = 1
        for i in range(TILE):
            negative_weights[i] += targets.weights[TILE * t + i]
    for i in range(TILE):
        max_weight = max(max_weight, negative_weights[i])
    cdef float ideal_size = compute_pool_size(w, max_weight)
    cdef int pool_size = round_pool_size(w, ideal_size, count)
    cdef float scale = <float>m.negative / pool_size
    for i in range(TILE):
        negative_weights[i] *= scale
    prefetch_negatives(w, pool_size)

    # The targets are distributed over the blocks, so that each block mixes positive and negative pairs.
    cdef int remaining = count + pool_size, block_count = (remaining + BLOCK - 1) // BLOCK
    cdef float total_step = w.learning_rate * max_weight * (1 + m.negative)
    if not m.exact:
        block_count = max(block_count, <int>min(remaining // TILE, total_step / MAX_BLOCK_STEP + 1))
    negative, negative_end = w.negative_head, w.negative_head + pool_size
    for b in range(block_count):
        size = remaining
        if b + 1 < block_count:
            size = min(remaining, ((remaining - 1) // (block_count - b) + TILE) & -TILE)
        remaining -= size
        t, index = b, 0
        while t < count:
            set_output(&w.block, index, get_output_row(w, targets.words[t]), 1, targets.weights + TILE * t)
            t, index = t + block_count, index + 1
        first = index
        while negative < negative_end and index < size:
            word = w.negatives[negative & mask]
            set_output(&w.block, index, w.negative_rows[negative & mask], 0, negative_weights)
            if w.target_filter[word & (FILTER_SIZE - 1)]:
                mask_accidental_hits(w, word, scale, w.block.weights + TILE * index)
            negative, index = negative + 1, index + 1
        train_negative_block(w, inputs, index, 0, index - first, negative_weights)
    advance_pool(w, ideal_size)
    for t in range(count):
        w.target_filter[targets.words[t] & (FILTER_SIZE - 1)] = 0


cdef void train_separate_targets(
    Worker *w, Inputs *inputs, const int32_t *targets, const float *weights
) noexcept nogil:
    """Negative sampling in which input i predicts only targets[i], with weights[i]."""
    cdef Block *block = &w.block
    cdef int i, index = 1, separate_count = 1
    cdef float ideal_size = compute_pool_size(w, 1)
    cdef int pool_size = round_pool_size(w, ideal_size, 1)
    cdef float scale = <float>w.model.negative / pool_size
    cdef float negative_weights[TILE]
    cdef float masked_weights[TILE]
    cdef size_t negative
    prefetch_negatives(w, pool_size)
    set_output(block, 0, NULL, 1, weights)
    for i in range(TILE):
        block.separate_rows[i], negative_weights[i] = get_output_row(w, targets[i]), scale * weights[i]
    for negative in range(w.negative_head, w.negative_head + pool_size):
        if index == BLOCK:
            train_negative_block(w, inputs, index, separate_count, index - separate_count, negative_weights)
            index = separate_count = 0
        for i in range(TILE):
            masked_weights[i] = negative_weights[i] * (targets[i] != w.negatives[negative & w.negative_mask])
        set_output(block, index, w.negative_rows[negative & w.negative_mask], 0, masked_weights)
        index += 1
    train_negative_block(w, inputs, index, separate_count, index - separate_count, negative_weights)
    advance_pool(w, ideal_size)


cdef inline int32_t get_link(const Model *m, size_t word, int height, int32_t child_link) noexcept nogil:
    """Returns the link at `height` above `word`. `child_link` is the one below it."""
    if height < PATH_TABLE_WIDTH:
        return m.path_table[word * PATH_TABLE_WIDTH + height]
    return m.tree[m.vocabulary_size + (child_link >> 1)]


cdef inline void add_weights(float *totals, float scale, const float *weights) noexcept nogil:
    cdef float sums[TILE]
    cdef int i
    for i in range(TILE):
        sums[i] = totals[i] + scale * weights[i]
    memcpy(totals, sums, sizeof(sums))


cdef inline void move_weights(float *destination, float *source) noexcept nogil:
    memcpy(destination, source, TILE * sizeof(float))
    memset(source, 0, TILE * sizeof(float))


cdef void train_shared_paths(Worker *w, Inputs *inputs) noexcept nogil:
    """Hierarchical softmax for `w.targets`. A node near the root is one output for all paths through it."""
    cdef const Model *m = &w.model
    cdef Block *top = &w.top_block  # indexed by rank, which is 0 for the root
    cdef float weights[TILE]
    cdef int32_t word, link
    cdef int t, height, rank, count = 0, path_count = 0, root = m.vocabulary_size - 2
    cdef uint32_t top_ranks = 0
    for t in range(w.targets.count):
        word, height = w.targets.words[t], 0
        link = get_link(m, word, 0, 0)
        memcpy(weights, w.targets.weights + TILE * t, sizeof(weights))
        while link >= 0 and root - (link >> 1) >= BLOCK:
            if count == BLOCK:
                train_block(w, inputs, &w.block, count, 0)
                count = 0
            set_output(&w.block, count, get_row(m.shape, &m.nodes, link >> 1), 1 - (link & 1), weights)
            count, height = count + 1, height + 1
            link = get_link(m, word, height, link)
        while link >= 0:
            rank = root - (link >> 1)
            top_ranks |= <uint32_t>1 << rank
            add_weights(top.weights + TILE * rank, 1, weights)
            add_weights(top.positive_weights + TILE * rank, 1 - (link & 1), weights)
            height += 1
            link = get_link(m, word, height, link)
        path_count += 1
        if (path_count + 1) * TILE * w.learning_rate > MAX_BLOCK_STEP or t + 1 == w.targets.count:
            train_block(w, inputs, &w.block, count, 0)
            count = 0
            while top_ranks:
                rank, top_ranks = count_trailing_zeros(top_ranks), top_ranks & (top_ranks - 1)
                w.block.rows[count] = get_row(m.shape, &m.nodes, root - rank)
                move_weights(w.block.weights + TILE * count, top.weights + TILE * rank)
                move_weights(w.block.positive_weights + TILE * count, top.positive_weights + TILE * rank)
                count += 1
            train_block(w, inputs, &w.block, count, 0)
            count = path_count = 0


cdef void train_separate_paths(
    Worker *w, Inputs *inputs, const int32_t *targets, const float *weights
) noexcept nogil:
    """Hierarchical softmax in which input i predicts only targets[i], with weights[i]."""
    cdef const Model *m = &w.model
    cdef Block *block = &w.block
    cdef int32_t links[TILE]
    cdef int i, index, count = 0, height = 0
    for i in range(TILE):
        links[i] = get_link(m, targets[i], 0, 0) if weights[i] else -1
    while count == 0 or (links[0] & links[1] & links[2] & links[3]) >= 0:
        if count == BLOCK:
            train_block(w, inputs, block, count, count)
            count = 0
        for i in range(TILE):
            index = TILE * count + i
            if links[i] >= 0:
                block.separate_rows[index] = get_row(m.shape, &m.nodes, links[i] >> 1)
                block.weights[index] = weights[i]
                block.positive_weights[index] = (1 - (links[i] & 1)) * weights[i]
                links[i] = get_link(m, targets[i], height + 1, links[i])
            else:
                # Staggered addresses, so that these updates do not wait for each other.
                block.separate_rows[index] = w.zeros + (index & 15) * LANES
                block.weights[index] = block.positive_weights[index] = 0
        count, height = count + 1, height + 1
    train_block(w, inputs, block, count, count)


cdef inline void prefetch_target(Worker *w, Py_ssize_t word) noexcept nogil:
    cdef const Model *m = &w.model
    cdef int32_t link
    cdef int height
    if m.outputs.shared != NULL:
        prefetch_row(m.shape, get_output_row(w, word))
    if m.nodes.shared != NULL:
        for height in range(PATH_TABLE_WIDTH):
            link = get_link(m, word, height, 0)
            if link < 0 or m.vocabulary_size - (link >> 1) < CACHED_NODE_COUNT:
                break
            prefetch_row(m.shape, get_row(m.shape, &m.nodes, link >> 1))


cdef inline void predict_targets(Worker *w) noexcept nogil:
    cdef Inputs inputs = Inputs(w.hidden, w.hidden, w.hidden)
    if w.targets.count:
        if w.model.nodes.shared != NULL:
            train_shared_paths(w, &inputs)
        if w.model.outputs.shared != NULL:
            train_shared_targets(w, &inputs)
        w.targets.count = 0


cdef inline void add_target(Worker *w, int32_t word, const float *weights) noexcept nogil:
    memcpy(w.targets.weights + TILE * w.targets.count, weights, TILE * sizeof(float))
    w.targets.words[w.targets.count] = word
    w.targets.count += 1
    if w.targets.count == MAX_TARGETS or w.model.exact:
        predict_targets(w)
