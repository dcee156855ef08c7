"""`fastvec convert`: vectors from one file format to another."""

import click

from fastvec.cli.word_lists import columns_option, header_option
from fastvec.io.vector_formats import FORMATS, get_keys_path, validate_output


@click.command("convert")
@click.argument("source")
@click.argument("target")
@click.option("--to", "file_format", type=click.Choice(FORMATS), help="Overrides the extension of TARGET.")
@click.option("--limit", type=click.IntRange(1), help="Keep only this many vectors, from the start.")
@click.option("--encoding", help="The encoding of SOURCE's keys, if it is not UTF-8.")
@click.option(
    "--errors",
    "unicode_errors",
    type=click.Choice(["strict", "replace", "ignore"]),
    help="For invalid bytes.",
)
@header_option
@columns_option
@click.option("--keys", metavar="PATH", help="The keys of a matrix.  [default for NAME.npy: NAME.keys.txt]")
def convert_vectors(
    source: str,
    target: str,
    file_format: str | None,
    limit: int | None,
    encoding: str | None,
    unicode_errors: str | None,
    header: bool | None,
    columns: list[str] | None,
    keys: str | None,
) -> None:
    """Convert a model or vector file to another format.

    The extension of TARGET selects the format: .fastvec; .txt, .vec or .emb (word2vec text); .bin (word2vec
    binary, or fastText's format for a FastText model); .glove; .csv; .parquet; .npy (with NAME.keys.txt);
    or .tsv (TensorBoard's projector; pass --to tsv for a table with keys). Add .gz, .bz2, .xz or .zst to
    compress. "-" is standard input or output. --columns lists the key column and then the value columns.
    """
    from fastvec.models.loading import load, save

    inputs = [source] if source == "-" else [source, keys or get_keys_path(source, "npy")]
    validate_output(target, inputs, file_format)
    loaded = load(
        source, limit=limit, encoding=encoding, unicode_errors=unicode_errors, header=header, columns=columns,
        keys=keys,
    )  # fmt: skip
    save(loaded, target, file_format)
