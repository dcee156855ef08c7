# The state that all workers share, and the state of each worker.

cdef enum:
    # A chunk is split into this many streams, which are trained in rotation.
    STREAMS = 4
    # The maximum length of a CBOW segment. A skip-gram or DBOW segment has at most TILE centre words.
    MAX_SEGMENT = 16
    # Longer windows are predicted in batches of this many targets.
    MAX_TARGETS = 32
    FILTER_SIZE = 2048
    CACHE_INDEX_SIZE = 1024
    NEGATIVE_BATCH_SIZE = 64
    NEGATIVE_LOOKAHEAD = 16
    TOKEN_LOOKAHEAD = 64
    PATH_TABLE_WIDTH = 16
    # The rows of this many nodes nearest the root stay in the cache without a prefetch.
    CACHED_NODE_COUNT = 4096

cdef struct InputLayer:
    # A word or document is the mean of its row of `items`, if there is one, and its rows of `components`.
    Matrix items, components
    const int64_t *component_offsets
    const int32_t *component_rows

cdef struct Model:
    Shape shape
    Py_ssize_t vocabulary_size
    InputLayer word_inputs, document_inputs
    Matrix outputs, nodes
    const uint32_t *negative_table  # pairs from build_alias_table
    const int32_t *tree             # links from build_huffman_tree
    const int32_t *path_table       # from build_path_table

    const int32_t *ids
    const int64_t *offsets
    Py_ssize_t token_count, sentence_count, type_count
    const uint32_t *token_table     # pairs of (row, subsampling threshold)

    bint skip_gram, bag_of_words, dbow, cbow_mean, shrink_windows, exact, frozen, has_documents, has_subwords
    bint control_variate
    int negative, max_window
    double window
    float pool_fraction, refresh_fraction
    int min_pool_size, merge_interval
    float peer_count

cdef struct Targets:
    int count
    int32_t words[MAX_TARGETS]
    float weights[MAX_TARGETS * TILE]

cdef struct WeightedRow:
    float *row
    float weight

cdef struct Stream:
    # The current segment is the centre words [first, stop), whose contexts span [low, high).
    Py_ssize_t first, stop, low, high, end
    # CBOW: the rows of the context words, of the centre words' bags, and of the document.
    WeightedRow *contexts
    WeightedRow bags[MAX_SEGMENT]
    WeightedRow document

cdef struct WordCache:
    # A FIFO queue of words composed from their n-grams. Entry n is stored at n & mask.
    float *rows  # for each entry, a private row and then its initial value
    int32_t *words
    size_t mask, oldest, next
    size_t index[CACHE_INDEX_SIZE]  # the latest entry for the low bits of a word

cdef struct ControlVariate:
    float *output_mean      # a moving average of the negative samples' rows
    float *deferred_update  # what is yet to be added to negative samples, in total
    float baseline          # the mean sigmoid of the negative pairs
    float variance_ratio    # of a sample's gradient, with the baseline to without it
    float total_weight      # of the chunk's negative pairs so far
    int block_count, step_count

cdef struct Worker:
    Model model  # a copy, whose matrices point to this worker's hot rows
    uint64_t random_state, radius_phase
    float learning_rate
    int64_t pair_count
    LossAccumulator accumulator
    ControlVariate variate
    Block block, top_block
    Targets targets
    uint8_t target_filter[FILTER_SIZE]  # set for the low bits of each target
    Stream streams[STREAMS]

    # The chunk's tokens after subsampling, with max_window tokens of context on either side.
    int32_t *words
    int32_t *sentence_starts
    int32_t *sentence_ends
    int64_t *documents
    Py_ssize_t word_count
    int radius
    float *window_mask  # by signed distance: 1 within the radius, else 0

    # A ring buffer of negative samples.
    int32_t *negatives
    float **negative_rows
    size_t negative_mask, negative_head, prefetched_count, drawn_count

    float *hidden  # private rows for the inputs of the steps
    float *zeros   # TILE private rows
    WordCache cache


cdef inline void train_block(
    Worker *w, Inputs *inputs, Block *block, int count, int separate_count
) noexcept nogil:
    if count:
        w.pair_count += TILE * count
        run_step(
            w.model.shape, inputs, block, count, separate_count, w.learning_rate, not w.model.frozen,
            &w.accumulator,
        )


@cython.final
cdef class Arena:
    """Allocates zeroed, 64-byte aligned memory that lives as long as this object."""
    cdef list buffers

    def __cinit__(self):
        self.buffers = []

    cdef void *allocate(self, size_t size) except NULL:
        cdef bytearray buffer = bytearray(size + 64)
        cdef char *start = buffer
        self.buffers.append(buffer)
        return start + (-<size_t>start & 63)
