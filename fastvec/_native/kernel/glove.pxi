# GloVe's update: AdaGrad on each nonzero entry of the co-occurrence matrix in turn.
#
# A word's row is (bias, 1, vector) and a context's is (1, bias, vector), so their dot product is the whole
# prediction. Zeros pad a row to whole cache lines, and its sums of squared gradients follow it.

from libc.stdint cimport uint16_t

from fastvec._native.vector cimport estimate_rsqrt

cdef struct GloveEntry:
    uint16_t word, context
    float log_count, weight

cdef enum:
    GLOVE_LOOKAHEAD = 6  # entries between a row's prefetch_for_write and its use


cdef inline void apply_adagrad(float *row, Py_ssize_t width, vec value, vec gradient) noexcept nogil:
    # The current squared gradient is added first, so no step exceeds 1 and training cannot overflow.
    cdef vec squares = load(row + width) + gradient * gradient
    store(row + width, squares)
    store(row, value - gradient * estimate_rsqrt(squares))


def train_glove_tile(
    float[:, :] words, float[:, :] contexts, const uint8_t[::1] tile, Py_ssize_t size, float learning_rate
):
    """Trains a tile's entries, which index these rows. Returns the sum of weighted squared errors."""
    cdef const GloveEntry *entries = <const GloveEntry *>&tile[0]
    cdef Py_ssize_t count = tile.shape[0] // sizeof(GloveEntry), width = words.shape[1] // 2
    cdef Py_ssize_t column_count = size + 2, index, column
    cdef GloveEntry entry
    cdef float *word
    cdef float *context
    cdef float word_rates[LANES]
    cdef float context_rates[LANES]
    cdef vec products, scale, word_vector, context_vector
    cdef float error
    cdef double loss = 0
    for column in range(LANES):
        word_rates[column] = context_rates[column] = learning_rate
    # As in Stanford's implementation, the learning rate of a bias is 1.
    word_rates[0], word_rates[1], context_rates[0], context_rates[1] = 1, 0, 0, 1

    with nogil:
        for index in range(count):
            entry = entries[min(index + GLOVE_LOOKAHEAD, count - 1)]
            word, context = &words[entry.word, 0], &contexts[entry.context, 0]
            column = 0
            while column < 2 * width:
                prefetch_for_write(word + column)
                prefetch_for_write(context + column)
                column += 16

            entry = entries[index]
            word, context = &words[entry.word, 0], &contexts[entry.context, 0]
            products, column = splat(0), 0
            while column < column_count:
                products = products + load(word + column) * load(context + column)
                column += LANES
            error = sum_lanes(products) - entry.log_count
            loss += entry.weight * error * error

            scale, word_vector, context_vector = splat(entry.weight * error), load(word), load(context)
            apply_adagrad(word, width, word_vector, scale * load(word_rates) * context_vector)
            apply_adagrad(context, width, context_vector, scale * load(context_rates) * word_vector)
            scale, column = scale * splat(learning_rate), LANES
            while column < column_count:
                word_vector, context_vector = load(word + column), load(context + column)
                apply_adagrad(word + column, width, word_vector, scale * context_vector)
                apply_adagrad(context + column, width, context_vector, scale * word_vector)
                column += LANES
    return loss
