"""fastText's character n-grams: their hashes, and a word's mean over them."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint32_t

from fastvec._native.text.word_table cimport prefetch

cdef enum:
    PREFETCH_ROWS = 8


cdef inline uint32_t update_hash(uint32_t state, signed char byte) noexcept nogil:
    # FNV-1a, but fastText sign-extends the byte, and its files depend on that.
    return (state ^ <uint32_t><int32_t>byte) * 16777619U


def hash_bytes(bytes data):
    """Returns fastText's 32-bit hash of `data`."""
    cdef uint32_t state = 2166136261U
    cdef unsigned char byte
    for byte in data:
        state = update_hash(state, <signed char>byte)
    return state


cdef inline bint is_continuation(char byte) noexcept nogil:
    return byte & 0xC0 == 0x80


cdef int64_t hash_word(
    const char* word, int64_t length, int min_n, int max_n, uint32_t bucket, int32_t* out
) noexcept nogil:
    """Counts the n-grams of "<word>", and writes their buckets unless `out` is NULL."""
    cdef int64_t start, end, count = 0
    cdef uint32_t state
    cdef int n
    for start in range(length):
        if is_continuation(word[start]):
            continue
        state, end, n = 2166136261U, start, 0
        while end < length and n < max_n:
            state, end, n = update_hash(state, word[end]), end + 1, n + 1
            while end < length and is_continuation(word[end]):
                state, end = update_hash(state, word[end]), end + 1
            if n >= min_n and not (n == 1 and (start == 0 or end == length)):
                if out != NULL:
                    out[count] = state % bucket
                count += 1
    return count


def hash_words(list words, int min_n, int max_n, uint32_t bucket):
    """Each of `words` is bytes that include the boundary markers. Returns offsets and buckets."""
    cdef bytes word
    cdef Py_ssize_t i
    offsets = np.zeros(len(words) + 1, np.int64)
    cdef int64_t[::1] ends = offsets
    for i in range(len(words) if bucket else 0):
        word = words[i]
        ends[i + 1] = ends[i] + hash_word(word, len(word), min_n, max_n, bucket, NULL)
    buckets = np.empty(ends[len(words)], np.int32)
    cdef int32_t[::1] out = buckets
    for i in range(len(words) if out.shape[0] else 0):
        word = words[i]
        hash_word(word, len(word), min_n, max_n, bucket, &out[ends[i]])
    return offsets, buckets


cdef inline size_t find_slot(
    const int32_t[::1] slots, const int32_t[::1] stored_buckets, int32_t bucket
) noexcept nogil:
    """Linear probing, to the slot that holds the bucket's row or to an empty one."""
    cdef size_t mask = slots.shape[0] - 1, slot = (<uint32_t>bucket * 0x9E3779B97F4A7C15ULL >> 32) & mask
    while slots[slot] >= 0 and stored_buckets[slots[slot]] != bucket:
        slot = (slot + 1) & mask
    return slot


def index_buckets(const int32_t[::1] buckets):
    """Returns the distinct buckets in the order of first use, and a hash table of their indices."""
    distinct = np.empty(buckets.shape[0], np.int32)
    slots = np.full(2 << len(distinct).bit_length(), -1, np.int32)
    cdef int32_t[::1] distinct_view = distinct, slot_view = slots
    cdef Py_ssize_t i, count = 0
    cdef size_t slot
    for i in range(buckets.shape[0]):
        slot = find_slot(slot_view, distinct_view, buckets[i])
        if slot_view[slot] < 0:
            slot_view[slot], distinct_view[count] = count, buckets[i]
            count += 1
    return distinct[:count].copy(), slots


def find_rows(const int32_t[::1] slots, const int32_t[::1] stored_buckets, const int32_t[::1] buckets):
    """Returns the index of each of `buckets` in `stored_buckets`, or -1. `slots` is from `index_buckets`."""
    rows = np.empty(buckets.shape[0], np.int32)
    cdef int32_t[::1] out = rows
    cdef Py_ssize_t i
    for i in range(out.shape[0]):
        out[i] = slots[find_slot(slots, stored_buckets, buckets[i])]
    return rows


def compose_vectors(
    const float[:, ::1] word_weights,
    const float[:, ::1] ngram_weights,
    const int64_t[::1] offsets,
    const int32_t[::1] rows,
    float[:, ::1] out,
):
    """out[i] = the mean of word_weights[i] and its n-gram rows, where row -1 is zero. Validates nothing."""
    cdef Py_ssize_t word, i, size = out.shape[1]
    cdef int64_t index
    cdef float* total
    cdef const float* row
    cdef float count
    with nogil:
        for word in range(out.shape[0]):
            total, row = &out[word, 0], &word_weights[word, 0]
            for i in range(size):
                total[i] = row[i]
            for index in range(offsets[word], offsets[word + 1]):
                # The rows are scattered over far more memory than any cache.
                row = &ngram_weights[max(0, rows[min(index + PREFETCH_ROWS, rows.shape[0] - 1)]), 0]
                for i in range(0, size, 16):
                    prefetch(row + i)
                if rows[index] >= 0:
                    row = &ngram_weights[rows[index], 0]
                    for i in range(size):
                        total[i] += row[i]
            count = offsets[word + 1] - offsets[word] + 1
            for i in range(size):
                total[i] /= count
