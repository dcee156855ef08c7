"""Times fastvec and other libraries from text to vectors: python -m benchmarks.training CORPUS [CASE ...]"""

import ast
import importlib
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import click

from benchmarks.measure import compute_score, get_peak_bytes, print_table, run_isolated

Options = dict[str, Any]
CASES: dict[str, tuple[str, Options]] = {
    "skipgram": ("Word2Vec", {"sg": 1}),
    "skipgram-300": ("Word2Vec", {"sg": 1, "vector_size": 300}),
    "skipgram-wide": ("Word2Vec", {"sg": 1, "window": 10, "negative": 15}),
    "cbow": ("Word2Vec", {"sg": 0}),
    "skipgram-hs": ("Word2Vec", {"sg": 1, "hs": 1, "negative": 0}),
    "cbow-hs": ("Word2Vec", {"sg": 0, "hs": 1, "negative": 0}),
    "fasttext": ("FastText", {"sg": 1}),
    "fasttext-cbow": ("FastText", {"sg": 0}),
}
# Additional fastvec rows, as options of `time_training`.
VARIANTS: dict[str, dict[str, Options]] = {
    "skipgram": {
        "from lists": {"from_lists": True},
        "AVX2": {"level": "avx2"},
        "baseline SIMD": {"level": "baseline"},
        'preset="best"': {"preset": "best"},
    },
    "cbow": {'preset="best"': {"preset": "best"}},
}


class Run(NamedTuple):
    seconds: float
    token_count: int
    peak_bytes: int
    score: float


def time_training(library: str, model: str, corpus: str, options: Options) -> Run:
    """Times the whole call, excluding imports and the construction of token lists."""
    if level := options.pop("level", None):
        os.environ["FASTVEC_SIMD"] = level
    model_class = getattr(importlib.import_module(f"{library}.models"), model)
    if options.pop("from_lists", False):
        with open(corpus, encoding="utf-8") as lines:
            options["sentences"] = [line.split() for line in lines]
    else:
        options["corpus_file"] = corpus
    start = time.perf_counter()
    trained = model_class(**options)
    seconds, peak = time.perf_counter() - start, get_peak_bytes()
    token_count = trained.corpus_total_words * trained.epochs
    return Run(seconds, token_count, peak, compute_score(trained.wv.index_to_key, trained.wv.vectors))


def time_fasttext_program(corpus: str, token_count: int, options: Options) -> Run:
    """Runs fasttext with gensim's settings, timed to its last progress line, which excludes saving."""
    from fastvec import load

    flags = {"lr": 0.025, "t": 0.001, "thread": options["workers"], "epoch": options.get("epochs", 5)}
    with tempfile.TemporaryDirectory() as directory:
        command = ["fasttext", "skipgram", "-input", corpus, "-output", f"{directory}/model"]
        command += [text for name, value in flags.items() for text in (f"-{name}", str(value))]
        start = end = time.perf_counter()
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as program:
            for _ in program.stderr or ():
                end = time.perf_counter()
            peak = os.wait4(program.pid, 0)[2].ru_maxrss * 1024
        vectors = load(f"{directory}/model.vec")
    return Run(end - start, token_count, peak, compute_score(vectors.index_to_key, vectors.vectors))


def run_case(case: str, corpus: str, extra: Options) -> Iterator[tuple[str, Run]]:
    from fastvec._native.simd import AVAILABLE

    model, options = CASES[case][0], CASES[case][1] | extra
    gensim = run_isolated(time_training, "gensim", model, corpus, options).result
    yield "gensim", gensim
    for name, variant in ({"": {}} | VARIANTS.get(case, {})).items():
        if variant.get("level", "baseline") in AVAILABLE:
            yield (
                f"fastvec {name}".strip(),
                run_isolated(time_training, "fastvec", model, corpus, options | variant).result,
            )
    if case == "fasttext" and shutil.which("fasttext"):
        yield "fasttext program", time_fasttext_program(corpus, gensim.token_count, options)


def generate_rows(
    cases: tuple[str, ...], corpus: str, extra: Options, results: Path | None
) -> Iterator[list[str]]:
    for case in cases:
        reference = None
        for system, run in run_case(case, corpus, extra):
            reference = reference or run
            if results:
                with results.open("a") as log:
                    print(json.dumps({"case": case, "system": system, **run._asdict()}), file=log)
            speed, ratio = run.token_count / run.seconds / 1e6, reference.seconds / run.seconds
            figures = f"{run.seconds:.1f} {speed:.2f} {ratio:.1f}× {run.peak_bytes / 1e6:.0f} {run.score:.3f}"
            yield [case, system, *figures.split()]


@click.command()
@click.argument("corpus", type=click.Path(exists=True))
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)))
@click.option("--workers", default=2)
@click.option(
    "--set", "settings", multiple=True, help="An additional argument for all libraries, such as epochs=1."
)
@click.option(
    "--results", type=click.Path(path_type=Path), help="Append the rows here, for benchmarks.chart."
)
def main(
    corpus: str, cases: tuple[str, ...], workers: int, settings: list[str], results: Path | None
) -> None:
    """CORPUS is plain text, which gensim's fastest mode needs. With no CASES, skip-gram runs."""
    extra = {name: ast.literal_eval(value) for name, value in (setting.split("=") for setting in settings)}
    header = ["Case", "System", "Seconds", "M words/s", "Against gensim", "Peak MB", "Score"]
    print_table(header, generate_rows(cases or ("skipgram",), corpus, extra | {"workers": workers}, results))


if __name__ == "__main__":
    main()
