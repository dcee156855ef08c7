"""Threads over short `nogil` calls. No pool outlives its call, so `fork` is safe."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import TypeVar

from fastvec._utils.resource_limits import get_cpu_quota
from fastvec._utils.validation import validate_int

Job = TypeVar("Job")
Result = TypeVar("Result")

MAX_WORKERS = 4096


def get_cpu_count() -> int:
    """The cores that this process may run on, within its CPU quota."""
    # joblib.cpu_count is slow to import, and misses the quota of a nested cgroup such as a systemd service.
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min(cores, get_cpu_quota()))


def resolve_workers(workers: int | None) -> int:
    """None and -1 mean every usable core."""
    if workers is None or workers == -1:
        return get_cpu_count()
    return validate_int("workers", workers, 1, MAX_WORKERS)


def run_workers(run_job: Callable[[int, Job], None], jobs: Iterable[Job], workers: int) -> None:
    """Calls `run_job(worker_index, job)` on `workers` threads, which take the jobs in order.

    The calling thread is worker 0. After an exception, running jobs finish and no more start.
    """
    pending, lock, stopped = enumerate(jobs), threading.Lock(), threading.Event()

    def consume_jobs(worker_index: int) -> None:
        try:
            while not stopped.is_set():
                with lock:
                    indexed_job = next(pending, None)
                if indexed_job is None:
                    return
                run_job(worker_index, indexed_job[1])
        finally:
            stopped.set()

    with ThreadPoolExecutor(max(1, workers - 1)) as pool:
        try:
            futures = [pool.submit(consume_jobs, worker_index) for worker_index in range(1, workers)]
            consume_jobs(0)
        finally:
            stopped.set()
        for future in futures:
            future.result()


def parallel_map(function: Callable[[Job], Result], jobs: Iterable[Job], workers: int) -> list[Result]:
    """`[function(job) for job in jobs]`, on threads."""
    results: dict[int, Result] = {}

    def run_job(_: int, indexed_job: tuple[int, Job]) -> None:
        results[indexed_job[0]] = function(indexed_job[1])

    run_workers(run_job, enumerate(jobs), workers)
    return [results[index] for index in range(len(results))]


def map_in_order(
    pool: Executor, function: Callable[[Job], Result], jobs: Iterable[Job], max_pending: int
) -> Iterator[Result]:
    """Unlike `pool.map`, it holds at most `max_pending + 1` jobs and results at a time."""
    pending: deque[Future[Result]] = deque()
    for job in jobs:
        pending.append(pool.submit(function, job))
        if len(pending) > max_pending:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
