"""A pytest plugin under which gensim's installed tests import fastvec's modules in place of gensim's.

Run one module, with pytest's usual options:
    PYTHONPATH=tests/gensim_suite pytest -p gensim_aliases --pyargs gensim.test.test_keyedvectors
"""

import importlib
import sys
import tomllib
import types
from fnmatch import fnmatchcase
from pathlib import Path

import gensim.models
import pytest

import fastvec.models

ALIASED = ["keyedvectors", "word2vec", "fasttext", "doc2vec", "phrases", "callbacks"]
# A test of these would pass on gensim's own code and prove nothing, so using them fails.
INTERNAL = ["fasttext_inner", "_fasttext_bin", "word2vec_inner", "doc2vec_inner"]
PUBLIC_HASHING = ["compute_ngrams", "compute_ngrams_bytes", "ft_hash_bytes"]  # also in models.fasttext
EXCLUSIONS = tomllib.loads(Path(__file__).with_name("exclusions.toml").read_text())


def create_placeholder(name):
    """Lets a test module import a private name, and fails the tests that use it."""

    def raise_error(*_, **__):
        raise NotImplementedError(f"{name} is internal to gensim")

    return type(name, (), {"__new__": raise_error})


def alias_module(name):
    module = types.ModuleType(f"gensim.models.{name}")

    def get_attribute(attribute):
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        if name == "fasttext_inner" and attribute in PUBLIC_HASHING:
            return getattr(importlib.import_module("fastvec.models.fasttext"), attribute)
        if name in INTERNAL or attribute.startswith("_"):
            return create_placeholder(attribute)
        return getattr(importlib.import_module(f"fastvec.models.{name}"), attribute)

    module.__getattr__ = get_attribute
    sys.modules[module.__name__] = module
    setattr(gensim.models, name, module)


def pytest_configure():
    for name in ALIASED + INTERNAL:
        alias_module(name)
    for name in set(fastvec.models.__all__) & set(vars(gensim.models)):
        delattr(gensim.models, name)
    gensim.models.__getattr__ = fastvec.models.__getattr__


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Drops the excluded tests. An exclusion that matches no test is an error."""
    kept, dropped, used = [], [], set()
    for item in items:
        test = item.nodeid.partition("::")[2]
        matches = {(item.path.stem, p) for p in EXCLUSIONS.get(item.path.stem, {}) if fnmatchcase(test, p)}
        used |= matches
        # test_fasttext imports Word2Vec's test class, which would run a second time.
        is_imported = item.cls is not None and item.cls.__module__ != item.module.__name__
        (dropped if matches or is_imported else kept).append(item)
    listed = {
        (module, p) for module in {item.path.stem for item in items} for p in EXCLUSIONS.get(module, {})
    }
    if listed - used and not any("::" in argument for argument in config.args):
        raise pytest.UsageError(f"exclusions.toml names tests that do not exist: {sorted(listed - used)}")
    config.hook.pytest_deselected(items=dropped)
    items[:] = kept
