"""Offsets partition a flat array into segments: segment i is `values[offsets[i]:offsets[i + 1]]`."""

import numpy as np

OFFSET_BATCH_SIZE = 1 << 20  # Offsets may be mapped from a file that is larger than memory.


def validate_offsets(name: str, offsets: np.ndarray, end: int) -> int:
    """Native code uses them without bounds checks. Returns the length of the longest segment."""
    if offsets.ndim != 1 or not len(offsets) or offsets[0] != 0 or offsets[-1] != end:
        raise ValueError(f"{name} must start at 0 and end at {end}")
    max_length = 0
    for start in range(0, len(offsets) - 1, OFFSET_BATCH_SIZE):
        batch = offsets[start : start + OFFSET_BATCH_SIZE + 1]
        if (batch[1:] < batch[:-1]).any():
            raise ValueError(f"{name} must not decrease")
        max_length = max(max_length, int((batch[1:] - batch[:-1]).max()))
    return max_length
