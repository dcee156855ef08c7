"""Merges the deltas of replicas into the update that one learner would have made on all their text.

Along a direction of curvature h, a row covers 1 - e^-h of the distance to its optimum. Each of n replicas
does that, and one learner would cover 1 - e^-nh, so the sum is scaled by (1 - e^-nh) / (n (1 - e^-h)).
Rare rows are thus summed and converged ones averaged. Plain summing diverges; plain averaging barely learns.
The scale is then raised by OVERRELAXATION, up to 1.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from fastvec.distributed.delta_codec import QuantizedDelta
from fastvec.training.problem import TrainingProblem

# The sigmoid's mean slope at a positive pair, and summed over that pair's negative samples.
POSITIVE_SLOPE, NEGATIVE_SLOPE = 0.2, 0.55
SAMPLED_ROW_COUNT = 4096
# Below this nh the scale is 1, and needs no rotations.
MIN_CURVATURE = 1.0
ROW_BATCH_SIZE = 1024
# The mean of a bag keeps the variance of this many words, since neighbours are correlated.
EFFECTIVE_BAG_SIZE = 2
# A word's own contexts curve the loss more than the average ones do, in unknown directions, where n replicas
# overshoot up to n times. So each replica adds this fraction of the mean eigenvalue to all eigenvalues.
DAMPING = 1 / 6
# Inputs and outputs also drift together, far more slowly than either converges. Averaging does not speed
# that up, and this factor does. From 2 on, a converged row would oscillate.
OVERRELAXATION = 1.6


class Curvature(NamedTuple):
    """The ascending eigendecomposition of the second moment of the rows that a matrix multiplies."""

    eigenvalues: np.ndarray
    eigenvectors: np.ndarray
    damping: float  # for each replica; see DAMPING

    @classmethod
    def from_rows(cls, rows: np.ndarray, damping: float) -> Self:
        moment = rows.T @ rows / len(rows)
        if not np.isfinite(moment).all():
            raise FloatingPointError("training diverged; start again with a lower alpha")
        eigenvalues, eigenvectors = np.linalg.eigh(moment)
        # The dominant direction is common to all vectors, and carries no topic.
        return cls(eigenvalues, eigenvectors, damping * float(eigenvalues[:-1].sum()) / len(eigenvalues))


def _sample_rows(weights: np.ndarray) -> np.ndarray:
    """A systematic sample of rows, in proportion to their weights."""
    totals = np.cumsum(weights)
    return np.searchsorted(totals, (np.arange(SAMPLED_ROW_COUNT) + 0.5) / SAMPLED_ROW_COUNT * totals[-1])


class CurvatureEstimator:
    """Each word is `frequencies` of the tokens after subsampling, and `negatives` of the negative samples."""

    def __init__(
        self, problem: TrainingProblem, frequencies: np.ndarray, negatives: np.ndarray, sentence_length: float
    ) -> None:
        config, inputs = problem.config, problem.word_inputs
        window = config.window + 1 if config.shrink_windows else 2 * config.window
        context_count = max(1, min(window, sentence_length - 1))
        self._bag_size = 1 if config.skip_gram else context_count
        self._hidden_scale = 1 if config.cbow_mean else self._bag_size
        negative_slope = min(NEGATIVE_SLOPE, POSITIVE_SLOPE * config.negative)
        outputs = POSITIVE_SLOPE * frequencies + negative_slope * frequencies.sum() * negatives
        # A bag's words each move their mean a little when they disagree, and fully when they agree.
        effective_size = min(self._bag_size, EFFECTIVE_BAG_SIZE)
        words = (POSITIVE_SLOPE + negative_slope) * frequencies * context_count / effective_size
        curvatures = [words, outputs * context_count / self._bag_size]
        self._problem = problem
        self._input_rows, self._output_rows = _sample_rows(frequencies), _sample_rows(outputs)
        if inputs.component_weights is not None:
            from scipy.sparse import csr_array

            rows, shape = inputs.component_rows, (len(words), len(inputs.component_weights.values))
            subwords = csr_array((np.ones_like(rows, np.float32), rows, inputs.component_offsets), shape)
            curvatures.insert(1, words @ subwords)
            self._sampled_subwords = subwords[self._input_rows]
        # For each matrix and row: h for one token at learning rate 1, along a direction of eigenvalue 1.
        self.row_curvatures = [curvature.astype(np.float32) for curvature in curvatures]

    def estimate_curvatures(self) -> list[Curvature]:
        """For each of the problem's matrices, from the current weights."""
        *inputs, outputs = (matrix.values for matrix in self._problem.get_matrices())
        hidden = inputs[0][self._input_rows]
        if len(inputs) > 1:
            subwords = self._sampled_subwords
            hidden = (hidden + subwords @ inputs[1]) / (1 + subwords.sum(axis=1))[:, None]
        mean, shrinkage = hidden.mean(axis=0), min(1, EFFECTIVE_BAG_SIZE / self._bag_size) ** 0.5
        hidden = (mean + (hidden - mean) * shrinkage) * self._hidden_scale
        damping = DAMPING / self._bag_size  # A bag dilutes what is specific to one word.
        input_curvature = Curvature.from_rows(outputs[self._output_rows], damping)
        return [input_curvature] * len(inputs) + [Curvature.from_rows(hidden, damping)]


def merge_deltas(
    deltas: Sequence[QuantizedDelta],
    row_curvatures: np.ndarray,
    curvature: Curvature,
    cumulative_learning_rate: float,
    replica_count: float,
) -> QuantizedDelta:
    """`cumulative_learning_rate` is summed over the tokens of all replicas; `replica_count` is effective."""
    if len(deltas) == 1:
        return deltas[0]
    delta_counts = np.bincount(np.concatenate([delta.rows for delta in deltas]))
    rows = np.flatnonzero(delta_counts)
    compact_rows = (np.cumsum(delta_counts > 0) - 1).astype(np.int32)
    total = np.zeros((len(rows), len(curvature.eigenvectors)), np.float32)
    for delta in deltas:
        delta._replace(rows=compact_rows[delta.rows]).add_to(total)

    counts = np.minimum(delta_counts[rows], replica_count).astype(np.float32)
    step_sizes = np.float32(cumulative_learning_rate) * row_curvatures[rows]
    eigenvalues = curvature.eigenvalues + np.float32(replica_count * curvature.damping)
    conflicts = np.flatnonzero((counts > 1) & (step_sizes * eigenvalues[-1] > MIN_CURVATURE))
    for start in range(0, len(conflicts), ROW_BATCH_SIZE):
        batch = conflicts[start : start + ROW_BATCH_SIZE]
        count = counts[batch, None]
        exponents = -np.maximum(step_sizes[batch, None] * eigenvalues, 1e-6)
        scales = np.minimum(1, OVERRELAXATION * np.expm1(exponents) / (count * np.expm1(exponents / count)))
        total[batch] = (total[batch] @ curvature.eigenvectors * scales) @ curvature.eigenvectors.T
    return QuantizedDelta.from_values(rows, total)
