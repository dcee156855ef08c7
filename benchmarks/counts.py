"""The count-based methods compared with scikit-learn and SciPy, with Numba's cache warm.

python -m benchmarks.counts CORPUS [--only text cooccurrence svd startup]
"""

import argparse
import inspect
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import svds

import fastvec
from benchmarks.measure import (
    compute_score,
    format_timings,
    measure_best_run,
    measure_best_seconds,
    print_table,
)
from fastvec._utils.threads import get_cpu_count
from fastvec.counts.svd import compute_truncated_svd
from fastvec.counts.words import read_words

CHUNK_TOKENS = 1 << 20


def compute_scipy_ppmi(counts: sparse.csr_array) -> sparse.csr_array:
    rows, contexts = counts.sum(axis=1), counts.sum(axis=0) ** 0.75
    with np.errstate(divide="ignore"):
        values = counts.data * np.repeat(1 / rows, np.diff(counts.indptr))
        values *= (contexts.sum() / contexts)[counts.indices]
    np.maximum(np.log2(values, out=values), 0, out=values)
    result = sparse.csr_array((values, counts.indices.copy(), counts.indptr.copy()), shape=counts.shape)
    result.eliminate_zeros()
    return result


def count_scipy_pairs(corpus: fastvec.Corpus, window: int, min_count: int) -> sparse.csr_array:
    """Counts one side, a chunk at a time, and mirrors it at the end."""
    words = read_words(corpus, None, min_count, None, 1)[1]
    shape, rows = (len(words.keys),) * 2, words.row_by_id[corpus.ids]
    sentences = np.repeat(np.arange(len(corpus), dtype=np.int32), np.diff(corpus.offsets))[rows >= 0]
    rows, total = rows[rows >= 0], sparse.csr_array(shape)
    for start in range(0, len(rows), CHUNK_TOKENS):
        parts = []
        for distance in range(1, window + 1):
            stop = min(start + CHUNK_TOKENS, len(rows) - distance)
            left, right = slice(start, stop), slice(start + distance, stop + distance)
            same = sentences[left] == sentences[right]
            parts.append((np.full(same.sum(), 1 / distance), rows[left][same], rows[right][same]))
        weights, *pairs = map(np.concatenate, zip(*parts, strict=True))
        total = total + sparse.csr_array((weights, tuple(pairs)), shape=shape)
    return total + total.T


def compare_matrices(
    job: str, peer: str, function: Callable[[], sparse.sparray], reference: Callable[[], sparse.sparray]
) -> list[str]:
    function()  # Compiles or loads the kernels.
    (seconds, actual), (peer_seconds, expected) = (
        measure_best_run(function, 2),
        measure_best_run(reference, 2),
    )
    return [
        job,
        peer,
        *format_timings(seconds, peer_seconds),
        f"largest difference {abs(actual - expected).max():.0e}",
    ]


def benchmark_vectorizer(path: str) -> Iterator[list[str]]:
    from sklearn.feature_extraction.text import TfidfVectorizer

    lines = Path(path).read_text(encoding="utf-8").splitlines()
    for job, texts, ngram_range in (
        ("Text to tf-idf", lines, (1, 1)),
        ("A tenth of the text, with bigrams", lines[: len(lines) // 10], (1, 2)),
    ):
        function = partial(fastvec.TfidfVectorizer(ngram_range=ngram_range).fit_transform, texts)
        reference = partial(TfidfVectorizer(ngram_range=ngram_range).fit_transform, texts)
        yield compare_matrices(job, "scikit-learn", function, reference)


def benchmark_cooccurrence(path: str) -> Iterator[list[str]]:
    corpus = fastvec.Corpus(path)
    count_pairs = partial(fastvec.cooccurrence, corpus, 10, weighting="harmonic", min_count=5)
    counts = count_pairs()
    yield compare_matrices(
        "Co-occurrence, window 10", "SciPy, in chunks", count_pairs, partial(count_scipy_pairs, corpus, 10, 5)
    )
    job = f"`ppmi`, {counts.nnz / 1e6:.0f}M nonzeros"
    yield compare_matrices(job, "SciPy", partial(fastvec.ppmi, counts), partial(compute_scipy_ppmi, counts))


def benchmark_svd(path: str) -> Iterator[list[str]]:
    vectors = fastvec.PPMI(corpus_file=path).wv
    matrix, keys = vectors.vectors, vectors.index_to_key
    compute_truncated_svd(matrix[:1000, :1000], 2, 1, 1)  # Compiles or loads the kernels.
    seconds, factors = measure_best_run(partial(compute_truncated_svd, matrix, 100, 1, get_cpu_count()))
    solve = partial(svds, matrix, 100, return_singular_vectors="u", rng=1)
    runs = [measure_best_run(partial(solve, solver=solver)) for solver in ("arpack", "propack")]
    peer_seconds, (left, values, _) = min(runs, key=lambda run: run[0])
    score = compute_score(keys, factors.left * factors.values**0.5)
    note = f"score {score:.3f} and {compute_score(keys, left * values**0.5):.3f}"
    yield ["SVD of PPMI, 100 dimensions", "SciPy's `svds`", *format_timings(seconds, peer_seconds), note]


def benchmark_startup(_: str) -> Iterator[list[str]]:
    """Starts a process for each run, so the time includes imports and loading compiled kernels."""
    setup = "import numpy as np; from scipy import sparse; counts = sparse.csr_array(np.tri(100))\n"
    calls = (
        "import fastvec; fastvec.ppmi(counts)",
        f"{inspect.getsource(compute_scipy_ppmi)}compute_scipy_ppmi(counts)",
    )
    durations = [
        measure_best_seconds(partial(subprocess.run, [sys.executable, "-c", setup + call], check=True))
        for call in calls
    ]
    yield ["`ppmi`, 100 × 100, in a new process", "SciPy", *format_timings(*durations), ""]


def main() -> None:
    sections = {
        "text": benchmark_vectorizer,
        "cooccurrence": benchmark_cooccurrence,
        "svd": benchmark_svd,
        "startup": benchmark_startup,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--only", nargs="+", choices=sections, default=list(sections))
    options = parser.parse_args()
    rows = (row for name in options.only for row in sections[name](options.corpus))
    print_table(["Job", "Peer", "fastvec, s", "Peer, s", "Speed-up", "Results, fastvec and peer"], rows)


if __name__ == "__main__":
    main()
