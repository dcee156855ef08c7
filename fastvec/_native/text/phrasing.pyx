"""Runs of tokens: n-grams, and candidate phrases (two words with only connectors between them).

A range of ids is rendered once as text, with the delimiter between its tokens. Every run
is then a span of that text, and is counted or looked up like any other token.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcmp, memcpy, memset

from fastvec._native.text.word_table cimport PADDING, Spans, WordTable

import numpy as np

cdef extern from "Python.h":
    bint PyUnicode_IS_COMPACT_ASCII(object text)
    Py_ssize_t PyUnicode_GET_LENGTH(object text)
    void *PyUnicode_DATA(object text)

cdef enum:
    # Bounds the search for a key's segmentations, which is quadratic.
    MAX_PHRASE_BYTES = 1024
    SHORT_WORD_BYTES = 16

PHRASE_LIMIT = MAX_PHRASE_BYTES


@cython.final
cdef class TokenRuns:
    """The runs of one corpus. `text` (padded) and `starts` are its vocabulary.

    `is_connector` has a flag for each id; only the methods for candidates need it.
    """

    cdef const uint8_t[::1] text, is_connector
    cdef const uint32_t[::1] starts
    cdef const int32_t[::1] ids
    cdef const int64_t[::1] offsets
    cdef object offsets_array
    cdef bytes delimiter
    cdef Py_ssize_t gap

    def __init__(self, ids, offsets, text, starts, bytes delimiter not None, is_connector=None):
        self.ids = ids
        self.offsets = self.offsets_array = offsets
        self.text = text
        self.starts = starts
        self.delimiter = delimiter + bytes(PADDING)
        self.gap = len(delimiter)
        self.is_connector = is_connector

    cdef render_tokens(self, Py_ssize_t first, Py_ssize_t last, uint32_t[::1] positions):
        """The text of these tokens; token `first + i` starts at `positions[i]`."""
        # Local pointers, since after writing a byte the compiler would reload every attribute.
        cdef const uint8_t *delimiter = self.delimiter
        cdef const uint8_t *text = &self.text[0]
        cdef const uint32_t *starts = &self.starts[0]
        cdef const int32_t *ids = &self.ids[first]
        cdef Py_ssize_t i, size = 0, count = last - first, gap = self.gap
        cdef uint32_t[::1] sources = np.empty(count, np.uint32)
        with nogil:
            for i in range(count):
                positions[i] = size
                sources[i] = starts[ids[i]]
                size += starts[ids[i] + 1] - starts[ids[i]] + gap
            positions[count] = size
        if size >= 1LL << 32:
            raise ValueError("the tokens are too long to be joined into phrases or n-grams")
        joined_array = np.empty(size + PADDING, np.uint8)
        cdef uint8_t[::1] joined = joined_array
        with nogil:
            for i in range(count):
                copy_padded(&joined[positions[i]], text + sources[i], positions[i + 1] - positions[i] - gap)
                copy_padded(&joined[positions[i + 1] - gap], delimiter, gap)
        return joined_array

    def extract_ngrams(self, Py_ssize_t first, Py_ssize_t last, Py_ssize_t min_n, Py_ssize_t max_n):
        """The runs of `min_n` to `max_n` tokens of one sentence that start at these tokens."""
        cdef Py_ssize_t index, size, count = 0, stop = min(last + max_n - 1, self.ids.shape[0])
        # The sentences that end by `first` belong to an earlier batch.
        cdef Py_ssize_t sentence = self.offsets_array.searchsorted(first, "right") - 1 if first else 0
        ends_array = np.empty(self.offsets_array.searchsorted(last, "right") - 1 - sentence, np.int64)
        cdef int64_t[::1] ends = ends_array
        cdef const int64_t *stops = &self.offsets[sentence + 1]
        cdef uint32_t[::1] positions = np.empty(stop - first + 1, np.uint32)
        joined = self.render_tokens(first, stop, positions)
        edges_array = np.empty(2 * (last - first) * (max_n - min_n + 1), np.uint32)
        cdef uint32_t[::1] edges = edges_array
        cdef Py_ssize_t end_count = 0
        with nogil:
            for index in range(first, last + 1):
                while end_count < ends.shape[0] and stops[end_count] == index:
                    ends[end_count] = count
                    end_count += 1
                if index == last:
                    break
                for size in range(min_n, min(max_n, stops[end_count] - index) + 1):
                    edges[2 * count] = positions[index - first]
                    edges[2 * count + 1] = positions[index - first + size] - self.gap
                    count += 1
        return Spans(joined, edges_array[:2 * count], ends_array)

    cdef Py_ssize_t list_candidates(
        self, int64_t first, int64_t last, int64_t sentence, const uint32_t *positions, uint32_t *edges
    ) noexcept nogil:
        cdef Py_ssize_t index, first_word = -1, count = 0
        for index in range(first, last):
            while self.offsets[sentence + 1] <= index:
                sentence += 1
                first_word = -1
            if not self.is_connector[self.ids[index]]:
                if first_word >= 0:
                    edges[2 * count] = positions[first_word - first]
                    edges[2 * count + 1] = positions[index - first + 1] - self.gap
                    count += 1
                first_word = index
        return count

    def extract_candidates(self, Py_ssize_t first, Py_ssize_t last):
        """The candidates whose last word is one of these tokens."""
        while first < last and self.is_connector[self.ids[first]]:
            first += 1
        cdef Py_ssize_t count, sentence = np.searchsorted(self.offsets_array, first, "right") - 1
        while last > first > self.offsets[sentence]:
            first -= 1
            if not self.is_connector[self.ids[first]]:
                break
        cdef uint32_t[::1] positions = np.empty(last - first + 1, np.uint32)
        joined = self.render_tokens(first, last, positions)
        edges_array = np.empty(2 * (last - first), np.uint32)
        cdef uint32_t[::1] edges = edges_array
        with nogil:
            count = self.list_candidates(first, last, sentence, &positions[0], &edges[0])
        return Spans(joined, edges_array[:2 * count], np.empty(0, np.int64))

    def join_candidates(
        self,
        Py_ssize_t sentence,
        Py_ssize_t first,
        Py_ssize_t last,
        WordTable phrases not None,
        const int64_t[::1] length_offsets,
        const int64_t[:, ::1] word_lengths,
    ):
        """Joins greedily from token `first` of `sentence`; returns the spans and the index to resume at.

        If phrase p has rows in `word_lengths`, its first and last word must have the byte lengths in
        one of them. A final word that could start a phrase is left for the next call.
        """
        cdef uint32_t[::1] positions = np.empty(last - first + 1, np.uint32)
        joined_array = self.render_tokens(first, last, positions)
        cdef const uint8_t[::1] joined = joined_array
        edges_array = np.empty(2 * (last - first), np.uint32)
        cdef uint32_t[::1] edges = edges_array
        cdef int32_t[::1] phrase_ids = np.empty(last - first, np.int32)
        ends_array = np.empty(np.searchsorted(self.offsets_array, last, "right") - 1 - sentence, np.int64)
        cdef int64_t[::1] ends = ends_array
        cdef Py_ssize_t index, count, candidate = 0, end_count = 0, first_word = -1, first_word_edge = 0
        cdef int32_t phrase
        cdef bint follows_word = False
        with nogil:
            count = self.list_candidates(first, last, sentence, &positions[0], &edges[0])
            phrases.find_all(&joined[0], &edges[0], count, &phrase_ids[0])
            count = 0
            for index in range(last - first + 1):
                while end_count < ends.shape[0] and self.offsets[sentence + end_count + 1] == first + index:
                    ends[end_count] = count
                    end_count += 1
                    first_word = -1
                    follows_word = False
                if index == last - first:
                    break
                edges[2 * count] = positions[index]
                edges[2 * count + 1] = positions[index + 1] - self.gap
                count += 1
                if self.is_connector[self.ids[first + index]]:
                    continue
                phrase = phrase_ids[candidate] if follows_word else -1
                candidate += follows_word
                follows_word = True
                if phrase >= 0 and first_word >= 0 and has_segmentation(
                    &word_lengths[length_offsets[phrase], 0],
                    length_offsets[phrase + 1] - length_offsets[phrase],
                    positions[first_word + 1] - positions[first_word] - self.gap,
                    positions[index + 1] - positions[index] - self.gap,
                ):
                    count = first_word_edge + 1
                    edges[2 * first_word_edge + 1] = positions[index + 1] - self.gap
                    first_word = -1
                else:
                    first_word = index
                    first_word_edge = count - 1
        if first_word >= 0:
            count, last = first_word_edge, first + first_word
        return Spans(joined_array, edges_array[:2 * count], ends_array), last


cdef inline void copy_padded(uint8_t *out, const uint8_t *source, Py_ssize_t length) noexcept nogil:
    if length <= PADDING:
        memcpy(out, source, PADDING)
    else:
        memcpy(out, source, length)


cdef bint has_segmentation(const int64_t *lengths, int64_t count, int64_t left, int64_t right) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        if lengths[2 * i] == left and lengths[2 * i + 1] == right:
            return True
    return count == 0


cdef inline int32_t lookup_word(
    WordTable table, WordTable connectors, const uint8_t *word, Py_ssize_t length
) noexcept:
    cdef bint is_connector = connectors.size > 0 and connectors.lookup_id(word, length) >= 0
    return -1 if is_connector else table.lookup_id(word, length)


cdef inline bint starts_with(const uint8_t *text, const uint8_t *delimiter, Py_ssize_t gap) noexcept:
    return gap == 0 or (text[0] == delimiter[0] and memcmp(text, delimiter, gap) == 0)


def find_segmentations(
    WordTable table not None, const int64_t[::1] keys, WordTable connectors not None, bytes delimiter
):
    """Every segmentation of `keys` into a candidate, as rows of ids: key, first word, last word."""
    cdef uint8_t can_start[MAX_PHRASE_BYTES + 1]
    cdef const uint8_t *key
    cdef const uint8_t *delimiter_bytes = delimiter
    cdef Py_ssize_t i, length, first_end, start, end, gap = len(delimiter)
    cdef int32_t row[3]
    cdef bytearray rows = bytearray()
    for i in range(keys.shape[0]):
        row[0] = keys[i]
        key = table.text + table.starts[row[0]]
        length = table.starts[row[0] + 1] - table.starts[row[0]]
        if length > MAX_PHRASE_BYTES:
            continue
        for first_end in range(length - gap + 1):
            if not starts_with(key + first_end, delimiter_bytes, gap):
                continue
            row[1] = lookup_word(table, connectors, key, first_end)
            if row[1] < 0:
                continue
            # can_start[start]: only connectors lie between the first word and `start`.
            memset(can_start, 0, length + 1)
            can_start[first_end + gap] = True
            for start in range(first_end + gap, length + 1):
                if not can_start[start]:
                    continue
                row[2] = lookup_word(table, connectors, key + start, length - start)
                if row[2] >= 0:
                    rows += (<char *>row)[:sizeof(row)]
                for end in range(start, length - gap + 1 if connectors.size else 0):
                    if starts_with(key + end, delimiter_bytes, gap):
                        can_start[end + gap] |= connectors.lookup_id(key + start, end - start) >= 0
    return np.frombuffer(rows, np.int32).reshape(-1, 3)


cdef inline bint is_short_ascii(word) noexcept:
    return PyUnicode_IS_COMPACT_ASCII(word) and PyUnicode_GET_LENGTH(word) <= SHORT_WORD_BYTES


cdef inline uint8_t *prepend_word(word, uint8_t *end) noexcept:
    """A fixed-size copy is branch-free. The bytes that it reads before the word are the string's header."""
    cdef Py_ssize_t length = PyUnicode_GET_LENGTH(word)
    memcpy(end - SHORT_WORD_BYTES, <char *>PyUnicode_DATA(word) + length - SHORT_WORD_BYTES, SHORT_WORD_BYTES)
    return end - length


cdef int32_t lookup_candidate(WordTable table, list tokens, Py_ssize_t start, last, str delimiter) except -2:
    """The id of the candidate `tokens[start:] + [last]`, or -1. Most need no string allocation."""
    cdef uint8_t buffer[3 * SHORT_WORD_BYTES + PADDING]
    cdef uint8_t *end = buffer + 3 * SHORT_WORD_BYTES
    cdef uint8_t *text
    first = tokens[start]
    cdef bint is_pair = start == len(tokens) - 1
    if is_pair and is_short_ascii(first) and is_short_ascii(last) and is_short_ascii(delimiter):
        text = prepend_word(first, prepend_word(delimiter, prepend_word(last, end)))
        return table.lookup_id(text, end - text)
    return table.get_id(delimiter.join([*tokens[start:], last]))


def join_tokens(sentence, model, WordTable table, list results, dict scores):
    """The sentence with its phrases joined. `scores`, unless None, receives their scores by index.

    Candidates that `table` lacks are skipped, unless it is None. For the others `model.score_candidate`
    is called, unless `results` has its result by id.
    """
    cdef str delimiter = <str?>model.delimiter
    connectors = model.connector_words
    cdef list joined = []
    cdef Py_ssize_t start = -1, key_id = 0
    cdef bint has_connectors = len(connectors) > 0
    if isinstance(sentence, (str, bytes)):
        raise TypeError("a sentence is a string; pass lists of tokens, such as text.split()")
    for token in sentence:
        if not isinstance(token, str):
            raise TypeError(f"phrases consist of strings, but the sentence contains {token!r:.40}")
        if not (has_connectors and token in connectors):
            if start >= 0 and (
                table is None or (key_id := lookup_candidate(table, joined, start, token, delimiter)) >= 0
            ):
                result = results and results[key_id]
                phrase, score = result or model.score_candidate(joined[start], token, joined[start + 1:])
                if score is not None:
                    del joined[start + 1:]
                    joined[start] = phrase
                    if scores is not None:
                        scores[start] = score
                    start = -1
                    continue
            start = len(joined)
        joined.append(token)
    return joined
