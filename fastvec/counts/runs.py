"""The count matrices of several shards, stored on disk and summed one block of rows at a time."""

import numpy as np
from scipy.sparse import csr_array

from fastvec.counts.matrix import select_index_dtype
from fastvec.data.spillable_array import SpillableArray


class SpilledRuns:
    """A run is the matrix of one shard. The runs are stacked vertically in one set of CSR arrays."""

    def __init__(self, word_count: int) -> None:
        self._word_count = word_count
        self._indptr, self._indices = SpillableArray(np.int64, 0), SpillableArray(np.int32, 0)
        self._data = SpillableArray(np.float64, 0)
        self._indptr.extend(np.zeros(1, np.int64))
        self.cost_by_row = np.zeros(word_count, np.int64)  # The nonzeros in all runs.

    def append_block(self, block: csr_array) -> None:
        """Blocks must arrive in row order, one run after another."""
        start = (self._indptr.size - 1) % self._word_count
        self.cost_by_row[start : start + block.shape[0]] += np.diff(block.indptr)
        self._indptr.extend(block.indptr[1:].astype(np.int64) + self._data.size)
        self._indices.extend(block.indices)
        self._data.extend(block.data)

    def compute_block(self, start: int, stop: int, max_nonzeros: int) -> csr_array:
        return self._merge_runs(range((self._indptr.size - 1) // self._word_count), start, stop)

    def _merge_runs(self, runs: range, start: int, stop: int) -> csr_array:
        """A binary merge tree costs n log(runs), and keeps few partial sums in memory."""
        if len(runs) > 1:
            half = len(runs) // 2
            return self._merge_runs(runs[:half], start, stop) + self._merge_runs(runs[half:], start, stop)
        indptr = self._indptr.read(runs[0] * self._word_count + start, runs[0] * self._word_count + stop + 1)
        first_entry, stop_entry = int(indptr[0]), int(indptr[-1])
        entries = self._data.read(first_entry, stop_entry), self._indices.read(first_entry, stop_entry)
        indptr = (indptr - first_entry).astype(select_index_dtype(stop_entry - first_entry))
        return csr_array((*entries, indptr), shape=(stop - start, self._word_count))
