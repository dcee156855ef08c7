"""`fastvec change`"""

import glob
import os
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import click

from fastvec import analysis
from fastvec.analysis.change import Change, Periods
from fastvec.cli.output import json_option, print_json, print_table
from fastvec.cli.reading import CORPUS_OPTIONS, add_corpus_options, pop_options, read_corpus
from fastvec.cli.validation import refuse_options
from fastvec.cli.word_lists import columns_option, header_option, parse_word_list, resolve_names
from fastvec.io.paths import expand_path, is_url, validate_writable
from fastvec.models.keyedvectors import KeyedVectors
from fastvec.models.loading import load_vectors


@click.command("change")
@click.argument("paths", nargs=-1, required=True, metavar="PERIOD PERIOD...")
@click.option("--names", help="The periods' names, comma-separated.")
@click.option("-n", "--topn", type=click.IntRange(1), help="Words to list.  [default: 20, or all of --words]")
@click.option("--neighbours", default=5, type=click.IntRange(0), help="Neighbours per word and period.")
@click.option("--words", help="Rank only these words: comma-separated, or a file.")
@header_option
@columns_option
@click.option("--control", multiple=True, metavar="FILE,FILE...", help="A control's vectors; repeatable.")
@json_option
@click.option("--train", is_flag=True, help="Each PERIOD is text: a file, a directory or a quoted pattern.")
@click.option("--controls", default=1, help="With --train: the number of controls.")
@click.option("--save", metavar="DIRECTORY", help="With --train: save each period's vectors there.")
@click.option("--vector-size", default=100, help="With --train.")
@click.option("--window", default=5, help="With --train.")
@click.option("--min-count", default=20, help="With --train: the minimum count in a period.")
@click.option("--epochs", default=5, help="With --train.")
@click.option("--sg", default=1, type=click.IntRange(0, 1), help="With --train: 1 is skip-gram, 0 is CBOW.")
@click.option("--seed", default=1, help="With --train.")
@add_corpus_options
def rank_changes(paths: Sequence[str], neighbours: int, train: bool, as_json: bool, **options: Any) -> None:
    """Rank words by semantic change.

    Each PERIOD is a file of vectors, earliest first. A score is the number of standard deviations by which a
    word's distance exceeds that of words of its frequency. A control is trained on the same text, shuffled
    across the periods.
    """
    if len(paths) < 2:
        raise click.UsageError("specify at least two periods")
    sources = dict(zip(resolve_names(paths, options.pop("names")), paths, strict=True))
    topn, words, control_paths = (options.pop(name) for name in ("topn", "words", "control"))
    table = pop_options(options, ["header", "columns"])
    if words is None:
        refuse_options(table, "needs --words")
    else:
        words = parse_word_list(words, encoding=options["encoding"], **table)
    if train:
        refuse_options(["control"], "is for vector files; --train creates its own controls")
        periods, controls = _train_periods(sources, **options)
    else:
        refuse_options(options.keys() - {"encoding"}, "needs --train")
        periods = {name: load_vectors(path) for name, path in sources.items()}
        controls = [list(map(load_vectors, files.split(","))) for files in control_paths]
    topn = topn or (20 if words is None else None)
    changes = analysis.semantic_change(
        periods, controls=controls, words=words, topn=topn, neighbours=neighbours
    )
    if as_json:
        return print_json([asdict(change) for change in changes])
    _print_changes(changes, list(sources) if neighbours else [], bool(controls), len(sources) > 2)


def _train_periods(
    sources: dict[str, str], save: str | None, **options: Any
) -> tuple[dict[str, KeyedVectors], Sequence[Periods]]:
    outputs = {}
    if save is not None:
        if any(os.path.basename(name) != name for name in sources):
            raise ValueError("--save uses the periods' names as file names; specify --names without slashes")
        if not is_url(save):
            os.makedirs(expand_path(save), exist_ok=True)
        outputs = {name: os.path.join(save, f"{name}.fastvec") for name in sources}
    paths = {name: _expand_pattern(source) for name, source in sources.items()}
    for output in outputs.values():
        validate_writable(output, [path for matches in paths.values() for path in matches])
    reading = pop_options(options, CORPUS_OPTIONS)
    texts = {name: read_corpus(paths[name], **reading) for name in paths}
    periods, controls = analysis.train_periods(texts, workers=reading["workers"], **options)
    for name, output in outputs.items():
        periods[name].save(output)
    return periods, controls


def _expand_pattern(source: str) -> list[str]:
    return [source] if os.path.exists(source) else sorted(glob.glob(expand_path(source))) or [source]


def _print_changes(changes: list[Change], periods: list[str], has_control: bool, has_span: bool) -> None:
    header = ["word", "score", "distance", *["control"] * has_control, *["between"] * has_span, *periods]
    rows = [
        [change.word, change.score, change.distance, *[change.control_distance] * has_control]
        + [f"{change.then} and {change.now}"] * has_span
        + [", ".join(map(str, change.neighbours.get(name, ["-"]))) for name in periods]
        for change in changes
    ]
    print_table(header, rows)
