"""`fastvec wordnet`"""

from dataclasses import asdict
from typing import Any

import click

from fastvec import analysis
from fastvec.analysis.retrofitting import build_graph_edges
from fastvec.analysis.wordnet import RELATIONS, WordNet
from fastvec.analysis.writers import validate_table_extension, write_table
from fastvec.cli.output import json_option, output_option, print_rows
from fastvec.cli.reading import add_table_options, pop_options
from fastvec.cli.validation import refuse_options, validate_output
from fastvec.evaluate.scores import Settings
from fastvec.io.paths import get_display_name
from fastvec.models.loading import load_vectors, save

directory_option = click.option(
    "--wordnet", "directory", help="The directory of data.noun.  [default: WNSEARCHDIR, or Debian's]"
)
restrict_option = click.option(
    "--restrict-vocab", default=30_000, type=click.IntRange(2), help="Use only the first N words."
)


@click.group("wordnet")
def query_wordnet() -> None:
    """Compare vectors with WordNet, or retrofit them to a graph."""


@query_wordnet.command("ranks")
@click.argument("model")
@restrict_option
@directory_option
@json_option
def rank_relations(model: str, restrict_vocab: int, directory: str | None, as_json: bool) -> None:
    """Show the ranks of synonyms, antonyms and hypernyms among a word's neighbours."""
    wordnet, vectors, records = WordNet(directory), load_vectors(model), []
    words = set(vectors.index_to_key[:restrict_vocab])
    for relation in RELATIONS:
        pairs = wordnet.pairs(relation)
        if known := [pair for pair in pairs if words.issuperset(pair)]:
            result = asdict(analysis.rank_pairs(vectors, known, restrict_vocab=restrict_vocab))
            records.append({"relation": relation, **result, "coverage": len(known) / len(pairs)})
    if not records:
        raise ValueError("no WordNet pair has both words in the vocabulary")
    print_rows(list(records[0]), [list(record.values()) for record in records], as_json)


@query_wordnet.command("questions")
@click.argument("model")
@click.option("-o", "--output", help="Write the questions for `fastvec evaluate`, as .tsv or .csv.")
@click.option("-n", "--count", default=1000, help="The maximum number of questions.")
@click.option("--choices", default=4, help="Choices per question.")
@click.option("--seed", default=1)
@restrict_option
@directory_option
@json_option
def generate_questions(
    model: str, output: str | None, restrict_vocab: int, directory: str | None, as_json: bool, **sampling: int
) -> None:
    """Generate multiple-choice synonym questions from the model's words, and score it on them."""
    validate_output(output, validate_table_extension)
    wordnet, vectors = WordNet(directory), load_vectors(model)
    benchmark = wordnet.synonym_questions(words=vectors.index_to_key[:restrict_vocab], **sampling)
    if output is not None:
        header = ["word", "answer", *(f"wrong {number}" for number in range(1, sampling["choices"]))]
        write_table(header, ([word, answer, *wrong] for word, answer, wrong in benchmark.questions), output)
    if output != "-":
        settings = Settings(restrict_vocab=restrict_vocab, case_sensitive=True)
        (score,) = benchmark.score({model: vectors}, settings)
        row = (len(benchmark.questions), score.value, 1 / sampling["choices"])
        print_rows(("questions", "accuracy", "chance"), [row], as_json)


@query_wordnet.command("retrofit")
@click.argument("model")
@output_option
@click.option(
    "--relation",
    multiple=True,
    default=["synonym"],
    type=click.Choice(["synonym", "hypernym"]),
    help="The WordNet relation to use; repeatable.",
)
@click.option("--graph", help="Use this file instead of WordNet: a word and its neighbours on each line.")
@click.option("--strength", default=1.0, help="The neighbours' weight, relative to the word's own vector.")
@click.option("--iterations", default=10)
@directory_option
@add_table_options
@json_option
def retrofit_vectors(model: str, output: str, graph: str | None, as_json: bool, **options: Any) -> None:
    """Move the vectors of related words towards each other, and save the result."""
    validate_output(output)
    relations, directory = options.pop("relation"), options.pop("directory")
    retrofitting = pop_options(options, ["strength", "iterations"])
    if graph is None:
        refuse_options(options, "needs --graph")
        wordnet, vectors = WordNet(directory), load_vectors(model)
        pairs = [pair for relation in relations for pair in wordnet.pairs(relation, vectors.key_to_index)]
    else:
        refuse_options(["relation", "directory"], "is for WordNet, which --graph replaces")
        pairs, vectors = analysis.read_graph(graph, **options), load_vectors(model)
    save(analysis.retrofit(vectors, pairs, **retrofitting), output)
    if output != "-":
        edges = build_graph_edges(vectors, pairs)
        row = (get_display_name(output), len(vectors), len(set(edges.ravel().tolist())), len(edges))
        print_rows(("output", "words", "moved", "links"), [row], as_json)
