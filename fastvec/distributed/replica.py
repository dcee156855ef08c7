"""One of several learners. It trains its shard of the text, and merges the rows that it owns."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastvec._utils.aligned_arrays import allocate_aligned
from fastvec._utils.threads import parallel_map
from fastvec.data.vocabulary import Vocabulary
from fastvec.distributed.delta_codec import DeltaBatch, QuantizedDelta, apply_deltas, count_bytes
from fastvec.distributed.merging import Curvature, merge_deltas
from fastvec.distributed.rounds import Round, get_chunks_per_epoch
from fastvec.distributed.sharding import Shard
from fastvec.training.hot_rows import assign_hot_rows
from fastvec.training.problem import TrainableMatrix, TrainingProblem
from fastvec.training.schedule import Schedule, convert_learning_rates
from fastvec.training.trainer import Trainer


class ShardStatistics(NamedTuple):
    vocabulary: Vocabulary
    token_count: int
    sentence_count: int
    fingerprint: str


class RoundResult(NamedTuple):
    """What one replica did in one round."""

    epoch_losses: np.ndarray
    kernel_seconds: float
    sent_bytes: int


@dataclass(frozen=True)
class ReplicaSetup:
    """What every replica starts from. The problem has the synced weights and no text."""

    problem: TrainingProblem
    token_frequencies: np.ndarray
    negative_distribution: np.ndarray
    row_curvatures: list[np.ndarray]
    schedules: list[Schedule]


def _copy_matrix(matrix: TrainableMatrix) -> TrainableMatrix:
    values = allocate_aligned(matrix.values.shape)
    values[:] = matrix.values
    return replace(matrix, values=values)


class ReplicaWeights:
    """The matrices that the kernel trains, and those of the last merge."""

    def __init__(self, problem: TrainingProblem) -> None:
        inputs = problem.word_inputs
        assert inputs.item_weights is not None and problem.output_weights is not None
        subwords = inputs.component_weights and _copy_matrix(inputs.component_weights)
        inputs = replace(inputs, item_weights=_copy_matrix(inputs.item_weights), component_weights=subwords)
        outputs = _copy_matrix(problem.output_weights)
        self.problem = replace(problem, word_inputs=inputs, output_weights=outputs)
        self.local = [matrix.values for matrix in self.problem.get_matrices()]
        self.synced = [values.copy() for values in self.local]


class Replica:
    """A round is `train_round` on some, then `merge_batches` and `apply_batches` on all.

    Only `apply_batches` has a lasting effect, so a failed round can be repeated.
    """

    def __init__(self, index: int, workers: int) -> None:
        self.index, self.workers = index, workers

    def read_shard(self, shard: Shard) -> ShardStatistics:
        self.corpus = corpus = shard.read(self.workers)
        return ShardStatistics(corpus.vocabulary, corpus.token_count, len(corpus), corpus.fingerprint())

    def load_weights(
        self, setup: ReplicaSetup, token_table: np.ndarray, weights: ReplicaWeights | None = None
    ) -> None:
        """Replicas that run in sequence in one process can share their `weights`."""
        self.weights, self.row_curvatures = weights or ReplicaWeights(setup.problem), setup.row_curvatures
        self.schedule, self.replica_count = setup.schedules[self.index], len(setup.schedules)
        if self.corpus.token_count:
            ids, offsets = self.corpus.ids, self.corpus.offsets
            problem = replace(self.weights.problem, ids=ids, offsets=offsets, token_table=token_table)
            distributions = setup.token_frequencies, setup.negative_distribution
            problem = assign_hot_rows(problem, self.schedule, self.workers, *distributions)
            self.trainer = Trainer(problem, self.workers, self.schedule.chunk_size)

    def train_round(self, plan: Round) -> tuple[RoundResult, list[DeltaBatch]]:
        """Returns a batch for each replica: the deltas of the rows that it owns."""
        start_time, span = time.perf_counter(), plan.chunk_ranges[self.index]
        epoch_size, losses = get_chunks_per_epoch(self.schedule), np.zeros(self.schedule.epochs)
        endpoints = [span.start, span.stop], [plan.start_learning_rate, plan.end_learning_rate]
        for epoch in range(span.start // epoch_size, (span.stop - 1) // epoch_size + 1):
            offset = epoch * epoch_size
            start, stop = max(span.start, offset), min(span.stop, offset + epoch_size)
            chunks = self.schedule.build_chunks(epoch)[start - offset : stop - offset]
            rates = convert_learning_rates(np.interp(np.arange(start, stop)[:, None] + [0, 1], *endpoints))
            losses[epoch] = self.trainer.train(replace(chunks, learning_rates=rates)).sum()
        seconds = time.perf_counter() - start_time
        batches = parallel_map(self._extract_deltas, range(self.replica_count), self.workers)
        return RoundResult(losses, seconds, count_bytes(batches)), batches

    def _extract_deltas(self, owner: int) -> DeltaBatch:
        pairs = zip(self.weights.local, self.weights.synced, strict=True)
        return [QuantizedDelta.from_difference(*pair, owner, self.replica_count) for pair in pairs]

    def merge_batches(self, plan: Round, curvatures: Sequence[Curvature], *batches: DeltaBatch) -> DeltaBatch:
        rate, replica_count = plan.cumulative_learning_rate, plan.effective_replica_count
        jobs = zip(zip(*batches, strict=True), self.row_curvatures, curvatures, strict=True)  # By matrix.
        return parallel_map(lambda job: merge_deltas(*job, rate, replica_count), jobs, self.workers)

    def apply_batches(self, *batches: DeltaBatch) -> None:
        apply_deltas(batches, self.weights.synced, self.workers, self.weights.local)
