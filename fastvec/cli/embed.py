"""`fastvec embed`: one pooled vector for each text."""

from collections.abc import Sequence
from typing import Any

import click

from fastvec._utils.threads import resolve_workers
from fastvec.cli.output import json_option, print_json
from fastvec.cli.reading import add_corpus_options, pop_options
from fastvec.cli.validation import is_specified, refuse_options
from fastvec.data.corpus import is_saved
from fastvec.integrations.embedding import embed_files
from fastvec.integrations.pooling import TextPooler
from fastvec.io.batch_writers import select_writer
from fastvec.io.paths import get_display_name, validate_writable
from fastvec.models.loading import get_vectors, load

POOLER_OPTIONS = ("weighting", "pre_normalize", "post_normalize", "smoothing", "components")
WEIGHTINGS = click.Choice(["mean", "tfidf", "sif"])


@click.command("embed")
@click.argument("vectors")
@click.argument("texts", nargs=-1, required=True)
@click.option("-o", "--output", required=True, metavar="FILE", help="A .parquet, .jsonl or .npy file.")
@click.option("--id-column", help="A field of the records to copy to the output.")
@click.option("--weighting", type=WEIGHTINGS, default="mean", help="How words are weighted.")
@click.option("--fit", multiple=True, metavar="PATH", help="Learn the weights from these texts instead.")
@click.option("--save-pooler", metavar="FILE", help="Also save the fitted TextPooler, for use as VECTORS.")
@click.option("--documents", type=click.Choice(["lines", "files"]), default="lines", help="The unit of text.")
@click.option("--pre-normalize/--no-pre-normalize", default=True, help="Scale word vectors to length 1.")
@click.option("--post-normalize", is_flag=True, help="Scale the results to length 1.")
@click.option("--smoothing", type=float, default=1e-3, help="The a of SIF's weight a / (a + p).")
@click.option("--components", type=int, default=1, help="Singular vectors that SIF removes.")
@add_corpus_options
@json_option
def embed_texts(vectors: str, texts: Sequence[str], output: str, as_json: bool, **options: Any) -> None:
    """Pool word vectors into a row for each text.

    VECTORS is a model, a vector file or a saved TextPooler; its tokenizer and phrases apply unless
    --tokenize is set. TEXTS are files of text or records, directories or -. Row i is record or line i, so
    a text with no known word gives a row of zeros.
    """
    pooling = pop_options(options, POOLER_OPTIONS)
    fit, save_pooler, tokenize = map(options.pop, ("fit", "save_pooler", "tokenize"))
    select_writer(output, options["id_column"])
    if pooling["weighting"] == "mean":
        refuse_options(["fit"], "has no effect on the plain mean; choose --weighting tfidf or sif")
    if pooling["weighting"] != "sif":
        refuse_options(["smoothing", "components"], "needs --weighting sif")
    if "-" in fit and "-" in texts:
        raise click.UsageError("standard input can be read only once; without --fit, the TEXTS are fitted")
    if is_saved(texts[0]):
        refuse_options(["tokenize"], "has no effect on a saved corpus")
    validate_writable(output, [vectors, *texts, *fit])
    if save_pooler is not None:
        validate_writable(save_pooler, [vectors, *texts, *fit, output])
    if isinstance(pooler := load(vectors), TextPooler):
        refuse_options(pooling, "is fixed by the saved TextPooler")
    else:
        pooler = TextPooler(get_vectors(pooler, get_display_name(vectors)), **pooling)
    pooler.workers = resolve_workers(options.pop("workers"))
    if is_specified("tokenize"):
        pooler.tokenize = tokenize
    report = embed_files(pooler, texts, output, fit_file=fit or None, **options)
    if save_pooler is not None:
        pooler.save(save_pooler)
    rows, size, zero_rows = report.row_count, pooler.wv.vector_size, report.zero_row_count
    if as_json:
        summary = {"texts": rows, "vector_size": size, "coverage": report.coverage, "zero_rows": zero_rows}
        print_json(summary | {"names": report.names})
    else:
        click.echo(f"{rows:,} x {size}; {report.coverage:.1%} of tokens known; {zero_rows:,} row(s) of zeros")
