"""Arrays that start on a cache line, so that rows of a multiple of 16 floats never straddle one."""

import math

import numpy as np

from fastvec._utils.resource_limits import require_memory

CACHE_LINE_FLOATS = 16


def allocate_aligned(shape: tuple[int, ...]) -> np.ndarray:
    size = math.prod(shape)
    require_memory(4 * size, f"weights of shape {shape}", "lower vector_size, or keep fewer rows")
    buffer = np.zeros(size + CACHE_LINE_FLOATS, np.float32)
    start = -(buffer.ctypes.data // buffer.itemsize) % CACHE_LINE_FLOATS
    return buffer[start : start + size].reshape(shape)
