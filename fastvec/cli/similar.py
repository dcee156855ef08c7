"""`fastvec similar`"""

from collections.abc import Iterator

import click
import numpy as np

from fastvec._utils.progress import track_progress
from fastvec.analysis.words import resolve_key
from fastvec.cli.output import json_option, print_json, print_table
from fastvec.io.paths import validate_writable
from fastvec.models.keyedvectors import KeyedVectors
from fastvec.models.loading import load_vectors
from fastvec.vectors.key_index import build_key_index, lookup_indices
from fastvec.vectors.protocols import Key
from fastvec.vectors.queries import METRICS, Metric

NEIGHBOURS_PER_BATCH = 1 << 17
MIN_BATCH_SIZE = 128


@click.command("similar")
@click.argument("model", metavar="VECTORS")
@click.argument("words", nargs=-1)
@click.option("--all", "all_keys", is_flag=True, help="Search for every key instead of WORDS; needs -o.")
@click.option("-o", "--output", metavar="FILE", help="Write a .parquet, .jsonl, .csv or .tsv file; - is TSV.")
@click.option("-n", "--topn", type=click.IntRange(1), default=10, help="Neighbours per word.")
@click.option("--metric", type=click.Choice(METRICS), default="cosine")
@click.option("--limit", type=click.IntRange(1), help="Use only the first LIMIT words of the file.")
@json_option
def list_neighbours(
    model: str,
    words: tuple[str, ...],
    all_keys: bool,
    output: str | None,
    topn: int,
    metric: Metric,
    limit: int | None,
    as_json: bool,
) -> None:
    """List the nearest neighbours of words.

    VECTORS is a model or vector file of any format. The output file has a row for each neighbour, with the
    columns query, rank, word and the metric.
    """
    if all_keys == bool(words):
        raise click.UsageError("pass either WORDS or --all")
    if all_keys and output is None:
        raise click.UsageError("--all needs -o FILE, or -o - for standard output")
    if output is not None:
        from fastvec.io.neighbour_writers import select_neighbour_writer

        if as_json:
            raise click.UsageError("--json cannot be combined with -o; write a .jsonl file instead")
        select_neighbour_writer(output)
        validate_writable(output, [model])
    vectors, words = load_vectors(model, limit), tuple(dict.fromkeys(words))
    keys = [word if word in vectors else resolve_key([vectors], word) for word in words]
    if output is not None:
        _export_neighbours(vectors, keys or vectors.index_to_key, output, topn, metric)
        return
    results = list(zip(words, vectors.most_similar_batch(keys, topn=topn, metric=metric), strict=True))
    if as_json:
        print_json({word: [{"word": key, metric: score} for key, score in top] for word, top in results})
    else:
        rows = [(word, str(key), score) for word, top in results for key, score in top]
        first_column = int(len(words) == 1)
        print_table(["query", "word", metric][first_column:], [row[first_column:] for row in rows])


def _export_neighbours(vectors: KeyedVectors, keys: list[Key], path: str, topn: int, metric: Metric) -> None:
    from fastvec.io.neighbour_writers import write_neighbours

    keys, topn = [key for key in dict.fromkeys(keys) if key is not None], min(topn, len(vectors) or 1)
    known_keys = set(vectors.index_to_key)
    labels = vectors.index_to_key + [key for key in keys if key not in known_keys]  # Subwords can add some.
    query_indices = lookup_indices(build_key_index(labels), keys)
    batch_size = max(NEIGHBOURS_PER_BATCH // topn, MIN_BATCH_SIZE)

    def search_batches() -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        for start in range(0, len(keys), batch_size):
            batch = slice(start, start + batch_size)
            rows, scores = vectors.most_similar_batch(keys[batch], topn=topn, metric=metric, as_arrays=True)
            yield query_indices[batch], rows, scores
            report_progress(len(rows))

    with track_progress("Searching", len(keys), "keys") as report_progress:
        write_neighbours(path, labels, search_batches(), metric)
