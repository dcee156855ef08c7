"""The best k rows for each query, selected one block of scores at a time so that memory stays bounded."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fastvec._native.search.heaps import push_block, sort_heaps
from fastvec.vectors.products import compute_products
from fastvec.vectors.protocols import Key, Matrix, Neighbours

BLOCK_SCORES = 1 << 21  # 8 MB: selection reads a block while it is still in cache.
BLOCK_QUERIES = 1024


class Exclusions(NamedTuple):
    """Query q omits `rows[offsets[q] : offsets[q + 1]]`. Both are int64; rows out of range are ignored."""

    offsets: np.ndarray
    rows: np.ndarray

    def get_rows(self, query: int) -> np.ndarray:
        return self.rows[self.offsets[query] : self.offsets[query + 1]]


class Ranking(NamedTuple):
    """Each query's rows and scores, best first, as two matrices that are padded with -1 and NaN."""

    rows: np.ndarray
    scores: np.ndarray

    def get_pairs(self, labels: Sequence[Key]) -> list[Neighbours]:
        return [
            [(labels[row], score) for row, score in zip(rows, scores, strict=True) if row >= 0]
            for rows, scores in zip(self.rows.tolist(), self.scores.tolist(), strict=True)
        ]


def select_top_k(
    compute_scores: Callable[[slice, slice], np.ndarray],
    query_count: int,
    scale: np.ndarray,
    k: int,
    exclusions: Exclusions | None = None,
) -> Ranking:
    """Returns each query's best `k` rows; there is one row for each factor in `scale`.

    `compute_scores(queries, rows)` returns one block of shape (queries, rows), which may be overwritten. Its
    columns are multiplied by `scale`. The earlier row wins a tie. NaN and -inf are never selected.
    """
    scale, shape = np.ascontiguousarray(scale, np.float32), (query_count, min(k, len(scale)))
    best_rows, best_scores = np.full(shape, -1, np.int64), np.full(shape, -np.inf, np.float32)
    offsets, excluded_rows = exclusions or (np.zeros(query_count + 1, np.int64), np.zeros(0, np.int64))
    height = min(query_count or 1, BLOCK_QUERIES)
    width = BLOCK_SCORES // height
    for first_query in range(0, query_count if k else 0, height):
        queries = slice(first_query, first_query + height)
        heaps = best_scores[queries], best_rows[queries]
        for first_row in range(0, len(scale), width):
            rows = slice(first_row, first_row + width)
            scores = np.ascontiguousarray(compute_scores(queries, rows), np.float32)
            push_block(*heaps, scores, scale[rows], first_row, offsets[first_query:], excluded_rows)
            del scores  # The next block then reuses this memory, which is in cache.
    sort_heaps(best_scores, best_rows)
    return Ranking(best_rows, best_scores)


def search_by_product(
    queries: np.ndarray,
    matrix: Matrix,
    scale: np.ndarray,
    k: int,
    exclusions: Exclusions | None = None,
    rows: range | np.ndarray | None = None,
) -> Ranking:
    """`select_top_k` by dot product. With unit queries and `scale = 1 / norms`, the scores are cosines.

    With `rows`, only those are searched, and `scale`, `exclusions` and the result refer to indices in `rows`.
    """
    candidates = range(len(scale)) if rows is None else rows

    def compute_scores(batch: slice, block: slice) -> np.ndarray:
        return compute_products(queries[batch], matrix, candidates[block])

    return select_top_k(compute_scores, len(queries), scale, k, exclusions)
