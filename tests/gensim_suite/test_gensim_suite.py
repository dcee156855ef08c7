"""gensim's own tests, from its installed package, against fastvec's classes and under the patch.

Each module needs a process of its own. Under the patch, FASTVEC_FULL_GENSIM_SUITE=1 adds the slow tests.
"""

import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

MODULES = [
    "test_datatype",
    "test_doc2vec",
    "test_fasttext",
    "test_keyedvectors",
    "test_phrases",
    "test_word2vec",
]
IS_FULL_RUN = bool(os.environ.get("FASTVEC_FULL_GENSIM_SUITE"))
# All modules that train one of the three models.
PATCHED_MODULES = ["test_doc2vec", "test_fasttext", "test_word2vec"]
PATCHED_MODULES += ["test_similarities", "test_translation_matrix"] * IS_FULL_RUN
# These spend their time in gensim's own code, or repeat another test with other options.
SLOW_TESTS = (
    "dmc or Save or load_old or stand_alone or evaluate or _fromfile or parallel or ns_exp or persistence"
    " or fixedwindowsize or deterministic or dms or dbow_hs or online or ZeroBucket or NativeTraining"
)
pytestmark = pytest.mark.skipif(not find_spec("gensim"), reason="needs gensim")


# Some tests ask for a neighbour's rank after racing threads, and fail now and then in gensim too:
# test_parallel does for about one seed in five here, and one in eight there.
RETRIES = 6


def run_module(plugin, module, directory, *arguments):
    search_path = [str(Path(__file__).parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    return subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--tb=short", "-c", os.devnull, "-p", "no:cacheprovider"]
        + ["-p", plugin, "--pyargs", f"gensim.test.{module}", *arguments],
        cwd=directory,
        env=os.environ
        | {
            "PYTHONPATH": os.pathsep.join(search_path),
            "TMPDIR": str(directory),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        },
        capture_output=True,
        text=True,
    )


def assert_module_passes(plugin, module, directory, *arguments):
    result = run_module(plugin, module, directory, *arguments)
    for _ in range(RETRIES):
        failed = re.findall(r"^(?:FAILED|ERROR) \S*::(\w+)", result.stdout, re.MULTILINE)
        if not 0 < len(failed) <= 2:
            break
        result = run_module(plugin, module, directory, "-k", " or ".join(failed))
    assert result.returncode == 0, result.stdout[-6000:] + result.stderr[-2000:]


@pytest.mark.parametrize("module", MODULES)
def test_gensim_module_passes(module, tmp_path):
    assert_module_passes("gensim_aliases", module, tmp_path)


@pytest.mark.parametrize("module", PATCHED_MODULES)
def test_gensim_module_passes_under_the_patch(module, tmp_path):
    selection = [] if IS_FULL_RUN else ["-k", f"not ({SLOW_TESTS})"]
    assert_module_passes("gensim_patched", module, tmp_path, *selection)
