"""The training loop of one machine and of Ray: steps, callbacks, checkpoints and progress."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

import numpy as np

from fastvec._native.text.ngrams import index_buckets
from fastvec._utils.progress import track_progress
from fastvec.training.callbacks import run_epochs
from fastvec.training.checkpoint import CheckpointManager, Position
from fastvec.training.history import PROGRESS_FIELDS, TrainingHistory
from fastvec.training.problem import TrainableMatrix, TrainingProblem

logger = logging.getLogger("fastvec")


class Backend(Protocol):
    """Trains the steps of one run."""

    step_unit: str
    step_count: int

    def count_tokens(self, position: Position) -> int:
        """The number of tokens that precede `position`."""

    def open_problem(self) -> AbstractContextManager[TrainingProblem]:
        """The current problem. Its matrices may be changed inside the block only."""

    def train_step(
        self, position: Position, report_progress: Callable[[int], None], should_pause: Callable[[], bool]
    ) -> Iterator[None]:
        """Trains the rest of `position.step`, and yields whenever `position` describes the matrices."""


def get_trained_rows(problem: TrainingProblem) -> dict[str, tuple[TrainableMatrix, slice | np.ndarray]]:
    """Each matrix, and its rows that can change. Those are the same whether or not it has every bucket."""
    matrices = {
        "inputs": problem.word_inputs.item_weights,
        "ngrams": problem.word_inputs.component_weights,
        "documents": problem.document_inputs.component_weights,
        "outputs": problem.output_weights,
        "nodes": problem.node_weights,
    }
    trained: dict[str, tuple[TrainableMatrix, slice | np.ndarray]]
    trained = {name: (matrix, slice(None)) for name, matrix in matrices.items() if matrix is not None}
    if (subwords := matrices["ngrams"]) and (rows := problem.word_inputs.component_rows) is not None:
        used_rows = index_buckets(rows)[0]
        is_whole = np.array_equal(used_rows, np.arange(len(subwords.values)))
        trained["ngrams"] = subwords, slice(None) if is_whole else used_rows
    return trained


def get_named_matrices(problem: TrainingProblem) -> dict[str, np.ndarray]:
    return {name: matrix.values[rows] for name, (matrix, rows) in get_trained_rows(problem).items()}


def _restore_matrices(problem: TrainingProblem, saved: Mapping[str, np.ndarray], file_name: str) -> None:
    matrices = get_named_matrices(problem)
    shapes, saved_shapes = ({name: array.shape for name, array in each.items()} for each in (matrices, saved))
    if shapes != saved_shapes:
        raise ValueError(
            f"{file_name} is damaged: its matrices have shapes {saved_shapes}; expected {shapes}"
        )
    for name, (matrix, rows) in get_trained_rows(problem).items():
        matrix.values[rows] = saved[name]


def run_training(
    backend: Backend,
    history: TrainingHistory,
    checkpoint: CheckpointManager | None = None,
    callbacks: Sequence[object] = (),
    model: object = None,
    finalize_model: Callable[[], None] = lambda: None,
) -> Position:
    """Trains all steps that `checkpoint` has not recorded. `callbacks` receive `model`.

    `finalize_model` is called after the last checkpoint and before `on_train_end`.
    """
    position, is_due = Position(), checkpoint.is_due if checkpoint else lambda: False
    history.running_training_loss = 0.0
    if checkpoint and checkpoint.saved:
        position = checkpoint.saved.position
        with backend.open_problem() as problem:
            _restore_matrices(problem, checkpoint.saved.matrices, checkpoint.name)
        for name in checkpoint.saved.history.keys() & PROGRESS_FIELDS:
            setattr(history, name, checkpoint.saved.history[name])
        description = f"{position.step} of {backend.step_count} {backend.step_unit}"
        logger.info("resuming after %s from %s", description, checkpoint.name)

    def save_checkpoint(problem: TrainingProblem) -> None:
        assert checkpoint is not None
        progress = {name: getattr(history, name) for name in PROGRESS_FIELDS}
        checkpoint.save(get_named_matrices(problem), progress, position)

    def train_step(step: int) -> None:
        with backend.open_problem() as problem:
            if checkpoint and checkpoint.saved:
                if callbacks and len(position.chunk_losses):  # The file includes what on_epoch_begin changed.
                    _restore_matrices(problem, checkpoint.saved.matrices, checkpoint.name)
                checkpoint.saved = None
            for _ in backend.train_step(position, report_progress, is_due):
                if is_due():
                    save_checkpoint(problem)
        position.step, position.chunk_losses = step + 1, np.empty(0)

    def finish_run() -> None:
        # The result is saved too, since the program may still fail before it has saved the model.
        if checkpoint and not position.is_finished:
            position.is_finished = True
            with backend.open_problem() as problem:
                save_checkpoint(problem)
        finalize_model()

    steps = range(position.step, position.step if position.is_finished else backend.step_count)
    with (
        checkpoint.signals if checkpoint else nullcontext(),
        track_progress("training", backend.count_tokens(Position(backend.step_count))) as report_progress,
    ):
        report_progress(backend.count_tokens(position))
        run_epochs(model, steps, callbacks, train_step, finish_run)
    return position
