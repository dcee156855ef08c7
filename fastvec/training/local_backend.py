"""Trains epochs on the threads of this machine."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple

import numpy as np

from fastvec.training.checkpoint import Position
from fastvec.training.decay import apply_weight_decay
from fastvec.training.history import TrainingHistory
from fastvec.training.hot_rows import assign_hot_rows
from fastvec.training.problem import TrainingProblem
from fastvec.training.schedule import Schedule
from fastvec.training.trainer import Trainer

logger = logging.getLogger("fastvec")
# With fewer tokens than this for each, threads cost more than they save.
MIN_TOKENS_PER_WORKER = 20_000


class LocalProblem(NamedTuple):
    """A problem, and what else an epoch on this machine needs."""

    problem: TrainingProblem
    token_frequencies: np.ndarray  # by row: its expected fraction of the corpus's tokens after subsampling
    negative_distribution: np.ndarray
    workers: int
    weight_decay: float
    uses_softmax: bool


def _create_trainer(local: LocalProblem, schedule: Schedule) -> Trainer:
    if local.uses_softmax:
        from fastvec.training.softmax import SoftmaxKernel

        return Trainer(local.problem, 1, schedule.chunk_size, SoftmaxKernel)  # BLAS provides the threads.
    workers = min(local.workers, max(1, schedule.token_count // MIN_TOKENS_PER_WORKER))
    problem = assign_hot_rows(
        local.problem, schedule, workers, local.token_frequencies, local.negative_distribution
    )
    return Trainer(problem, workers, schedule.chunk_size)


class LocalBackend:
    step_unit = "epochs"

    def __init__(
        self,
        open_local_problem: Callable[[], AbstractContextManager[LocalProblem]],
        schedule: Schedule,
        history: TrainingHistory,
    ) -> None:
        self.schedule, self.history, self.step_count = schedule, history, schedule.epochs
        self._open_local_problem = open_local_problem
        self._local: LocalProblem | None = None
        self._trainer: Trainer | None = None

    def count_tokens(self, position: Position) -> int:
        chunk_count = len(position.chunk_losses)
        return position.step * self.schedule.token_count + min(
            self.schedule.token_count, chunk_count * self.schedule.chunk_size
        )

    @contextmanager
    def open_problem(self) -> Iterator[TrainingProblem]:
        with self._open_local_problem() as local:
            if local is not self._local:
                self._local, self._trainer = local, None
            yield local.problem

    def train_step(
        self, position: Position, report_progress: Callable[[int], None], should_pause: Callable[[], bool]
    ) -> Iterator[None]:
        local, history, epoch = self._local, self.history, position.step
        assert local is not None
        trainer = self._trainer = self._trainer or _create_trainer(local, self.schedule)
        start_time, chunks = time.perf_counter(), self.schedule.build_chunks(epoch)
        if epoch and local.weight_decay and not len(position.chunk_losses):
            apply_weight_decay(local.problem, local.weight_decay * float(chunks.learning_rates.mean()))
        while (trained_count := len(position.chunk_losses)) < len(chunks):
            losses = trainer.train(chunks[trained_count:], report_progress, should_pause)
            position.chunk_losses = np.append(position.chunk_losses, losses)
            yield
        seconds = time.perf_counter() - start_time
        history.total_train_time += seconds
        history.min_alpha_yet_reached = min(
            history.min_alpha_yet_reached, float(chunks.learning_rates[-1, 1])
        )
        if local.problem.config.compute_loss:
            history.epoch_losses.append(float(position.chunk_losses.sum()))
            history.running_training_loss += history.epoch_losses[-1]
        logger.info(
            "epoch %d of %d: %.0f words a second",
            epoch + 1,
            self.step_count,
            self.schedule.token_count / seconds,
        )
