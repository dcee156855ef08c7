"""Builds the alias table for negative sampling and the Huffman tree for hierarchical softmax."""

from libc.stdint cimport int32_t, int64_t, uint32_t

import numpy as np


def build_alias_table(weights):
    """Returns rows of (threshold, alias): row i yields i for a random uint32 below threshold, else alias."""
    cdef double[::1] mass = np.asarray(weights, np.float64) * (len(weights) / np.sum(weights))
    cdef Py_ssize_t size = mass.shape[0], word, small_count = 0, large_start = size, donor
    table = np.empty((size, 2), np.uint32)
    cdef uint32_t[:, ::1] buckets = table
    # Two stacks in one array: entries with mass < 1 from the front, the others from the back.
    cdef int32_t[::1] stacks = np.empty(size, np.int32)
    with nogil:
        for word in range(size):
            buckets[word, 0], buckets[word, 1] = 0, word
            if mass[word] < 1:
                stacks[small_count] = word
                small_count += 1
            else:
                large_start -= 1
                stacks[large_start] = word
        while small_count and large_start < size:
            small_count -= 1
            word, donor = stacks[small_count], stacks[large_start]
            buckets[word, 0], buckets[word, 1] = <uint32_t>(max(mass[word], 0) * 4294967295.0), donor
            mass[donor] -= 1 - mass[word]
            if mass[donor] < 1:
                large_start += 1
                stacks[small_count] = donor
                small_count += 1
    return table


def build_huffman_tree(counts):
    """Returns 2 * parent row + code bit for the V leaves, then the V - 1 inner nodes; -1 for the root."""
    cdef int64_t[::1] order = np.argsort(counts, kind="stable").astype(np.int64)
    cdef Py_ssize_t vocabulary_size = order.shape[0], leaf = 0, inner = vocabulary_size, row, node
    cdef double[::1] weight = np.concatenate([counts, np.zeros(vocabulary_size - 1)])
    tree = np.full(2 * vocabulary_size - 1, -1, np.int32)
    cdef int32_t[::1] links = tree
    cdef int bit
    with nogil:
        # Inner nodes are created in ascending weight, so two queues replace a heap.
        for row in range(vocabulary_size - 1):
            for bit in range(2):
                if leaf < vocabulary_size and (
                    inner == vocabulary_size + row or weight[order[leaf]] <= weight[inner]
                ):
                    node = order[leaf]
                    leaf += 1
                else:
                    node = inner
                    inner += 1
                links[node] = 2 * row + bit
                weight[vocabulary_size + row] += weight[node]
    return tree
