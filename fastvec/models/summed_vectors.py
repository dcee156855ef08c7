"""The input matrix W of a model with vectors="sum", whose `wv` is W + C, for one call of `train`."""

import numpy as np

from fastvec._utils.aligned_arrays import allocate_aligned


class SummedVectors:
    """The kernel trains `inputs` and `outputs`; `compute_vectors` derives `wv` from them at any instant."""

    def __init__(self, vectors: np.ndarray, outputs: np.ndarray) -> None:
        self.inputs = np.subtract(vectors, outputs, out=allocate_aligned(vectors.shape))
        self.outputs = outputs
        self._locked_rows = np.empty(0, np.intp)
        self._locked_start: tuple[np.ndarray, ...] = ()

    def apply_edits(self, vectors: np.ndarray, outputs: np.ndarray) -> None:
        """Solves for W in the rows of `wv` that a callback has changed."""
        self.outputs = outputs
        rows = np.flatnonzero((vectors != self.compute_vectors()).any(axis=1))
        self.inputs[rows] = vectors[rows] - outputs[rows]

    def lock_rows(self, vectors: np.ndarray, factors: np.ndarray | None) -> None:
        """The kernel scales the updates of W only, since other words need C. `wv` scales those of C."""
        self._locked_rows = rows = np.empty(0, np.intp) if factors is None else np.flatnonzero(factors != 1)
        if factors is not None:
            self._locked_start = vectors[rows], self.inputs[rows], self.outputs[rows], factors[rows, None]

    def compute_vectors(self) -> np.ndarray:
        vectors, rows = self.inputs + self.outputs, self._locked_rows
        if len(rows):
            start, inputs, outputs, factors = self._locked_start
            vectors[rows] = start + (self.inputs[rows] - inputs) + factors * (self.outputs[rows] - outputs)
        return vectors
