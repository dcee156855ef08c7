"""The settings that every benchmark receives, and the scores that it returns."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from fastvec._utils.validation import validate_int
from fastvec.data.reading import Tokenize
from fastvec.models.keyedvectors import KeyedVectors

Z_95 = 1.959964


@dataclass(frozen=True)
class Score:
    """One measure of one model on one benchmark.

    Attributes
    ----------
    benchmark, measure, model : str
        The names of the benchmark, of the measure (such as "spearman") and of the model.
    value : float or None
        The measure over the `used` items, or None if they are too few.
    used : int
        The number of items that every compared model knows.
    known : int
        The number of items that this model knows.
    total : int
        The number of items in the benchmark.
    interval : tuple of float or None
        The 95% confidence interval of `value`.
    section : str or None
        One relation of an analogy set, or None for the whole benchmark.
    """

    benchmark: str
    measure: str
    model: str
    value: float | None
    used: int
    known: int
    total: int
    interval: tuple[float, float] | None = None
    section: str | None = None

    @property
    def coverage(self) -> float:
        """The fraction of the items that this model knows."""
        return self.known / self.total if self.total else 0.0


@dataclass(frozen=True)
class Settings:
    """The validated keyword arguments of `compare`, which documents them."""

    case_sensitive: bool = False
    restrict_vocab: int | None = 300_000
    unseen: bool = False
    resamples: int = 1000
    folds: int = 10
    weighting: str = "mean"
    tokenize: Tokenize = "whitespace"
    seed: int = 1
    workers: int | None = None

    def __post_init__(self) -> None:
        validate_int("resamples", self.resamples, 0, 1_000_000)
        validate_int("folds", self.folds, 2)
        validate_int("seed", self.seed, 0)


class Benchmark(Protocol):
    """What `compare` requires of a benchmark."""

    def score(self, models: Mapping[str, KeyedVectors], settings: Settings) -> list[Score]:
        """Score several models on the items that all of them know.

        Parameters
        ----------
        models : mapping of str to KeyedVectors
            The vectors, by model name.
        settings : Settings
            The keyword arguments of `compare`.

        Returns
        -------
        list of Score
            For each section and measure, one score per model, in the order of `models`.
        """


def compute_wilson_interval(proportion: float, count: int) -> tuple[float, float]:
    """Returns the 95% interval of a proportion, which lies within 0..1 even for a small `count`."""
    correction = Z_95**2 / count
    center = (proportion + correction / 2) / (1 + correction)
    radius = math.sqrt(correction * proportion * (1 - proportion) + correction**2 / 4) / (1 + correction)
    return max(0.0, center - radius), min(1.0, center + radius)
