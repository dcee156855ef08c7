"""Counts the context windows of one shard of a corpus, one block of rows at a time.

An inverted index lists the positions of each word, so a whole row is summed in a dense array that stays in
the cache. No pair is hashed or sorted, and the rows are independent of each other and of the worker count.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from scipy.sparse import csr_array

from fastvec._utils.threads import parallel_map
from fastvec.counts.accumulator import Accumulator, create_accumulator, flush_accumulator
from fastvec.counts.jit import compile_kernel, prefetch_element
from fastvec.counts.matrix import MIN_JOB_NONZEROS, CsrArrays, compute_offsets, select_index_dtype
from fastvec.data.corpus import Corpus

# The weight of each distance, on the left and on the right of the center word.
WindowWeights: TypeAlias = tuple[np.ndarray, np.ndarray]
# The row of each id, the keep probability of each row (empty: no subsampling), and the hash salt.
TokenFilter: TypeAlias = tuple[np.ndarray, np.ndarray, np.uint64]
# A token stream, its center positions grouped by word, and the offset of each word's group.
InvertedIndex: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray]

SENTENCE_BOUNDARY = -1
PREFETCH_DISTANCE = 12


def iterate_streams(
    corpus: Corpus, token_filter: TokenFilter, window: int, shard_size: int
) -> Iterator[tuple[np.ndarray, int, int]]:
    """Yields each shard's kept tokens as row indices, with the range of its center positions.

    Shards overlap by two windows, so a shard may end inside a sentence.
    """
    ids, offsets = np.asarray(corpus.ids), np.asarray(corpus.offsets)
    overlap, center_start = np.full(1, SENTENCE_BOUNDARY, np.int32), 1
    for start in range(0, max(len(ids), 1), shard_size):
        stop = min(start + shard_size, len(ids))
        ends = offsets[np.searchsorted(offsets, start, "right") : np.searchsorted(offsets, stop, "right")]
        stream = np.empty(len(overlap) + stop - start + min(len(ends), stop - start) + 1, np.int32)
        stream[: len(overlap)] = overlap
        size = _filter_tokens(ids[:stop], start, ends, token_filter, stream, len(overlap))
        stream[size] = SENTENCE_BOUNDARY
        center_stop = size if stop == len(ids) else max(center_start, size - window)
        overlap = np.concatenate([stream[:1], stream[max(1, center_stop - window) : size]])
        yield stream[: size + 1], center_start, center_stop
        center_start = len(overlap) - (size - center_stop)
        del stream


class Shard:
    """A token stream with the inverted index of its center positions, `start` to `stop`."""

    def __init__(
        self, stream: np.ndarray, start: int, stop: int, word_count: int, weights: WindowWeights, workers: int
    ) -> None:
        self._stream, self._word_count, self._weights = stream, word_count, weights
        job_count = max(1, min(workers, (stop - start) // (MIN_JOB_NONZEROS + 8 * word_count)))
        spans = list(pairwise(np.linspace(start, stop, job_count + 1).astype(int).tolist()))
        jobs, counts = range(job_count), np.zeros((job_count, word_count), np.int64)
        parallel_map(lambda job: _count_occurrences(stream, *spans[job], counts[job]), jobs, job_count)
        occurrences = counts.sum(axis=0)
        self._offsets = compute_offsets(occurrences)
        cursors = self._offsets[:-1] + counts.cumsum(axis=0) - counts
        self._positions = positions = np.zeros(self._offsets[-1] + PREFETCH_DISTANCE, np.uint32)
        parallel_map(lambda job: _fill_index(stream, *spans[job], cursors[job], positions), jobs, job_count)
        self.cost_by_row = occurrences * sum(map(len, weights))  # The maximum number of pairs.

    def compute_block(self, start: int, stop: int, max_nonzeros: int) -> csr_array:
        indptr = np.zeros(stop - start + 1, select_index_dtype(max_nonzeros))
        output = np.empty(max_nonzeros), np.empty(max_nonzeros, indptr.dtype), indptr
        index = self._stream, self._positions, self._offsets[start : stop + 1]
        _sum_windows(index, self._weights, create_accumulator(self._word_count), output)
        for array in output[:2]:
            array.resize(indptr[-1], refcheck=False)
        return csr_array(output, shape=(stop - start, self._word_count))


@compile_kernel
def _filter_tokens(
    ids: np.ndarray, start: int, ends: np.ndarray, token_filter: TokenFilter, stream: np.ndarray, size: int
) -> int:
    """Appends the kept tokens of `ids[start:]` to `stream[:size]`, and returns the new size."""
    row_by_id, keep_probabilities, salt = token_filter
    for sentence in range(len(ends) + 1):
        end = ends[sentence] if sentence < len(ends) else len(ids)
        for token in range(start, end):
            row = row_by_id[np.uintp(ids[np.uintp(token)])]
            is_kept = row >= 0
            if len(keep_probabilities) and is_kept:
                # SplitMix64 of the position, so that the sample is independent of the sharding.
                bits = np.uint64(token) * np.uint64(0x9E3779B97F4A7C15) + salt
                bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
                bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
                is_kept = np.int64(bits >> np.uint64(11)) < keep_probabilities[row] * 2.0**53
            stream[np.uintp(size)] = row
            size += is_kept
        if sentence < len(ends) and end > start:
            stream[size] = SENTENCE_BOUNDARY
            size += 1
        start = end
    return size


@compile_kernel
def _count_occurrences(stream: np.ndarray, start: int, stop: int, counts: np.ndarray) -> None:
    for position in range(start, stop):
        row = stream[np.uintp(position)]
        if row >= 0:
            counts[row] += 1


@compile_kernel
def _fill_index(stream: np.ndarray, start: int, stop: int, cursors: np.ndarray, index: np.ndarray) -> None:
    for position in range(start, stop):
        row = stream[np.uintp(position)]
        if row >= 0:
            index[np.uintp(cursors[row])] = position
            cursors[row] += 1


@compile_kernel
def _sum_windows(
    index: InvertedIndex, weights: WindowWeights, accumulator: Accumulator, output: CsrArrays
) -> None:
    stream, positions, offsets = index
    (left, right), (sums, touched, _), (data, indices, indptr) = weights, accumulator, output
    for row in range(len(offsets) - 1):
        touched_count = np.int64(0)
        for occurrence in range(offsets[row], offsets[row + 1]):
            upcoming = np.int64(positions[np.uintp(occurrence + PREFETCH_DISTANCE)])
            prefetch_element(stream, upcoming - len(left))
            prefetch_element(stream, upcoming)
            prefetch_element(stream, upcoming + len(right))
            center = np.int64(positions[np.uintp(occurrence)])
            # One loop for both sides, or an inlined function, is 10 to 30% slower with window=2.
            for gap in range(len(left)):
                column = stream[np.uintp(center - 1 - gap)]
                if column < 0:
                    break
                touched[np.uintp(touched_count)] = column
                touched_count += sums[column] == 0
                sums[column] += left[gap]
            for gap in range(len(right)):
                column = stream[np.uintp(center + 1 + gap)]
                if column < 0:
                    break
                touched[np.uintp(touched_count)] = column
                touched_count += sums[column] == 0
                sums[column] += right[gap]
        indptr[row + 1] = flush_accumulator(accumulator, touched_count, indices, data, np.int64(indptr[row]))
