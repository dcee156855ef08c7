import multiprocessing

import numpy as np
import pytest

from fastvec import Corpus


@pytest.fixture(scope="session")
def text_file(tmp_path_factory):
    ranks = (300 ** np.random.default_rng(0).random((1200, 20))).astype(int)
    path = tmp_path_factory.mktemp("scale") / "text.txt"
    path.write_text("".join(" ".join(f"word{rank}" for rank in line) + "\n" for line in ranks))
    return path


@pytest.fixture(scope="session")
def corpus(text_file):
    return Corpus(text_file)


@pytest.fixture
def start_child():
    """Runs a function in a forked child, which costs no imports and does not outlive the test."""
    children = []

    def start_process(function, *arguments):
        children.append(multiprocessing.get_context("fork").Process(target=function, args=arguments))
        children[-1].start()
        return children[-1]

    yield start_process
    for child in children:
        child.kill()
        child.join()
