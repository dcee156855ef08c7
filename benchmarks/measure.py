"""Timing, peak memory, scoring and tables, for all benchmarks."""

import multiprocessing
import resource
import runpy
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

Result = TypeVar("Result")
SCORER_PATH = Path(__file__).resolve().parents[2] / "shared" / "score.py"


class Measurement(NamedTuple):
    seconds: float
    peak_bytes: int
    result: Any


def get_peak_bytes() -> int:
    status = Path("/proc/self/status")
    if status.exists():  # Linux's ru_maxrss starts from the parent's peak.
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _measure_call(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Measurement:
    start = time.perf_counter()
    result = function(*arguments)
    return Measurement(time.perf_counter() - start, get_peak_bytes(), result)


def run_isolated(function: Callable[..., Any], *arguments: Any) -> Measurement:
    """Runs in a fresh process, so that the peak memory belongs to this call alone."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure_call, function, arguments).result()


def measure_best_seconds(function: Callable[[], Any], repeats: int = 3) -> float:
    return min(_measure_call(function, ()).seconds for _ in range(repeats))


def measure_best_run(function: Callable[[], Result], min_seconds: float = 1.0) -> tuple[float, Result]:
    """Repeats `function` for `min_seconds`, and returns the shortest time and the last result."""
    durations: list[float] = []
    while True:
        start = time.perf_counter()
        result = function()
        durations.append(time.perf_counter() - start)
        if sum(durations) >= min_seconds:
            return min(durations), result
        del result  # Two results would raise the peak memory.


def format_timings(seconds: float, peer_seconds: float) -> list[str]:
    """Returns the table cells for fastvec's seconds, the peer's, and the speed-up."""
    return [f"{seconds:.3g}", f"{peer_seconds:.3g}", f"{peer_seconds / seconds:.1f}×"]


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Prints a Markdown table, each row as soon as it is measured."""
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def compute_score(keys: Sequence[Any], vectors: np.ndarray) -> float:
    """Returns the mean of WordSim-353, MEN, SimLex-999, Rare Words and Google analogies; NaN if missing."""
    if not SCORER_PATH.exists():
        return float("nan")
    try:
        return float(runpy.run_path(str(SCORER_PATH))["score"](list(keys), np.asarray(vectors))["mean"])
    except (ValueError, ZeroDivisionError):  # The corpus covers too few of the benchmarks' words.
        return float("nan")
