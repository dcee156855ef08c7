"""A progress bar for terminals and notebooks, disabled when stderr is redirected."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def track_progress(label: str, total: int | None, unit: str = "words") -> Iterator[Callable[[int], None]]:
    """Yields a function that any thread may call with the amount of work that it has just completed."""
    in_notebook = "ipykernel" in sys.modules
    if not in_notebook and not (sys.stderr and sys.stderr.isatty()):
        yield lambda amount: None
        return

    from tqdm import tqdm

    lock = threading.Lock()
    with tqdm(desc=label, total=total, unit=f" {unit}", unit_scale=True, leave=False, delay=0.3) as bar:

        def report_progress(amount: int) -> None:
            with lock:
                bar.update(amount)

        yield report_progress
