"""Searches of a `VectorTable`. Callers run them under `table.lock.run_reader`."""

from typing import NamedTuple

import numpy as np

from fastvec.vectors import filters, queries, search
from fastvec.vectors.key_index import KeyIndex
from fastvec.vectors.products import (
    RowSelection,
    compute_products,
    convert_to_indices,
    convert_to_rows,
    take_rows,
)
from fastvec.vectors.protocols import Indexer, Key, Matrix, Neighbours
from fastvec.vectors.queries import Metric, Query, Term, TermStacker
from fastvec.vectors.table import VectorTable
from fastvec.vectors.top_k import Exclusions, Ranking, search_by_product, select_top_k

QUERY_BATCH_VALUES = 1 << 23  # The vectors of terms are dense, even those of a sparse matrix.


class SearchOptions(NamedTuple):
    """The validated arguments of `KeyedVectors.most_similar_batch` that apply to all queries."""

    topn: int
    row_range: slice
    metric: Metric
    indexer: Indexer | None
    allowed: list[Key] | None = None
    as_arrays: bool = False


def _get_matrix_and_norms(table: VectorTable) -> tuple[Matrix, np.ndarray, np.ndarray]:
    """Returns the current matrix, its norms, and the reciprocals of those."""
    storage = table.refresh_storage()
    table.validate_shapes()
    return storage.matrix, *table.get_norms(storage)


def compute_scores(
    table: VectorTable, stack_terms: TermStacker, query: Query, row_range: slice, metric: Metric
) -> np.ndarray:
    vectors = queries.combine_terms(stack_terms(query[0], metric == "cosine"), [query], metric)
    (matrix, _, inverse_norms), rows = _get_matrix_and_norms(table), range(len(table.index.keys))[row_range]
    if metric == "euclidean":
        return search.compute_distances(vectors[0], matrix, rows)
    scores = compute_products(vectors, matrix, rows)[0]
    return np.multiply(scores, inverse_norms[row_range], scores) if metric == "cosine" else scores


def _select_candidates(index: KeyIndex, options: SearchOptions) -> RowSelection:
    rows = range(len(index.keys))[options.row_range]
    if options.indexer is not None and (
        len(rows) < len(index.keys) or options.metric != "cosine" or options.allowed is not None
    ):
        raise ValueError("an indexer searches all rows by cosine; pass no row range, allowed or other metric")
    if options.allowed is None:
        return rows
    allowed_rows = np.unique(filters.find_filter_rows(index, options.allowed))
    return allowed_rows[(allowed_rows >= rows.start) & (allowed_rows < rows.stop)]


def _search_matrix(
    table: VectorTable,
    vectors: np.ndarray,
    exclusions: Exclusions,
    rows: RowSelection,
    options: SearchOptions,
) -> Ranking:
    matrix, norms, inverse_norms = _get_matrix_and_norms(table)
    search_rows = search.search_by_distance if options.metric == "euclidean" else search_by_product
    factors = norms if options.metric == "euclidean" else inverse_norms
    factors = np.ones_like(norms) if options.metric == "dot" else factors
    factors = take_rows(table.index.mask_reserved_rows(factors, range(len(norms))), rows)
    if len(rows) == len(norms):
        return search_rows(vectors, matrix, factors, options.topn, exclusions, rows)
    exclusions = Exclusions(exclusions.offsets, convert_to_indices(exclusions.rows, rows))
    indices, scores = search_rows(vectors, matrix, factors, options.topn, exclusions, rows)
    return Ranking(convert_to_rows(indices, rows), scores)


def _search_indexer(
    index: KeyIndex, vectors: np.ndarray, exclusions: Exclusions, indexer: Indexer, topn: int
) -> list[Neighbours]:
    vectors, count = vectors.astype(np.float32, copy=False), topn + int(np.diff(exclusions.offsets).max())
    if hasattr(indexer, "most_similar_batch"):
        results = indexer.most_similar_batch(vectors, count)
    else:
        results = [indexer.most_similar(vector, count) for vector in vectors]
    excluded_rows = (set(exclusions.get_rows(query).tolist()) for query in range(len(vectors)))
    return [
        [pair for pair in neighbours if index.find_row(pair[0]) not in excluded][:topn]
        for excluded, neighbours in zip(excluded_rows, results, strict=True)
    ]


def search_neighbours(
    table: VectorTable,
    stack_terms: TermStacker,
    all_queries: list[Query],
    excluded_keys: list[list[Key]],
    options: SearchOptions,
) -> list[Neighbours] | tuple[np.ndarray, np.ndarray]:
    """Returns the result of `KeyedVectors.most_similar_batch`. A query without terms has no neighbours."""
    index, metric, rows = table.index, options.metric, _select_candidates(table.index, options)
    pairs: list[Neighbours] = [[] for _ in all_queries]
    if options.as_arrays:
        shape = len(all_queries), options.topn
        best_rows, best_scores = np.full(shape, -1, np.int64), np.full(shape, np.nan, np.float32)
    for positions in queries.split_batch(all_queries, 1 + QUERY_BATCH_VALUES // table.vector_size):
        batch = [all_queries[position] for position in positions]
        term_vectors = stack_terms([term for terms, _ in batch for term in terms], metric == "cosine")
        vectors = queries.combine_terms(term_vectors, batch, metric)
        exclusions = filters.find_exclusions(index, batch, [excluded_keys[i] for i in positions])
        if options.indexer is not None:
            results = _search_indexer(index, vectors, exclusions, options.indexer, options.topn)
        else:
            ranking = _search_matrix(table, vectors, exclusions, rows, options)
            if options.as_arrays:
                columns = slice(ranking.rows.shape[1])
                best_rows[positions, columns], best_scores[positions, columns] = ranking
                continue
            results = ranking.get_pairs(index.keys)
        for position, neighbours in zip(positions, results, strict=True):
            pairs[position] = neighbours
            if options.as_arrays:
                keys = [key for key, _ in neighbours]
                best_rows[position, : len(neighbours)] = filters.find_filter_rows(index, keys)
                best_scores[position, : len(neighbours)] = [score for _, score in neighbours]
    return (best_rows, best_scores) if options.as_arrays else pairs


def search_by_cosmul(
    table: VectorTable,
    stack_terms: TermStacker,
    terms: list[Term],
    positive_count: int,
    topn: int | None,
    row_range: slice,
) -> Neighbours | np.ndarray:
    index, unit_terms = table.index, stack_terms(terms, True)
    matrix, _, inverse_norms = _get_matrix_and_norms(table)
    scale = index.mask_reserved_rows(inverse_norms, range(len(index.keys)))[row_range]
    scores = search.compute_cosmul_scores(unit_terms, positive_count, matrix, scale)
    if topn is None:
        return scores
    exclusions = filters.find_exclusions(index, [(terms, [])], [[]])
    options = np.ones_like(scores), queries.validate_topn(topn), exclusions
    return select_top_k(lambda _, block: scores[None, block], 1, *options).get_pairs(index.keys)[0]
