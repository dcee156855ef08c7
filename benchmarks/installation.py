"""Times `pip install .` of each git revision, without the dependencies and with no cached build."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measure import print_table

CHECKOUT = Path(__file__).resolve().parents[1]


def measure_installation(revision: str) -> list[str]:
    """Returns the table row of `revision`: wall time, CPU time and the size of its extension modules."""
    with tempfile.TemporaryDirectory() as directory:
        source, target = Path(directory, "source"), Path(directory, "target")
        subprocess.run(["git", "clone", "-q", "--no-checkout", CHECKOUT, source], check=True)
        subprocess.run(["git", "-C", source, "checkout", "-q", "--detach", revision], check=True)
        command = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", target, source]
        start, before = time.perf_counter(), os.times()
        subprocess.run(command, check=True)
        seconds, after = time.perf_counter() - start, os.times()
        byte_count = sum(path.stat().st_size for path in target.rglob("*.so"))
    cpu_seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return [revision, f"{seconds:.0f} s", f"{cpu_seconds:.0f} s", f"{byte_count / 1e6:.1f} MB"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("revisions", nargs="*", default=["HEAD"])
    print_table(
        ["Revision", "Wall time", "CPU time", "Extension modules"],
        map(measure_installation, parser.parse_args().revisions),
    )
