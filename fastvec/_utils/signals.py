"""Defers SIGINT, SIGTERM and SIGHUP until the current work is in a consistent state."""

import os
import signal
import threading
import time
from collections.abc import Callable
from types import FrameType
from typing import Self

# A launcher forwards the SIGINT that the process also gets from the terminal, so a quick repeat is ignored.
DEBOUNCE_SECONDS = 1.0


class DeferredSignals:
    """Defers signals until `deliver_pending` or the end of the block. A second SIGINT is not deferred.

    Python runs handlers on the main thread only, so on other threads this has no effect.
    """

    def __init__(self) -> None:
        self.pending: dict[int, float] = {}  # The arrival time by signal number.
        self._handlers: dict[int, Callable[[int, FrameType | None], object] | int | None] = {}

    def __enter__(self) -> Self:
        self._process_id = os.getpid()
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    self._handlers[number] = signal.signal(number, self._defer_signal)
        return self

    def __exit__(self, *_: object) -> None:
        while self._handlers:
            number, handler = self._handlers.popitem()
            if signal.getsignal(number) == self._defer_signal:  # Otherwise a callback has replaced it.
                signal.signal(number, handler)
        while self.pending:
            signal.raise_signal(self.pending.popitem()[0])

    def _defer_signal(self, number: int, _: object) -> None:
        elapsed = time.monotonic() - self.pending.setdefault(number, time.monotonic())
        is_forked_child = os.getpid() != self._process_id
        if is_forked_child or (number == signal.SIGINT and elapsed > DEBOUNCE_SECONDS):
            self.__exit__()

    def deliver_pending(self) -> None:
        """Runs the program's handlers for the pending signals. If they return, deferring continues."""
        if self.pending:
            self.__exit__()
            self.__enter__()
