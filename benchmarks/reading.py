"""Reading and counting text, against gensim's build_vocab: python -m benchmarks.reading CORPUS"""

import argparse
import gzip
import hashlib
import json
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.measure import format_timings, measure_best_run, print_table, run_isolated
from fastvec.io.atomic import atomic_write
from fastvec.io.streams import open_read

# From a path and whether to read it as lists, to the seconds and a digest of the result.
Runner = Callable[[str, bool], tuple[float, str]]

SHARD_COUNT = 16
FORMATS = ("txt", "parquet", "jsonl", "csv", "jsonl.gz")


def read_token_lists(path: str) -> list[list[str]]:
    with open_read(path) as stream:
        return [line.decode().split() for line in stream]


def compute_digest(result: object) -> str:
    return hashlib.sha256(repr(result).encode()).hexdigest()


def run_fastvec(path: str, as_lists: bool) -> tuple[float, str]:
    from fastvec import Corpus

    source = read_token_lists(path) if as_lists else path

    def count_words() -> tuple[list[str], list[int]]:
        vocabulary = Corpus(source).vocabulary
        ids = vocabulary.select(min_count=5)
        return vocabulary.keys_of(ids), vocabulary.counts[ids].tolist()

    seconds, words = measure_best_run(count_words, 0)
    return seconds, compute_digest(words)


def run_gensim(path: str, as_lists: bool) -> tuple[float, str]:
    from gensim.models.word2vec import LineSentence, Word2Vec

    source = read_token_lists(path) if as_lists else LineSentence(path)

    def count_words() -> tuple[list[str], list[int]]:
        model = Word2Vec(vector_size=1, min_count=5)  # The weights then cost nothing to create.
        model.build_vocab(source)
        return model.wv.index_to_key, model.wv.expandos["count"].tolist()

    seconds, words = measure_best_run(count_words, 0)
    return seconds, compute_digest(words)


def compare_runs(label: str, fastvec_runner: Runner, gensim_runner: Runner, *arguments: object) -> list[str]:
    """A table row. Each runner gets a new process."""
    measurement, reference = run_isolated(fastvec_runner, *arguments), run_isolated(gensim_runner, *arguments)
    return [
        label,
        *format_timings(measurement.result[0], reference.result[0]),
        f"{measurement.peak_bytes / 1e6:.0f} MB",
        f"{reference.peak_bytes / 1e6:.0f} MB",
        "yes" if measurement.result[1] == reference.result[1] else "NO",
    ]


HEADER = ["Input", "fastvec, s", "gensim, s", "Speed-up", "fastvec's peak", "gensim's peak", "Same result"]


def write_distinct(count: int, path: str) -> None:
    with atomic_write(path) as stream:
        for first in range(0, count, 100):
            words = (f"w{index}" for index in range(first, min(first + 100, count)))
            stream.write(f"the {' '.join(words)}\n".encode())


def write_shards(corpus: str, directory: Path) -> None:
    """The lines of `corpus` as SHARD_COUNT files in each of FORMATS, in subdirectories of those names."""
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.parquet

    with open_read(corpus) as stream:
        lines = [line.decode().rstrip("\n") for line in stream]
    for name in FORMATS:
        (directory / name).mkdir()
    for shard in range(SHARD_COUNT):
        ids = range(len(lines) * shard // SHARD_COUNT, len(lines) * (shard + 1) // SHARD_COUNT)
        texts, paths = lines[ids.start : ids.stop], {n: directory / n / f"{shard:02}.{n}" for n in FORMATS}
        table = pa.table({"id": ids, "text": texts})
        jsonl = "".join(json.dumps({"id": index, "text": lines[index]}) + "\n" for index in ids).encode()
        paths["txt"].write_bytes("".join(text + "\n" for text in texts).encode())
        paths["jsonl"].write_bytes(jsonl)
        paths["jsonl.gz"].write_bytes(gzip.compress(jsonl, 3))
        pa.csv.write_csv(table, paths["csv"])
        pa.parquet.write_table(table, paths["parquet"])


def run_shards(directory: Path, workers: int) -> tuple[float, str]:
    from fastvec import Corpus

    seconds, corpus = measure_best_run(lambda: Corpus(directory, workers=workers))
    return seconds, corpus.fingerprint()


def run_python_loop(directory: Path) -> float:
    from gensim.models.word2vec import Word2Vec

    def iterate_sentences() -> Iterator[list[str]]:
        for path in sorted(directory.iterdir()):
            with gzip.open(path) as stream:
                yield from (json.loads(line)["text"].split() for line in stream)

    return measure_best_run(lambda: Word2Vec(vector_size=1).build_vocab(iterate_sentences()))[0]


def compare_formats(corpus: str, workers: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        run_isolated(write_shards, corpus, directory := Path(name))
        runs = {extension: run_isolated(run_shards, directory / extension, workers) for extension in FORMATS}
        loop_seconds = run_isolated(run_python_loop, directory / "jsonl.gz").result
    text_seconds, text_fingerprint = runs["txt"].result
    rows = [
        [f".{extension}", f"{run.result[0]:.2f} s", f"{run.result[0] / text_seconds:.2f}"]
        + [f"{run.peak_bytes / 1e6:.0f} MB", "yes" if run.result[1] == text_fingerprint else "NO"]
        for extension, run in runs.items()
    ]
    rows.append([".jsonl.gz, gensim", f"{loop_seconds:.2f} s", f"{loop_seconds / text_seconds:.2f}", "", ""])
    print_table(["Shards", "Time", "Relative to text", "Peak memory", "Same fingerprint"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument(
        "--distinct", type=int, default=20_000_000, help="the distinct tokens of the last row"
    )
    parser.add_argument("--records", action="store_true", help="instead compare the formats of 16 shards")
    parser.add_argument("--workers", type=int, default=2, help="threads, with --records")
    options = parser.parse_args()
    if options.records:
        return compare_formats(options.corpus, options.workers)
    with tempfile.TemporaryDirectory() as directory:
        write_distinct(options.distinct, distinct_path := f"{directory}/distinct.txt")
        cases = [
            ("Text file", options.corpus, False),
            ("Token lists", options.corpus, True),
            (f"{options.distinct:,} distinct tokens", distinct_path, False),
        ]
        print_table(HEADER, (compare_runs(label, run_fastvec, run_gensim, *rest) for label, *rest in cases))


if __name__ == "__main__":
    main()
