"""The presets against the plain defaults: python -m benchmarks.preset text|gensim|documents|sequences ..."""

import runpy
import time
from collections.abc import Iterator
from functools import partial

import click
import numpy as np

from benchmarks.doc2vec import format_accuracy, read_shuffled_documents
from benchmarks.measure import SCORER_PATH, compute_score, print_table
from fastvec import SVD, Corpus, Doc2Vec, FastText, GloVe, KeyedVectors, Word2Vec
from fastvec._utils.threads import get_cpu_count
from fastvec.evaluate import compare

BENCHMARKS = ("men", "simverb", "mturk771", "bats")
MODELS = {
    "cbow": Word2Vec,
    "skipgram": partial(Word2Vec, sg=1),
    "fasttext": FastText,
    "fasttext-cbow": partial(FastText, sg=0),
    "glove": GloVe,
    "svd": SVD,
}
CASES = ("cbow", "cbow:fast", "cbow:best", "skipgram", "skipgram:best", "fasttext", "fasttext:best",
         "glove", "glove:best", "svd", "svd:best")  # fmt: skip
DOCUMENT_MODES = {"Unset": {}, "`dm=1`": {"dm": 1}, "`dm=0, dbow_words=0`": {"dm": 0, "dbow_words": 0}}
GENSIM_OPTIONS = ("epochs", "sample", "alpha", "window", "negative", "ns_exponent")
QUERY_COUNT, NEIGHBOUR_COUNT = 1000, 10


def train_case(case: str, corpus: Corpus, **options: int) -> KeyedVectors:
    """`case` is MODEL or MODEL:PRESET."""
    name, _, preset = case.partition(":")
    if name == "svd":
        options.pop("epochs", None)
    return MODELS[name](corpus, preset=preset or None, **options).wv


def measure_text_case(path: str, case: str) -> list[str]:
    start = time.perf_counter()
    vectors = train_case(case, Corpus(path))
    seconds = time.perf_counter() - start
    values = [compute_score(vectors.index_to_key, vectors.vectors)]
    for benchmark in BENCHMARKS:
        values.append(next(result.value for result in compare(vectors, benchmark) if result.section is None))
    return [case, f"{seconds:.1f}", *(f"{value:.3f}" for value in values)]


def compute_precision(vectors: np.ndarray, labels: np.ndarray) -> float:
    """The fraction of the nearest neighbours of the first rows that have the row's label."""
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    cosines = unit[:QUERY_COUNT] @ unit.T
    np.fill_diagonal(cosines, -np.inf)
    neighbours = np.argpartition(-cosines, NEIGHBOUR_COUNT, axis=1)[:, :NEIGHBOUR_COUNT]
    return float((labels[neighbours] == labels[:QUERY_COUNT, None]).mean())


def measure_documents(source: str) -> Iterator[list[str]]:
    documents, labels = read_shuffled_documents(source)
    corpus = Corpus(documents)
    for mode, options in DOCUMENT_MODES.items():
        pair = [Doc2Vec(corpus, preset=preset, **options).dv.vectors for preset in (None, "best")]
        precisions = (f"{compute_precision(vectors, labels):.3f}" for vectors in pair)
        yield [source, mode, *(format_accuracy(vectors, labels) for vectors in pair), *precisions]


@click.group()
def main() -> None:
    """Each command prints one table of docs/benchmarks/presets.md."""


@main.command("text")
@click.argument("path", type=click.Path(exists=True))
@click.argument("cases", nargs=-1)
def print_text_table(path: str, cases: tuple[str, ...]) -> None:
    """Times and scores on plain text. Each of CASES is MODEL or MODEL:PRESET."""
    rows = (measure_text_case(path, case) for case in cases or CASES)
    print_table(["Case", "Seconds", "Score", *BENCHMARKS], rows)


@main.command("gensim")
@click.argument("path", type=click.Path(exists=True))
def print_gensim_table(path: str) -> None:
    """gensim with the options that preset="fast" chooses, as far as it has them, scored on W + C."""
    import gensim

    chosen = Word2Vec(preset="fast")
    chosen.build_vocab(corpus_file=path)
    options = {name: getattr(chosen, name) for name in GENSIM_OPTIONS}
    start = time.perf_counter()
    model = gensim.models.Word2Vec(corpus_file=path, workers=get_cpu_count(), **options)
    seconds = time.perf_counter() - start
    score = compute_score(model.wv.index_to_key, model.wv.vectors + model.syn1neg)
    print_table(["Case", "Seconds", "Score"], [["gensim", f"{seconds:.1f}", f"{score:.3f}"]])


@main.command("documents")
@click.argument("sources", nargs=-1, required=True)
def print_document_table(sources: tuple[str, ...]) -> None:
    """Doc2Vec on labelled sets. Each of SOURCES is a set's name, or its files' stem."""
    header = ["Set", "Architecture", "Accuracy", "With the preset", "Precision", "With the preset"]
    print_table(header, (row for source in sources for row in measure_documents(source)))


@main.command("sequences")
def print_sequence_table() -> None:
    """The tasks of ../shared/quality.py, which are not text."""
    factories = runpy.run_path(str(SCORER_PATH.with_name("quality.py")))["TASKS"]
    tasks = [create_task() for create_task in factories.values()]

    def measure_case(case: str) -> Iterator[str]:
        for task in tasks:
            yield f"{task.compute_metric(train_case(case, Corpus(task.sentences), **task.options)):.3f}"

    print_table(["Case", *factories], ([case, *measure_case(case)] for case in CASES))


if __name__ == "__main__":
    main()
