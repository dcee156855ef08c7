"""Association scores for a pair of words."""

import inspect
import math
from collections.abc import Callable

from fastvec._utils.validation import ParameterError, validate_choice, validate_float

Scorer = Callable[..., float]

NEGATIVE_INFINITY = -math.inf


def original_scorer(
    worda_count: int,
    wordb_count: int,
    bigram_count: int,
    len_vocab: int,
    min_count: float,
    corpus_word_count: int,
) -> float:
    """Computes the score of Mikolov et al. (2013), multiplied by `len_vocab`.

    Parameters
    ----------
    worda_count, wordb_count, bigram_count : int
        The counts of the first word, the last word and the pair.
    len_vocab : int
        The number of distinct words and pairs.
    min_count : float
        Subtracted from `bigram_count`.
    corpus_word_count : int
        Unused.

    Returns
    -------
    float
    """
    product = worda_count * wordb_count
    return (bigram_count - min_count) / product * len_vocab if product else NEGATIVE_INFINITY


def npmi_scorer(
    worda_count: int,
    wordb_count: int,
    bigram_count: int,
    len_vocab: int,
    min_count: float,
    corpus_word_count: int,
) -> float:
    """Computes normalised pointwise mutual information (Bouma, 2009).

    Parameters
    ----------
    worda_count, wordb_count, bigram_count : int
        The counts of the first word, the last word and the pair.
    len_vocab : int
        Unused.
    min_count : float
        Rarer pairs score minus infinity.
    corpus_word_count : int
        The number of tokens.

    Returns
    -------
    float
        From -1 to 1, or minus infinity.
    """
    # The count of `new_york` includes tokens that were already joined, so it can exceed its words' counts.
    pair_count = min(bigram_count, worda_count, wordb_count)
    if pair_count < min_count:
        return NEGATIVE_INFINITY
    joint = pair_count / corpus_word_count
    independent = (worda_count / corpus_word_count) * (wordb_count / corpus_word_count)
    return min(1.0, math.log(joint / independent) / -math.log(joint)) if joint < 1 else 1.0


SCORERS: dict[str, Scorer] = {"default": original_scorer, "npmi": npmi_scorer}
SCORER_ARGUMENTS = tuple(inspect.signature(original_scorer).parameters)


def raise_missing_scorer(**counts: float) -> float:
    raise ValueError("a file contains no code, so the custom scorer is missing; assign it to `scoring` again")


def resolve_scorer(scoring: str | Scorer, threshold: float) -> Scorer:
    if not callable(scoring):
        scoring = SCORERS[validate_choice("scoring", scoring, SCORERS)]
    if scoring is original_scorer:
        validate_float("threshold", threshold, 0, above=True)
    elif scoring is npmi_scorer:
        if not -1 <= validate_float("threshold", threshold) <= 1:
            raise ParameterError(f"threshold must be from -1 to 1 for npmi, not {threshold!r}", "threshold")
    else:
        try:
            inspect.signature(scoring).bind(**dict.fromkeys(SCORER_ARGUMENTS))
        except TypeError:
            raise ValueError(f"scoring must take the arguments {', '.join(SCORER_ARGUMENTS)}") from None
    return scoring
