"""Subsampling of frequent words."""

import math

import numpy as np


def compute_keep_probabilities(counts: np.ndarray, sample: float) -> np.ndarray:
    """sqrt(r) + r for r = sample / relative frequency. As in gensim, a sample of 1 or more is a count."""
    if not sample:
        return np.ones(len(counts))
    counts = np.asarray(counts, np.float64)
    threshold = sample * counts.sum() if sample < 1 else int(sample * (3 + math.sqrt(5)) / 2)
    ratio = threshold / np.maximum(counts, 1e-9)
    return np.minimum(1, np.sqrt(ratio) + ratio)
