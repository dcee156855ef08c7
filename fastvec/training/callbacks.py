"""Validation and dispatch of callbacks."""

from collections.abc import Callable, Iterable, Sequence

EVENTS = ("on_train_begin", "on_epoch_begin", "on_epoch_end", "on_train_end")


class StopTraining(Exception):
    """Raised by a callback to end training early. The model keeps the weights that it has."""


def validate_callbacks(callbacks: Iterable[object] | None) -> list[object]:
    callbacks = list(callbacks or ())
    for callback in callbacks:
        if isinstance(callback, type) or not any(hasattr(callback, event) for event in EVENTS):
            raise TypeError(f"a callback must be an instance of a CallbackAny2Vec subclass, not {callback!r}")
    return callbacks


def run_epochs(
    model: object,
    epochs: range,
    callbacks: Sequence[object],
    train_epoch: Callable[[int], None],
    finish: Callable[[], None] = lambda: None,
) -> None:
    """Calls `train_epoch` between the callbacks' events, and `finish` before `on_train_end`."""

    def dispatch_event(event: str) -> None:
        for callback in callbacks:
            if hasattr(callback, event):
                getattr(callback, event)(model)

    try:
        dispatch_event("on_train_begin")
        for epoch in epochs:
            dispatch_event("on_epoch_begin")
            train_epoch(epoch)
            dispatch_event("on_epoch_end")
    except StopTraining:
        pass
    finish()
    dispatch_event("on_train_end")
