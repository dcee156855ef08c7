"""Scores of fastvec and gensim with equal arguments: python -m benchmarks.grid CORPUS"""

from collections.abc import Iterator

import click
import gensim.models
import numpy as np

import fastvec
from benchmarks.measure import compute_score, print_table

PARAMETERS = ("alpha", "epochs", "negative", "window", "min_count")
POINTS = [
    (0.025, 5, 5, 5, 5),
    (0.05, 3, 2, 10, 1),
    (0.1, 1, 15, 2, 5),
    (0.1, 3, 5, 5, 1),
    (0.025, 1, 5, 10, 1),
    (0.05, 3, 15, 2, 5),
    (0.1, 5, 2, 2, 5),
    (0.05, 1, 15, 10, 5),
]


def read_prefix(path: str, token_count: int) -> list[list[str]]:
    """Returns the leading lines, up to the one that reaches `token_count`."""
    sentences = []
    with open(path, encoding="utf-8") as lines:
        while token_count > 0 and (line := lines.readline()):
            sentences.append(line.split())
            token_count -= len(sentences[-1])
    return sentences


def generate_rows(sentences: list[list[str]], seed_count: int) -> Iterator[list[object]]:
    for sg, architecture in ((1, "skip-gram"), (0, "CBOW")):
        for point in POINTS:
            options = dict(zip(PARAMETERS, point, strict=True), sg=sg, workers=1)
            scores = []
            for model_class in (gensim.models.Word2Vec, fastvec.Word2Vec):
                vectors = (model_class(sentences, seed=seed + 1, **options).wv for seed in range(seed_count))
                scores.append(np.mean([compute_score(wv.index_to_key, wv.vectors) for wv in vectors]))
            yield [architecture, *point, *(f"{score:.3f}" for score in scores)]


@click.command()
@click.argument("corpus", type=click.Path(exists=True))
@click.option("--tokens", default=2_000_000, help="Use this many leading tokens of CORPUS.")
@click.option("--seeds", default=2, help="Average over this many seeds.")
def main(corpus: str, tokens: int, seeds: int) -> None:
    rows = generate_rows(read_prefix(corpus, tokens), seeds)
    print_table(["Model", *PARAMETERS, "gensim", "fastvec"], rows)


if __name__ == "__main__":
    main()
