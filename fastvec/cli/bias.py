"""`fastvec bias`"""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import click

from fastvec import analysis
from fastvec.analysis.words import TooFewWordsError, find_pairs, find_words
from fastvec.cli.output import json_option, output_option, print_json, print_table
from fastvec.cli.reading import add_table_options, pop_options
from fastvec.cli.validation import validate_output
from fastvec.cli.word_lists import LISTS_HELP, parse_pair_list, parse_word_list, report_missing
from fastvec.io.paths import get_display_name
from fastvec.models.loading import load_vectors, save

pairs_option = click.option("--pairs", default="definitional", help="The pairs that define the direction.")


@click.group("bias")
def analyze_bias() -> None:
    """Measure bias, or remove a direction."""


@analyze_bias.command("weat", epilog=LISTS_HELP)
@click.argument("model")
@click.argument("lists", nargs=-1, metavar="[X Y A B]")
@click.option("--test", "tests", multiple=True, help="A published test, such as career-family; repeatable.")
@click.option("--permutations", type=int, help="Sample size.  [default: exact up to 36 targets, or 100000]")
@click.option("--seed", default=1, help="For sampled permutations.")
@add_table_options
@json_option
def run_weat(model: str, lists: Sequence[str], tests: Sequence[str], as_json: bool, **options: Any) -> None:
    """Test whether targets X are associated with attributes A, and Y with B.

    Without lists or --test, runs the ten tests of Caliskan, Bryson and Narayanan (2017).
    """
    if len(lists) not in (0, 4):
        raise click.UsageError(f"specify four lists, X Y A B, not {len(lists)}")
    selected = {name: analysis.weat_test(name) for name in tests or (() if lists else analysis.WEAT_TESTS)}
    sampling = pop_options(options, ["permutations", "seed"])
    if lists:
        selected["own"] = [parse_word_list(argument, **options) for argument in lists]
    vectors, results = load_vectors(model), {}
    for name, words in selected.items():
        try:
            results[name] = analysis.weat(vectors, *words, **sampling)
        except TooFewWordsError as error:
            if lists or tests:
                raise
            click.echo(f"Skipped {name}: {error}", err=True)
    if not results:
        raise ValueError("the vocabulary contains too few words for any of the published tests")
    if as_json:
        return print_json([{"test": name, **asdict(result)} for name, result in results.items()])
    rows = [
        [name, r.effect_size, f"{r.p_value:.2g}", "exact" if r.exact else "sampled", r.coverage]
        for name, r in results.items()
    ]
    print_table(["test", "effect size", "p", "p is", "coverage"], rows)
    report_missing(list(dict.fromkeys(word for result in results.values() for word in result.missing)))


@analyze_bias.command("norm", epilog=LISTS_HELP)
@click.argument("model")
@click.argument("lists", nargs=3, metavar="WORDS A B")
@add_table_options
@json_option
def compare_norms(model: str, lists: Sequence[str], as_json: bool, **table: Any) -> None:
    """Show the relative norm difference of WORDS. Negative is nearer to group A than to B."""
    words = [parse_word_list(argument, **table) for argument in lists]
    result = analysis.relative_norm_difference(load_vectors(model), *words)
    if as_json:
        return print_json(asdict(result))
    print_table(["word", "difference"], result.words.items())
    click.echo(f"\nMean {result.mean:.4f}; coverage {result.coverage:.0%}")
    report_missing(result.missing)


@analyze_bias.command("direction", epilog=LISTS_HELP)
@click.argument("model")
@click.argument("words", default="professions")
@pairs_option
@add_table_options
@json_option
def project_words(model: str, words: str, pairs: str, as_json: bool, **table: Any) -> None:
    """Project WORDS (default: professions) on a direction. Positive is towards the pairs' first words."""
    defining_pairs, targets = parse_pair_list(pairs, **table), parse_word_list(words, **table)
    vectors = load_vectors(model)
    axis, lookup = analysis.bias_direction(vectors, defining_pairs), find_words(vectors, targets, "words")
    cosines = analysis.project(vectors, axis, lookup.keys)
    direct_bias = sum(map(abs, cosines.values())) / len(cosines)
    if as_json:
        result = {"explained": axis.explained, "direct_bias": direct_bias, "pairs": axis.pairs}
        return print_json(dict(result, words=cosines, missing=lookup.missing, missing_pairs=axis.missing))
    print_table(["word", "cosine"], cosines.items())
    click.echo(f"\nThe direction explains {axis.explained:.0%} of {len(axis.pairs)} pairs' differences.")
    click.echo(f"Mean absolute cosine {direct_bias:.4f}, over {len(cosines)} of {len(targets)} words")
    report_missing([*axis.missing, *lookup.missing])


@analyze_bias.command("remove", epilog=LISTS_HELP)
@click.argument("model")
@output_option
@pairs_option
@click.option("--keep", default="", help="Words to leave unchanged, besides those of --pairs.")
@click.option("--equalize", default="", help="Pairs that should differ only along the direction.")
@add_table_options
@json_option
def remove_bias(
    model: str, output: str, pairs: str, keep: str, equalize: str, as_json: bool, **table: Any
) -> None:
    """Save unit vectors with the direction removed. The bias remains in the neighbourhoods."""
    validate_output(output)
    defining_pairs, equalized = parse_pair_list(pairs, **table), parse_pair_list(equalize, **table)
    kept, vectors = parse_word_list(keep, **table), load_vectors(model)
    axis = analysis.bias_direction(vectors, defining_pairs)
    save(analysis.remove_direction(vectors, axis, keep=kept, equalize=equalized), output)
    missing = [*axis.missing, *find_words(vectors, kept, "keep", allow_empty=True).missing]
    missing += find_pairs(vectors, equalized, allow_empty=True)[1]
    header = ("output", "words", "pairs", "explained")
    row = (get_display_name(output), len(vectors), len(axis.pairs), axis.explained)
    if as_json:
        return print_json(dict(zip(header, row, strict=True), missing=missing))
    if output != "-":
        print_table(header, [row])
    report_missing(missing)
