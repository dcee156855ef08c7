"""Parsing the arguments of a query, and combining its terms into one vector."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from itertools import compress
from typing import Literal, TypeAlias

import numpy as np

from fastvec._utils.validation import ParameterError, validate_float, validate_int
from fastvec.vectors.key_index import INTEGER_TYPES, KeyIndex
from fastvec.vectors.normalization import normalize
from fastvec.vectors.protocols import Key

Distance: TypeAlias = Literal["cosine", "euclidean"]
Metric: TypeAlias = Literal["cosine", "dot", "euclidean"]
DISTANCES = ("cosine", "euclidean")
METRICS = ("cosine", "dot", "euclidean")
SUM_BATCH_SIZE = 256  # The vectors of a batch of terms stay in cache.

Term: TypeAlias = Key  # A key, or a vector as a NumPy array.
Terms: TypeAlias = Key  # None, one term, or an iterable of terms and (term, weight) pairs.
Query: TypeAlias = tuple[list[Term], list[float]]
KeyTest: TypeAlias = Callable[[Key], bool]
# Returns a row for each term; the flag normalizes the keys' vectors.
TermStacker: TypeAlias = Callable[[list[Term], bool], np.ndarray]


def parse_terms(index: KeyIndex, value: Terms, default_weight: float) -> Query:
    """Returns the terms and their weights. A one-dimensional array is a vector only if it holds floats."""
    if value is None:
        return [], []
    is_vector = isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind == "f"
    if is_vector or index.is_one_key(value):
        return [value], [default_weight]
    terms = list(value)
    weights = [default_weight] * len(terms)
    for position, term in enumerate(terms):
        if isinstance(term, (str, np.ndarray)) or index.is_one_key(term):
            continue
        if len(term) != 2:
            raise TypeError(f"a query holds keys, NumPy vectors and (key, weight) pairs, not {term!r:.60}")
        terms[position], weights[position] = term[0], validate_float("a key's weight", term[1])
    return terms, weights


def parse_query(index: KeyIndex, positive: Terms, negative: Terms, is_known: KeyTest | None = None) -> Query:
    """With `is_known`, other keys are dropped, and a query that loses all of `positive` has no terms."""
    terms, weights = parse_terms(index, positive, 1.0)
    negative_terms, negative_weights = parse_terms(index, negative, -1.0)
    positive_count, terms, weights = len(terms), terms + negative_terms, weights + negative_weights
    if is_known is not None:
        mask = [isinstance(term, np.ndarray) or is_known(term) for term in terms]
        mask = mask if any(mask[: positive_count or None]) else []
        return list(compress(terms, mask)), list(compress(weights, mask))
    if not terms:
        raise ValueError("cannot compute similarity with no input")
    return terms, weights


def parse_batch(
    index: KeyIndex, positives: Iterable[Terms], negatives: Iterable[Terms] | None, is_known: KeyTest | None
) -> list[Query]:
    if isinstance(positives, str):
        raise TypeError("pass a list of queries, not one string")
    positives = list(positives)
    pairs = zip(positives, list_per_query("negatives", negatives, len(positives)), strict=True)
    return [parse_query(index, positive, negative, is_known) for positive, negative in pairs]


def list_per_query(name: str, values: Iterable[Terms] | None, query_count: int) -> list[Terms]:
    """Returns the element of `values` for each query. `name` is the parameter's, for errors."""
    if isinstance(values, str | Mapping | Set) or hasattr(values, "nnz"):
        raise TypeError(f"{name} must be a list with one element for each query, not {type(values).__name__}")
    values = [None] * query_count if values is None else list(values)
    if len(values) != query_count:
        raise ValueError(f"there are {query_count:,} positives, and {name} has {len(values):,} elements")
    return values


def split_batch(queries: list[Query], max_term_count: int) -> Iterator[list[int]]:
    """Yields the indices of the queries that have terms, in groups of about `max_term_count` terms."""
    indices, term_count = [], 0
    for index, (terms, _) in enumerate(queries):
        if terms:
            indices.append(index)
            term_count += len(terms)
        if term_count >= max_term_count or (indices and index == len(queries) - 1):
            yield indices
            indices, term_count = [], 0


def validate_vector(vector: np.ndarray, vector_size: int) -> np.ndarray:
    if vector.shape != (vector_size,):
        raise ValueError(f"expected a vector of {vector_size} values, not the shape {vector.shape}")
    if not np.isfinite(vector).all():
        raise ValueError("a query vector holds NaN or infinity")
    return vector


def validate_topn(topn: int) -> int:
    """A negative integer means 0, as in gensim."""
    return max(int(topn), 0) if isinstance(topn, INTEGER_TYPES) else validate_int("topn", topn)


def resolve_row_range(restrict_vocab: int | None, start: int = 0, end: int | None = None) -> slice:
    if restrict_vocab:
        if start or end:
            names = "restrict_vocab", "clip_start", "clip_end"
            raise ParameterError("pass restrict_vocab, or clip_start and clip_end, but not both", *names)
        end = validate_int("restrict_vocab", restrict_vocab)
    return slice(start, end or None)


def combine_terms(term_vectors: np.ndarray, queries: Sequence[Query], metric: Metric) -> np.ndarray:
    """Returns one vector per query, from the stacked vectors of all the queries' terms."""
    vectors, start = np.empty((len(queries), term_vectors.shape[1]), term_vectors.dtype), 0
    for position, (_, weights) in enumerate(queries):
        total = np.dot(weights, term_vectors[start : start + len(weights)])
        # Where norms matter, a + b is their midpoint, and a - b + c a vertex of their parallelogram.
        vectors[position] = normalize(total) if metric == "cosine" else total / (abs(sum(weights)) or 1)
        start += len(weights)
    return vectors


def sum_terms(
    stack_terms: TermStacker, terms: list[Term], weights: list[float], normalize_keys: bool
) -> np.ndarray:
    """Returns the weighted sum in float64, in bounded memory."""
    total = np.dot(weights[:SUM_BATCH_SIZE], stack_terms(terms[:SUM_BATCH_SIZE], normalize_keys))
    for start in range(SUM_BATCH_SIZE, len(terms), SUM_BATCH_SIZE):
        batch = slice(start, start + SUM_BATCH_SIZE)
        total += np.dot(weights[batch], stack_terms(terms[batch], normalize_keys))
    return total
