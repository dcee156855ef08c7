"""The accuracy of compressed vectors: python -m benchmarks.compression words|subwords VECTORS

`subwords` compares with compress-fasttext, which must be installed.
"""

import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
from scipy.stats import spearmanr

from benchmarks.measure import SCORER_PATH, compute_score, measure_best_seconds, print_table
from fastvec import KeyedVectors
from fastvec.models.loading import load_vectors
from fastvec.models.size_budget import compress_to_size, compute_neighbour_overlap, measure_file_size
from fastvec.vectors.normalization import normalize

RARE_WORDS_PATH = SCORER_PATH.parent / "data" / "similarity" / "EN-RW-STANFORD.txt"
# The fraction of the words, and the bytes of a row for each dimension. The first is near the peer's default.
PEER_SETTINGS = ((0.3, 1), (1, 1), (1, 0.5))
PEER_NGRAM_BYTES = 8  # An entry of its pickled dictionary from bucket to row.


def measure_words(original: KeyedVectors) -> Iterator[list[str]]:
    size = original.vector_size
    code_sizes = [int(fraction * size) for fraction in (0.5, 0.45, 1 / 3, 0.25)]
    cases = {
        "float32": original.dequantize,
        "float16": partial(original.quantize, "float16"),
        "int8": partial(original.quantize, "int8"),
        **{f"pq, {count} bytes": partial(original.quantize, "pq", code_size=count) for count in code_sizes},
        f"PCA to {size // 2}, int8": lambda: original.reduce_dimensions(size // 2).quantize("int8"),
    }
    for name, compress in cases.items():
        start = time.perf_counter()
        result = compress()
        seconds = time.perf_counter() - start
        code_bytes = result.vectors.nbytes - (result.vectors.scales.nbytes if result.quantization else 0)
        query_seconds = measure_best_seconds(partial(result.most_similar, result.index_to_key[0]), 20)
        yield [
            name,
            f"{original.vectors.nbytes / code_bytes:.1f}×",
            f"{measure_file_size(result) / 1e6:.1f}",
            f"{compute_score(result.index_to_key, result.vectors):.4f}",
            f"{compute_neighbour_overlap(original, result):.3f}",
            f"{seconds:.2g}",
            f"{query_seconds * 1e3:.2g}",
        ]


def stack_vectors(vectors: Any, words: list[str]) -> np.ndarray:
    return np.array([vectors[word] for word in words], np.float32)


def score_subwords(original: KeyedVectors, vectors: Any) -> list[str]:
    """Every word of `original` is scored, so one that `vectors` lacks is composed from its n-grams."""
    keys = original.index_to_key
    pairs = [line.split()[:3] for line in RARE_WORDS_PATH.read_text().lower().splitlines()]
    first, second, ratings = map(list, zip(*pairs, strict=True))
    unseen = sorted({*first, *second}.difference(keys))
    cosines = np.vecdot(*(normalize(stack_vectors(vectors, words)) for words in (first, second)))
    unseen_cosines = np.vecdot(normalize(original[unseen]), normalize(stack_vectors(vectors, unseen)))
    matrix = stack_vectors(vectors, keys)
    overlap = compute_neighbour_overlap(original, KeyedVectors.from_arrays(keys, matrix))
    rare_words = spearmanr(cosines, list(map(float, ratings))).statistic
    return [
        f"{value:.4f}" for value in (compute_score(keys, matrix), rare_words, overlap, unseen_cosines.mean())
    ]


def compress_with_peer(model: Any, max_size: int, key_count: int, code_size: int) -> tuple[Any, int]:
    """Returns compress-fasttext's model with as many n-grams as fit, and the size of its file."""
    from compress_fasttext import prune_ft_freq

    def measure_size(ngram_count: int, centroid_count: int) -> tuple[Any, int]:
        np.random.seed(0)
        result = prune_ft_freq(model, key_count, ngram_count, qdim=code_size, centroids=centroid_count)
        with tempfile.TemporaryDirectory() as directory:
            result.save(f"{directory}/model")
            return result, sum(path.stat().st_size for path in Path(directory).iterdir())

    fixed_bytes = measure_size(3, 2)[1] + 2 * 255 * model.vector_size * 4  # With both full codebooks.
    return measure_size((max_size - fixed_bytes) // (code_size + PEER_NGRAM_BYTES), 255)


def measure_subwords(original: KeyedVectors, sizes: tuple[int, ...]) -> Iterator[list[str]]:
    yield ["Original", f"{measure_file_size(original) / 1e6:.2f}", *score_subwords(original, original)]
    for max_size in sizes:
        result = compress_to_size(original, max_size)
        name = f"fastvec: {len(result):,} words, {result.quantization}"
        yield [name, f"{measure_file_size(result) / 1e6:.2f}", *score_subwords(original, result)]
    model = original.to_gensim()
    for key_fraction, value_bytes in PEER_SETTINGS:
        key_count, code_size = int(key_fraction * len(original)), int(value_bytes * original.vector_size)
        result, size = compress_with_peer(model, sizes[0], key_count, code_size)
        name = f"compress-fasttext: {key_count:,} words, qdim={code_size}"
        yield [name, f"{size / 1e6:.2f}", *score_subwords(original, result)]


@click.command()
@click.argument("kind", type=click.Choice(["words", "subwords"]))
@click.argument("path", type=click.Path(exists=True))
@click.option("--size", "sizes", multiple=True, default=[15_000_000, 7_000_000, 3_000_000], type=int)
def main(kind: str, path: str, sizes: tuple[int, ...]) -> None:
    original = load_vectors(path)
    if kind == "words":
        header = ["Storage", "Smaller", "File, MB", "Score", "Overlap", "Seconds", "Query, ms"]
        print_table(header, measure_words(original))
    else:
        header = ["Model", "File, MB", "Score", "Rare Words, all pairs", "Overlap", "Unseen words' cosine"]
        print_table(header, measure_subwords(original, sizes))


if __name__ == "__main__":
    main()
