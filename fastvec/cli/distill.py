"""`fastvec distill`"""

from collections.abc import Sequence
from typing import Any

import click

from fastvec._utils.imports import import_extra
from fastvec.cli.output import output_option
from fastvec.cli.reading import CORPUS_OPTIONS, add_corpus_options, combine_options, pop_options, read_corpus
from fastvec.integrations.contextual import PRECISIONS, ContextualEncoder
from fastvec.integrations.distill import distill
from fastvec.io.paths import get_display_name
from fastvec.io.vector_formats import validate_output
from fastvec.models.loading import save

add_encoder_options = combine_options(
    click.option("--layer", default=-1, help="0 is the input embedding, and -1 the last layer."),
    click.option("--precision", type=click.Choice(PRECISIONS), default="auto", help="auto picks the faster."),
)


def load_encoder(model: str, layer: int, precision: str, workers: int | None) -> ContextualEncoder:
    import_extra("torch", "transformers")  # Without torch, importing transformers prints its own warning.
    import_extra("transformers", "transformers").logging.disable_progress_bar()
    return ContextualEncoder(model, layer=layer, precision=precision, workers=workers)


@click.command("distill")
@click.argument("model")
@click.argument("paths", metavar="CORPUS...", nargs=-1, required=True)
@output_option
@click.option("--min-count", type=click.IntRange(0), default=5, help="Drop rarer words.")
@click.option("--max-final-vocab", type=click.IntRange(1), help="Keep at most this many words.")
@click.option("--vector-size", type=click.IntRange(1), help="Keep this many principal components.")
@add_encoder_options
@add_corpus_options
def distill_vectors(model: str, paths: Sequence[str], output: str, **options: Any) -> None:
    """Average a transformer's vectors over a corpus into word vectors.

    MODEL is a Hugging Face encoder's name or directory.
    """
    validate_output(output, paths)
    reading = pop_options(options, CORPUS_OPTIONS)
    corpus = read_corpus(paths, **reading)
    encoder = load_encoder(model, options.pop("layer"), options.pop("precision"), reading["workers"])
    vectors = distill(encoder, corpus, **options)
    save(vectors, output)
    summary = f"{len(vectors):,} vectors of {vectors.vector_size} dimensions"
    click.echo(f"Wrote {summary} to {get_display_name(output)}", err=True)
