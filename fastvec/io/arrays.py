"""Reads arrays whose shape comes from an untrusted header."""

import io
import math
from tokenize import TokenError
from typing import Literal

import numpy as np
from numpy.typing import DTypeLike

from fastvec.io.streams import get_remaining_bytes

BYTES_PER_CALL = 1 << 23  # Signals are handled between calls.
MmapMode = Literal["r", "c", "r+"]


def read_array(stream: io.BufferedReader, dtype: DTypeLike, shape: tuple[int, ...]) -> np.ndarray:
    """Raises EOFError if the data ends early. Memory use is bounded by the data, not by `shape`."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    data, offset = np.empty(min(size, get_remaining_bytes(stream) or BYTES_PER_CALL), np.uint8), 0
    while offset < size:
        if offset == len(data) and stream.peek(1):
            data.resize(min(size, 2 * offset), refcheck=False)
        if not (count := stream.readinto(data[offset : offset + BYTES_PER_CALL].data)):
            raise EOFError(f"expected {size:,} bytes of array data, found {offset:,}")
        offset += count
    return data.view(dtype).reshape(shape)


def convert_to_native(array: np.ndarray) -> np.ndarray:
    """In native byte order and C order."""
    return np.asarray(array, array.dtype.newbyteorder("="), order="C")


def read_npy(stream: io.BufferedReader, mmap: MmapMode | None = None) -> np.ndarray:
    """A numeric array from a .npy file. Unlike `np.load`, this does not trust the size in the header."""
    try:
        if (version := np.lib.format.read_magic(stream)) != (1, 0):  # Later ones are for structured dtypes.
            raise ValueError(f"unsupported version {version}")
        shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(stream)
    except (SyntaxError, TokenError, ValueError) as error:
        raise ValueError(f"{stream.name} has an invalid .npy header") from error
    if dtype.kind not in "biuf" or min(shape, default=0) < 0:
        raise ValueError(f"{stream.name} has dtype {dtype} and shape {shape}; expected a numeric array")
    stored_shape = shape[::-1] if is_fortran else shape
    if mmap and 0 < math.prod(shape) * dtype.itemsize <= (get_remaining_bytes(stream) or 0):
        array = np.asarray(np.memmap(stream.name, dtype, mmap, stream.tell(), stored_shape))
    else:
        array = read_array(stream, dtype, stored_shape)
    return convert_to_native(array.T if is_fortran else array)
