# Loads one chunk into a worker: in-vocabulary tokens only, subsampled, with their sentence boundaries.

cdef inline const uint32_t *get_token_entry(const Model *m, int64_t position) noexcept nogil:
    # The table's last entry drops the token, which also handles an out-of-range id.
    return m.token_table + 2 * min(<size_t><uint32_t>m.ids[position], <size_t>m.type_count)


cdef inline int32_t subsample_token(const Model *m, int64_t position, uint64_t *state) noexcept nogil:
    """Returns the token's row, or -1 if it is dropped. A branch here would be unpredictable."""
    cdef const uint32_t *entry = get_token_entry(m, position)
    return entry[0] | -<uint32_t>(<uint32_t>next_random(state) > entry[1])


cdef Py_ssize_t find_sentence(const Model *m, int64_t position) noexcept nogil:
    cdef Py_ssize_t low = 0, high = m.sentence_count, middle
    while high - low > 1:
        middle = (low + high) // 2
        if m.offsets[middle] <= position:
            low = middle
        else:
            high = middle
    return low


cdef (Py_ssize_t, Py_ssize_t) read_chunk(Worker *w, int64_t begin, int64_t end) noexcept nogil:
    """Returns the range of centre words. Context is read past both ends, so that no pair is lost."""
    cdef const Model *m = &w.model
    cdef Py_ssize_t sentence = find_sentence(m, begin), first = m.max_window, count = m.max_window
    cdef Py_ssize_t start, centres_end, k
    cdef int64_t position = begin, stop
    # Bounds the search for context, so that a long run of dropped tokens is not rescanned for each chunk.
    cdef int64_t max_scan = 1000 * <int64_t>m.max_window
    cdef int32_t row
    cdef int32_t *words = w.words
    cdef uint64_t state = w.random_state
    stop = max(m.offsets[sentence], begin - max_scan, 0)
    while position > stop and first > 0:
        position -= 1
        row = subsample_token(m, position, &state)
        words[first - 1] = row
        first -= row >= 0
    start, position = first, begin
    while True:
        stop = min(m.offsets[sentence + 1], end)
        while position < stop:
            prefetch_for_read(get_token_entry(m, min(position + TOKEN_LOOKAHEAD, end - 1)))
            row = subsample_token(m, position, &state)
            words[count] = row
            count += row >= 0
            position += 1
        centres_end = count
        if position == end:
            stop = min(m.offsets[sentence + 1], end + max_scan, m.token_count)
            while position < stop and count < centres_end + m.max_window:
                row = subsample_token(m, position, &state)
                words[count] = row
                count += row >= 0
                position += 1
        for k in range(start, count):
            w.sentence_starts[k], w.sentence_ends[k] = start, count
        if m.has_documents:
            for k in range(start, count):
                w.documents[k] = sentence
        if position >= end or sentence + 1 == m.sentence_count:
            break
        start, sentence = count, sentence + 1
    w.word_count, w.random_state = count, state
    return m.max_window, centres_end
