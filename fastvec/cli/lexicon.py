"""`fastvec lexicon`"""

from collections.abc import Iterable
from typing import Any

import click

from fastvec import analysis
from fastvec.analysis.lexicon import Lexicon
from fastvec.analysis.words import Word, format_sample, resolve_key
from fastvec.analysis.writers import validate_table_extension
from fastvec.cli.output import json_option, print_json, print_table
from fastvec.cli.reading import add_table_options, combine_options, pop_options
from fastvec.cli.validation import validate_output
from fastvec.cli.word_lists import encoding_option, header_option, parse_word_list, report_missing
from fastvec.io.paths import get_display_name
from fastvec.models.loading import load_vectors

add_lexicon_options = combine_options(
    click.option("--column", "columns", multiple=True, help="Ratings, by name or number; repeatable."),
    click.option("--word-column", help="The column of words, by name or number."),
    header_option,
    encoding_option,
)


@click.group("lexicon")
def process_lexicon() -> None:
    """Read, extend and create lexicons of rated words."""


def _print_ratings(lexicon: Lexicon, words: Iterable[Word], as_json: bool) -> None:
    if as_json:
        return print_json({word: lexicon[word] for word in words})
    print_table(["word", *lexicon.dimensions], ([word, *lexicon[word].values()] for word in words))


@process_lexicon.command("show")
@click.argument("lexicon")
@click.argument("words", nargs=-1)
@add_lexicon_options
@json_option
def show_ratings(lexicon: str, words: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Show the ratings in LEXICON (a file or vader): all of them, or those of WORDS."""
    rated = analysis.read_lexicon(lexicon, options.pop("columns") or None, **options)
    if unrated := [word for word in words if word not in rated]:
        raise KeyError(f"{get_display_name(lexicon)} has no rating for {format_sample(unrated)}")
    _print_ratings(rated, words or rated.words, as_json)


@process_lexicon.command("extend")
@click.argument("model")
@click.argument("lexicon")
@click.option("-o", "--output", help="Write the predicted ratings of all unrated words, as .tsv or .csv.")
@click.option("--words", default="", help="Show these words' ratings: comma-separated, or a file.")
@click.option("--folds", default=5, help="Cross-validation folds for the correlations.")
@click.option("--seed", default=1, help="For the folds.")
@add_lexicon_options
@json_option
def predict_ratings(model: str, lexicon: str, output: str | None, as_json: bool, **options: Any) -> None:
    """Predict ratings for the words that are not in LEXICON (a file or vader)."""
    validate_output(output, validate_table_extension)
    words, sampling = options.pop("words"), pop_options(options, ["folds", "seed"])
    rated = analysis.read_lexicon(lexicon, options.pop("columns") or None, **options)
    requested, vectors = parse_word_list(words, encoding=options["encoding"]), load_vectors(model)
    result = analysis.extend_lexicon(vectors, rated, **sampling)
    if output is not None:
        analysis.write_lexicon(result.predicted, output)
    if output == "-":
        return

    key_to_rated_word = {resolve_key([vectors], word): word for word in rated.words}
    entries, missing = [], []
    for key in dict.fromkeys(word if word in rated else resolve_key([vectors], word) for word in requested):
        if key in rated or key in key_to_rated_word:
            entries.append((key, "rated", rated[key if key in rated else key_to_rated_word[key]]))
        elif key in result.predicted:
            entries.append((key, "predicted", result.predicted[key]))
        else:
            missing.append(key)
    counts = {"known": result.known, "coverage": result.coverage, "predicted": len(result.predicted)}
    if as_json:
        correlations = {"pearson": result.pearson, "spearman": result.spearman}
        records = [{"word": key, "source": source, "ratings": ratings} for key, source, ratings in entries]
        return print_json({**correlations, **counts, "words": records, "missing": missing})
    rows = ([name, result.pearson[name], result.spearman[name], *counts.values()] for name in result.pearson)
    print_table(["rating", "held-out pearson", "held-out spearman", *counts], rows)
    if entries:
        click.echo()
        rows = ([key, *ratings.values(), source] for key, source, ratings in entries)
        print_table(["word", *rated.dimensions, "source"], rows)
    report_missing(missing)


@process_lexicon.command("best-worst")
@click.argument("annotations")
@click.option("-o", "--output", help="Also write the scores as a lexicon, .tsv or .csv.")
@add_table_options
@json_option
def score_best_worst(annotations: str, output: str | None, as_json: bool, **table: Any) -> None:
    """Score best-worst annotations: (times best - times worst) / occurrences."""
    validate_output(output, validate_table_extension)
    rated = Lexicon.from_scores(analysis.best_worst_scores(analysis.read_best_worst(annotations, **table)))
    if output is not None:
        analysis.write_lexicon(rated, output)
    if output != "-":
        _print_ratings(rated, rated.words, as_json)
