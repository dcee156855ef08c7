"""Weight decay (a Gaussian prior), applied once per epoch. It keeps rare words from overfitting."""

import numpy as np

from fastvec.training.problem import TrainingProblem


def apply_weight_decay(problem: TrainingProblem, strength: float) -> None:
    """Scales the weights by `exp(-strength)`, where `strength` is `weight_decay * learning_rate`."""
    for matrix in problem.get_matrices():
        factors = np.float32(1) if matrix.lock_factors is None else matrix.lock_factors[:, None]
        np.multiply(matrix.values, np.exp(-np.float32(strength) * factors), out=matrix.values)
