"""Encodes a matrix as a `QuantizedMatrix`, one block of rows at a time."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

import numpy as np

from fastvec._utils.threads import get_cpu_count, parallel_map
from fastvec.vectors.normalization import compute_norms, compute_reciprocals, normalize
from fastvec.vectors.protocols import Matrix
from fastvec.vectors.quantized_matrix import (
    CENTROID_COUNT,
    CODE_TYPES,
    Method,
    QuantizedMatrix,
    compute_code_norms,
    split_matrix,
)

TRAINING_ROWS = 64 * CENTROID_COUNT
KMEANS_ITERATIONS = 10
POINTS_PER_BLOCK = 512  # Their distances to the centroids stay in cache.
FLOAT16_EXPONENT = 15  # A row's largest value is stored just below 2**15, so nothing overflows.
# Above this mean cosine with one direction, as in undertrained vectors, 4 bytes a row halve the error.
MIN_COMMON_COSINE = 0.87
MIN_DIRECTION_ROWS, MAX_DIRECTION_ROWS = 16, 512


def validate_finite(values: np.ndarray) -> np.ndarray:
    values = np.asarray(values, np.float32)
    if not np.isfinite(values).all():
        raise ValueError("the vectors contain NaN or infinity")
    return values


def compute_scales(max_values: np.ndarray, method: Method) -> np.ndarray:
    """Returns the divisor of each row, from its largest absolute value."""
    # A power of two adds no rounding error to that of float16.
    scales = max_values / 127 if method == "int8" else 2.0 ** (np.frexp(max_values)[1] - FLOAT16_EXPONENT)
    return np.maximum(scales, np.finfo(np.float32).tiny, dtype=np.float32)


def round_values(values: np.ndarray, method: Method) -> np.ndarray:
    return (np.rint(values) if method == "int8" else values).astype(CODE_TYPES[method])


def _encode_scalars(values: np.ndarray, method: Method) -> tuple[np.ndarray, np.ndarray]:
    scales = compute_scales(np.abs(values).max(axis=1), method)
    return round_values(values / scales[:, None], method), scales


def _split_norms(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the unit rows and the norms. In float32, the squares could overflow or underflow."""
    values = values.astype(np.float64)
    return normalize(values).astype(np.float32), compute_norms(values)


def _sample_unit_rows(matrix: Matrix, count: int) -> np.ndarray:
    """Returns the nonzero ones among `count` random rows, normalized."""
    rows = np.random.default_rng(0).choice(len(matrix), min(len(matrix), count), replace=False)
    sample = _split_norms(validate_finite(matrix[rows]))[0]
    return sample[sample.any(axis=1)]


def _find_common_direction(matrix: Matrix) -> np.ndarray | None:
    """Returns the direction of nearly parallel rows, whose differences rounding would erase."""
    sample = _sample_unit_rows(matrix, MAX_DIRECTION_ROWS)
    if len(sample) < MIN_DIRECTION_ROWS:
        return None
    direction = normalize(np.median(sample, axis=0))  # A few outliers would shift the mean.
    return direction if (sample @ direction).mean() > MIN_COMMON_COSINE else None


def _assign_centroids(points: np.ndarray, centroids: np.ndarray) -> np.ndarray:
    """Returns the index of each point's nearest centroid. SciPy's `vq` is slow for short points."""
    # With a last coordinate of 1, one product gives x·c - |c|²/2.
    points = np.column_stack([points, np.ones(len(points), np.float32)])
    weights = np.vstack([centroids.T, np.vecdot(centroids, centroids) / -2])
    blocks = np.split(points, range(POINTS_PER_BLOCK, len(points), POINTS_PER_BLOCK))
    return np.concatenate([(block @ weights).argmax(axis=1) for block in blocks])


def _fit_centroids(points: np.ndarray) -> np.ndarray:
    """Runs k-means on shuffled `points`. An empty cluster keeps its centroid."""
    centroids = np.resize(points, (CENTROID_COUNT, points.shape[1]))
    for _ in range(KMEANS_ITERATIONS):
        labels = _assign_centroids(points, centroids)
        counts = np.bincount(labels, minlength=CENTROID_COUNT)[:, None]
        sums = np.column_stack([np.bincount(labels, column, CENTROID_COUNT) for column in points.T])
        np.divide(sums, counts, out=centroids, where=counts > 0)
    return centroids


def _fit_basis(sample: np.ndarray, code_size: int) -> np.ndarray:
    """Returns the principal axes, padded with zeros and ordered so that subspaces have similar variances."""
    centered, vector_size = sample - sample.mean(axis=0), sample.shape[1]
    axes = np.linalg.eigh((centered.T @ centered).astype(np.float64))[1].T[::-1]
    axes = np.pad(axes, [(0, -vector_size % code_size), (0, 0)]).reshape(-1, code_size, vector_size)
    axes[1:] = axes[1:, ::-1].copy()  # The largest axes are joined with the smallest, and with the padding.
    return np.ascontiguousarray(axes.swapaxes(0, 1).reshape(-1, vector_size), np.float32)


def _fit_product_quantizer(matrix: Matrix, code_size: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the codebooks and the basis, fitted to the directions of a sample of rows."""
    sample = _sample_unit_rows(matrix, TRAINING_ROWS)
    sample = sample if len(sample) else np.zeros((1, matrix.shape[1]), np.float32)
    basis = _fit_basis(sample, code_size)
    subspaces = np.split(sample @ basis.T, code_size, axis=1)
    return np.array(parallel_map(_fit_centroids, subspaces, get_cpu_count())), basis


def _encode_products(values: np.ndarray, codebooks: np.ndarray, basis: np.ndarray) -> tuple[np.ndarray, ...]:
    """The scales restore the norms of `values`."""
    unit_rows, norms = _split_norms(values)
    subspaces = np.split(unit_rows @ basis.T, len(codebooks), axis=1)
    codes = np.column_stack(list(map(_assign_centroids, subspaces, codebooks))).astype(np.uint8)
    return codes, norms * compute_reciprocals(compute_code_norms(codes, codebooks))


def quantize_matrix(matrix: Matrix, method: Method, code_size: int) -> QuantizedMatrix:
    """`matrix` is dense or quantized. `code_size`, the bytes per row, applies only to "pq"."""
    from threadpoolctl import threadpool_limits  # On first use, to keep start-up short.

    row_count, code_count = matrix.shape[0], code_size if method == "pq" else matrix.shape[1]
    codes, scales = np.empty((row_count, code_count), CODE_TYPES[method]), np.empty(row_count, np.float32)
    encode_rows: Callable[[np.ndarray], tuple[np.ndarray, ...]] = partial(_encode_scalars, method=method)
    codebooks = basis = None
    direction = None if method == "pq" else _find_common_direction(matrix)
    offsets = None if direction is None else np.empty(row_count, np.float32)

    def encode_block(rows: slice) -> None:
        values = validate_finite(matrix[rows])
        if direction is not None and offsets is not None:
            offsets[rows] = np.vecdot(values, direction)
            values = validate_finite(values - offsets[rows, None] * direction)
        codes[rows], scales[rows] = encode_rows(values)

    with threadpool_limits(1, "blas") if method == "pq" else nullcontext():
        if method == "pq":
            codebooks, basis = _fit_product_quantizer(matrix, code_size)
            encode_rows = partial(_encode_products, codebooks=codebooks, basis=basis)
        parallel_map(encode_block, split_matrix(matrix), get_cpu_count())
    return QuantizedMatrix(codes, scales, codebooks, basis, direction, offsets)
