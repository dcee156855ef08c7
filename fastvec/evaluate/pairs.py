"""Word pairs: the rank correlation between cosines and human ratings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fastvec.evaluate.scores import Score, Settings
from fastvec.evaluate.spearman import compute_spearman
from fastvec.io.benchmark_files import read_rated_pairs
from fastvec.io.paths import PathLike, get_display_name
from fastvec.io.tables import Columns
from fastvec.models.keyedvectors import KeyedVectors
from fastvec.vectors.word_matching import compute_pair_cosines


@dataclass(frozen=True)
class WordPairs:
    """A word similarity benchmark.

    Parameters
    ----------
    name : str
        The name in the scores.
    first, second : sequence of str
        The two words of each pair.
    ratings : sequence of float
        The rating of each pair.

    Raises
    ------
    ValueError
        If the lengths differ, or a rating is not finite.
    """

    name: str
    first: Sequence[str]
    second: Sequence[str]
    ratings: Sequence[float] | np.ndarray

    def __post_init__(self) -> None:
        if not len(self.first) == len(self.second) == len(self.ratings):
            raise ValueError("first, second and ratings must have the same length")
        if not np.isfinite(self.ratings).all():
            raise ValueError("ratings must be finite numbers")

    def score(self, models: Mapping[str, KeyedVectors], settings: Settings) -> list[Score]:
        """Return each model's Spearman correlation, as `Benchmark.score` specifies."""
        options = self.first, self.second, settings.case_sensitive, settings.restrict_vocab, settings.unseen
        cosines = [compute_pair_cosines(model, *options) for model in models.values()]
        is_used = np.isfinite(cosines).all(axis=0)
        ratings, scores = np.asarray(self.ratings)[is_used], []
        for name, values in zip(models, cosines, strict=True):
            value, interval = compute_spearman(ratings, values[is_used], settings.resamples, settings.seed)
            counts = len(ratings), int(np.isfinite(values).sum()), len(values)
            scores.append(Score(self.name, "spearman", name, value, *counts, interval))
        return scores


def read_pairs(
    source: PathLike,
    *,
    header: bool | None = None,
    columns: Columns = None,
    column: str | int | None = None,
    separator: str | None = None,
    encoding: str = "utf-8",
) -> WordPairs:
    """Read a table of two words and a rating.

    Parameters
    ----------
    source : str or path
        A file, or the name of a standard set such as "simlex".
    header : bool, optional
        Whether the first full row is a header. By default it is detected, and an ambiguous row is an error.
    columns : sequence of str or int, optional
        The first word, the second word and optionally the rating, by heading or by number from 1.
    column : str or int, optional
        The rating alone, by heading or by number from 1.
    separator : str, optional
        The cell separator; " " is any whitespace. By default it is detected.
    encoding : str, default "utf-8"
        The encoding of the file.

    Returns
    -------
    WordPairs

    Raises
    ------
    ValueError
        If a row is malformed, or the header or the columns are ambiguous.
    """
    content = read_rated_pairs(source, header, columns, column, separator, encoding)
    return WordPairs(Path(get_display_name(source)).name, *content)
