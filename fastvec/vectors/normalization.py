"""Norms, unit vectors and cosines of dense vectors. A zero vector has cosine 0 with every vector."""

import math

import numpy as np
from numpy.typing import ArrayLike

from fastvec._native.search.dense import normalize_rows
from fastvec._utils.threads import get_cpu_count, parallel_map
from fastvec.vectors.products import split_rows

FLOAT32 = np.dtype(np.float32)
VALUES_PER_JOB = 1 << 20
MAX_NORMALIZATION_WORKERS = 8


def widen_floats(vectors: ArrayLike) -> np.ndarray:
    """Converts float16 and integers, whose squares overflow. Wider floats are returned unchanged."""
    array = np.asarray(vectors)
    return array if array.dtype.char in "fd" else array.astype(np.promote_types(array.dtype, np.float32))


def compute_norms(matrix: np.ndarray) -> np.ndarray:
    return np.sqrt(np.vecdot(matrix, matrix, dtype=np.promote_types(matrix.dtype, np.float32)))


def compute_reciprocals(norms: np.ndarray) -> np.ndarray:
    """Returns 1 / norms, and 0 for a norm of 0."""
    return np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)


def normalize(vectors: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Scales a vector, or each row of a matrix, to norm 1. The result is at least float32."""
    vectors = widen_floats(vectors)
    if vectors.dtype == FLOAT32:  # One routine for every layout, so that equal rows give equal results.
        out = np.empty(vectors.shape, FLOAT32) if out is None else out
        if not normalize_rows(vectors, out):
            contiguous = vectors.copy()
            normalize_rows(contiguous, contiguous)
            out[...] = contiguous
        return out
    if vectors.ndim == 1:
        return np.divide(vectors, math.sqrt(vectors.dot(vectors)) or 1.0, out)
    norms = compute_norms(vectors)
    return np.divide(vectors, np.where(norms, norms, 1)[..., None], out)


def normalize_parallel(matrix: np.ndarray, out: np.ndarray) -> np.ndarray:
    """`normalize` on threads. `out` may be `matrix` itself."""
    if len(blocks := split_rows(len(matrix), matrix.shape[1], VALUES_PER_JOB)) == 1:
        return normalize(matrix, out)
    worker_count = min(get_cpu_count(), MAX_NORMALIZATION_WORKERS)
    parallel_map(lambda rows: normalize(matrix[rows], out[rows]), blocks, worker_count)
    return out


def compute_cosine(first: np.ndarray, second: np.ndarray) -> np.floating:
    first, second = widen_floats(first), widen_floats(second)
    return first.dot(second) / (math.sqrt(float(first.dot(first)) * float(second.dot(second))) or 1.0)


def compute_cosines(vector: ArrayLike, others: ArrayLike) -> np.ndarray:
    """Returns the cosine of `vector` with each row of `others`, or with that one vector."""
    vector, others = widen_floats(vector), widen_floats(others)
    if others.ndim > 2 or vector.shape != others.shape[-1:]:
        raise ValueError(f"cannot compare the shapes {vector.shape} and {others.shape}")
    norms = np.sqrt(np.vecdot(others, others)) * math.sqrt(vector.dot(vector))
    return others.dot(vector) / np.where(norms, norms, 1)
