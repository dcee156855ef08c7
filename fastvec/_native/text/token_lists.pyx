"""Conversion of Python token lists and Arrow strings for the native tokenizer, and back."""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport PyObject
from cpython.sequence cimport PySequence_Fast_GET_SIZE, PySequence_Fast_ITEMS
from cpython.unicode cimport PyUnicode_AsEncodedString
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from fastvec._native.text.word_table cimport (
    DECIMAL_MARK, INT64_MARK, MAX_TOKEN_BYTES, PADDING, Spans, prefetch
)

import numbers
import reprlib
from collections.abc import Mapping

import numpy as np

cdef extern from "Python.h":
    bint PyUnicode_Check(PyObject *value)
    bint PyUnicode_IS_COMPACT_ASCII(PyObject *text)
    Py_ssize_t PyUnicode_GET_LENGTH(PyObject *text)
    void *PyUnicode_DATA(PyObject *text)

cdef enum:
    BATCH_TOKENS = 1 << 16
    BATCH_BYTES = 1 << 19
    PREFETCH_DISTANCE = 12

cdef object END = object()
cdef object ndarray = np.ndarray


@cython.final
cdef class TokenListEncoder:
    """Yields an iterable of token lists as Spans of bounded size. A sentence may span several."""

    cdef object sentences, sentence, text_array
    cdef const int64_t[:] integers
    cdef bint has_integers
    cdef Py_ssize_t sentence_index, position, count, size, capacity
    cdef uint8_t *text
    cdef uint32_t *edges

    def __init__(self, sentences):
        self.sentences = iter(sentences)
        self.sentence_index = -1

    def __iter__(self):
        return self

    def __next__(self):
        if self.sentence is None and not self.fetch_sentence():
            raise StopIteration
        edges_array = np.empty(2 * BATCH_TOKENS, np.uint32)
        cdef uint32_t[::1] edges = edges_array
        cdef list ends = []
        self.edges = &edges[0]
        self.count = self.size = self.capacity = 0
        self.reserve_capacity(BATCH_BYTES)
        while self.count < BATCH_TOKENS and self.size < BATCH_BYTES and len(ends) < BATCH_TOKENS:
            if self.sentence is None and not self.fetch_sentence():
                break
            if self.pack_integers() if self.has_integers else self.pack_objects():
                ends.append(self.count)
                self.sentence = None
        return Spans(self.text_array, edges_array[:2 * self.count], np.array(ends, np.int64))

    cdef int reserve_capacity(self, Py_ssize_t length) except -1:
        if length > MAX_TOKEN_BYTES:
            raise ValueError(f"sentence {self.sentence_index} has a token longer than 16 MiB")
        self.capacity = self.size + length + 1024
        grown = np.empty(self.capacity + PADDING, np.uint8)
        cdef uint8_t[::1] text = grown
        if self.size:
            memcpy(&text[0], self.text, self.size)
        self.text_array = grown
        self.text = &text[0]
        return 0

    cdef bint fetch_sentence(self) except -1:
        if self.sentences is None:
            return False
        self.sentence_index += 1
        self.position = 0
        self.has_integers = False
        try:
            sentence = next(self.sentences, END)
            if sentence is END:
                self.sentences = None
                return False
            self.sentence = sentence if type(sentence) in (list, tuple) else self.as_sequence(sentence)
        except Exception as error:
            error.add_note(f"Raised while reading sentence {self.sentence_index}.")
            raise
        return True

    cdef as_sequence(self, sentence):
        if isinstance(sentence, (str, bytes)):
            raise TypeError(
                f"sentence {self.sentence_index} is a string; pass lists of tokens, such as text.split(), "
                "or use Corpus.from_texts(texts)"
            )
        if type(sentence) is ndarray and sentence.ndim == 1:
            if sentence.dtype.kind not in "iu" or sentence.dtype == np.uint64:
                return sentence.tolist()
            self.integers = sentence.astype(np.int64, copy=False)
            self.has_integers = True
            return sentence
        # Iterating over a record would yield its field names.
        if isinstance(sentence, Mapping) or not np.iterable(sentence):
            raise TypeError(f"sentence {self.sentence_index} is {reprlib.repr(sentence)}, not a token list")
        return list(sentence)

    cdef inline int append_key(self, const void *key, Py_ssize_t length) except -1:
        if self.size + length > self.capacity:
            self.reserve_capacity(length)
        memcpy(self.text + self.size, key, length)
        self.edges[2 * self.count] = self.size
        self.size += length
        self.edges[2 * self.count + 1] = self.size
        self.count += 1
        return 0

    cdef inline int append_integer(self, int64_t value) except -1:
        cdef uint8_t key[9]
        key[0] = INT64_MARK
        memcpy(key + 1, &value, 8)
        return self.append_key(key, 9)

    cdef int append_object(self, token) except -1:
        cdef bytes key
        cdef int overflow = 0
        cdef int64_t value
        if isinstance(token, str):
            # Not PyUnicode_AsUTF8, which would leave a copy in each of the caller's strings.
            key = PyUnicode_AsEncodedString(token, "utf-8", "surrogatepass")
        elif isinstance(token, int) or isinstance(token, numbers.Integral):
            value = PyLong_AsLongLongAndOverflow(token, &overflow)
            if not overflow:
                return self.append_integer(value)
            key = b"%c%d" % (DECIMAL_MARK, token)
        else:
            raise TypeError(
                f"sentence {self.sentence_index} contains {reprlib.repr(token)}, not a string or an integer"
            )
        return self.append_key(<const char *>key, len(key))

    cdef bint pack_integers(self) except -1:
        """Appends tokens until the batch is full. Returns whether the sentence is complete."""
        while self.position < self.integers.shape[0]:
            if self.count == BATCH_TOKENS or self.size >= BATCH_BYTES:
                return False
            self.append_integer(self.integers[self.position])
            self.position += 1
        return True

    cdef bint pack_objects(self) except -1:
        cdef PyObject **tokens
        cdef PyObject *token
        cdef Py_ssize_t length
        while True:
            # Reloaded for each token, since a token's methods could mutate the list.
            length = PySequence_Fast_GET_SIZE(self.sentence)
            tokens = PySequence_Fast_ITEMS(self.sentence)
            if self.position >= length:
                return True
            if self.count == BATCH_TOKENS or self.size >= BATCH_BYTES:
                return False
            prefetch(tokens[min(self.position + PREFETCH_DISTANCE, length - 1)])
            token = tokens[self.position]
            self.position += 1
            if PyUnicode_Check(token) and PyUnicode_IS_COMPACT_ASCII(token):
                self.append_key(PyUnicode_DATA(token), PyUnicode_GET_LENGTH(token))
            else:
                self.append_object(<object>token)


def join_lines(const uint8_t[::1] data, const int64_t[::1] offsets):
    """Each `data[offsets[i]:offsets[i + 1]]` as one line, with spaces for its own line feeds."""
    cdef Py_ssize_t row, i, length, row_count = offsets.shape[0] - 1
    cdef bytes result = PyBytes_FromStringAndSize(NULL, offsets[row_count] - offsets[0] + row_count)
    cdef uint8_t *out = <uint8_t *><char *>result
    cdef const uint8_t *text
    with nogil:
        for row in range(row_count):
            text, length = &data[offsets[row]], offsets[row + 1] - offsets[row]
            for i in range(length):
                out[i] = c" " if text[i] == c"\n" else text[i]
            out[length] = c"\n"
            out += length + 1
    return result


def decode_sentences(list keys not None, const int32_t[::1] ids, const int64_t[::1] offsets):
    """Yields the list of keys for each sentence; the ids must be in range."""
    cdef Py_ssize_t sentence, i
    for sentence in range(offsets.shape[0] - 1):
        yield [keys[ids[i]] for i in range(offsets[sentence], offsets[sentence + 1])]


def is_inverse(key_to_index, list keys not None):
    """Whether `key_to_index` holds exactly `keys` and their rows, in order. Faster than rebuilding it."""
    cdef Py_ssize_t index = 0
    for key, row in key_to_index.items():
        if index >= len(keys) or row != index or (key is not keys[index] and key != keys[index]):
            return False
        index += 1
    return index == len(keys)
