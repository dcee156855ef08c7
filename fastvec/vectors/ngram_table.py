"""The vectors of hashed character n-grams, with a row only for the buckets that need one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastvec._native.text.ngrams import find_rows, index_buckets
from fastvec._utils.aligned_arrays import allocate_aligned

# Zero rows are dropped only if at most this fraction of the rows remains, since the rest is copied.
MAX_COMPACTED_FRACTION = 0.75


@dataclass(frozen=True, eq=False)
class NgramTable:
    """A matrix of `bucket_count` rows, of which `values[i]` is row `buckets[i]` and the others are zero.

    `buckets` is None if `values` has every row. A trained table is in the order of first use, which keeps
    the n-grams of one word, and those of frequent words, close in memory.
    """

    values: np.ndarray
    buckets: np.ndarray | None
    bucket_count: int

    @classmethod
    def create_zeros(cls, bucket_count: int, vector_size: int) -> "NgramTable":
        return cls(np.empty((0, vector_size), np.float32), np.empty(0, np.int32), bucket_count)

    @property
    def shape(self) -> tuple[int, int]:
        return self.bucket_count, self.values.shape[1]

    def __getitem__(self, block: slice) -> np.ndarray:
        """Returns consecutive rows, including those that are not stored."""
        if self.buckets is None:
            return self.values[block]
        rows = self.lookup_rows(np.arange(*block.indices(self.bucket_count), dtype=np.int32))
        matrix = allocate_aligned((len(rows), self.shape[1]))
        matrix[rows >= 0] = self.values[rows[rows >= 0]]
        return matrix

    @cached_property
    def _slots(self) -> np.ndarray:
        """The hash table from bucket to row."""
        if isinstance(buckets := self.buckets, np.ndarray) and (buckets.dtype, buckets.ndim) == (np.int32, 1):
            distinct, slots = index_buckets(buckets)
            if len(distinct) == len(buckets) and ((buckets >= 0) & (buckets < self.bucket_count)).all():
                return slots
        raise ValueError(f"ngram_buckets must be distinct int32 values in [0, {self.bucket_count})")

    def validate_buckets(self) -> None:
        self.lookup_rows(np.empty(0, np.int32))

    def lookup_rows(self, buckets: np.ndarray) -> np.ndarray:
        """Returns each bucket's row in `values`, or -1 if it has none."""
        return buckets if self.buckets is None else find_rows(self._slots, self.buckets, buckets)

    def add_buckets(self, buckets: np.ndarray) -> "NgramTable":
        """Returns an equal table that also stores the rows of `buckets`."""
        assert self.buckets is not None
        merged = index_buckets(np.concatenate([self.buckets, buckets]))[0]
        values = allocate_aligned((len(merged), self.shape[1]))
        values[: len(self.buckets)] = self.values
        return NgramTable(values, merged, self.bucket_count)

    def drop_zero_rows(self) -> "NgramTable":
        """Returns an equal table. One that has every row is compacted, if that saves enough memory."""
        values, max_rows = self.values, MAX_COMPACTED_FRACTION * self.bucket_count
        if self.buckets is not None or np.shape(values)[:1] != (self.bucket_count,) or np.ndim(values) != 2:
            return self
        # The first column settles it for a matrix without zeros, at a fraction of the cost.
        if np.count_nonzero(np.asarray(values)[:, :1]) >= max_rows:
            return self
        buckets = np.flatnonzero(np.any(values, axis=1)).astype(np.int32)
        return NgramTable(np.asarray(values)[buckets], buckets, self.bucket_count)
