"""A pytest plugin under which gensim's installed tests run with `fastvec.patch_gensim()` in effect."""

import fastvec


def pytest_configure():
    fastvec.patch_gensim()


def pytest_collection_modifyitems(items):
    """test_fasttext imports Word2Vec's test class, which would run a second time."""
    items[:] = [item for item in items if item.cls is None or item.cls.__module__ == item.module.__name__]


def pytest_collection_finish():
    """Without the patch, every test would pass and prove nothing."""
    from gensim.models import Word2Vec

    assert hasattr(Word2Vec.train, "__wrapped__")
