"""Times evaluation and pooling against gensim: python -m benchmarks.evaluation VECTORS.bin CORPUS.txt"""

import argparse
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import gensim
import numpy as np

from benchmarks.measure import format_timings, measure_best_run, print_table
from fastvec import KeyedVectors
from fastvec.evaluate import read_pairs
from fastvec.evaluate.datasets import fetch
from fastvec.integrations.pooling import embed_texts


def compare_analogies(vectors: KeyedVectors, reference: gensim.models.KeyedVectors) -> list[str]:
    path = str(fetch("google"))
    seconds, actual = measure_best_run(partial(vectors.evaluate_word_analogies, path))
    peer_seconds, expected = measure_best_run(partial(reference.evaluate_word_analogies, path))
    differing = set(expected[1][-1]["correct"]) ^ set(actual[1][-1]["correct"])
    agreement = f"accuracy {actual[0]:.4f} and {expected[0]:.4f}; {len(differing)} answers differ"
    return ["Google analogies", *format_timings(seconds, peer_seconds), agreement]


def compare_pairs(vectors: KeyedVectors, reference: gensim.models.KeyedVectors) -> list[str]:
    pairs = read_pairs("men")
    rows = zip(pairs.first, pairs.second, pairs.ratings, strict=True)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "men.tsv")
        path.write_text("".join(f"{first}\t{second}\t{rating}\n" for first, second, rating in rows))
        seconds, actual = measure_best_run(partial(vectors.evaluate_word_pairs, path))
        peer_seconds, expected = measure_best_run(partial(reference.evaluate_word_pairs, str(path)))
    agreement = f"Spearman {actual[1][0]:.4f} and {expected[1][0]:.4f}"
    return ["MEN word pairs", *format_timings(seconds, peer_seconds), agreement]


def compare_pooling(
    vectors: KeyedVectors, reference: gensim.models.KeyedVectors, lines: list[str]
) -> list[str]:
    seconds, actual = measure_best_run(partial(embed_texts, vectors, lines))
    peer_seconds, expected = measure_best_run(
        lambda: np.array([reference.get_mean_vector(line.split()) for line in lines])
    )
    agreement = f"largest difference {np.abs(expected - actual).max():.0e}"
    return [f"Pool {len(lines):,} paragraphs", *format_timings(seconds, peer_seconds), agreement]


def compare_jobs(vectors_path: str, lines: list[str]) -> Iterator[list[str]]:
    vectors = KeyedVectors.load_word2vec_format(vectors_path, binary=True)
    reference = gensim.models.KeyedVectors.load_word2vec_format(vectors_path, binary=True)
    yield compare_analogies(vectors, reference)
    yield compare_pairs(vectors, reference)
    yield compare_pooling(vectors, reference, lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vectors", help="in binary word2vec format")
    parser.add_argument("corpus")
    parser.add_argument("--lines", type=int, default=20_000, help="the number of lines to pool")
    options = parser.parse_args()
    with open(options.corpus, encoding="utf-8") as corpus:
        lines = list(islice(filter(str.strip, corpus), options.lines))
    header = ["Job", "fastvec, s", "gensim, s", "Speed-up", "Results, fastvec and gensim"]
    print_table(header, compare_jobs(options.vectors, lines))


if __name__ == "__main__":
    main()
