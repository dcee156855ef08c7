"""Pooling of word vectors into document vectors, as functions on arrays."""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fastvec._native.search.pooling import pool_documents
from fastvec._utils.threads import run_workers
from fastvec.vectors.protocols import Matrix

TOKENS_PER_JOB = 200_000
ROWS_PER_BLOCK = 8192


class WeightedTable(NamedTuple):
    """`row_by_id`, `weights` and `divisors` have an element for each token id."""

    row_by_id: np.ndarray  # The row in `vectors`, or -1 for an unknown token.
    vectors: np.ndarray
    weights: np.ndarray
    divisors: np.ndarray


def is_native_matrix(matrix: Matrix) -> bool:
    """Whether the kernels can read `matrix` without a conversion."""
    is_float32 = isinstance(matrix, np.ndarray) and matrix.dtype == np.float32
    return is_float32 and matrix.flags.c_contiguous and matrix.flags.aligned


def compute_weighted_means(
    table: WeightedTable, ids: np.ndarray, offsets: np.ndarray, workers: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns each document's sum(weights * vectors) / sum(divisors), and its count of known tokens."""
    count = len(offsets) - 1
    means, known_counts = np.empty((count, table.vectors.shape[1]), np.float32), np.empty(count, np.int64)

    def pool_range(_: int, bounds: tuple[int, int]) -> None:
        rows = slice(*bounds)
        pool_documents(ids, offsets[rows.start :], *table, means[rows], known_counts[rows])

    if len(ids) <= TOKENS_PER_JOB:
        pool_documents(ids, offsets, *table, means, known_counts)
    else:
        splits = offsets.searchsorted(np.arange(offsets[0] + TOKENS_PER_JOB, offsets[-1], TOKENS_PER_JOB))
        run_workers(pool_range, pairwise([0, *splits, count]), min(workers, len(splits) + 1))
    return means, known_counts


def split_blocks(matrix: np.ndarray) -> list[np.ndarray]:
    """Returns views of consecutive rows, which bound the size of temporary arrays."""
    return [matrix[start : start + ROWS_PER_BLOCK] for start in range(0, len(matrix), ROWS_PER_BLOCK)]


def compute_top_directions(blocks: Iterable[np.ndarray], vector_size: int, count: int) -> np.ndarray:
    """Returns the first `count` right singular vectors of the stacked `blocks`, without centering them."""
    gram = sum((block.T @ block for block in blocks), np.zeros((vector_size, vector_size)))
    return np.ascontiguousarray(np.linalg.eigh(gram)[1][:, -count:].T, np.float32)
