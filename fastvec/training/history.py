"""What a model records about its corpus and its training."""

import math
from dataclasses import dataclass, field, fields
from typing import Any, Generic, Self, TypeVar

from fastvec.io.migrations import State

Value = TypeVar("Value")
# The fields that change during a call of `train`, which a checkpoint therefore holds.
PROGRESS_FIELDS = ("total_train_time", "running_training_loss", "min_alpha_yet_reached", "epoch_losses")


@dataclass
class TrainingHistory:
    corpus_count: int = 0
    corpus_total_words: int = 0
    effective_min_count: float = 0
    train_count: int = 0
    total_train_time: float = 0.0
    running_training_loss: float = 0.0
    min_alpha_yet_reached: float = math.inf
    epoch_losses: list[float] = field(default_factory=list)
    lifecycle_events: list[State] | None = field(default_factory=list)
    # Of the weights from which an interrupted call started, so that it can resume on the same object.
    interrupted_run_digest: str | None = None

    def to_state_dict(self) -> State:
        return {entry.name: getattr(self, entry.name) for entry in fields(self)}

    @classmethod
    def from_state_dict(cls, state: State) -> Self:
        return cls(**{entry.name: state[entry.name] for entry in fields(cls) if entry.name in state})


class HistoryField(Generic[Value]):
    """A model attribute that reads and writes the field of the same name in `model._history`."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, model: Any, owner: Any = None) -> Value:
        return getattr(TrainingHistory() if model is None else model._history, self.name)

    def __set__(self, model: Any, value: Value) -> None:
        setattr(model._history, self.name, value)
