import signal
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data():
    directory = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("needs ../shared/data")
    return directory


@pytest.fixture(scope="session")
def gensim():
    """Skips the test where gensim is not installed. It has no wheel for Python 3.14."""
    return pytest.importorskip("gensim")


@pytest.fixture(scope="session", autouse=True)
def empty_data_directory(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FASTVEC_DATA", str(tmp_path_factory.mktemp("no-data")))
        yield


# A run started in the background inherits an ignored SIGINT, and would pass that to the tests of Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)
