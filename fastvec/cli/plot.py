"""`fastvec plot`"""

from collections.abc import Sequence
from typing import Any

import click

from fastvec import analysis
from fastvec.analysis.canvas import get_image_format, save_figure
from fastvec.analysis.words import find_neighbours, find_words
from fastvec.cli.bias import pairs_option
from fastvec.cli.reading import add_table_options, pop_options
from fastvec.cli.validation import refuse_options, validate_output
from fastvec.cli.word_lists import LISTS_HELP, parse_pair_list, parse_word_list, report_missing, resolve_names
from fastvec.models.loading import load, load_vectors

output_option = click.option("-o", "--output", required=True, help="The image: .png, .svg, .pdf and others.")
names_option = click.option("--names", help="The names to display, comma-separated.")


@click.group("plot")
def draw_plot() -> None:
    """Draw maps, analogies, change, bias and the loss."""


@draw_plot.command("map", epilog=LISTS_HELP)
@click.argument("model")
@click.argument("lists", nargs=-1)
@output_option
@click.option("--method", type=click.Choice(["pca", "tsne"]), default="pca")
@click.option("--neighbours", default=0, type=click.IntRange(0), help="Neighbours to add per word.")
@names_option
@click.option("--seed", default=1, help="For t-SNE.")
@add_table_options
def draw_map(model: str, lists: Sequence[str], output: str, neighbours: int, **options: Any) -> None:
    """Draw a labelled map with a colour for each of LISTS; by default, of the first 60 words."""
    validate_output(output, get_image_format)
    names, reduction = options.pop("names"), pop_options(options, ["method", "seed"])
    if reduction["method"] != "tsne":
        refuse_options(["seed"], "needs --method tsne")
    if not lists:
        refuse_options(["neighbours", "names"], "needs a list of words")
    word_lists = [parse_word_list(argument, **options) for argument in lists]
    vectors, groups = load_vectors(model), {}
    for name, words in zip(resolve_names(lists, names), word_lists, strict=True):
        nearest = find_neighbours(vectors, find_words(vectors, words, name).keys, neighbours)
        groups[name] = [*words, *(key for keys in nearest for key in keys)]
    save_figure(analysis.plot_map(vectors, groups or None, **reduction), output)


@draw_plot.command("analogy", epilog=LISTS_HELP)
@click.argument("model")
@click.argument("pairs", nargs=-1, required=True)
@output_option
@add_table_options
def draw_analogies(model: str, pairs: Sequence[str], output: str, **table: Any) -> None:
    """Draw an arrow for each of PAIRS, such as man:woman king:queen."""
    validate_output(output, get_image_format)
    word_pairs = [pair for argument in pairs for pair in parse_pair_list(argument, **table)]
    save_figure(analysis.plot_analogies(load_vectors(model), word_pairs), output)


@draw_plot.command("path")
@click.argument("word")
@click.argument("paths", nargs=-1, required=True, metavar="PERIOD PERIOD...")
@output_option
@click.option("--neighbours", default=6, help="Neighbours per period.")
@names_option
def draw_path(word: str, paths: tuple[str, ...], output: str, neighbours: int, names: str | None) -> None:
    """Draw WORD's path through time. Each PERIOD is a file of vectors, earliest first."""
    validate_output(output, get_image_format)
    periods = dict(zip(resolve_names(paths, names), map(load_vectors, paths), strict=True))
    save_figure(analysis.plot_path(periods, word, neighbours=neighbours), output)


@draw_plot.command("bias", epilog=LISTS_HELP)
@click.argument("model")
@click.argument("words", default="professions")
@output_option
@pairs_option
@click.option("-n", "--topn", default=20, help="Show at most this many words from each end.")
@add_table_options
def draw_bias(model: str, words: str, output: str, pairs: str, topn: int, **table: Any) -> None:
    """Draw the projections of WORDS (default: professions) on a direction."""
    validate_output(output, get_image_format)
    defining_pairs, targets = parse_pair_list(pairs, **table), parse_word_list(words, **table)
    vectors = load_vectors(model)
    direction = analysis.bias_direction(vectors, defining_pairs)
    report_missing(direction.missing)
    save_figure(analysis.plot_bias(vectors, direction, targets, topn=topn), output)


@draw_plot.command("loss")
@click.argument("models", nargs=-1, required=True)
@output_option
@names_option
def draw_loss(models: tuple[str, ...], output: str, names: str | None) -> None:
    """Draw the loss of each epoch of saved MODELS."""
    validate_output(output, get_image_format)
    named_models = dict(zip(resolve_names(models, names), map(load, models), strict=True))
    save_figure(analysis.plot_loss(named_models), output)
