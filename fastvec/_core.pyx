"""The Hogwild loop: segments of adjacent centre words, in rotation from distant parts of a chunk.

This file is compiled once per SIMD level. It validates nothing; fastvec.training.problem does.
"""

cimport cython
from libc.math cimport INFINITY, isfinite
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from fastvec._native.kernel.random cimport next_random
from fastvec._native.vector cimport (
    LANES, add_offset, clamp, count_trailing_zeros, load, load_once, load_partial, lookup16,
    prefetch_for_read, prefetch_for_write, round_toward_zero, splat, store, store_partial, sum_each,
    sum_lanes, vec,
)

import numpy as np

include "_native/kernel/step.pxi"
include "_native/kernel/rows.pxi"
include "_native/kernel/state.pxi"
include "_native/kernel/inputs.pxi"
include "_native/kernel/control_variate.pxi"
include "_native/kernel/outputs.pxi"
include "_native/kernel/tokens.pxi"

cdef enum:
    # Skip-gram keeps a radius for this many rounds, so that its loop lengths are predictable.
    RADIUS_ROUNDS = 2

# Bounds the product of the learning rate and the length of a CBOW segment, whose updates add up.
cdef float MAX_SEGMENT_STEP = 0.4
cdef float[TILE] FIRST_INPUT_ONLY = [1, 0, 0, 0]


cdef void draw_radius(Worker *w) noexcept nogil:
    """Draws word2vec's random window radius. A segment shares it, so that its contexts span few rows."""
    cdef const Model *m = &w.model
    # The golden-ratio sequence is uniform too, and keeps the number of pairs per epoch nearly constant.
    w.radius_phase += 0x9e3779b97f4a7c15ULL
    cdef double fraction = (w.radius_phase >> 11) / 9007199254740992.0
    cdef int distance, radius = m.max_window
    if m.shrink_windows:
        radius = <int>min(<double>radius, m.window * fraction + 1)
    for distance in range(min(radius, w.radius) + 1, max(radius, w.radius) + 1):
        w.window_mask[distance] = w.window_mask[-distance] = distance <= radius
    w.radius = radius


cdef inline void advance_stream(Worker *w, Stream *stream, Py_ssize_t max_length) noexcept nogil:
    """Selects the stream's next segment, which is empty at its end."""
    cdef Py_ssize_t position, first = stream.stop, stop = min(first + max_length, stream.end)
    if first < stop:
        if not w.model.skip_gram or w.model.has_documents:
            stop = min(stop, w.sentence_ends[first])
        # A segment's gradients are all computed from the same weights, so a run of one word would overshoot.
        for position in range(first + 1, stop):
            if w.words[position] == w.words[position - 1]:
                stop = position
                break
        stream.low = max(w.sentence_starts[first], first - w.radius)
        stream.high = min(w.sentence_ends[stop - 1], stop + w.radius)
    stream.first, stream.stop = first, stop


cdef inline void prefetch_rows(
    Worker *w, Py_ssize_t input_position, Py_ssize_t target_position
) noexcept nogil:
    if w.model.has_subwords and input_position + 2 * TILE < w.word_count:
        prefetch_component_lists(&w.model.word_inputs, w.words + input_position)
    if input_position < w.word_count:
        prefetch_word(w, w.words[input_position])
    if w.model.nodes.shared != NULL and target_position + TILE < w.word_count:
        prefetch_for_read(w.model.path_table + <size_t>w.words[target_position + TILE] * PATH_TABLE_WIDTH)
    if target_position < w.word_count:
        prefetch_target(w, w.words[target_position])


cdef void train_skip_gram(Worker *w, const Stream *stream) noexcept nogil:
    """Each centre word of the segment predicts its context words."""
    cdef Shape shape = w.model.shape
    cdef float *initial = w.hidden + TILE * shape.padded
    cdef const int32_t *centres = w.words + stream.first
    cdef const int32_t *starts = w.sentence_starts + stream.first
    cdef float *rows[TILE]
    cdef float weights[TILE]
    cdef Py_ssize_t position, i, length = stream.stop - stream.first
    cdef bint needs_mask = length < TILE or starts[0] != starts[TILE - 1]
    for i in range(length):
        prefetch_rows(w, stream.first + i + TILE, stream.first + i + TILE + w.model.max_window)
        rows[i] = get_word_row(w, centres[i])
        copy_row(shape, w.hidden + i * shape.padded, initial + i * shape.padded, rows[i])
    for position in range(stream.low, stream.high):
        if length > 1 or position != stream.first:
            memcpy(weights, w.window_mask + (stream.first - position), sizeof(weights))
            if needs_mask:
                for i in range(TILE):
                    weights[i] *= (i < length) & (starts[i] == w.sentence_starts[position])
            add_target(w, w.words[position], weights)
    predict_targets(w)
    for i in range(0 if w.model.frozen else length):
        add_delta(
            shape, rows[i], w.hidden + i * shape.padded, initial + i * shape.padded,
            get_word_lock_factor(&w.model, centres[i]),
        )
    evict_words(w, 0)


cdef void gather_bags(Worker *w, Stream *stream, float *sizes) noexcept nogil:
    """Computes the bag of each centre word of the segment, and in `sizes` its number of rows."""
    cdef const Model *m = &w.model
    cdef WeightedRow *contexts = stream.contexts
    cdef Py_ssize_t i, centre, count = stream.high - stream.low, radius = w.radius
    if m.has_documents:
        gather_input(m.shape, &m.document_inputs, w.documents[stream.first], stream.document.row)
        stream.document.weight = count_rows(&m.document_inputs, w.documents[stream.first])
    cdef float size = stream.document.weight
    for i in range(count):
        contexts[i].row = get_word_row(w, w.words[stream.low + i])
        contexts[i].weight = count_rows(&m.word_inputs, w.words[stream.low + i])
    for i in range(min(stream.first - stream.low + radius, count)):
        size += contexts[i].weight
    for i in range(stream.stop - stream.first):
        centre = stream.first - stream.low + i
        if centre + radius < count:
            size += contexts[centre + radius].weight
        sizes[i] = size - contexts[centre].weight
        stream.bags[i].weight = 1 / max(sizes[i], <float>1) if m.cbow_mean else 1
        if centre >= radius:
            size -= contexts[centre - radius].weight
    sum_windows(
        m.shape, RowRange(contexts, stream.low, stream.high),
        RowRange(&stream.bags[0], stream.first, stream.stop), stream.document, radius, False,
    )


cdef void scatter_bags(Worker *w, Stream *stream, const float *sizes) noexcept nogil:
    """As in word2vec, a mean adds its whole update to each of its rows, and a sum divides it among them."""
    cdef const Model *m = &w.model
    cdef WeightedRow *bag
    cdef Py_ssize_t i
    for i in range(stream.stop - stream.first):
        bag = stream.bags + i
        bag.row -= TILE * m.shape.padded  # Where the step wrote its update.
        bag.weight = 1 if m.cbow_mean else 1 / max(sizes[i], <float>1)
        if m.has_documents:
            add_rows(m.shape, stream.document.row, &bag.row, 1, bag.weight)
    if m.has_documents:
        scatter_input(m.shape, &m.document_inputs, w.documents[stream.first], stream.document.row)
    if not m.frozen:
        for i in range(stream.high - stream.low):
            stream.contexts[i].weight = get_word_lock_factor(m, w.words[stream.low + i])
        sum_windows(
            m.shape, RowRange(&stream.bags[0], stream.first, stream.stop),
            RowRange(stream.contexts, stream.low, stream.high), WeightedRow(w.zeros, 0), w.radius, True,
        )


cdef void train_cbow(Worker *w, Py_ssize_t max_length) noexcept nogil:
    """The context of each centre word, with its document if there is one, predicts that word.

    Adjacent centre words have nearly the same bag, so each step takes its inputs from different streams.
    Otherwise a shared negative sample would get several correlated updates.
    """
    cdef const Model *m = &w.model
    cdef Py_ssize_t positions[STREAMS * MAX_SEGMENT]
    cdef const float *bag_sizes[STREAMS * MAX_SEGMENT]
    cdef float sizes[STREAMS][MAX_SEGMENT]
    cdef int32_t targets[TILE]
    cdef float weights[TILE]
    cdef Inputs inputs
    cdef Py_ssize_t s, i, position, first = 0, count = 0, padded = m.shape.padded
    for i in range(max_length):
        for s in range(STREAMS):
            if w.streams[s].first + i < w.streams[s].stop:
                w.streams[s].bags[i].row = w.hidden + (TILE + count) * padded
                positions[count], bag_sizes[count] = w.streams[s].first + i, &sizes[s][i]
                count += 1
    for s in range(STREAMS):
        if w.streams[s].first < w.streams[s].stop:
            gather_bags(w, &w.streams[s], sizes[s])
    while first < count:
        for i in range(TILE):
            position = positions[min(first + i, count - 1)]
            targets[i], weights[i] = w.words[position], first + i < count and bag_sizes[first + i][0] > 0
            # The context of the next segment, and the target of a later step.
            prefetch_rows(w, position + max_length + m.max_window, position + TILE)
        # The updates overwrite the previous step's inputs, which are still in the cache.
        inputs = Inputs(w.hidden + (TILE + first) * padded, w.zeros, w.hidden + first * padded)
        if m.nodes.shared != NULL:
            train_separate_paths(w, &inputs, targets, weights)
        if m.outputs.shared != NULL:
            train_separate_targets(w, &inputs, targets, weights)
        first += TILE
    for s in range(STREAMS):
        if w.streams[s].first < w.streams[s].stop:
            scatter_bags(w, &w.streams[s], sizes[s])


cdef void train_dbow(Worker *w, const Stream *stream) noexcept nogil:
    """Each tag of the document predicts the segment's centre words."""
    cdef Shape shape = w.model.shape
    cdef const InputLayer *documents = &w.model.document_inputs
    cdef float *initial = w.hidden + TILE * shape.padded
    cdef int64_t index, tag, document = w.documents[stream.first]
    cdef float *row
    cdef Py_ssize_t position
    for position in range(stream.stop, min(stream.stop + TILE, stream.end)):
        prefetch_target(w, w.words[position])
    for index in range(documents.component_offsets[document], documents.component_offsets[document + 1]):
        tag = documents.component_rows[index]
        row = get_row(shape, &documents.components, tag)
        copy_row(shape, w.hidden, initial, row)
        for position in range(stream.first, stream.stop):
            add_target(w, w.words[position], FIRST_INPUT_ONLY)
        predict_targets(w)
        add_delta(shape, row, w.hidden, initial, get_lock_factor(&documents.components, tag))


cdef Py_ssize_t compute_segment_length(const Model *m, float learning_rate) noexcept nogil:
    if m.exact:
        return 1
    if not m.bag_of_words:
        return TILE
    # A document is in every bag of its segment, and subwords take up the processor's cache.
    cdef float step = max(learning_rate, <float>1e-6) * (2 if m.has_documents or m.has_subwords else 1)
    return max(<int>TILE, <int>min(<float>MAX_SEGMENT, MAX_SEGMENT_STEP / step))


cdef void train_chunk(
    Worker *w, int64_t begin, int64_t end, float start_learning_rate, float end_learning_rate, uint64_t seed
) noexcept nogil:
    cdef const Model *m = &w.model
    cdef Py_ssize_t first, stop, round_index = 0
    cdef Stream *stream
    cdef int s
    w.random_state = seed
    w.radius_phase = next_random(&w.random_state)
    w.negative_head = w.prefetched_count = w.drawn_count = 0
    reset_control_variate(w)
    first, stop = read_chunk(w, begin, end)
    cdef Py_ssize_t remaining = stop - first
    # The n-gram rows of several streams' windows would not fit in the processor's cache.
    cdef int stream_count = 1 if m.exact or (m.bag_of_words and m.has_subwords) else STREAMS
    cdef Py_ssize_t stream_length = ((remaining - 1) // (stream_count * TILE) + 1) * TILE
    # CBOW keeps the words that the next segment shares with this one composed.
    cdef size_t max_cached = 2 * m.max_window * m.bag_of_words
    cdef Py_ssize_t max_length = compute_segment_length(m, max(start_learning_rate, end_learning_rate))
    cdef float slope = (start_learning_rate - end_learning_rate) / max(1, remaining)
    for s in range(STREAMS):
        w.streams[s].stop = min(first + s * stream_length, stop)
        w.streams[s].end = min(w.streams[s].stop + stream_length, stop)
    while remaining:
        w.learning_rate = end_learning_rate + slope * remaining
        if m.exact or m.bag_of_words or round_index % RADIUS_ROUNDS == 0:
            draw_radius(w)
        round_index += 1
        for s in range(STREAMS):
            stream = &w.streams[s]
            advance_stream(w, stream, max_length)
            remaining -= stream.stop - stream.first
            if m.skip_gram and stream.first < stream.stop:
                train_skip_gram(w, stream)
            if m.dbow and stream.first < stream.stop:
                train_dbow(w, stream)
        if m.bag_of_words:
            train_cbow(w, max_length)
        evict_words(w, min(max_cached, (w.cache.next - w.cache.oldest) * 3 // 4))
    evict_words(w, 0)
    if w.variate.baseline:
        prefetch_negatives(w, DEFERRAL_LENGTH)
        apply_deferred_update(w, DEFERRAL_LENGTH)


include "_native/kernel/kernel.pxi"
include "_native/kernel/glove.pxi"
include "_native/kernel/deltas.pxi"
include "_native/search/quantized.pxi"
