"""`fastvec senses`"""

from collections.abc import Sequence
from typing import Any

import click

from fastvec.cli.distill import add_encoder_options, load_encoder
from fastvec.cli.output import json_option, print_json, print_table
from fastvec.cli.reading import CORPUS_OPTIONS, add_corpus_options, pop_options, read_corpus
from fastvec.data.corpus import Corpus
from fastvec.integrations.senses import find_occurrences, find_senses


@click.command("senses")
@click.argument("model")
@click.argument("paths", metavar="CORPUS...", nargs=-1, required=True)
@click.argument("word")
@click.option("-k", "--senses", type=click.IntRange(1), help="Clusters.  [default: the best of 2 to 6]")
@click.option("--max-uses", type=click.IntRange(1), default=500, help="Sample at most this many occurrences.")
@click.option("--seed", type=click.IntRange(0), default=1, help="For the sampling and the clustering.")
@add_encoder_options
@add_corpus_options
@json_option
def cluster_senses(model: str, paths: Sequence[str], word: str, as_json: bool, **options: Any) -> None:
    """Cluster a word's occurrences, and show an example of each cluster.

    MODEL is a Hugging Face encoder's name or directory.
    """
    reading = pop_options(options, CORPUS_OPTIONS)
    corpus = read_corpus(paths, **reading)
    if len(tokens := Corpus.from_texts([word], reading["tokenize"])[0]) == 1:
        word = tokens[0]
    find_occurrences(corpus, word)  # Raises for an unknown word before the encoder is loaded, which is slow.
    encoder = load_encoder(model, options.pop("layer"), options.pop("precision"), reading["workers"])
    clusters = find_senses(encoder, corpus, word, **options)
    if as_json:
        return print_json([sense._asdict() for sense in clusters])
    rows = [(number, len(sense.uses), sense.example) for number, sense in enumerate(clusters, 1)]
    print_table(["sense", "uses", "example"], rows)
