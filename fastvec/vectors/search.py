"""Euclidean search and 3CosMul, on a dense, sparse or quantized matrix."""

import math

import numpy as np

from fastvec.vectors.normalization import compute_norms
from fastvec.vectors.products import RowSelection, compute_products, convert_to_rows, split_rows, take_rows
from fastvec.vectors.protocols import Matrix
from fastvec.vectors.top_k import Exclusions, Ranking, select_top_k

COSMUL_EPSILON = 1e-6
FLOAT32_EPSILON = 2.0**-23
VALUES_PER_BLOCK = 1 << 19  # A block of rows fits in cache.


def compute_distances(vector: np.ndarray, matrix: Matrix, rows: RowSelection) -> np.ndarray:
    """Returns the Euclidean distance from `vector` to each of `matrix[rows]`."""
    blocks = split_rows(len(rows), len(vector), VALUES_PER_BLOCK)
    return np.concatenate([compute_norms(take_rows(matrix, rows[block]) - vector) for block in blocks])


def search_by_distance(
    queries: np.ndarray,
    matrix: Matrix,
    norms: np.ndarray,
    k: int,
    exclusions: Exclusions,
    rows: RowSelection,
) -> Ranking:
    """As `search_by_product`, by ascending Euclidean distance. A row whose norm is NaN is omitted.

    The score q·x - |x|²/2 is a matrix product, but it cancels catastrophically between close points. So it
    only selects a shortlist, which is extended to every row that rounding could have kept out of it.
    """
    half_squares, tolerance = norms**2 / 2, (4 * math.sqrt(matrix.shape[1]) + 8) * FLOAT32_EPSILON
    shape = len(queries), min(k, len(rows))
    ranking = Ranking(np.full(shape, -1, np.int64), np.full(shape, np.nan, queries.dtype))

    def compute_scores(batch: slice, block: slice) -> np.ndarray:
        return compute_products(queries[batch], matrix, rows[block]) - half_squares[block]

    def rank_candidates(query: int, indices: np.ndarray) -> None:
        distances = compute_distances(queries[query], matrix, convert_to_rows(indices, rows))
        order = np.lexsort((indices, distances))[:k]
        ranking.rows[query, : len(order)] = indices[order]
        ranking.scores[query, : len(order)] = distances[order]

    shortlists = select_top_k(compute_scores, len(queries), np.ones_like(norms), k + 4, exclusions)
    for query, indices in enumerate(shortlists.rows if ranking.rows.size else ()):
        rank_candidates(query, indices[indices >= 0])
        query_norm, radius = math.sqrt(queries[query].dot(queries[query])), float(ranking.scores[query, -1])
        min_score = (query_norm**2 - radius**2) / 2 - tolerance * (query_norm + radius) ** 2
        if len(indices) < len(rows) and float(shortlists.scores[query, -1]) >= min_score:
            indices = np.flatnonzero(compute_scores(slice(query, query + 1), slice(None)) >= min_score)
            rank_candidates(query, np.setdiff1d(indices, exclusions.get_rows(query)))
    return ranking


def compute_cosmul_scores(
    unit_terms: np.ndarray, positive_count: int, matrix: Matrix, inverse_norms: np.ndarray
) -> np.ndarray:
    """Returns the 3CosMul score of the first rows. The first `positive_count` terms form the numerator."""
    factors = compute_products(unit_terms / 2, matrix, range(len(inverse_norms)))
    factors *= inverse_norms
    factors += 0.5
    numerator, denominator = factors[:positive_count], factors[positive_count:]
    return np.multiply.reduce(numerator) / (np.multiply.reduce(denominator) + COSMUL_EPSILON)
