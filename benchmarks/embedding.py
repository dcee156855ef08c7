"""`fastvec embed` against gensim's get_mean_vector: python -m benchmarks.embedding CORPUS

The documents are consecutive runs of the corpus's words, repeated as needed. The vectors are random, which
does not affect the time. The temporary directory needs about 2 GB.
"""

import argparse
import os
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np

import fastvec
from benchmarks.measure import measure_best_seconds, print_table, run_isolated

VECTOR_SIZE = 100
GENSIM_DOCUMENT_COUNT = 100_000  # gensim's time is extrapolated from this many.


def run_command(*arguments: object) -> None:
    from fastvec.cli.main import main

    with open(os.devnull, "w") as null:
        os.dup2(null.fileno(), 1)
    main(list(map(str, arguments)), standalone_mode=False)


def create_vectors(corpus: fastvec.Corpus) -> fastvec.KeyedVectors:
    ids = corpus.vocabulary.select(min_count=5)
    matrix = np.random.default_rng(0).standard_normal((len(ids), VECTOR_SIZE), np.float32)
    vectors = fastvec.KeyedVectors.from_arrays(corpus.vocabulary.keys_of(ids), matrix)
    vectors.text_options = corpus.text_options
    return vectors


def write_documents(path: Path, texts: list[str], repeats: int) -> None:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    column = pa.array(texts)
    with ParquetWriter(path, pa.schema({"id": pa.int64(), "text": pa.string()})) as writer:
        for start in range(0, repeats * len(texts), len(texts)):
            writer.write_table(pa.table({"id": np.arange(start, start + len(texts)), "text": column}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--documents", type=int, default=1_000_000)
    parser.add_argument("--words", type=int, default=30, help="Words in each document.")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    corpus, count = fastvec.Corpus(options.corpus), options.documents
    words = cycle(word for sentence in corpus for word in sentence)
    texts = [" ".join(islice(words, options.words)) for _ in range(count)]
    vectors, phrased_vectors = create_vectors(corpus), create_vectors(fastvec.Phrases(corpus)[corpus])
    gensim_vectors, sample = vectors.to_gensim(), texts[:GENSIM_DOCUMENT_COUNT]
    sample_seconds = measure_best_seconds(
        lambda: [gensim_vectors.get_mean_vector(text.split()) for text in sample], 1
    )

    def measure_command(label: str, model: str, source: str, output: str, row_count: int) -> list[str]:
        paths = directory / model, directory / source, "-o", directory / output
        id_options = [] if output.endswith(".npy") else ["--id-column", "id"]
        start = time.perf_counter()  # The process's start-up is included.
        result = run_isolated(run_command, "embed", *paths, *id_options, "--workers", options.workers)
        seconds = time.perf_counter() - start
        (directory / output).unlink()
        speedup = sample_seconds / len(sample) * row_count / seconds
        return [
            label,
            f"{row_count:,}",
            f"{seconds:.1f}",
            f"{speedup:.1f}×",
            f"{result.peak_bytes / 1e6:.0f}",
        ]

    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        vectors.save(directory / "words.fastvec")
        phrased_vectors.save(directory / "phrases.fastvec")
        write_documents(directory / "small.parquet", texts, 1)
        write_documents(directory / "large.parquet", texts, 10)
        (directory / "null.parquet").symlink_to(os.devnull)
        cases = [
            ("Parquet", "words.fastvec", "small.parquet", "out.parquet", count),
            ("Parquet, with phrases", "phrases.fastvec", "small.parquet", "out.parquet", count),
            (".npy", "words.fastvec", "small.parquet", "out.npy", count),
            ("Parquet, discarded", "words.fastvec", "large.parquet", "null.parquet", 10 * count),
        ]
        header = ["Output", "Documents", "Seconds", "Speed-up", "Peak MB"]
        print_table(header, (measure_command(*case) for case in cases))


if __name__ == "__main__":
    main()
