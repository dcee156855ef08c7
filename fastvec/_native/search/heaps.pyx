"""Keeps each query's best k scores in a min-heap while blocks of scores are pushed.

A heap is a row of `best_scores` and of `best_rows`. fastvec.vectors.top_k guarantees the shapes.
"""

from cpython.dict cimport PyDict_GetItemWithError
from cpython.object cimport PyObject
from libc.math cimport NAN
from libc.stdint cimport int64_t

import numpy as np

cdef enum:
    SCAN_WIDTH = 32


cdef inline bint is_worse(float score, int64_t row, float other_score, int64_t other_row) noexcept nogil:
    return score < other_score or (score == other_score and row > other_row)


cdef void replace_worst(float* scores, int64_t* rows, Py_ssize_t k, float score, int64_t row) noexcept nogil:
    cdef Py_ssize_t parent = 0, child = 1
    while child < k:
        if child + 1 < k and is_worse(scores[child + 1], rows[child + 1], scores[child], rows[child]):
            child += 1
        if not is_worse(scores[child], rows[child], score, row):
            break
        scores[parent], rows[parent] = scores[child], rows[child]
        parent, child = child, 2 * child + 1
    scores[parent], rows[parent] = score, row


def lookup_rows(key_to_index, list key_lists, find_missing):
    """Returns the offsets of `key_lists` and their concatenated rows. `find_missing` gets other keys."""
    offset_array = np.zeros(len(key_lists) + 1, np.int64)
    row_array = np.empty(sum(map(len, key_lists)), np.int64)
    cdef int64_t[::1] offsets = offset_array, rows = row_array
    cdef Py_ssize_t query, count = 0
    cdef PyObject* row
    for query in range(offsets.shape[0] - 1):
        # The copy reads all the keys at once, so that their cache misses overlap.
        for key in tuple(key_lists[query])[: rows.shape[0] - count]:
            row = PyDict_GetItemWithError(key_to_index, key) if isinstance(key_to_index, dict) else NULL
            rows[count] = find_missing(key) if row == NULL else <object>row
            count += 1
        offsets[query + 1] = count
    return offset_array, row_array


def push_block(
    float[:, ::1] best_scores,
    int64_t[:, ::1] best_rows,
    float[:, ::1] scores,
    const float[::1] scale,
    Py_ssize_t first_row,
    const int64_t[::1] offsets,
    const int64_t[::1] excluded_rows,
):
    """Pushes `scores * scale`, after setting those of `excluded_rows[offsets[q]:offsets[q + 1]]` to NaN.

    Blocks must arrive in ascending row order, so that the earlier row wins a tie.
    """
    cdef Py_ssize_t query, start, stop, i, width = scale.shape[0], k = best_scores.shape[1]
    cdef float* heap
    cdef float* values
    cdef float threshold
    cdef int hit_count
    if scores.shape[0] != best_scores.shape[0] or scores.shape[1] != width:
        raise ValueError(f"a block of scores has the wrong shape, {(scores.shape[0], scores.shape[1])}")
    with nogil:
        for query in range(scores.shape[0]):
            heap, values, stop = &best_scores[query, 0], &scores[query, 0], 0
            for i in range(offsets[query], offsets[query + 1]):
                if <size_t>(excluded_rows[i] - first_row) < <size_t>width:
                    values[excluded_rows[i] - first_row] = NAN
            while stop < width:
                start, stop = stop, min(stop + SCAN_WIDTH, width)
                threshold, hit_count = heap[0], 0
                # This loop has no branches, so it vectorizes; few spans contain a candidate.
                for i in range(start, stop):
                    hit_count += values[i] * scale[i] > threshold
                for i in range(start, stop if hit_count else start):
                    if values[i] * scale[i] > heap[0]:
                        replace_worst(heap, &best_rows[query, 0], k, values[i] * scale[i], first_row + i)


def sort_heaps(float[:, ::1] best_scores, int64_t[:, ::1] best_rows):
    """Orders each heap best first, and sets the score of each unused element (row -1) to NaN."""
    cdef Py_ssize_t query, last
    cdef float* scores
    cdef int64_t* rows
    cdef float score
    cdef int64_t row
    for query in range(best_scores.shape[0]):
        scores, rows = &best_scores[query, 0], &best_rows[query, 0]
        for last in range(best_scores.shape[1] - 1, -1, -1):
            score, row = scores[last], rows[last]
            scores[last], rows[last] = scores[0] if rows[0] >= 0 else NAN, rows[0]
            if last:
                replace_worst(scores, rows, last, score, row)
