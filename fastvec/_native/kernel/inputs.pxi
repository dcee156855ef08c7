# Inputs that are means of several rows: words with n-grams, documents with tags, and CBOW's bags.

cdef enum:
    # The number of vectors of a sliding sum that are held in registers.
    WINDOW_STRIP = 8

cdef struct RowRange:
    const WeightedRow *rows  # rows[0] is at position `begin`
    Py_ssize_t begin, end


cdef inline Py_ssize_t count_rows(const InputLayer *layer, Py_ssize_t item) noexcept nogil:
    if layer.components.shared == NULL:
        return 1
    return (layer.items.shared != NULL) + layer.component_offsets[item + 1] - layer.component_offsets[item]


cdef void gather_input(Shape shape, const InputLayer *layer, Py_ssize_t item, float *value) noexcept nogil:
    """Writes the mean of the item's rows to the private row `value`, and to the row after it."""
    cdef int64_t index = layer.component_offsets[item], end = layer.component_offsets[item + 1]
    cdef float scale = <float>1 / max(1, count_rows(layer, item))
    cdef float *rows[4]
    cdef int k
    memset(value, 0, shape.padded * sizeof(float))
    if layer.items.shared != NULL:
        rows[0] = get_row(shape, &layer.items, item)
        add_rows(shape, value, rows, 1, scale)
    while index + 4 <= end:
        for k in range(4):
            rows[k] = get_row(shape, &layer.components, layer.component_rows[index + k])
        add_rows(shape, value, rows, 4, scale)
        index += 4
    while index < end:
        rows[0] = get_row(shape, &layer.components, layer.component_rows[index])
        add_rows(shape, value, rows, 1, scale)
        index += 1
    memcpy(value + shape.padded, value, shape.padded * sizeof(float))


cdef inline void update_rows(
    Shape shape, const Matrix *matrix, const int32_t *indices, int count, const float *delta
) noexcept nogil:
    """Several rows in one pass, so that their cache misses overlap."""
    cdef float *rows[4]
    cdef float scales[4]
    cdef int k
    for k in range(count):
        rows[k], scales[k] = get_row(shape, matrix, indices[k]), get_lock_factor(matrix, indices[k])
    add_to_rows(shape, rows, count, delta, scales)


cdef void scatter_input(Shape shape, const InputLayer *layer, Py_ssize_t item, float *value) noexcept nogil:
    """Adds the whole delta of `value` to each row, as fastText does, so that their mean changes by it."""
    cdef int64_t index = layer.component_offsets[item], end = layer.component_offsets[item + 1]
    add_scaled(shape, value, value + shape.padded, -1)
    if layer.items.shared != NULL:
        add_scaled(shape, get_row(shape, &layer.items, item), value, get_lock_factor(&layer.items, item))
    while index + 4 <= end:
        update_rows(shape, &layer.components, layer.component_rows + index, 4, value)
        index += 4
    while index < end:
        update_rows(shape, &layer.components, layer.component_rows + index, 1, value)
        index += 1


cdef inline float *get_cache_row(Worker *w, size_t entry) noexcept nogil:
    return w.cache.rows + (entry & w.cache.mask) * 2 * w.model.shape.padded


cdef inline bint is_cached(const WordCache *cache, int32_t word) noexcept nogil:
    cdef size_t entry = cache.index[word & (CACHE_INDEX_SIZE - 1)]
    return cache.oldest <= entry < cache.next and cache.words[entry & cache.mask] == word


cdef inline float *get_word_row(Worker *w, int32_t word) noexcept nogil:
    """Returns the row to train for `word`. It stays valid until `evict_words`."""
    cdef WordCache *cache = &w.cache
    if not w.model.has_subwords:
        return get_row(w.model.shape, &w.model.word_inputs.items, word)
    if not is_cached(cache, word):
        gather_input(w.model.shape, &w.model.word_inputs, word, get_cache_row(w, cache.next))
        cache.words[cache.next & cache.mask], cache.index[word & (CACHE_INDEX_SIZE - 1)] = word, cache.next
        cache.next += 1
    return get_cache_row(w, cache.index[word & (CACHE_INDEX_SIZE - 1)])


cdef inline float get_word_lock_factor(const Model *m, int32_t word) noexcept nogil:
    # For a cached word, scatter_input applies the factors.
    return 1 if m.has_subwords else get_lock_factor(&m.word_inputs.items, word)


cdef inline void evict_words(Worker *w, size_t capacity) noexcept nogil:
    cdef WordCache *cache = &w.cache
    cdef int32_t word
    while cache.next - cache.oldest > capacity:
        if not w.model.frozen:
            word = cache.words[cache.oldest & cache.mask]
            scatter_input(w.model.shape, &w.model.word_inputs, word, get_cache_row(w, cache.oldest))
        cache.oldest += 1


cdef inline void prefetch_component_lists(const InputLayer *layer, const int32_t *words) noexcept nogil:
    """A word's rows can be prefetched only once their list is in the cache, and the list after its offset."""
    cdef const int32_t *rows = layer.component_rows + layer.component_offsets[words[TILE]]
    prefetch_for_read(rows)
    prefetch_for_read(rows + 16)
    prefetch_for_read(layer.component_offsets + words[2 * TILE])


cdef inline void prefetch_word(Worker *w, int32_t word) noexcept nogil:
    cdef const InputLayer *layer = &w.model.word_inputs
    cdef Shape shape = w.model.shape
    cdef int64_t index
    cdef size_t row
    prefetch_row(shape, get_row(shape, &layer.items, word))
    if w.model.has_subwords:
        for index in range(layer.component_offsets[word], layer.component_offsets[word + 1]):
            row = layer.component_rows[index]
            # Hot rows are in the cache already.
            if row - layer.components.first_hot_row >= layer.components.hot_count:
                prefetch_row(shape, layer.components.shared + row * shape.size)


cdef inline void accumulate_strip(
    vec *sums, WeightedRow term, float sign, Py_ssize_t column, int width, int lanes
) noexcept nogil:
    cdef vec value
    cdef const float *row = add_offset(term.row, column)
    cdef int v
    for v in range(width):
        load_vector(&value, row + v * LANES, lanes * (v == width - 1))
        sums[v] += splat(term.weight) * (splat(sign) * value)


cdef inline void sum_window_strip(
    RowRange sources, RowRange destinations, WeightedRow bias, Py_ssize_t radius, bint accumulate,
    Py_ssize_t column, int width, int lanes,
) noexcept nogil:
    cdef vec window[WINDOW_STRIP]
    cdef vec value, total
    cdef WeightedRow centre, destination
    cdef Py_ssize_t index, source, offset, source_count = sources.end - sources.begin
    cdef int v
    for v in range(width):
        window[v] = splat(0)
    accumulate_strip(window, bias, 1, column, width, lanes)
    for source in range(min(destinations.begin + radius, sources.end) - sources.begin):
        accumulate_strip(window, sources.rows[source], 1, column, width, lanes)
    for index in range(destinations.end - destinations.begin):
        source, destination = destinations.begin + index - sources.begin, destinations.rows[index]
        if source + radius < source_count:
            accumulate_strip(window, sources.rows[source + radius], 1, column, width, lanes)
        centre = sources.rows[source] if 0 <= source < source_count else WeightedRow(bias.row, 0)
        centre.row, destination.row = add_offset(centre.row, column), add_offset(destination.row, column)
        for v in range(width):
            offset = v * LANES
            load_vector(&value, centre.row + offset, lanes * (v == width - 1))
            total = window[v] - splat(centre.weight) * value
            if accumulate:
                load_vector(&value, destination.row + offset, lanes * (v == width - 1))
                value += splat(destination.weight) * total
                store_vector(destination.row + offset, value, lanes * (v == width - 1))
            else:
                store(destination.row + offset, splat(destination.weight) * total)
        if source >= radius:
            accumulate_strip(window, sources.rows[source - radius], -1, column, width, lanes)


cdef inline void sum_windows(
    Shape shape, RowRange sources, RowRange destinations, WeightedRow bias, Py_ssize_t radius, bint accumulate
) noexcept nogil:
    """Sets each destination to its weight * (bias + the weighted sources at a distance of 1 to `radius`).

    With `accumulate`, adds that instead. The sum slides, so the cost per row does not depend on `radius`.
    """
    cdef Py_ssize_t column = 0
    while column + WINDOW_STRIP * LANES <= shape.last:
        sum_window_strip(sources, destinations, bias, radius, accumulate, column, WINDOW_STRIP, 0)
        column += WINDOW_STRIP * LANES
    cdef int width = (shape.padded - column) // LANES, lanes = count_last_lanes(shape)
    # The width must be a constant for the sums to stay in registers.
    if width == 1:
        sum_window_strip(sources, destinations, bias, radius, accumulate, column, 1, lanes)
    elif width == 2:
        sum_window_strip(sources, destinations, bias, radius, accumulate, column, 2, lanes)
    elif width == 3:
        sum_window_strip(sources, destinations, bias, radius, accumulate, column, 3, lanes)
    elif width == 4:
        sum_window_strip(sources, destinations, bias, radius, accumulate, column, 4, lanes)
    elif width == 5:
        sum_window_strip(sources, destinations, bias, radius, accumulate, column, 5, lanes)
    elif width == 6:
        sum_window_strip(sources, destinations, bias, radius, accumulate, column, 6, lanes)
    elif width == 7:
        sum_window_strip(sources, destinations, bias, radius, accumulate, column, 7, lanes)
    else:
        sum_window_strip(sources, destinations, bias, radius, accumulate, column, 8, lanes)
