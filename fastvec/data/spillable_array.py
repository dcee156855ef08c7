"""An append-only array that spills to disk when it is large."""

import mmap
import tempfile
import threading
import weakref
from typing import IO, Self

import numpy as np
from numpy.typing import DTypeLike

MEMORY_BYTES = 64 << 20
INITIAL_CAPACITY = 1 << 12


class SpillableArray:
    """Its temporary file is anonymous, so the operating system removes it however the process exits."""

    def __init__(self, dtype: DTypeLike, capacity: int | None = None) -> None:
        """`capacity` is the maximum number of items to keep in memory."""
        self.dtype, self.size = np.dtype(dtype), 0
        self._capacity = MEMORY_BYTES // self.dtype.itemsize if capacity is None else capacity
        self._items = np.empty(min(self._capacity, INITIAL_CAPACITY), dtype)
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._file is not None:
            self._file.close()

    def extend(self, values: np.ndarray) -> None:
        end = self.size + len(values)
        if end > self._capacity:
            self._write_arrays(self._items[: self.size], np.ascontiguousarray(values, self.dtype))
            self._items = np.empty(0, self.dtype)
        else:
            if end > len(self._items):
                # The full capacity, since a page is committed only when it is written.
                previous, self._items = self._items[: self.size], np.empty(self._capacity, self.dtype)
                self._items[: self.size] = previous
            self._items[self.size : end] = values
        self.size = end

    def _write_arrays(self, *arrays: np.ndarray) -> None:
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            self._file.seek(0, 2)
            for array in arrays:
                remaining = array.view(np.uint8).data
                while remaining:
                    remaining = remaining[self._file.write(remaining) :]
        except OSError as error:
            raise OSError(
                error.errno,
                f"{error.strerror} while storing a corpus (4 bytes a token) or its counts in "
                f"{tempfile.gettempdir()}; set TMPDIR to a directory with free space",
            ) from error

    def read(self, start: int, stop: int) -> np.ndarray:
        """Thread-safe. From disk this is a copy, since mapped pages would stay resident."""
        if self._file is None:
            return self._items[start:stop]
        with self._lock:
            self._file.seek(start * self.dtype.itemsize)
            return np.fromfile(self._file, self.dtype, stop - start)

    def to_array(self) -> np.ndarray:
        """The result stays valid after the file is closed. `extend` must not be called afterwards."""
        if self._file is not None:
            return np.frombuffer(mmap.mmap(self._file.fileno(), 0), self.dtype)
        self._items.resize(self.size, refcheck=False)
        return self._items
