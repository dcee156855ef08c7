"""The formulas of the tf-idf schemes. This module imports neither SciPy nor Numba."""

from typing import TypeAlias

import numpy as np

from fastvec._utils.validation import validate_choice

# (offset, factor, pseudocount) in `offset + factor * ln(count + pseudocount)`. Factor 0 means the raw count.
TermFrequency: TypeAlias = tuple[float, float, float]
LOG10_E = float(np.log10(np.e))
SCHEMES = {"log1p": (0.0, LOG10_E, 1.0), "sublinear": (1.0, LOG10_E, 0.0), "sklearn": (0.0, 0.0, 0.0)}
SKLEARN_SUBLINEAR = (1.0, 1.0, 0.0)


def compute_idf(frequencies: np.ndarray, document_count: int, scheme: str, smooth: bool = True) -> np.ndarray:
    """The idf of each document frequency. `smooth` is scikit-learn's; without it, frequency 0 gets idf 0."""
    is_sklearn = validate_choice("scheme", scheme, SCHEMES) == "sklearn"
    if is_sklearn and smooth:
        return np.log((document_count + 1) / (frequencies + 1)) + 1
    ratios = max(document_count, 1) / np.maximum(frequencies, 1)
    idf = np.log(ratios) + 1 if is_sklearn else np.log10(ratios)
    idf[frequencies == 0] = 0
    return idf
