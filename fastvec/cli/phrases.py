"""`fastvec phrases`"""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import click

from fastvec.cli.output import json_option, print_rows
from fastvec.cli.reading import CORPUS_OPTIONS, add_corpus_options, pop_options, read_corpus
from fastvec.cli.validation import validate_output
from fastvec.io.paths import get_extension
from fastvec.models.phrases import ENGLISH_CONNECTOR_WORDS, Phrases

THRESHOLDS = {"default": 10.0, "npmi": 0.5}


def _validate_model_path(path: str) -> None:
    if path == "-" or get_extension(path) not in (".fastvec", ".model", ""):
        raise click.UsageError("-o saves a model, such as phrases.fastvec; for a list, use -n 0 > FILE")


@click.command("phrases")
@click.argument("paths", metavar="TEXT...", nargs=-1, required=True)
@click.option("--min-count", type=click.IntRange(1), default=5, help="Ignore rarer pairs.")
@click.option("--scoring", type=click.Choice(list(THRESHOLDS)), default="default")
@click.option("--threshold", type=float, help="The score to exceed.  [default: 10, or 0.5 for npmi]")
@click.option("--connectors", is_flag=True, help="Allow English words such as 'of' only inside a phrase.")
@click.option("--sort", type=click.Choice(["count", "score"]), default="count")
@click.option("-n", "--top", type=click.IntRange(0), default=50, help="Phrases to list; 0 for all.")
@click.option("-o", "--output", help="Also save all phrases as a FrozenPhrases, in a .fastvec file.")
@add_corpus_options
@json_option
def list_phrases(
    paths: Sequence[str], sort: str, top: int, output: str | None, as_json: bool, **options: Any
) -> None:
    """List the phrases of a text, such as new_york."""
    reading = pop_options(options, CORPUS_OPTIONS)
    if options["threshold"] is None:
        options["threshold"] = THRESHOLDS[options["scoring"]]
    connector_words = ENGLISH_CONNECTOR_WORDS if options.pop("connectors") else ()
    phrases = Phrases(connector_words=connector_words, workers=reading["workers"], **options)
    validate_output(output, _validate_model_path)
    phrases.add_vocab(read_corpus(paths, **reading))
    if not phrases.corpus_word_count:
        raise ValueError("the corpus is empty: it has no tokens")
    frozen = phrases.freeze()
    if output:
        frozen.save(output)

    header = ("phrase", "count", "score")
    rows = [(phrase, phrases.vocab[phrase], score) for phrase, score in frozen.phrasegrams.items()]
    rows.sort(key=itemgetter(header.index(sort)), reverse=True)
    print_rows(header, rows[: top or None], as_json)
