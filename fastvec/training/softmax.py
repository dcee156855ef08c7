"""The full softmax, in mini-batches on BLAS. Its cost per token is proportional to the vocabulary size."""

import numpy as np
from scipy import sparse

from fastvec._utils.validation import ParameterError
from fastvec.training.problem import TrainingProblem

MAX_VOCABULARY_SIZE = 100_000
MAX_BATCH_SIZE = 256
# A batch sums the updates of a repeated word. This bounds their total learning rate.
MAX_BATCH_STEP = 0.25


class SoftmaxKernel:
    """Has the interface of the native kernel."""

    def __init__(self, problem: TrainingProblem, max_chunk_size: int) -> None:
        if problem.vocabulary_size > MAX_VOCABULARY_SIZE:
            message = f'loss="softmax" takes at most {MAX_VOCABULARY_SIZE:,} words; set max_final_vocab'
            raise ParameterError(message, "loss", "max_final_vocab")
        assert problem.word_inputs.item_weights is not None and problem.output_weights is not None
        self.problem = problem
        self.inputs, self.outputs = problem.word_inputs.item_weights, problem.output_weights.values

    def train(self, spans: np.ndarray, learning_rates: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        chunks = zip(spans, learning_rates, seeds, strict=True)
        with np.errstate(all="ignore"):
            losses = np.array([self._train_chunk(*chunk) for chunk in chunks])
        if not (np.isfinite(losses).all() and np.isfinite(self.outputs).all()):
            raise FloatingPointError("training diverged: the weights are not finite; use a lower alpha")
        return losses

    def _sample_windows(self, span: np.ndarray, seed: int) -> tuple[np.ndarray, sparse.csr_array]:
        """Returns the chunk's centre words, and for each a row of context word counts."""
        problem, rng = self.problem, np.random.default_rng(seed)
        max_window, window = problem.max_window, problem.config.window
        positions = np.arange(max(0, span[0] - max_window), min(len(problem.ids), span[1] + max_window))
        rows, thresholds = problem.token_table[problem.ids[positions]].T
        is_kept = (rows < problem.vocabulary_size) & (rng.integers(0, 2**32, len(rows)) <= thresholds)
        words, positions = rows[is_kept].astype(np.int64), positions[is_kept]
        sentences = np.searchsorted(problem.offsets, positions, "right")
        centres = np.flatnonzero((span[0] <= positions) & (positions < span[1]))

        distances = np.arange(-max_window, max_window + 1)
        radii = rng.integers(1 if problem.config.shrink_windows else window, window + 1, (len(centres), 1))
        indices = centres[:, None] + distances
        mask = (distances != 0) & (abs(distances) <= radii) & (indices >= 0) & (indices < len(words))
        mask &= sentences.take(indices, mode="clip") == sentences[centres, None]
        has_context = mask.any(axis=1)
        offsets = np.append(0, np.cumsum(mask[has_context].sum(axis=1)))
        ones, shape = np.ones(offsets[-1], np.float32), (len(offsets) - 1, problem.vocabulary_size)
        return words[centres[has_context]], sparse.csr_array((ones, words[indices[mask]], offsets), shape)

    def _train_chunk(self, span: np.ndarray, learning_rates: np.ndarray, seed: int) -> float:
        centres, contexts = self._sample_windows(span, seed)
        count = len(centres)
        if not count:
            return 0.0
        max_frequency = np.bincount(contexts.indices).max() / count
        size = int(np.clip(MAX_BATCH_STEP / (max(*learning_rates, 1e-9) * max_frequency), 1, MAX_BATCH_SIZE))
        one_hot = sparse.csr_array((np.ones(count, "f4"), centres, np.arange(count + 1)), contexts.shape)
        sources, targets = (one_hot, contexts) if self.problem.config.skip_gram else (contexts, one_hot)
        return sum(
            self._run_step(
                sources[i : i + size], targets[i : i + size], np.interp(i, [0, count], learning_rates)
            )
            for i in range(0, count, size)
        )

    def _run_step(
        self, sources: sparse.csr_array, targets: sparse.csr_array, learning_rate: np.floating
    ) -> float:
        """The pooled words of `sources[i]` predict each word of `targets[i]`. Returns the loss."""
        source_counts, target_counts = np.diff(sources.indptr), np.diff(targets.indptr)
        divisor = source_counts[:, None].astype(np.float32)
        is_mean = self.problem.config.cbow_mean
        hidden = sources @ self.inputs.values / (divisor if is_mean else 1)
        logits = hidden @ self.outputs.T
        logits -= logits.max(axis=1, keepdims=True)
        pairs = np.repeat(np.arange(len(target_counts)), target_counts), targets.indices
        target_logit_sum = logits[pairs].sum(dtype=np.float64)
        gradients = np.exp(logits, out=logits)
        normalizers = gradients.sum(axis=1)
        gradients *= (-learning_rate * target_counts / normalizers).astype(np.float32)[:, None]
        np.add.at(gradients, pairs, np.float32(learning_rate))
        deltas = np.repeat(gradients @ self.outputs / (1 if is_mean else divisor), source_counts, axis=0)
        self.outputs += gradients.T @ hidden
        if self.inputs.lock_factors is not None:
            deltas *= self.inputs.lock_factors[sources.indices, None]
        np.add.at(self.inputs.values, sources.indices, deltas)
        return float(target_counts @ np.log(normalizers) - target_logit_sum)
