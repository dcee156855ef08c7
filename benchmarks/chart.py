"""Draws speed against score: python -m benchmarks.chart RESULTS.jsonl docs/benchmarks/speed.png"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt

MODELS = {"skipgram": "skip-gram", "cbow": "CBOW", "fasttext": "FastText"}
COLOURS = {
    "fastvec": "#0072b2",
    'fastvec preset="best"': "#009e73",
    "gensim": "#d55e00",
    "fasttext program": "#666",
}


def draw_chart(results: Path, output: Path) -> None:
    figure, axes = plt.subplots(figsize=(8, 3.8), layout="constrained")
    runs = [json.loads(line) for line in results.read_text().splitlines()]
    for system, colour in COLOURS.items():
        system_runs = {run["case"]: run for run in runs if run["system"] == system and run["case"] in MODELS}
        points = [(run["seconds"], run["score"]) for run in system_runs.values()]
        if points:
            axes.scatter(*zip(*points, strict=True), 55, colour, label=system)
        for case, point in zip(system_runs, points, strict=True):
            label_offset = -16 if case == "skipgram" else 8  # Keeps adjacent labels from overlapping.
            axes.annotate(
                MODELS[case], point, (0, label_offset), textcoords="offset points", color=colour, ha="center"
            )
    axes.set(xscale="log", xlabel="Seconds from text to vectors (log scale)", ylabel="Score")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(0.14)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(COLOURS), frameon=False)
    figure.savefig(output, dpi=110)


if __name__ == "__main__":
    draw_chart(*map(Path, sys.argv[1:]))
