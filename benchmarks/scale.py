"""One epoch of CBOW on synthetic text: python -m benchmarks.scale --tokens 1e8 1e9

Needs Linux, and 10 GB in TMPDIR for each billion tokens.
"""

import argparse
import ctypes
import multiprocessing
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks import synthetic
from benchmarks.measure import measure_best_run, print_table, run_isolated

HEADER = "Tokens", "Distinct", "Words kept", "Reading, s", "Training, s", "Peak MB", "Matrices, MB", "Topics"


@contextmanager
def track_peak_memory() -> Iterator[ctypes.c_int64]:
    """Samples the peak without mapped files, which are page cache, in a process that needs no GIL."""
    context, status = multiprocessing.get_context("fork"), Path(f"/proc/{os.getpid()}/status")
    peak = context.RawValue(ctypes.c_int64)

    def sample_memory() -> None:
        while True:
            peak.value = max(peak.value, int(status.read_text().partition("RssAnon:")[2].split()[0]) * 1024)
            time.sleep(0.01)

    sampler = context.Process(target=sample_memory)
    sampler.start()
    try:
        yield peak
    finally:
        sampler.kill()
        sampler.join()


def measure_epoch(path: Path) -> list[str]:
    from fastvec import Corpus, Word2Vec

    with track_peak_memory() as peak:
        read_seconds, corpus = measure_best_run(lambda: Corpus(path), 0)
        train_seconds, model = measure_best_run(lambda: Word2Vec(corpus, sample=1e-4, epochs=1), 0)
    return [
        f"{corpus.token_count / 1e6:,.0f}M",
        f"{len(corpus.vocabulary):,}",
        f"{len(model.wv):,}",
        f"{read_seconds:.1f}",
        f"{train_seconds:.1f}",
        f"{peak.value / 1e6:,.0f}",
        f"{(model.wv.vectors.nbytes + model.syn1neg.nbytes) / 1e6:,.0f}",
        f"{synthetic.compute_topic_recovery(model.wv.index_to_key, model.wv.vectors):.3f}",
    ]


def measure_size(token_count: int, type_count: int | None, one_line: bool) -> list[str]:
    with tempfile.TemporaryDirectory() as directory:
        synthetic.write_corpus(path := Path(directory, "corpus.txt"), token_count, type_count, one_line)
        return run_isolated(measure_epoch, path).result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", nargs="+", type=float, default=[1e8], help="a row for each size")
    parser.add_argument(
        "--types", type=int, help="a fixed vocabulary size; by default it grows with the text"
    )
    parser.add_argument("--one-line", action="store_true", help="no newlines, as in text8")
    options = parser.parse_args()
    print_table(HEADER, (measure_size(int(size), options.types, options.one_line) for size in options.tokens))


if __name__ == "__main__":
    main()
