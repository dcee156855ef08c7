"""Splits a corpus into chunks, and assigns each its order, learning rates and seed in each epoch."""

from dataclasses import dataclass

import numpy as np

# A small corpus still gets this many chunks to shuffle and distribute, down to the minimum size.
MIN_CHUNK_COUNT, MIN_CHUNK_SIZE = 32, 2_000


@dataclass(frozen=True)
class Chunks:
    """Token ranges in training order."""

    spans: np.ndarray  # int64 (start, stop)
    learning_rates: np.ndarray  # float32 (first, last)
    seeds: np.ndarray  # uint64

    def __len__(self) -> int:
        return len(self.seeds)

    def __getitem__(self, index: slice) -> "Chunks":
        arrays = (self.spans, self.learning_rates, self.seeds)
        return Chunks(*(np.ascontiguousarray(array[index]) for array in arrays))

    @property
    def token_count(self) -> int:
        return int((self.spans[:, 1] - self.spans[:, 0]).sum())


def convert_learning_rates(learning_rates: np.ndarray) -> np.ndarray:
    """Converts to finite float32. Infinity would give NaN before the kernel can detect divergence."""
    return np.minimum(learning_rates, 1e38).astype(np.float32)


def compute_chunk_size(token_count: int, max_size: int) -> int:
    return min(max_size, max(MIN_CHUNK_SIZE, token_count // MIN_CHUNK_COUNT))


@dataclass(frozen=True)
class Schedule:
    """Determines every chunk of a run, independently of the number of workers."""

    token_count: int
    chunk_size: int
    epochs: int
    start_learning_rate: float
    end_learning_rate: float
    seed: tuple[int, ...]

    def build_chunks(self, epoch: int) -> Chunks:
        rng = np.random.default_rng([*self.seed, epoch])
        # Shuffling decorrelates the threads, and keeps a sorted corpus from ending on one topic.
        starts = rng.permutation(np.arange(0, self.token_count, self.chunk_size))
        stops = np.minimum(starts + self.chunk_size, self.token_count)
        progress = (epoch + np.append(0, np.cumsum(stops - starts)) / max(1, self.token_count)) / self.epochs
        boundary_rates = convert_learning_rates(
            self.start_learning_rate + (self.end_learning_rate - self.start_learning_rate) * progress
        )
        learning_rates = np.column_stack([boundary_rates[:-1], boundary_rates[1:]])
        seeds = rng.integers(0, 2**64, len(starts), np.uint64)
        return Chunks(np.column_stack([starts, stops]), learning_rates, seeds)
