"""gensim's two evaluation methods, with its arguments and results. `KeyedVectors` documents them."""

import logging
import warnings
from functools import cache
from itertools import compress
from typing import NamedTuple, TypedDict

import numpy as np

from fastvec._utils.validation import validate_choice
from fastvec.io.benchmark_files import read_analogy_sections, read_rated_pairs
from fastvec.io.paths import PathLike, get_display_name
from fastvec.io.tables import Columns
from fastvec.vectors.analogy_solver import MatchedAnalogies
from fastvec.vectors.protocols import VectorLookup
from fastvec.vectors.word_matching import compute_pair_cosines

logger = logging.getLogger(__name__)

METHOD_BY_FUNCTION = {"most_similar": "3CosAdd", "most_similar_cosmul": "3CosMul"}
GENSIM_EPSILON = 1e-6


class Correlation(NamedTuple):
    """A correlation coefficient and its two-sided p-value, with the field names of SciPy's results."""

    statistic: float
    pvalue: float

    @property
    def correlation(self) -> float:
        """An alias of `statistic`."""
        return self.statistic


class SectionResult(TypedDict):
    """The name of a section of analogies, and its correctly and incorrectly answered questions."""

    section: str
    correct: list[tuple[str, str, str, str]]
    incorrect: list[tuple[str, str, str, str]]


def evaluate_word_pairs(
    vectors: VectorLookup,
    pairs: PathLike,
    delimiter: str | None,
    encoding: str,
    restrict_vocab: int | None,
    case_insensitive: bool,
    dummy4unknown: bool,
    header: bool | None,
    columns: Columns,
) -> tuple[Correlation, Correlation, float]:
    """Returns Pearson's and Spearman's correlation, and the percentage of pairs with an unknown word."""
    from scipy import stats

    separator = None if delimiter == "\t" else delimiter  # gensim's default also accepts other separators.
    first, second, ratings = read_rated_pairs(pairs, header, columns, None, separator, encoding)
    cosines = compute_pair_cosines(vectors, first, second, not case_insensitive, restrict_vocab)
    is_known = np.isfinite(cosines)
    is_used = is_known | bool(dummy4unknown)
    coverage = f"{get_display_name(pairs)}: {is_known.sum()} of {len(is_known)} pairs are in the vocabulary"
    if is_used.sum() < 2:
        raise ValueError(f"{coverage}, too few for a correlation")
    samples = ratings[is_used], np.nan_to_num(cosines[is_used])
    pearson, spearman = (
        Correlation(*map(float, test(*samples))) for test in (stats.pearsonr, stats.spearmanr)
    )
    logger.info("%s; Spearman %.4f", coverage, spearman.statistic)
    return pearson, spearman, int((~is_known).sum()) / len(is_known) * 100


def evaluate_word_analogies(
    vectors: VectorLookup,
    analogies: PathLike,
    restrict_vocab: int | None,
    case_insensitive: bool,
    dummy4unknown: bool,
    similarity_function: str,
    header: bool | None,
    columns: Columns,
) -> tuple[float, list[SectionResult]]:
    """Returns the accuracy and the result of each section; the last section is the total."""
    validate_choice("similarity_function", similarity_function, METHOD_BY_FUNCTION)
    sections = read_analogy_sections(analogies, header, columns)
    matched = MatchedAnalogies(vectors, sections.values(), not case_insensitive, restrict_vocab)
    is_known = matched.is_known
    [is_correct] = matched.check_answers(
        is_known, [METHOD_BY_FUNCTION[similarity_function]], None, GENSIM_EPSILON
    )
    fold = cache(str.upper if case_insensitive else str)
    # `compress` consumes one flag per question, so each section continues where the previous one ended.
    masks = iter(is_correct.tolist()), iter((~is_correct & (is_known | bool(dummy4unknown))).tolist())
    results, total = [], SectionResult(section="Total accuracy", correct=[], incorrect=[])
    for name, questions in sections.items():
        correct, incorrect = (
            [(fold(a), fold(b), fold(c), fold(d)) for a, b, c, d in compress(questions, mask)]
            for mask in masks
        )
        results.append(SectionResult(section=name, correct=correct, incorrect=incorrect))
        total["correct"] += correct
        total["incorrect"] += incorrect
    accuracy = len(total["correct"]) / max(1, len(total["correct"]) + len(total["incorrect"]))
    coverage = f"{is_known.sum():,} of {len(is_known):,} questions known"
    summary = f"{get_display_name(analogies)}: accuracy {accuracy:.1%}, with {coverage}"
    logger.info(summary)
    if 2 * is_known.sum() < len(is_known):  # gensim's result has no field for the coverage.
        warnings.warn(summary, stacklevel=3)
    return accuracy, [*results, total]
