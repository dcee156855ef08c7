"""`fastvec compress`"""

import os

import click

from fastvec.analysis.words import resolve_key
from fastvec.cli.info import describe_storage
from fastvec.cli.output import json_option, print_json, print_table
from fastvec.cli.reading import add_table_options
from fastvec.cli.validation import refuse_options, validate_output
from fastvec.cli.word_lists import parse_word_list, report_missing
from fastvec.io.paths import expand_path, get_display_name, get_extension, is_url
from fastvec.io.vector_formats import FORMAT_BY_EXTENSION
from fastvec.models import size_budget
from fastvec.models.keyedvectors import KeyedVectors
from fastvec.models.loading import get_vectors, load
from fastvec.vectors.quantized_matrix import CODE_TYPES, Method


def _validate_extension(output: str) -> None:
    if output == "-" or FORMAT_BY_EXTENSION.get(get_extension(output)) != "fastvec":
        raise ValueError(f"{get_display_name(output)}: compressed vectors are written to a .fastvec file")


def _select_words(vectors: KeyedVectors, words: list[str], max_ngrams: int | None) -> KeyedVectors:
    keys = [word if word in vectors else resolve_key([vectors], word) for word in words]
    if not any(map(vectors.has_index_for, keys)):
        raise ValueError("none of --words is in the vocabulary")
    report_missing([key for key in keys if key not in vectors])
    return vectors.select_keys(keys, ignore_missing=True, max_ngrams=max_ngrams)


def _get_file_size(path: str) -> int | None:
    return (
        os.path.getsize(expand_path(path)) if not is_url(path) and os.path.isfile(expand_path(path)) else None
    )


@click.command("compress")
@click.argument("source", metavar="VECTORS")
@click.option("-o", "--output", required=True, metavar="FILE", help="The .fastvec file to write.")
@click.option("--max-size", metavar="SIZE", help="Choose the compression for this size, such as 15MB.")
@click.option("--max-keys", type=click.IntRange(1), help="Keep this many most frequent keys.")
@click.option("--words", metavar="LIST", help="Keep these keys: a file, or comma-separated words.")
@click.option("--max-ngrams", type=click.IntRange(0), help="Keep this many most used n-grams.")
@click.option("--vector-size", type=click.IntRange(1), help="Reduce to this many dimensions by PCA.")
@click.option("--quantize", "method", type=click.Choice(list(CODE_TYPES)), help="The encoding of the rows.")
@click.option("--code-size", type=click.IntRange(1), help="Bytes per row for pq.  [default: dimensions / 2]")
@click.option("--documents", is_flag=True, help="Compress a Doc2Vec model's document vectors.")
@add_table_options
@json_option
def compress_vectors(
    source: str,
    output: str,
    max_size: str | None,
    max_keys: int | None,
    words: str | None,
    max_ngrams: int | None,
    vector_size: int | None,
    method: Method | None,
    code_size: int | None,
    documents: bool,
    as_json: bool,
    **table_options: object,
) -> None:
    """Write a smaller copy of vectors, and compare it with the original.

    VECTORS is a model or vector file of any format. Keys are selected first, and dimensions are reduced
    next. Then --quantize encodes the rows, or --max-size chooses the most accurate compression that fits.
    """
    if {max_size, max_keys, words, max_ngrams, vector_size, method} == {None}:
        raise click.UsageError("pass --max-size, or options such as --quantize and --max-keys")
    if max_size is not None:
        size_budget.parse_size(max_size)
        refuse_options(["method"], "conflicts with --max-size, which chooses the encoding")
    if method != "pq":
        refuse_options(["code_size"], "needs --quantize pq")
    if words is None:
        refuse_options(table_options, "needs --words")
    validate_output(output, _validate_extension)
    word_list = None if words is None else parse_word_list(words, **table_options)
    model, name = load(source), get_display_name(source)
    original = getattr(model, "dv", None) if documents else get_vectors(model, name)
    if original is None:
        raise ValueError(f"--documents needs a Doc2Vec model, and {name} is a {type(model).__name__}")
    result = original if word_list is None else _select_words(original, word_list, max_ngrams)
    if max_keys is not None or (max_ngrams is not None and word_list is None):
        result = result.select_keys(max_keys or len(result), max_ngrams=max_ngrams)
    if vector_size is not None:
        result = result.reduce_dimensions(vector_size)
    if method is not None:
        result = result.quantize(method, code_size=code_size)
    if max_size is not None:
        result = size_budget.compress_to_size(result, max_size)
    overlap = size_budget.compute_neighbour_overlap(original, result)
    result.save(output)
    before = {"bytes": _get_file_size(source)} | describe_storage(original)
    after = {"bytes": _get_file_size(output)} | describe_storage(result)
    if as_json:
        print_json({"original": before, "compressed": after, "top10_overlap": overlap})
        return
    rows = [(field, before.get(field), value) for field, value in after.items()]
    cells = [[f"{cell:,}" if isinstance(cell, int) else cell for cell in row] for row in rows]
    print_table(["field", "original", "compressed"], cells)
    click.echo(f"Overlap of top-10 neighbours with the original's: {overlap:.1%}")
