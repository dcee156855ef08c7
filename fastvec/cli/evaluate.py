"""`fastvec evaluate`"""

from dataclasses import asdict
from typing import Any

import click

from fastvec import evaluate
from fastvec.cli.output import json_option, print_json, print_table
from fastvec.cli.reading import add_table_options, pop_options
from fastvec.cli.validation import refuse_options
from fastvec.evaluate.comparison import DEFAULT_SETS
from fastvec.io.datasets import DATASETS
from fastvec.io.paths import get_display_name
from fastvec.models.loading import load_vectors

KINDS = ("pairs", "analogies", "choices", "labelled")
WEIGHTINGS = click.Choice(["mean", "tfidf", "sif"])
# The kinds of benchmark that each option affects. Reader options affect only the user's files.
READER_OPTIONS = {
    "encoding header columns": KINDS,
    "score_column": ["pairs"],
    "text_column label_column": ["labelled"],
}
SCORING_OPTIONS = {
    "weighting tokenize folds": ["labelled"],
    "resamples": ["pairs"],
    "seed": ["pairs", "labelled"],
    "sections": ["analogies"],
    "unseen": ["pairs", "choices"],
    "case_sensitive restrict_vocab": ["pairs", "choices", "analogies"],
}


def _list_sets(context: click.Context, _: click.Parameter, is_requested: bool) -> None:
    if is_requested:
        print_table(["name", "kind", "credit"], [(name, s.kind, s.credit) for name, s in DATASETS.items()])
        context.exit()


@click.command("evaluate")
@click.argument("models", nargs=-1, required=True)
@click.option("-s", "--set", "sets", multiple=True, metavar="NAMES", help="Comma-separated standard sets.")
@click.option("--pairs", multiple=True, metavar="FILE", help="Two words and a rating in each row.")
@click.option("--analogies", multiple=True, metavar="PATH", help="Four-word questions, or word pairs.")
@click.option("--choices", multiple=True, metavar="FILE", help="A word, its synonym and wrong choices.")
@click.option("--labelled", multiple=True, metavar="PATH", help="Labelled texts: a file, directory or stem.")
@add_table_options
@click.option("--score-column", metavar="NAME|N", help="The rating's column in --pairs.")
@click.option("--text-column", metavar="NAME|N", help="The text's column in --labelled.")
@click.option("--label-column", metavar="NAME|N", help="The label's column in --labelled.")
@click.option("--sections", is_flag=True, help="Also show each analogy relation.")
@click.option("--restrict-vocab", type=int, default=300_000, help="Use only the first N words of a model.")
@click.option("--case-sensitive", is_flag=True, help="Match words case-sensitively.")
@click.option("--unseen", is_flag=True, help="Let subword models compose unknown words.")
@click.option("--resamples", type=int, default=1000, help="Bootstrap resamples for word pairs.")
@click.option("--weighting", type=WEIGHTINGS, default="mean", help="How --labelled texts are pooled.")
@click.option("--tokenize", metavar="RULE[+MODIFIER...]", default="whitespace", help="For --labelled texts.")
@click.option("--folds", type=int, default=10, help="Cross-validation folds.")
@click.option("--seed", type=int, default=1, help="The seed of resamples and folds.")
@click.option("--workers", type=int, help="Threads.  [default: all cores]")
@click.option(
    "--list", is_flag=True, is_eager=True, expose_value=False, callback=_list_sets, help="List standard sets."
)
@json_option
def evaluate_vectors(models: tuple[str, ...], sets: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Score MODELS side by side, on the items that all of them know.

    With no benchmark named, uses ws353, simlex, men, rare and google, which are downloaded once.
    """
    files = [(kind, path) for kind in KINDS for path in options.pop(kind)]
    names = list(dict.fromkeys(name.strip().lower() for joined in sets for name in joined.split(",")))
    names = names if names or files else list(DEFAULT_SETS)
    file_kinds = {kind for kind, _ in files}
    all_kinds = file_kinds | {DATASETS[name].kind for name in names if name in DATASETS}
    for groups, present_kinds in ((READER_OPTIONS, file_kinds), (SCORING_OPTIONS, all_kinds)):
        for group, kinds in groups.items():
            if present_kinds.isdisjoint(kinds):
                refuse_options(group.split(), f"has no effect without --{' or --'.join(kinds)}")
    common = pop_options(options, ["header", "columns", "encoding"])
    specific = {
        "pairs": {"column": options.pop("score_column")},
        "labelled": pop_options(options, ["text_column", "label_column"]),
    }
    benchmarks = [
        getattr(evaluate, f"read_{kind}")(path, **common, **specific.get(kind, {})) for kind, path in files
    ]
    show_sections = options.pop("sections")
    vectors = {get_display_name(path): load_vectors(path) for path in dict.fromkeys(models)}
    # The standard sets come last, so that a mistaken argument starts no download.
    scores = evaluate.compare(vectors, [*map(evaluate.standard_set, names), *benchmarks], **options)
    if as_json:
        results = [asdict(score) | {"coverage": score.coverage} for score in scores]
        print_json({"scores": results, "credits": {name: DATASETS[name].credit for name in names}})
    else:
        _print_scores([score for score in scores if show_sections or score.section is None], list(vectors))


def _print_scores(scores: list[evaluate.Score], models: list[str]) -> None:
    """Prints a row for each consecutive group of scores, which has one score per model."""
    rows = []
    for index, score in enumerate(scores):
        if index % len(models) == 0:
            title = score.benchmark if score.section is None else f"  {score.section}"
            rows.append([title, score.measure, f"{score.used}/{score.total}"])
        interval = " [{:.3f}, {:.3f}]".format(*score.interval) if score.interval else ""
        rows[-1] += ["-" if score.value is None else f"{score.value:.3f}{interval}", f"{score.coverage:.1%}"]
    model_headings = [heading for name in models for heading in (name, "known")]
    print_table(["benchmark", "measure", "items", *model_headings], rows)
