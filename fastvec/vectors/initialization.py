"""Random initial vectors, which equal gensim's for the same seed."""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from fastvec._utils.aligned_arrays import allocate_aligned
from fastvec._utils.threads import get_cpu_count, run_workers

ROWS_PER_CHUNK = 1024


def draw_initial_rows(rows: np.ndarray, vector_size: int, seed: int | None) -> np.ndarray:
    """Returns these rows of gensim's initial matrix, without allocating the others."""
    vectors, entropy = allocate_aligned((len(rows), vector_size)), np.random.SeedSequence(seed)
    order = np.argsort(rows)
    bounds = np.flatnonzero(np.diff(rows[order] // ROWS_PER_CHUNK, prepend=-1, append=-1)).tolist()

    def fill_chunk(_: int, index: int) -> None:
        indices = order[bounds[index] : bounds[index + 1]]
        # One draw of the generator yields two float32 values, so a span starts at an even row.
        first_row, last_row = int(rows[indices[0]]) // 2 * 2, int(rows[indices[-1]])
        generator = np.random.Generator(np.random.PCG64(entropy).advance(first_row * vector_size // 2))
        span = generator.random((last_row + 1 - first_row, vector_size), np.float32)
        chunk = span.take(rows[indices] - first_row, axis=0)
        chunk *= 2
        chunk -= 1
        chunk /= vector_size
        vectors[indices] = chunk

    run_workers(fill_chunk, range(len(bounds) - 1), get_cpu_count() if len(bounds) > 3 else 1)
    return vectors


def prep_vectors(
    target_shape: tuple[int, int],
    prior_vectors: np.ndarray | None = None,
    seed: int | None = 0,
    dtype: DTypeLike = np.float32,
) -> np.ndarray:
    """Returns a matrix that is uniform in ±1 / vector size, except where `prior_vectors` has values.

    Parameters
    ----------
    target_shape : (int, int)
        The number of rows and the vector size.
    prior_vectors : ndarray, optional
        Copied to the first rows and columns. If it has `target_shape`, it is returned itself.
    seed : int or None
        The random seed; None draws one from the operating system.
    dtype : dtype
        The type of a new matrix.

    Returns
    -------
    ndarray of shape `target_shape`
    """
    if prior_vectors is not None and prior_vectors.shape == target_shape:
        return prior_vectors
    vectors = draw_initial_rows(np.arange(target_shape[0]), target_shape[1], seed).astype(dtype, copy=False)
    if prior_vectors is not None:
        prior_rows = prior_vectors[: target_shape[0]]
        vectors[: len(prior_rows), : prior_rows.shape[1]] = prior_rows
    return vectors


def pseudorandom_weak_vector(
    size: int, seed_string: str | None = None, hashfxn: Callable[[str], int] = hash
) -> np.ndarray:
    """Returns a vector that is uniform in ±0.5 / size.

    Parameters
    ----------
    size : int
        The vector size.
    seed_string : str, optional
        Its hash seeds the generator. Without it the result is not repeatable.
    hashfxn : callable
        The hash function. Python's `hash` differs between processes.

    Returns
    -------
    ndarray of shape (size,)
    """
    bit_generator = np.random.SFC64(hashfxn(seed_string) & 0xFFFFFFFF if seed_string else None)
    return (np.random.Generator(bit_generator).random(size).astype(np.float32) - 0.5) / size
