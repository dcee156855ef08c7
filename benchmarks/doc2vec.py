"""Doc2Vec against gensim: training speed on a corpus, and a linear classifier on SUBJ's vectors.

python -m benchmarks.doc2vec CORPUS [--subj subj] [--only speed|subj|inference]
"""

import argparse
import importlib
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measure import measure_best_seconds, print_table
from fastvec import Corpus
from fastvec._utils.threads import get_cpu_count
from fastvec.evaluate import cross_validate, read_labelled

MODES = {"PV-DM": {"dm": 1}, "PV-DBOW": {"dm": 0}, "PV-DBOW with words": {"dm": 0, "dbow_words": 1}}
LIBRARIES = ("gensim", "fastvec")


def create_trainer(library: str, path: Path, **options: Any) -> Any:
    """`corpus_file` is gensim's fastest mode."""
    model_class = importlib.import_module(f"{library}.models.doc2vec").Doc2Vec
    return partial(model_class, corpus_file=str(path), workers=get_cpu_count(), **options)


def measure_training(path: Path, epochs: int) -> Iterator[list[str]]:
    for mode, options in MODES.items():
        gensim_time, fastvec_time = (
            measure_best_seconds(create_trainer(name, path, epochs=epochs, **options), 1)
            for name in LIBRARIES
        )
        yield [mode, f"{gensim_time:.2f} s", f"{fastvec_time:.2f} s", f"{gensim_time / fastvec_time:.1f}×"]


def format_accuracy(vectors: np.ndarray, labels: np.ndarray) -> str:
    standardized = (vectors - vectors.mean(axis=0)) / vectors.std(axis=0)
    return f"{cross_validate(standardized, labels).accuracy:.3f}"


def read_shuffled_documents(source: str) -> tuple[list[list[str]], np.ndarray]:
    data = read_labelled(source, encoding="cp1252")
    # Sorted by label, the order of training alone would tell the classes apart.
    order = np.random.default_rng(1).permutation(len(data.texts))
    return [data.texts[row].split() for row in order], np.asarray(data.labels)[order]


def measure_subj_accuracy(source: str, epochs: int) -> Iterator[list[str]]:
    documents, labels = read_shuffled_documents(source)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "subj.txt")
        path.write_text("".join(" ".join(words) + "\n" for words in documents), encoding="utf-8")
        for mode, options in MODES.items():
            gensim_model, model = (
                create_trainer(name, path, epochs=epochs, **options)() for name in LIBRARIES
            )
            inferred = (
                infer_each(gensim_model, documents),
                model.infer_vectors(documents),
            )
            yield [
                mode,
                *(
                    format_accuracy(vectors, labels)
                    for vectors in (gensim_model.dv.vectors, model.dv.vectors, *inferred)
                ),
            ]


def measure_inference(path: Path) -> Iterator[list[str]]:
    corpus = Corpus(path)
    documents = [corpus[row][:20] for row in range(min(20_000, len(corpus)))]
    for mode in ("PV-DM", "PV-DBOW"):
        model = create_trainer("fastvec", path, epochs=1, min_count=1, **MODES[mode])()
        model.epochs = 10
        calls = [partial(infer_each, model.to_gensim()), partial(infer_each, model), model.infer_vectors]
        times = (f"{measure_best_seconds(partial(call, documents), 2):.2f} s" for call in calls)
        yield [f"{mode}, {len(documents):,} documents", *times]


def infer_each(model: Any, documents: list[list[str]]) -> np.ndarray:
    return np.array([model.infer_vector(words) for words in documents])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="plain text, a document a line")
    parser.add_argument("--subj", default="subj", help="SUBJ's name or its files' stem")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--only", choices=["speed", "subj", "inference"])
    arguments = parser.parse_args()
    tables = {
        "speed": (["Training", *LIBRARIES, "Speed-up"], measure_training(arguments.corpus, arguments.epochs)),
        "subj": (
            ["SUBJ accuracy", *LIBRARIES, "gensim, inferred", "fastvec, inferred"],
            measure_subj_accuracy(arguments.subj, 2 * arguments.epochs),
        ),
        "inference": (
            ["20 words each", "gensim", "`infer_vector`", "`infer_vectors`"],
            measure_inference(arguments.corpus),
        ),
    }
    for name in [arguments.only] if arguments.only else tables:
        print_table(*tables[name])
        print()


if __name__ == "__main__":
    main()
