"""Appending rows to an array in amortized constant time."""

from weakref import WeakValueDictionary

import numpy as np

# The views that `resize_rows` returned, by id. The rest of each one's base array is unused capacity.
_GROWABLE_VIEWS: WeakValueDictionary[int, np.ndarray] = WeakValueDictionary()


def resize_rows(array: np.ndarray, row_count: int, fill_value: int = 0) -> np.ndarray:
    """Returns `array` truncated, or padded with `fill_value`. The result may share memory with `array`."""
    old_count = len(array)
    if old_count >= row_count:
        return array if old_count == row_count else array[:row_count]
    # Popping the entry ensures that two tables that share `array` never append to the same buffer.
    buffer = array.base if _GROWABLE_VIEWS.pop(id(array), None) is array else None
    if buffer is None or len(buffer) < row_count:
        buffer = np.zeros((max(row_count, old_count + old_count // 4), *array.shape[1:]), array.dtype)
        buffer[:old_count] = array
    view = buffer[:row_count]
    if fill_value:
        view[old_count:] = fill_value
    _GROWABLE_VIEWS[id(view)] = view
    return view


def ensure_writable(array: np.ndarray) -> np.ndarray:
    """Copies a read-only array, such as one that maps a file."""
    return array if array.flags.writeable else array.copy()
