"""Trains a problem in rounds on a group of replicas. The problem's matrices hold the synced weights."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from fastvec._utils.threads import get_cpu_count
from fastvec.distributed.delta_codec import apply_deltas, count_bytes
from fastvec.distributed.merging import CurvatureEstimator
from fastvec.distributed.replica import ReplicaSetup
from fastvec.distributed.replica_group import ReplicaGroup
from fastvec.distributed.rounds import Pace, plan_rounds
from fastvec.training.checkpoint import Position
from fastvec.training.history import TrainingHistory
from fastvec.training.problem import TrainingProblem
from fastvec.training.sampling import SamplingTables
from fastvec.training.schedule import Schedule

logger = logging.getLogger("fastvec")


class Coordinator:
    """The backend of `run_training` whose steps are rounds. `problem` has no text; the replicas have it."""

    step_unit = "rounds"

    def __init__(
        self,
        group: ReplicaGroup,
        problem: TrainingProblem,
        sampling: SamplingTables,
        token_tables: Sequence[np.ndarray],
        schedules: list[Schedule],
        pace: Pace,
        history: TrainingHistory,
    ) -> None:
        self.group, self.problem, self.token_tables, self.history = group, problem, token_tables, history
        self.rounds = plan_rounds(schedules, pace)
        self.step_count = len(self.rounds)
        frequencies = sampling.counts * sampling.keep_probabilities / history.corpus_total_words
        distribution = sampling.negative_distribution
        sentence_length = history.corpus_total_words / history.corpus_count
        self.estimator = CurvatureEstimator(problem, frequencies, distribution, sentence_length)
        setup = ReplicaSetup(problem, frequencies, distribution, self.estimator.row_curvatures, schedules)
        self._unsent_setup: ReplicaSetup | None = setup

    def count_tokens(self, position: Position) -> int:
        return sum(plan.token_count for plan in self.rounds[: position.step])

    @contextmanager
    def open_problem(self) -> Iterator[TrainingProblem]:
        yield self.problem

    def train_step(
        self, position: Position, report_progress: Callable[[int], None], should_pause: Callable[[], bool]
    ) -> Iterator[None]:
        if self._unsent_setup:  # Only now, since a checkpoint may have replaced the weights.
            self.group.load_weights(self._unsent_setup, self.token_tables)
            self._unsent_setup = None
        start_time, plan, history = time.perf_counter(), self.rounds[position.step], self.history
        results, merged = self.group.run_round(plan, self.estimator.estimate_curvatures())
        apply_deltas(merged, [matrix.values for matrix in self.problem.get_matrices()], get_cpu_count())
        if self.problem.config.compute_loss:
            losses = np.sum([result.epoch_losses for result in results], axis=0)
            history.epoch_losses = (losses + (history.epoch_losses or 0)).tolist()
            history.running_training_loss = sum(history.epoch_losses)
        metrics = {
            "kernel_seconds": max(result.kernel_seconds for result in results),
            "sent_bytes": max(result.sent_bytes for result in results),
            "merged_bytes": count_bytes(merged),
        }
        position.metrics = {name: position.metrics.get(name, 0) + value for name, value in metrics.items()}
        history.total_train_time += time.perf_counter() - start_time
        position.step += 1
        yield
        report_progress(plan.token_count)
        logger.info("round %d of %d", position.step, self.step_count)
