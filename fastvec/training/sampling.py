"""The subsampling probabilities and the negative distribution of a vocabulary."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fastvec._native.kernel.sampling_tables import build_alias_table
from fastvec.data.sampling import compute_keep_probabilities


@dataclass(frozen=True)
class SamplingTables:
    counts: np.ndarray
    options: tuple[float, float]  # sample and ns_exponent
    keep_probabilities: np.ndarray
    negative_distribution: np.ndarray
    negative_table: np.ndarray

    @classmethod
    def from_counts(cls, counts: np.ndarray, sample: float, ns_exponent: float) -> Self:
        logs = np.log(np.maximum(counts, 1))
        with np.errstate(over="ignore"):  # Only towards minus infinity, which gives a probability of 0.
            distribution = np.exp(ns_exponent * (logs - (logs.max() if ns_exponent > 0 else logs.min())))
        distribution /= distribution.sum()
        keep = compute_keep_probabilities(counts, sample)
        return cls(counts.copy(), (sample, ns_exponent), keep, distribution, build_alias_table(distribution))
