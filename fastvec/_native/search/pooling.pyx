"""Weighted sums of word vectors, and document frequencies, over a corpus of token ids."""

from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t

from fastvec._native.vector cimport LANES, load, splat, sum_lanes, vec

import numpy as np

cdef enum:
    GROUP_SIZE = 4  # Rows that are added together overlap their cache misses and share one store.


cdef inline void add_rows(
    double* total, const float** rows, const double* weights, Py_ssize_t row_count, Py_ssize_t vector_size
) noexcept nogil:
    cdef Py_ssize_t i, k
    cdef double value
    for i in range(vector_size):
        value = total[i]
        for k in range(row_count):
            value += weights[k] * rows[k][i]
        total[i] = value


cdef inline double compute_norm(const float* row, Py_ssize_t size) noexcept nogil:
    """Returns 1 for a zero row, which normalization leaves unchanged."""
    cdef vec squares = splat(0)
    cdef Py_ssize_t i
    for i in range(size // LANES):
        squares += load(row + i * LANES) * load(row + i * LANES)
    cdef double total = sum_lanes(squares)
    for i in range(size - size % LANES, size):
        total += row[i] * row[i]
    return sqrt(total) or 1


cdef int validate_rows(const int32_t[::1] rows, Py_ssize_t row_count) except -1:
    cdef Py_ssize_t i
    cdef int32_t max_row = -1
    for i in range(rows.shape[0]):
        max_row = max(max_row, rows[i])
    if max_row >= row_count:
        raise IndexError(f"a key has the row {max_row}, but vectors has only {row_count} rows")
    return 0


def pool_documents(
    const int32_t[::1] ids,
    const int64_t[::1] offsets,
    const int32_t[::1] row_by_id,
    const float[:, ::1] table,
    const double[::1] weights,
    const double[::1] divisors,
    float[:, ::1] pooled,
    int64_t[::1] known_counts,
):
    """Sets `pooled[d]` to sum(weights[i] * table[row_by_id[i]]) / sum(divisors[i]) over document d's ids.

    Tokens with row -1 are skipped, and `known_counts[d]` counts the others.
    """
    cdef Py_ssize_t document, token, known_count, row, i, vector_size = table.shape[1]
    cdef double[::1] total = np.zeros(vector_size)  # float64, so that long documents lose no precision.
    cdef const float* group_rows[GROUP_SIZE]
    cdef double group_weights[GROUP_SIZE]
    cdef double divisor, scale
    validate_rows(row_by_id, table.shape[0])
    with nogil:
        for document in range(pooled.shape[0]):
            divisor, known_count = 0, 0
            for token in range(offsets[document], offsets[document + 1]):
                row = row_by_id[ids[token]]
                if row < 0:
                    continue
                group_rows[known_count % GROUP_SIZE] = &table[row, 0]
                group_weights[known_count % GROUP_SIZE] = weights[ids[token]]
                divisor += divisors[ids[token]]
                known_count += 1
                if known_count % GROUP_SIZE == 0:
                    add_rows(&total[0], group_rows, group_weights, GROUP_SIZE, vector_size)
            for i in range(known_count % GROUP_SIZE):
                add_rows(&total[0], group_rows + i, group_weights + i, 1, vector_size)
            scale, known_counts[document] = 1 / (divisor or 1), known_count
            for i in range(vector_size):
                pooled[document, i], total[i] = total[i] * scale, 0


def divide_by_norms(double[::1] weights, const int32_t[::1] rows, const float[:, ::1] table):
    """Divides `weights[i]` by the norm of `table[rows[i]]`, unless that row is -1 or its norm is 0."""
    cdef Py_ssize_t index
    validate_rows(rows, table.shape[0])
    with nogil:
        for index in range(rows.shape[0]):
            if rows[index] >= 0:
                weights[index] /= compute_norm(&table[rows[index], 0], table.shape[1])


def sum_rows(const float[:, ::1] table, const int32_t[::1] rows, const double[::1] weights, bint normalize):
    """Returns the sum of `weights[i] * table[rows[i]]` in float64, skipping the row -1."""
    cdef Py_ssize_t index, size = table.shape[1]
    cdef double[::1] total = np.zeros(size)
    cdef const float* row
    cdef double weight
    validate_rows(rows, table.shape[0])
    with nogil:
        for index in range(rows.shape[0]):
            if rows[index] >= 0:
                row = &table[rows[index], 0]
                weight = weights[index] / compute_norm(row, size) if normalize else weights[index]
                add_rows(&total[0], &row, &weight, 1, size)
    return total.base


def count_documents(const int32_t[::1] ids, const int64_t[::1] offsets, Py_ssize_t vocabulary_size):
    """Returns the number of documents that contain each id."""
    cdef Py_ssize_t document, token
    cdef int64_t[::1] last_document = np.full(vocabulary_size, -1, np.int64)
    cdef int64_t[::1] counts = np.zeros(vocabulary_size, np.int64)
    with nogil:
        for document in range(offsets.shape[0] - 1):
            for token in range(offsets[document], offsets[document + 1]):
                counts[ids[token]] += last_document[ids[token]] != document
                last_document[ids[token]] = document
    return counts.base
