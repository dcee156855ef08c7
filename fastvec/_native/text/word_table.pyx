"""A compact hash table that assigns ids to byte strings in order of first occurrence."""

cimport cython
from cpython.bytearray cimport PyByteArray_AS_STRING
from cpython.unicode cimport PyUnicode_AsEncodedString, PyUnicode_DecodeUTF8
from libc.string cimport memcpy, memset

import numpy as np

cdef extern from *:
    ctypedef unsigned long long uint128 "unsigned __int128"
    int PyByteArray_Resize(object buffer, Py_ssize_t size) except -1

cdef enum:
    # Lookups are batched, so that their cache misses overlap.
    BATCH_SIZE = 64

ctypedef fused count_t:
    int32_t
    int64_t

PADDING_BYTES = PADDING
TOKEN_LIMIT = MAX_TOKEN_BYTES
MIN_INTEGER_MARK = DECIMAL_MARK
cdef bytes ZEROS = bytes(PADDING_BYTES)

# PREFIX_MASKS[n] selects the first n of 16 bytes.
cdef uint64_t PREFIX_MASKS[17][2]
for prefix_length in range(17):
    memset(PREFIX_MASKS[prefix_length], 0xFF, prefix_length)


cdef inline uint64_t load_uint64(const uint8_t *address) noexcept nogil:
    cdef uint64_t value
    memcpy(&value, address, 8)
    return value


cdef inline uint64_t mix_bits(uint64_t left, uint64_t right) noexcept nogil:
    cdef uint128 product = <uint128>(left ^ 0xA0761D6478BD642FULL) * (right ^ 0xE7037ED1A0B428DBULL)
    return <uint64_t>product ^ <uint64_t>(product >> 64)


cdef inline uint64_t hash_word(const uint8_t *word, Py_ssize_t length) noexcept nogil:
    cdef uint64_t state = length
    while length > 16:
        state = mix_bits(load_uint64(word), load_uint64(word + 8) ^ state)
        word += 16
        length -= 16
    cdef const uint64_t *masks = PREFIX_MASKS[length]
    return mix_bits(mix_bits(load_uint64(word) & masks[0], load_uint64(word + 8) & masks[1]), state)


cdef inline bint is_equal(const uint8_t *left, const uint8_t *right, Py_ssize_t length) noexcept nogil:
    while length > 16:
        if load_uint64(left) != load_uint64(right) or load_uint64(left + 8) != load_uint64(right + 8):
            return False
        left += 16
        right += 16
        length -= 16
    cdef const uint64_t *masks = PREFIX_MASKS[length]
    cdef uint64_t low_difference = (load_uint64(left) ^ load_uint64(right)) & masks[0]
    return not (low_difference | (load_uint64(left + 8) ^ load_uint64(right + 8)) & masks[1])


@cython.final
cdef class Spans:
    """A batch of tokens: token i is `text[edges[2 * i]:edges[2 * i + 1]]`, and `text` is padded."""

    def __init__(self, text, edges, sentence_ends):
        self.text = text
        self.edges = edges
        self.sentence_ends = sentence_ends
        self.count = len(edges) // 2
        self.id_view = self.ids = np.empty(self.count, np.int32)


@cython.final
cdef class WordTable:
    """Any number of threads may call `lookup_spans` concurrently; adding needs exclusive access.

    A slot holds id + 1 in the bits of `mask` and a hash tag in the others, so a word costs
    its text, 4 bytes for its start offset, and one or two slots of 4 bytes.
    """

    def __init__(self):
        self.text_buffer = bytearray()
        self.starts_buffer = bytearray(4)
        self.starts = <uint32_t *>PyByteArray_AS_STRING(self.starts_buffer)
        reserve_capacity(self, 1, 0)

    def __len__(self):
        return self.size

    cdef int32_t lookup_id(self, const uint8_t *word, Py_ssize_t length) noexcept nogil:
        return <int32_t>(find_slot(self, word, length, hash_word(word, length))[0] & self.mask) - 1

    cdef void find_all(
        self, const uint8_t *text, const uint32_t *edges, Py_ssize_t count, int32_t *ids
    ) noexcept nogil:
        cdef Py_ssize_t first = 0
        while first < count:
            find_batch(self, text, edges + 2 * first, min(<Py_ssize_t>BATCH_SIZE, count - first), ids + first)
            first += BATCH_SIZE

    def lookup_spans(self, Spans spans not None):
        """Fills `spans.ids`, with -1 for tokens that are absent from the table."""
        with nogil:
            self.find_all(&spans.text[0], &spans.edges[0], spans.count, &spans.id_view[0])
        spans.missing = (spans.ids < 0).nonzero()[0]

    def add_spans(self, Spans spans not None):
        """Assigns an id to each token that `lookup_spans` has not found, inserting new words in order."""
        cdef uint64_t hashes[BATCH_SIZE]
        cdef const int64_t[::1] missing = np.arange(spans.count) if spans.missing is None else spans.missing
        cdef const uint32_t *edges = &spans.edges[0]
        cdef const uint8_t *text = &spans.text[0]
        cdef int32_t *ids = &spans.id_view[0]
        cdef Py_ssize_t i, edge, length, first = 0, last, count = missing.shape[0], text_bytes = 0
        with nogil:
            for i in range(count):
                text_bytes += edges[2 * missing[i] + 1] - edges[2 * missing[i]]
        reserve_capacity(self, count, text_bytes)
        with nogil:
            while first < count:
                last = min(first + BATCH_SIZE, count)
                for i in range(first, last):
                    edge = 2 * missing[i]
                    hashes[i - first] = hash_word(text + edges[edge], edges[edge + 1] - edges[edge])
                    prefetch(&self.slots[hashes[i - first] & self.mask])
                for i in range(first, last):
                    edge = 2 * missing[i]
                    length = edges[edge + 1] - edges[edge]
                    ids[missing[i]] = insert_word(self, text + edges[edge], length, hashes[i - first])
                first = last

    def get_id(self, str key not None, bint insert=False):
        """The id of `key`. An absent key is added if `insert` is true, and otherwise gives -1."""
        cdef bytes padded = PyUnicode_AsEncodedString(key, "utf-8", "surrogatepass") + ZEROS
        cdef Py_ssize_t length = len(padded) - PADDING
        cdef int32_t key_id = self.lookup_id(padded, length)
        if key_id >= 0 or not insert:
            return key_id
        reserve_capacity(self, 1, length)
        return insert_word(self, padded, length, hash_word(padded, length))

    def get_arrays(self):
        """Views of (text, starts). The table cannot grow while they are referenced."""
        return (
            np.frombuffer(self.text_buffer, np.uint8, self.starts[self.size]),
            np.frombuffer(self.starts_buffer, np.uint32, self.size + 1),
        )


cdef int reserve_capacity(WordTable table, Py_ssize_t word_count, Py_ssize_t text_bytes) except -1:
    word_count += table.size
    text_bytes += table.starts[table.size] + PADDING
    if text_bytes >= 1LL << 32 or word_count >= 1LL << 30:
        raise ValueError("the distinct tokens exceed the limit of 4 GiB of text or 2**30 tokens")
    # A bytearray grows in place and leaves its unused pages untouched.
    table.text = <uint8_t *>grow_buffer(table.text_buffer, text_bytes)
    table.starts = <uint32_t *>grow_buffer(table.starts_buffer, 4 * (word_count + 1))
    # Small tables have a low load factor for speed, and large ones a high one to save memory.
    cdef Py_ssize_t slot_count = max(word_count * 4 // 3 + 1, min(4 * word_count, 1 << 20))
    if slot_count > table.mask + 1:
        slot_count = 1LL << int(slot_count - 1).bit_length()
        table.slots = np.zeros(slot_count, np.uint32)
        table.mask = slot_count - 1
        with nogil:
            rebuild_slots(table)
    return 0


cdef char *grow_buffer(bytearray buffer, Py_ssize_t size) except NULL:
    if size > len(buffer):
        PyByteArray_Resize(buffer, size)
    return PyByteArray_AS_STRING(buffer)


cdef void rebuild_slots(WordTable table) noexcept nogil:
    cdef uint64_t hashes[BATCH_SIZE]
    cdef uint32_t *slots = &table.slots[0]
    cdef const uint32_t *starts = table.starts
    cdef uint32_t index, mask = table.mask
    cdef Py_ssize_t first = 0, word, last
    while first < table.size:
        last = min(first + BATCH_SIZE, table.size)
        for word in range(first, last):
            hashes[word - first] = hash_word(table.text + starts[word], starts[word + 1] - starts[word])
            prefetch(slots + (hashes[word - first] & mask))
        for word in range(first, last):
            index = hashes[word - first] & mask
            while slots[index]:
                index = (index + 1) & mask
            slots[index] = (hashes[word - first] >> 32) & ~mask | (word + 1)
        first = last


cdef inline uint32_t *find_slot(
    WordTable table, const uint8_t *word, Py_ssize_t length, uint64_t hashed
) noexcept nogil:
    """The slot of `word`, or the empty slot where it would be inserted."""
    cdef uint32_t mask = table.mask, index = hashed & mask, tag = (hashed >> 32) & ~mask
    cdef const uint32_t *start
    while table.slots[index]:
        if table.slots[index] & ~mask == tag:
            start = table.starts + (table.slots[index] & mask) - 1
            if start[1] - start[0] == length and is_equal(table.text + start[0], word, length):
                break
        index = (index + 1) & mask
    return &table.slots[index]


cdef void find_batch(
    WordTable table, const uint8_t *text, const uint32_t *edges, Py_ssize_t count, int32_t *ids
) noexcept nogil:
    cdef uint64_t hashes[BATCH_SIZE]
    cdef const uint32_t *slots = &table.slots[0]
    cdef uint32_t mask = table.mask, index, tag, length
    cdef const uint32_t *start
    cdef const uint8_t *word
    cdef Py_ssize_t i
    for i in range(count):
        hashes[i] = hash_word(text + edges[2 * i], edges[2 * i + 1] - edges[2 * i])
        prefetch(slots + (hashes[i] & mask))
    for i in range(count):
        index = hashes[i] & mask
        tag = (hashes[i] >> 32) & ~mask
        while slots[index] & ~mask != tag and slots[index]:
            index = (index + 1) & mask
        ids[i] = <int32_t>(slots[index] & mask) - 1
        prefetch(table.starts + (slots[index] & mask))
    for i in range(count):
        prefetch(table.text + table.starts[max(ids[i], 0)])
    for i in range(count):
        if ids[i] >= 0:
            start = table.starts + ids[i]
            length = edges[2 * i + 1] - edges[2 * i]
            word = text + edges[2 * i]
            if start[1] - start[0] != length or not is_equal(table.text + start[0], word, length):
                ids[i] = table.lookup_id(word, length)


cdef inline int32_t insert_word(
    WordTable table, const uint8_t *word, Py_ssize_t length, uint64_t hashed
) noexcept nogil:
    """The id of `word`, which is inserted if it is absent. The capacity must have been reserved."""
    cdef uint32_t *slot = find_slot(table, word, length, hashed)
    if slot[0] == 0:
        memcpy(table.text + table.starts[table.size], word, length)
        table.starts[table.size + 1] = table.starts[table.size] + length
        table.size += 1
        slot[0] = (hashed >> 32) & ~table.mask | table.size
    return (slot[0] & table.mask) - 1


def count_ids(count_t[::1] counts, const int32_t[::1] ids):
    """Increments `counts[id]` for each id; all must be in range."""
    cdef Py_ssize_t i, last = ids.shape[0] - 1
    with nogil:
        for i in range(last + 1):
            prefetch(&counts[ids[min(i + 32, last)]])
            counts[ids[i]] += 1


def decode_keys(const uint8_t[::1] text, const uint32_t[::1] starts, const int64_t[::1] ids):
    """The strings and integers with these ids; all must be in range."""
    cdef list keys = []
    cdef const uint8_t *word
    cdef Py_ssize_t i, length
    for i in range(ids.shape[0]):
        word = &text[starts[ids[i]]]
        length = starts[ids[i] + 1] - starts[ids[i]]
        if length == 9 and word[0] == INT64_MARK:
            keys.append(<int64_t>load_uint64(word + 1))
        elif length and word[0] == DECIMAL_MARK:
            keys.append(int(word[1:length]))
        else:
            keys.append(PyUnicode_DecodeUTF8(<const char *>word, length, "surrogatepass"))
    return keys
