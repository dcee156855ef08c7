"""Locates the classes that saved files and old pickles name. It is above every layer, unlike `fastvec.io`."""

import importlib
import sys
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType

from fastvec._utils.imports import CLASS_IMPORTERS

# A .fastvec file names a class in this table, never a module to import.
SAVED_CLASS_MODULES = {
    "Corpus": "fastvec.data.corpus",
    "Doc2Vec": "fastvec.models.doc2vec",
    "FastText": "fastvec.models.fasttext",
    "FastTextKeyedVectors": "fastvec.models.keyedvectors",
    "FrozenPhrases": "fastvec.models.phrases",
    "GloVe": "fastvec.models.glove",
    "KeyedVectors": "fastvec.models.keyedvectors",
    "PPMI": "fastvec.models.ppmi",
    "Phrases": "fastvec.models.phrases",
    "SVD": "fastvec.models.svd",
    "SkipThought": "fastvec.integrations.skip_thought",
    "SparseKeyedVectors": "fastvec.models.sparse_vectors",
    "TextOptions": "fastvec.data.text_options",
    "TextPooler": "fastvec.integrations.pooling",
    "TfidfVectorizer": "fastvec.models.tfidf",
    "Vocabulary": "fastvec.data.vocabulary",
    "Word2Vec": "fastvec.models.word2vec",
}


def _import_name(module_name: str, name: str) -> type:
    return getattr(importlib.import_module(module_name), name)


class _MovedModuleFinder:
    """A finder and loader. As the last in `sys.meta_path`, it sees only modules that do not exist."""

    def find_spec(self, fullname: str, path: object, target: object = None) -> ModuleSpec | None:
        if not fullname.startswith("fastvec."):
            return None
        from fastvec.io.migrations import MOVED_NAMES

        if fullname not in MOVED_NAMES:
            return None
        return ModuleSpec(fullname, self, loader_state=MOVED_NAMES[fullname])  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        module = ModuleType(spec.name)
        for name, location in spec.loader_state.items():
            module_name, _, current_name = location.partition(":")
            setattr(module, name, _import_name(module_name, current_name or name))
        return module

    def exec_module(self, module: ModuleType) -> None:
        pass


def register_class_paths() -> None:
    """Imports nothing: a class's module, and Numba or torch with it, is imported when a file names it."""
    for name, module_name in SAVED_CLASS_MODULES.items():
        CLASS_IMPORTERS[name] = partial(_import_name, module_name, name)
    sys.meta_path.append(_MovedModuleFinder())
