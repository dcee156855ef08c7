"""GloVe's trainable weights, and their packed layout for the kernel."""

import math

import numpy as np

from fastvec._utils.aligned_arrays import CACHE_LINE_FLOATS, allocate_aligned

VECTOR_NAMES = ("word_vectors", "context_vectors", "word_vector_adagrad", "context_vector_adagrad")
BIAS_NAMES = ("word_biases", "context_biases", "word_bias_adagrad", "context_bias_adagrad")


class GloVeWeights:
    """The arrays of VECTOR_NAMES and BIAS_NAMES, with one row per word.

    The "adagrad" arrays are the sums of squared steps. After `pack_parameters`, all are views of its result.
    """

    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        self.arrays = {name: arrays[name] for name in VECTOR_NAMES + BIAS_NAMES}
        self._packed: np.ndarray | None = None
        row_count, self.vector_size = arrays["word_vectors"].shape
        for name, array in self.arrays.items():
            expected = (row_count, self.vector_size) if name in VECTOR_NAMES else (row_count,)
            if array.shape != expected or array.dtype != np.float32:
                raise ValueError(f"{name} is {array.dtype} {array.shape}; expected float32 {expected}")

    def __len__(self) -> int:
        return len(self.arrays["word_vectors"])

    def compute_vectors(self) -> np.ndarray:
        return self.arrays["word_vectors"] + self.arrays["context_vectors"]

    def remap_rows(self, source_rows: np.ndarray) -> None:
        """Row i becomes old row `source_rows[i]`. A row without a source is NaN, which blocks training."""
        has_source, arrays = (source_rows >= 0) & (source_rows < len(self)), {}
        for name, array in self.arrays.items():
            arrays[name] = np.full((len(source_rows), *array.shape[1:]), np.nan, np.float32)
            arrays[name][has_source] = array[source_rows[has_source]]
        self.arrays, self._packed = arrays, None

    def initialize_rows(self, row_count: int, seed: int) -> None:
        """Grows to `row_count` rows. New values are uniform within 0.5 / vector_size; AdaGrad sums are 1."""
        packed, random = _allocate_packed(row_count, self.vector_size), np.random.default_rng(seed)
        for side in (0, 1):
            values = random.random((row_count, self.vector_size + 2), np.float32)
            values -= 0.5
            np.divide(values, self.vector_size, out=packed[side, :, : self.vector_size + 2])
        self._packed = self._move_into(packed)

    def pack_parameters(self) -> np.ndarray:
        """The array that the kernel trains. It is the same object until the rows change."""
        if self._packed is None:
            self._packed = self._move_into(_allocate_packed(len(self), self.vector_size))
        return self._packed

    def _move_into(self, packed: np.ndarray) -> np.ndarray:
        views = _create_views(packed, self.vector_size)
        for name, array in self.arrays.items():
            views[name][: len(array)] = array
        packed[0, :, 1] = packed[1, :, 0] = 1  # The constants that multiply the other side's bias.
        self.arrays = views
        return packed


def create_empty_weights(vector_size: int) -> GloVeWeights:
    return GloVeWeights(_create_views(_allocate_packed(0, vector_size), vector_size))


def _allocate_packed(row_count: int, vector_size: int) -> np.ndarray:
    """Indexed by side (words, contexts) and row; _native/kernel/glove.pxi describes a row."""
    width = CACHE_LINE_FLOATS * math.ceil((vector_size + 2) / CACHE_LINE_FLOATS)
    packed = allocate_aligned((2, row_count, 2 * width))
    packed[:, :, width:] = 1
    return packed


def _create_views(packed: np.ndarray, vector_size: int) -> dict[str, np.ndarray]:
    parts = [(side, half[side]) for half in np.split(packed, 2, axis=2) for side in (0, 1)]
    vectors = [rows[:, 2 : vector_size + 2] for _, rows in parts]
    biases = [rows[:, side] for side, rows in parts]
    return dict(zip(VECTOR_NAMES + BIAS_NAMES, vectors + biases, strict=True))
