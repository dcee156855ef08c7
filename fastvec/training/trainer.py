"""Trains chunks on a pool of threads, for local training and for replicas."""

from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np

from fastvec._native.simd import core
from fastvec._utils.threads import run_workers
from fastvec.training.problem import TrainingProblem
from fastvec.training.schedule import Chunks

# A few tens of milliseconds of work, because Ctrl-C is handled only between kernel calls.
MULTIPLY_ADDS_PER_CALL = 2e9
MAX_CHUNKS_PER_CALL = 16


class ChunkKernel(Protocol):
    def train(self, spans: np.ndarray, learning_rates: np.ndarray, seeds: np.ndarray, /) -> np.ndarray: ...


def get_tokens_per_call(problem: TrainingProblem) -> int:
    config = problem.config
    pair_count = min(config.pairs_per_token, 2 * problem.max_window + 2)
    path_length = 0 if problem.node_weights is None else problem.vocabulary_size.bit_length()
    output_count = pair_count * (config.negative + 1 + path_length)
    row_operations = output_count * (8 if config.exact else 2) + 4 * problem.max_window
    return max(1, int(MULTIPLY_ADDS_PER_CALL / (row_operations * max(problem.vector_size, 32))))


def get_chunks_per_call(problem: TrainingProblem, chunk_size: int, chunk_count: int, workers: int) -> int:
    # At least eight calls per worker keep the idle time at the end of an epoch short.
    count = min(get_tokens_per_call(problem) // max(1, chunk_size), chunk_count // (8 * workers))
    return max(1, min(count, MAX_CHUNKS_PER_CALL))


class Trainer:
    """Owns one kernel per worker thread."""

    def __init__(
        self,
        problem: TrainingProblem,
        workers: int,
        max_chunk_size: int,
        create_kernel: Callable[[TrainingProblem, int], ChunkKernel] = core.Kernel,
    ) -> None:
        self.problem, self.workers, self.max_chunk_size = problem, workers, max_chunk_size
        self._create_kernel = create_kernel
        self._kernels: dict[int, ChunkKernel] = {}

    def train(
        self,
        chunks: Chunks,
        report_progress: Callable[[int], None] = lambda token_count: None,
        should_pause: Callable[[], bool] = lambda: False,
    ) -> np.ndarray:
        """Returns each trained chunk's loss. Calls `report_progress(token_count)` from any thread.

        No further batch starts once `should_pause()` is true. The trained chunks are a non-empty prefix.
        """
        batch_size = get_chunks_per_call(self.problem, self.max_chunk_size, len(chunks), self.workers)
        losses = np.zeros(len(chunks))
        batch_starts, started_count = range(0, len(chunks), batch_size), 0

        def train_batch(worker: int, start: int) -> None:
            if worker not in self._kernels:
                self._kernels[worker] = self._create_kernel(self.problem, self.max_chunk_size)
            kernel, batch = self._kernels[worker], chunks[start : start + batch_size]
            losses[start : start + batch_size] = kernel.train(batch.spans, batch.learning_rates, batch.seeds)
            report_progress(batch.token_count)

        def iterate_until_paused() -> Iterator[int]:
            nonlocal started_count
            for start in batch_starts:
                if start and should_pause():
                    return
                started_count = start + batch_size
                yield start

        run_workers(train_batch, iterate_until_paused(), max(1, min(self.workers, len(batch_starts))))
        return losses[:started_count]
