"""A lock under which writers are exclusive and readers run in parallel."""

import threading
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")


class SequenceLock:
    """Writers use `with lock`. Readers run unlocked, and repeat under `mutex` if a write overlapped them."""

    def __init__(self) -> None:
        self.mutex = threading.RLock()  # Reentrant, so that a signal handler cannot deadlock its thread.
        self.started_writes = self.finished_writes = 0

    def __enter__(self) -> None:
        self.mutex.acquire()
        self.started_writes += 1

    def __exit__(self, *_: object) -> None:
        self.finished_writes += 1
        self.mutex.release()

    def run_reader(self, read: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        """Returns `read(*arguments)` for one consistent state. `read` may be called twice."""
        write_count = self.finished_writes
        try:
            result = read(*arguments)
            if write_count == self.started_writes:
                return result
        except Exception:
            if write_count == self.started_writes:
                raise
        with self.mutex:
            return read(*arguments)
