"""The co-occurrence matrix in GloVe's traversal order: tiles whose rows and columns fit the cache.

Word w belongs to group w % group_count, so every group has frequent and rare words, and a tile (one word
group by one context group) is a representative sample. Threads on different tiles seldom share a row.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from fastvec._native.simd import core
from fastvec._utils.threads import run_workers
from fastvec.counts.cooccurrence import CooccurrenceCounter
from fastvec.counts.jit import compile_kernel
from fastvec.counts.matrix import CsrArrays, compute_offsets
from fastvec.counts.words import Words
from fastvec.data.corpus import Corpus
from fastvec.data.spillable_array import SpillableArray

# The struct that _native/kernel/glove.pxi reads. `word` and `context` are indices within their groups.
ENTRY_DTYPE = np.dtype([("word", "u2"), ("context", "u2"), ("log_count", "f4"), ("weight", "f4")])
GROUP_BYTES = 2 << 20
MIN_GROUP_SIZE, MAX_GROUP_SIZE = 64, 1 << 12


class TiledMatrix:
    """Trains the packed `parameters`. A row of `tiles` is (word group, context group, start, stop entry)."""

    def __init__(
        self,
        counter: CooccurrenceCounter,
        corpus: Corpus,
        words: Words,
        parameters: np.ndarray,
        x_max: float,
        exponent: float,
    ) -> None:
        word_count, row_bytes, self.parameters = len(words.keys), parameters[0, 0].nbytes, parameters
        group_size = min(GROUP_BYTES // row_bytes, word_count // (8 * counter.workers), MAX_GROUP_SIZE)
        # An odd stride spreads the rows of a group over all cache sets.
        self.group_count = math.ceil(word_count / max(group_size, MIN_GROUP_SIZE)) | 1
        self._group_size, self._seed = math.ceil(word_count / self.group_count), counter.seed
        self._log_x_max, self._exponent, self._workers = math.log(x_max), exponent, counter.workers

        # Renumbering makes each group contiguous, so the counter yields whole rows of tiles.
        indices, groups = np.divmod(np.arange(word_count, dtype=np.int32), self.group_count)
        grouped_rows = groups * self._group_size + indices
        counts = np.zeros(self.group_count * self._group_size, np.int64)
        counts[grouped_rows] = words.counts
        row_by_id = np.where(words.row_by_id < 0, words.row_by_id, grouped_rows[words.row_by_id])
        grouped = words._replace(counts=counts, row_by_id=row_by_id)
        group_starts = range(0, len(counts), self._group_size)

        capacity = counter.compute_capacity(corpus, word_count, ENTRY_DTYPE.itemsize)
        self.entries, tiles = SpillableArray(ENTRY_DTYPE, capacity), []
        for group, offsets, entries in counter.map_blocks(self._split_block, corpus, grouped, group_starts):
            used, offsets = np.flatnonzero(np.diff(offsets)), offsets + self.entries.size
            tiles.append(np.column_stack([np.full_like(used, group), used, offsets[used], offsets[used + 1]]))
            self.entries.extend(entries)
        self.tiles = np.concatenate(tiles)
        if not self.entries.size:
            raise ValueError("no sentence contains two known words, so there is nothing to train on")

    def _split_block(self, start_row: int, block: csr_array) -> tuple[int, np.ndarray, np.ndarray]:
        """Returns the word group, the offset of each tile, and the entries, shuffled within tiles."""
        group, first_word = divmod(start_row, self._group_size)
        log_counts = np.log(block.data, dtype=np.float32)
        weights = np.minimum(log_counts - self._log_x_max, 0)
        np.exp(np.multiply(weights, self._exponent, out=weights), out=weights)
        offsets = compute_offsets(np.bincount(block.indices // self._group_size, minlength=self.group_count))
        entries, arrays = np.empty(block.nnz, ENTRY_DTYPE), (log_counts, block.indices, block.indptr)
        _scatter_entries(arrays, weights, first_word, self._group_size, offsets.copy(), entries)
        random_state = np.random.default_rng([self._seed, start_row]).integers(2**64, dtype=np.uint64)
        _shuffle_entries(entries, offsets, random_state)
        return group, offsets, entries

    def train_epoch(
        self, vector_size: int, learning_rate: float, epoch: int, report_progress: Callable[[int], None]
    ) -> float:
        """Returns the mean of f(x) (w.c + b + b' - ln x)^2 / 2, each term taken before its update."""
        losses = [0.0] * self._workers

        def train_tile(worker: int, tile: np.ndarray) -> None:
            word_group, context_group, start, stop = tile.tolist()
            words = self.parameters[0, word_group :: self.group_count]
            contexts = self.parameters[1, context_group :: self.group_count]
            entries = self.entries.read(start, stop).view(np.uint8)
            losses[worker] += core.train_glove_tile(words, contexts, entries, vector_size, learning_rate)
            report_progress(stop - start)

        order = np.random.default_rng([self._seed, epoch]).permutation(len(self.tiles))
        run_workers(train_tile, self.tiles[order], self._workers)
        return sum(losses) / 2 / self.entries.size


@compile_kernel
def _scatter_entries(
    block: CsrArrays, weights: np.ndarray, start: int, size: int, cursors: np.ndarray, entries: np.ndarray
) -> None:
    """`start` is the block's first row within its group, and `size` that of a group."""
    log_counts, indices, indptr = block
    for row in range(len(indptr) - 1):
        for position in range(indptr[row], indptr[row + 1]):
            source = np.uintp(position)
            group, context = divmod(np.uint32(indices[source]), np.uint32(size))
            entry = entries[np.uintp(cursors[group])]
            entry.word, entry.context = start + row, context
            entry.log_count, entry.weight = log_counts[source], weights[source]
            cursors[group] += 1


@compile_kernel
def _shuffle_entries(entries: np.ndarray, offsets: np.ndarray, state: np.uint64) -> None:
    """Fisher-Yates within each tile, using the high bits of Knuth's 64-bit linear congruential generator."""
    for tile in range(len(offsets) - 1):
        start = offsets[tile]
        for index in range(1, offsets[tile + 1] - start):
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            random_index = (np.int64(state >> np.uint64(32)) * (index + 1)) >> 32
            first, second = entries[np.uintp(start + index)], entries[np.uintp(start + random_index)]
            first.word, second.word = second.word, first.word
            first.context, second.context = second.context, first.context
            first.log_count, second.log_count = second.log_count, first.log_count
            first.weight, second.weight = second.weight, first.weight
