"""Times the predictive models and gensim on many inputs: python -m benchmarks.sweep CORPUS [OTHER ...]

CORPUS is truncated to 10 thousand and 1 million tokens. Each OTHER is a file or directory of raw prose.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import click
import gensim.models
import numpy as np

import fastvec
from benchmarks.measure import measure_best_seconds, print_table
from benchmarks.training import CASES

# One epoch suffices to measure throughput, but weights fixed costs more heavily than five.
EPOCHS = 1
MODELS = {name: CASES[name] for name in ("skipgram", "cbow", "skipgram-hs", "fasttext", "fasttext-cbow")}
MODELS["doc2vec"] = ("Doc2Vec", {})
GENSIM_COMMAND = (
    "import sys, gensim.models as m; w = m.Word2Vec(corpus_file=sys.argv[1], sg=1, workers=2, epochs=1).wv; "
    "w.save_word2vec_format(sys.argv[2], binary=True)"
)


def take_tokens(sentences: Iterable[list[str]], token_count: int) -> list[list[str]]:
    result = []
    for sentence in sentences:
        result.append(sentence[:token_count])
        token_count -= len(sentence)
        if token_count <= 0:
            break
    return result


def generate_inputs(corpus: str, others: tuple[str, ...]) -> Iterator[tuple[str, list[list[str]]]]:
    text, rng = fastvec.Corpus(corpus), np.random.default_rng(0)
    yield "10k tokens", take_tokens(text, 10_000)
    yield "1M tokens", take_tokens(text, 1_000_000)
    for other in others:
        yield Path(other).name, take_tokens(fastvec.Corpus(other, tokenize="words"), 1_000_000)
    steps = rng.integers(-5, 6, (10_000, 40)).cumsum(axis=1) + rng.integers(0, 2000, (10_000, 1))
    yield "graph walks", (steps % 2000).astype(str).tolist()
    yield "baskets of 5", np.exp(rng.uniform(0, 10, (100_000, 5))).astype(int).astype(str).tolist()


def compare_models(model: str, sentences: list[list[str]], path: Path, **options: Any) -> str:
    """Returns fastvec's speedups from lists and from a file, over the faster of gensim's two modes."""
    class_name, fixed = MODELS[model]
    repeats = 3 if path.stat().st_size < 200_000 else 1
    if class_name == "Doc2Vec":
        sentences = [gensim.models.doc2vec.TaggedDocument(words, [n]) for n, words in enumerate(sentences)]

    def time_library(library: Any, *source: Any) -> float:
        model_class = getattr(library, class_name)
        return measure_best_seconds(lambda: model_class(*source, epochs=EPOCHS, **fixed, **options), repeats)

    gensim_seconds = min(time_library(gensim.models, sentences), time_library(gensim.models, None, str(path)))
    sources = [(sentences,), (None, str(path))]
    return " / ".join(f"{gensim_seconds / time_library(fastvec, *source):.1f}" for source in sources)


def compare_commands(path: Path) -> str:
    output = str(path.with_suffix(".bin"))
    arguments = [
        "-m",
        "fastvec",
        "train",
        str(path),
        "-o",
        output,
        "--model=skipgram",
        "--preset=none",
        "--epochs=1",
        "--workers=2",
    ]
    gensim_seconds, fastvec_seconds = (
        measure_best_seconds(
            lambda line=line: subprocess.run([sys.executable, *line], check=True, capture_output=True), 1
        )
        for line in (["-c", GENSIM_COMMAND, str(path), output], arguments)
    )
    return f"{gensim_seconds / fastvec_seconds:.1f}"


@click.command()
@click.argument("corpus", type=click.Path(exists=True))
@click.argument("others", nargs=-1, type=click.Path(exists=True))
def main(corpus: str, others: tuple[str, ...]) -> None:
    with tempfile.TemporaryDirectory() as directory:
        datasets = {}
        for index, (name, sentences) in enumerate(generate_inputs(corpus, others)):
            path = Path(directory, f"{index}.txt")
            path.write_text("".join(" ".join(words) + "\n" for words in sentences), encoding="utf-8")
            datasets[name] = (sentences, path)
        print("Times faster than gensim, from lists / from a file.\n")
        rows = (
            [
                name,
                *(compare_models(model, *dataset, workers=2) for model in MODELS),
                compare_commands(dataset[1]),
            ]
            for name, dataset in datasets.items()
        )
        print_table(["Input", *MODELS, "command"], rows)
        print()
        sizes = (50, 100, 128, 300)
        rows = (
            [f"{model}, {name}, {workers}"]
            + [compare_models(model, *datasets[name], workers=workers, vector_size=size) for size in sizes]
            for model in ("skipgram", "cbow")
            for name in ("10k tokens", "1M tokens")
            for workers in (1, 2)
        )
        print_table(["Model, input, workers", *(f"{size} dimensions" for size in sizes)], rows)


if __name__ == "__main__":
    main()
