import pytest

from fastvec.data import chunks, encoding, reading, spillable_array
from fastvec.phrases import counting


@pytest.fixture(scope="module")
def tiny_buffers():
    """Makes a few lines of text cross the boundaries of chunks, jobs, rounds and the spill to disk."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunks, "CHUNK_BYTES", 7)
        patch.setattr(chunks, "MAX_NUL_FRACTION", 1)  # The generated texts contain NULs.
        patch.setattr(reading, "MIN_JOB_TEXT_BYTES", 10)
        patch.setattr(reading, "MIN_GROUP_BYTES", 60)
        patch.setattr(encoding, "ROUND_BYTES_PER_WORKER", 1000)
        patch.setattr(spillable_array, "MEMORY_BYTES", 64)
        patch.setattr(counting, "TOKENS_PER_JOB", 3)
        yield
