"""The changed rows of a matrix, quantized for sending."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import NamedTuple, Self

import numpy as np

from fastvec._native.simd import core
from fastvec._utils.threads import parallel_map

# Owners alternate at blocks of this many rows: enough for sequential access, and few enough to balance.
OWNED_BLOCK_ROWS = 64


def get_owned_rows(row_count: int, owner: int, owner_count: int) -> np.ndarray:
    starts = np.arange(owner * OWNED_BLOCK_ROWS, row_count, owner_count * OWNED_BLOCK_ROWS, dtype=np.int32)
    rows = (starts[:, None] + np.arange(OWNED_BLOCK_ROWS, dtype=np.int32)).ravel()
    return rows[: np.searchsorted(rows, row_count)]


class QuantizedDelta(NamedTuple):
    """Row rows[i] changes by scales[i] * codes[i]. Only the delta is rounded, never the weights."""

    rows: np.ndarray  # int32, ascending
    scales: np.ndarray  # float32
    codes: np.ndarray  # int8

    @classmethod
    def from_values(cls, rows: np.ndarray, deltas: np.ndarray) -> Self:
        scales, codes = np.empty(len(deltas), np.float32), np.zeros(deltas.shape, np.int8)
        core.encode_deltas(deltas, scales, codes)
        return cls(rows.astype(np.int32), scales, codes)

    @classmethod
    def from_difference(cls, weights: np.ndarray, synced: np.ndarray, owner: int, owner_count: int) -> Self:
        """How the owner's rows differ from `synced`, to which they are reset."""
        if weights.shape != synced.shape or not 0 <= owner < owner_count:
            raise ValueError("weights and synced must have one shape, and owner must be below owner_count")
        owned_rows = get_owned_rows(len(weights), owner, owner_count)
        rows, scales = np.empty_like(owned_rows), np.empty(len(owned_rows), np.float32)
        codes = np.empty((len(owned_rows), weights.shape[1]), np.int8)
        count = core.extract_deltas(weights, synced, owned_rows, rows, scales, codes)
        return cls(rows[:count], scales[:count], codes[:count])

    def add_to(self, weights: np.ndarray, mirror: np.ndarray | None = None) -> None:
        """`mirror` is a copy of `weights`, and stays one."""
        count = len(self.rows)
        is_in_range = not count or 0 <= self.rows.min() <= self.rows.max() < len(weights)
        is_consistent = self.codes.shape == (count, weights.shape[1]) and len(self.scales) == count
        if not (is_in_range and is_consistent and (mirror is None or mirror.shape == weights.shape)):
            raise ValueError(f"the delta belongs to another matrix than one of shape {weights.shape}")
        core.apply_deltas(weights, *self, mirror)


Matrices = Sequence[np.ndarray]
DeltaBatch = Sequence[QuantizedDelta]  # One owner's rows of each matrix.


def count_bytes(batches: Iterable[DeltaBatch]) -> int:
    return sum(array.nbytes for batch in batches for delta in batch for array in delta)


def apply_deltas(
    batches: Iterable[DeltaBatch], matrices: Matrices, workers: int, mirrors: Matrices = ()
) -> None:
    """The batches belong to different owners, so no two threads write one row."""
    jobs = [job for batch in batches for job in zip_longest(batch, matrices, mirrors)]
    parallel_map(lambda job: QuantizedDelta.add_to(*job), jobs, workers)
