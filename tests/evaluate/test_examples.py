import re
import runpy
from pathlib import Path

import numpy as np
import pytest

from fastvec.integrations.torch_cpu import limit_torch_threads


@pytest.fixture
def example_runner(capsys):
    def run_example(name, *arguments):
        runpy.run_path(Path(__file__).parents[2] / "examples" / name)["main"](list(map(str, arguments)))
        return capsys.readouterr().out

    return run_example


def parse_percentages(output):
    return [float(number) for number in re.findall(r"([\d.]+)%", output)]


def test_graph_walks_recover_the_communities(example_runner):
    assert parse_percentages(example_runner("graph_walks.py", "--nodes", 120, "--communities", 4))[0] > 90


def test_window_size_separates_slots_from_topics(example_runner, write_file):
    """Each line has one topic, and each of its words is between the markers of its slot."""
    random = np.random.default_rng(0)
    lines = [
        " ".join(f"a{slot} b{slot} t{topic}s{slot} c{slot} d{slot}" for slot in random.integers(8, size=8))
        for topic in random.integers(8, size=1500)
    ]
    narrow, wide = example_runner(
        "window_size.py", write_file("\n".join(lines)), "t0s0", "--epochs", 3
    ).splitlines()
    assert re.fullmatch(r"t0s0, window 2:( t\ds0| [a-d]0){6}", narrow)
    assert re.fullmatch(r"t0s0, window 10:( t0s\d){6}", wide)


def test_sentence_cnn_learns_with_each_kind_of_vectors(example_runner, write_file, random_vectors, tmp_path):
    pytest.importorskip("torch")
    random_vectors(["good", "bad", *"abcdef"], size=16).save_word2vec_format(tmp_path / "v.txt")
    filler = np.random.default_rng(0).choice(list("abcdefg"), (300, 2, 4))
    lines = [
        f"{word}\t{a} {b} {word} {c} {d}"
        for filler_pair in filler
        for word, (a, b, c, d) in zip(["good", "bad"], filler_pair, strict=True)
    ]
    with limit_torch_threads(1):  # Its threads spin, which is slow on a busy machine.
        output = example_runner(
            "sentence_cnn.py", tmp_path / "v.txt", write_file("\n".join(lines)), "--epochs", 3
        )
    assert len(parse_percentages(output)) == 3 and min(parse_percentages(output)) > 90
