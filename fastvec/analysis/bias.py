"""Measures of association between word lists."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fastvec._utils.validation import validate_int
from fastvec.analysis.matrices import compute_unit_vectors
from fastvec.analysis.words import LookupResult, Word, find_words
from fastvec.models.keyedvectors import KeyedVectors

# Each half of the targets then has at most 2**18 subsets.
MAX_EXACT_TARGETS = 36
DEFAULT_PERMUTATIONS = 100_000
MAX_PERMUTATIONS = 100_000_000
PERMUTATION_BATCH_SIZE = 1 << 14
# Sums that differ by less are ties: the difference is rounding error.
TIE_TOLERANCE = 1e-10


@dataclass(frozen=True)
class Weat:
    """The result of `weat`.

    Attributes
    ----------
    effect_size : float
        The mean association of `x` minus that of `y`, over the sample standard deviation of both.
    statistic : float
        The sum of the associations of `x` minus that of `y`.
    p_value : float
        The fraction of the partitions of the targets whose statistic is at least the observed one.
    exact : bool
        Whether `p_value` counts all partitions, rather than a sample.
    coverage : float
        The fraction of the words of the four lists that are in the vocabulary.
    missing : list
        The out-of-vocabulary words.
    """

    effect_size: float
    statistic: float
    p_value: float
    exact: bool
    coverage: float
    missing: list[Word]


@dataclass(frozen=True)
class NormDifference:
    """The result of `relative_norm_difference`.

    Attributes
    ----------
    mean : float
        The mean of the differences.
    words : dict
        Each word's difference, in ascending order.
    coverage : float
        The fraction of the words of the three lists that are in the vocabulary.
    missing : list
        The out-of-vocabulary words.
    """

    mean: float
    words: dict[Word, float]
    coverage: float
    missing: list[Word]


def weat(
    vectors: KeyedVectors,
    x: Iterable[Word],
    y: Iterable[Word],
    a: Iterable[Word],
    b: Iterable[Word],
    *,
    permutations: int | None = None,
    seed: int = 1,
) -> Weat:
    """Run the Word Embedding Association Test (Caliskan et al., 2017).

    A target's association is its mean cosine with `a` minus its mean cosine with `b`.

    Parameters
    ----------
    vectors : KeyedVectors
        Dense or sparse vectors.
    x, y : iterable of str or int
        The target words. The one-sided hypothesis is that `x` has the higher association.
    a, b : iterable of str or int
        The attribute words.
    permutations : int, optional
        The number of random partitions for the p-value. By default, the p-value is exact for up to 36
        targets, and uses 100,000 partitions for more.
    seed : int, default 1
        The seed of the random partitions.

    Returns
    -------
    Weat

    Raises
    ------
    ValueError
        If a list has no word in the vocabulary, or all targets have the same association.
    """
    exact, seed = permutations is None, validate_int("seed", seed, 0)
    if permutations is not None:
        permutations = validate_int("permutations", permutations, 1, MAX_PERMUTATIONS)
    lookups = [find_words(vectors, words, name) for name, words in zip("xyab", (x, y, a, b), strict=True)]
    x_units, y_units, a_units, b_units = (compute_unit_vectors(vectors, lookup.rows) for lookup in lookups)

    associations = np.concatenate([x_units, y_units]) @ (a_units.mean(axis=0) - b_units.mean(axis=0))
    x_count, deviation = len(x_units), associations.std(ddof=1)
    if deviation < TIE_TOLERANCE:
        raise ValueError("all targets have the same association; check that lists a and b differ")

    exact = exact and len(associations) <= MAX_EXACT_TARGETS
    if exact:
        p_value = _compute_exact_p_value(associations, x_count)
    else:
        p_value = _estimate_p_value(associations, x_count, permutations or DEFAULT_PERMUTATIONS, seed)
    effect_size = float((associations[:x_count].mean() - associations[x_count:].mean()) / deviation)
    statistic = float(associations[:x_count].sum() - associations[x_count:].sum())
    return Weat(effect_size, statistic, p_value, exact, *_compute_coverage(lookups))


def _compute_coverage(lookups: list[LookupResult]) -> tuple[float, list[Word]]:
    """Returns the fraction of in-vocabulary words, and the other words."""
    missing = [word for lookup in lookups for word in lookup.missing]
    known_count = sum(len(lookup.keys) for lookup in lookups)
    return known_count / (known_count + len(missing)), missing


def _compute_subset_sums(values: np.ndarray) -> list[np.ndarray]:
    """Item k of the result contains the sums of all subsets of k values."""
    empty, sums = np.empty(0), [np.zeros(1)]
    for value in values:
        pairs = zip([*sums, empty], [empty, *sums], strict=True)
        sums = [np.concatenate([same_size, smaller + value]) for same_size, smaller in pairs]
    return sums


def _compute_exact_p_value(associations: np.ndarray, x_count: int) -> float:
    # The statistic increases with the first group's sum. Meet in the middle counts all 9 billion
    # partitions of 36 words without enumerating them.
    observed = associations[:x_count].sum() - TIE_TOLERANCE
    left, right = (_compute_subset_sums(half) for half in np.array_split(associations, 2))
    partition_count = lower_count = 0
    for left_size, left_sums in enumerate(left):
        if 0 <= x_count - left_size < len(right):
            right_sums = np.sort(right[x_count - left_size])
            lower_count += int(np.searchsorted(right_sums, np.sort(observed - left_sums)).sum())
            partition_count += len(left_sums) * len(right_sums)
    return (partition_count - lower_count) / partition_count


def _estimate_p_value(associations: np.ndarray, x_count: int, permutations: int, seed: int) -> float:
    rng, observed = np.random.default_rng(seed), associations[:x_count].sum() - TIE_TOLERANCE
    extreme_count = 0
    for start in range(0, permutations, PERMUTATION_BATCH_SIZE):
        # Selection sampling: a word is selected with probability (words to select) / (words remaining).
        to_select = np.full(min(PERMUTATION_BATCH_SIZE, permutations - start), float(x_count))
        sums = np.zeros(len(to_select))
        for index, value in enumerate(associations):
            selected = rng.random(len(to_select)) * (len(associations) - index) < to_select
            sums += selected * value
            to_select -= selected
        extreme_count += int(np.count_nonzero(sums >= observed))
    # The observed partition is counted, so the estimate is never 0.
    return (extreme_count + 1) / (permutations + 1)


def relative_norm_difference(
    vectors: KeyedVectors, words: Iterable[Word], a: Iterable[Word], b: Iterable[Word]
) -> NormDifference:
    """Compute ``‖w − mean(a)‖ − ‖w − mean(b)‖`` on unit vectors (Garg et al., 2018).

    Parameters
    ----------
    vectors : KeyedVectors
        Dense or sparse vectors.
    words : iterable of str or int
        The words to measure.
    a, b : iterable of str or int
        The words of the two groups. A negative difference means nearer to `a`.

    Returns
    -------
    NormDifference

    Raises
    ------
    ValueError
        If a list has no word in the vocabulary.
    """
    lookups = [find_words(vectors, words, "words"), find_words(vectors, a, "a"), find_words(vectors, b, "b")]
    units, *groups = (compute_unit_vectors(vectors, lookup.rows) for lookup in lookups)
    a_distances, b_distances = (np.linalg.norm(units - group.mean(axis=0), axis=1) for group in groups)
    differences = a_distances - b_distances
    ranked = {lookups[0].keys[i]: float(differences[i]) for i in np.argsort(differences, kind="stable")}
    return NormDifference(float(differences.mean()), ranked, *_compute_coverage(lookups))
