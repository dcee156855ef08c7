"""Reads gensim 4's saved models as attributes and arrays, without gensim and without running any code."""

import copy
import io
import mmap
import os
import re
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from fastvec._native.codecs.pickles import Call, Global, Parser, are_scalars
from fastvec.io.arrays import MmapMode, convert_to_native, read_npy
from fastvec.io.migrations import State
from fastvec.io.paths import PathOrFile, get_compression, get_display_name
from fastvec.io.state_codec import SCALARS
from fastvec.io.streams import open_read

# Creates fastvec's object from the class name and the attributes of gensim's.
ObjectBuilder = Callable[[str, State], object]

# Each with an attribute that gensim 4 introduced.
CLASSES = {
    "gensim.models.doc2vec.Doc2Vec": "wv",
    "gensim.models.fasttext.FastText": "wv",
    "gensim.models.fasttext.FastTextKeyedVectors": "index_to_key",
    "gensim.models.keyedvectors.KeyedVectors": "index_to_key",
    "gensim.models.phrases.FrozenPhrases": "connector_words",
    "gensim.models.phrases.Phrases": "connector_words",
    "gensim.models.word2vec.Word2Vec": "wv",
}
# The attributes that gensim 4 sets, by class name suffix. Any other is the user's.
ATTRIBUTES = {
    "Vectors": """bucket buckets_word compatible_hash expandos index_to_key key_to_index mapfile_path max_n
        min_n next_index norms vector_size vectors vectors_lockf vectors_ngrams vectors_ngrams_lockf
        vectors_vocab vectors_vocab_lockf""",
    "Phrases": """connector_words corpus_word_count delimiter max_vocab_size min_count min_reduce phrasegrams
        progress_per scoring threshold vocab""",
    "": """alpha batch_words callbacks cbow_mean comment compute_loss corpus_count corpus_total_words
        cum_table dbow_words dm_concat dm_tag_count dv effective_min_count epochs hashfxn hs layer1_size
        lifecycle_events max_final_vocab max_vocab_size min_alpha min_alpha_yet_reached min_count negative
        ns_exponent null_word raw_vocab running_training_loss sample seed sg shrink_windows sorted_vocab
        syn1 syn1neg total_train_time train_count vector_size window word_ngrams workers wv""",
}
# Bookkeeping of gensim's `save`, method stubs, and a random state that `seed` determines.
IGNORED_ATTRIBUTES = (
    "__numpys", "__scipys", "__ignoreds", "__recursive_saveloads", "load", "load_fasttext_format", "random",
)  # fmt: skip
DEFAULT_FUNCTIONS = (("hashfxn", "builtins.hash"), ("hashfxn", "__builtin__.hash"))
TOO_OLD = "it was saved by gensim before version 4; load it in gensim 4 and save it again"
OLD_CLASS = re.compile(
    r"gensim\.models\.((deprecated|wrappers)\..*|keyedvectors\.\w+Vectors|phrases\.Phraser)"
)
PLAIN_DTYPE = re.compile(r"[<>|=]?([biuf][1248]|O[48]?|[SU][0-9]{1,5})")
MAX_EXPANSION = 16  # Of the pickle's size, through references to one buffer from many objects.


class UnsupportedTypeError(ValueError):
    """The argument is the name of a type that only running the pickle's code could rebuild."""


def _get_class_path(node: object) -> str:
    if not isinstance(node, Call) or not isinstance(node.function, Global):
        return ""
    return node.function.path.replace("numpy.core.", "numpy._core.").replace("__builtin__", "builtins")


def _parse_dtype(node: Call) -> np.dtype:
    code = node.state[1] + node.arguments[0]
    if not PLAIN_DTYPE.fullmatch(code):
        raise UnsupportedTypeError(f"numpy.dtype({code[:20]!r})")
    return np.dtype(code)


def _build_model(class_path: str, state: State, build_object: ObjectBuilder) -> object:
    class_name = class_path.rpartition(".")[2]
    known = next(names.split() for suffix, names in ATTRIBUTES.items() if class_name.endswith(suffix))
    model = build_object(class_name, {name: state[name] for name in known if name in state})
    for name in state:
        if name in known:
            continue
        if name in dir(model):
            warnings.warn(
                f"attribute {name!r} was not loaded: fastvec's {class_name} reserves it", stacklevel=2
            )
        else:
            setattr(model, name, state[name])
    return model


class _NodeConverter:
    """Converts the nodes of a parsed pickle to values. `mmap_mode` applies to the .npy files beside it."""

    def __init__(self, path: PathOrFile, size: int, mmap_mode: MmapMode | None, build: ObjectBuilder) -> None:
        self.path, self.mmap_mode, self.build_object = path, mmap_mode, build
        self.converted: dict[int, object] = {}  # By node identity, so shared nodes stay shared.
        self.remaining_bytes = MAX_EXPANSION * size + (1 << 20)

    def convert_node(self, node: object, attribute_path: str = "") -> Any:
        """`attribute_path`, such as ".wv", is the infix in the names of a nested model's array files."""
        if type(node) in SCALARS or type(node) is bytes:
            return node
        if id(node) not in self.converted:
            self.converted[id(node)] = UnsupportedTypeError("a reference cycle")
            try:
                if isinstance(node, Call):
                    value = self._convert_call(node, attribute_path)
                else:
                    value = self._convert_builtin(node)
            except UnsupportedTypeError as error:
                value = error
            self.converted[id(node)] = value
        if isinstance(value := self.converted[id(node)], UnsupportedTypeError):
            raise value
        return value

    def _convert_builtin(self, node: Any) -> object:
        if isinstance(node, Global):
            raise UnsupportedTypeError(node.path[:80])
        if isinstance(node, memoryview):
            return node.tobytes()
        if not isinstance(node, dict):
            return node if are_scalars(node) else type(node)(map(self.convert_node, node))
        if are_scalars(node) and are_scalars(node.values()):
            return node
        return {self.convert_node(key): self.convert_node(value) for key, value in node.items()}

    def _reserve_bytes(self, size: int) -> None:
        self.remaining_bytes -= size
        if self.remaining_bytes < 0:
            raise ValueError(f"it expands to more than {MAX_EXPANSION} times its size")

    def _convert_array(
        self, node: object, dtype: np.dtype, shape: tuple[int, ...], is_fortran: bool
    ) -> np.ndarray:
        data = node if isinstance(node, memoryview) else self.convert_node(node)
        self._reserve_bytes(len(data))
        if dtype.hasobject:
            flat = np.fromiter(data, object)
        else:
            flat = np.frombuffer(data.encode("latin-1") if isinstance(data, str) else data, dtype)
            flat = np.require(flat, requirements=["A", "W"])
        return convert_to_native(flat.reshape(shape, order="F" if is_fortran else "C"))

    def _convert_call(self, node: Call, attribute_path: str) -> object:
        match class_path := _get_class_path(node):
            case "numpy._core.multiarray._reconstruct":
                shape, dtype, is_fortran, data = node.state[-4:]
                return self._convert_array(data, _parse_dtype(dtype), shape, is_fortran)
            case "numpy._core.numeric._frombuffer":
                data, dtype, shape, order = node.arguments[:4]
                return self._convert_array(data, _parse_dtype(dtype), shape, order == "F")
            case "numpy._core.multiarray.scalar":
                return self._convert_array(
                    node.arguments[1], _parse_dtype(node.arguments[0]), (), False
                ).item()
            case "_codecs.encode":  # How protocol 2 stores bytes.
                self._reserve_bytes(len(node.arguments[0]))
                return node.arguments[0].encode("latin-1")
            case "builtins.bytes":
                return b""
            case "collections.defaultdict" | "collections.OrderedDict":
                return self.convert_node(node.items)
            case "collections.Counter":
                return self.convert_node(node.arguments[0])
            case "builtins.set" | "builtins.frozenset" if are_scalars(
                items := self.convert_node(node.arguments[0])
            ):
                self._reserve_bytes(len(items))
                return set(items)
        if class_path in CLASSES:
            return self._convert_model(node, attribute_path)
        if OLD_CLASS.fullmatch(class_path):
            raise ValueError(TOO_OLD)
        raise UnsupportedTypeError(class_path[:80] or "object")

    def _convert_model(self, node: Call, attribute_path: str) -> object:
        if CLASSES[_get_class_path(node)] not in node.state:
            raise ValueError(TOO_OLD)
        state: State = {}
        unreadable = dict.fromkeys(node.state.get("__scipys", ()), "scipy.sparse")
        for name, value in node.state.items():
            if isinstance(value, Global) and (name == "scoring" or (name, value.path) in DEFAULT_FUNCTIONS):
                state[name] = value.path
            elif name not in IGNORED_ATTRIBUTES:
                try:
                    state[name] = self.convert_node(value, f"{attribute_path}.{name}")
                except UnsupportedTypeError as error:
                    unreadable[name] = str(error)
        for name, type_name in unreadable.items():
            reason = f"attribute {name!r} contains {type_name}, which the pickle parser does not support"
            if name in ("index_to_key", "key_to_index", "expandos", "vocab", "raw_vocab", "wv", "dv"):
                raise ValueError(f"{reason}; load the file with gensim and pass the result to from_gensim")
            warnings.warn(f"{get_display_name(self.path)}: {reason}; it was not loaded", stacklevel=2)
        for name in node.state.get("__numpys", ()):
            if state.get(name) is None:
                state[name] = self._read_external_array(f"{attribute_path}.{name}")
        return _build_model(_get_class_path(node), state, self.build_object)

    def _read_external_array(self, attribute_path: str) -> np.ndarray:
        if not isinstance(self.path, str | os.PathLike) or not re.fullmatch(r"(\.\w+)+", attribute_path):
            raise ValueError(
                f"its array {attribute_path[1:40]!r} is in another file; open the model by its path"
            )
        stem = os.fspath(self.path) + attribute_path
        if get_compression(self.path) not in (".gz", ".bz2"):
            with open_read(f"{stem}.npy") as stream:
                return read_npy(stream, self.mmap_mode)
        import zipfile

        with open_read(f"{stem}.npz") as stream:
            try:
                with zipfile.ZipFile(stream) as archive, archive.open("val.npy") as member:
                    return read_npy(open_read(member))
            except (zipfile.BadZipFile, OSError, RuntimeError) as error:
                raise ValueError(f"{stream.name} is corrupt: {error}") from error


def read_pickle(
    stream: io.BufferedReader, path: PathOrFile, mmap_mode: MmapMode | None, build_object: ObjectBuilder
) -> object:
    data = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) if stream.seekable() else stream.read()
    root = Parser(data).parse()
    if (class_path := _get_class_path(root)) not in CLASSES and not OLD_CLASS.fullmatch(class_path):
        raise ValueError(
            f"it is a pickle of {class_path[:80] or 'plain data'}, and only gensim's models are loaded"
        )
    return _NodeConverter(path, len(data), mmap_mode, build_object).convert_node(root)


def convert_object(model: object, build_object: ObjectBuilder) -> object:
    """A copy of one of gensim's objects in memory."""
    class_paths = (f"{base.__module__}.{base.__name__}" for base in type(model).__mro__)
    class_path = next((path for path in class_paths if path in CLASSES), None)
    if class_path is None:
        raise TypeError(f"expected one of gensim's models or vectors, not {type(model).__name__}")
    state: State = {}
    for name, value in vars(model).items():
        if name in ("wv", "dv"):
            state[name] = convert_object(value, build_object)
        elif isinstance(value, np.ndarray):
            state[name] = np.array(value, order="C")
        elif name == "expandos":
            state[name] = {attribute: np.array(values) for attribute, values in value.items()}
        elif name not in IGNORED_ATTRIBUTES:
            state[name] = copy.copy(value) if isinstance(value, list | dict | set) else value
    return _build_model(class_path, state, build_object)
