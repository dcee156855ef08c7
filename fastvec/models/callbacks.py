"""Hooks into training."""

from typing import Any

from fastvec.training.callbacks import StopTraining

__all__ = ["CallbackAny2Vec", "StopTraining"]


class CallbackAny2Vec:
    """The base class of callbacks. Override any of its methods.

    Each receives the model that is being trained, whose `wv` is current. A callback may query, save or
    change the model, and may raise `StopTraining`.
    """

    def on_train_begin(self, model: Any) -> None:
        """Called with the model before the first epoch."""

    def on_epoch_begin(self, model: Any) -> None:
        """Called with the model before each epoch."""

    def on_epoch_end(self, model: Any) -> None:
        """Called with the model after each epoch."""

    def on_train_end(self, model: Any) -> None:
        """Called with the model after the last epoch, or after `StopTraining`."""
