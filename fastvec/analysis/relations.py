"""The neighbour ranks of word pairs that are known to be related."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fastvec._utils.validation import validate_int
from fastvec.analysis.words import Word, find_pairs
from fastvec.models.keyedvectors import KeyedVectors
from fastvec.vectors.products import compute_products
from fastvec.vectors.top_k import BLOCK_SCORES
from fastvec.vectors.word_matching import get_unit_rows


@dataclass(frozen=True)
class RelationRanks:
    """The result of `rank_pairs`. Rank 1 means that the second word is the first word's nearest neighbour.

    Attributes
    ----------
    pairs : int
        The number of ranked pairs.
    coverage : float
        `pairs` as a fraction of all pairs.
    candidates : int
        The number of words among which each second word is ranked.
    mean_cosine, median_rank : float
        Statistics of the ranked pairs.
    top_10 : float
        The fraction of the ranked pairs whose rank is at most 10.
    """

    pairs: int
    coverage: float
    candidates: int
    mean_cosine: float
    median_rank: float
    top_10: float


def rank_pairs(
    vectors: KeyedVectors, pairs: Iterable[Sequence[Word]], *, restrict_vocab: int | None = 30_000
) -> RelationRanks:
    """Rank each pair's second word among the neighbours of its first word. Ties get the worst rank.

    Parameters
    ----------
    vectors : KeyedVectors
        Dense or sparse vectors.
    pairs : iterable of pairs of words
        The related words, such as the result of `WordNet.pairs`.
    restrict_vocab : int or None, default 30000
        Only the first `restrict_vocab` keys are used, in pairs and as candidates. None uses all keys.

    Returns
    -------
    RelationRanks

    Raises
    ------
    ValueError
        If no pair has both words among those keys.
    """
    size = len(vectors)
    if restrict_vocab is not None:
        size = min(size, validate_int("restrict_vocab", restrict_vocab, 2))
    rows, missing = find_pairs(vectors, pairs)
    rows = rows[rows[:, 0] != rows[:, 1]]
    pair_count = len(rows) + len(missing)
    rows = rows[(rows < size).all(axis=1)]
    if not len(rows):
        raise ValueError(f"the first {size:,} words contain none of the {pair_count:,} pairs")
    queries, query_indices = np.unique(rows[:, 0], return_inverse=True)

    matrix, batch_size = get_unit_rows(vectors, slice(size)), max(64, BLOCK_SCORES // size)
    cosines, ranks = [], []
    for start in range(0, len(queries), batch_size):
        batch = queries[start : start + batch_size]
        scores = compute_products(matrix[batch], matrix)
        scores[np.arange(len(batch)), batch] = -np.inf
        in_batch = (query_indices >= start) & (query_indices < start + batch_size)
        for query, other in np.column_stack([query_indices[in_batch] - start, rows[in_batch, 1]]).tolist():
            cosines.append(scores[query, other])
            ranks.append(np.count_nonzero(scores[query] >= cosines[-1]))
    return RelationRanks(
        pairs=len(rows),
        coverage=len(rows) / pair_count,
        candidates=size - 1,
        mean_cosine=float(np.mean(cosines, dtype=np.float64)),
        median_rank=float(np.median(ranks)),
        top_10=float(np.mean(np.array(ranks) <= 10)),
    )
