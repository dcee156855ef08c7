"""Saves and loads objects as one safetensors file, from which no code is ever run."""

import dataclasses
import inspect
import io
import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Self

from fastvec._utils.imports import CLASS_IMPORTERS
from fastvec._utils.validation import validate_choice
from fastvec.io.arrays import MmapMode
from fastvec.io.atomic import atomic_write
from fastvec.io.gensim_pickle import convert_object, read_pickle
from fastvec.io.migrations import ATTRIBUTES_VERSION, FORMAT_VERSION, State, migrate_state
from fastvec.io.paths import PathOrFile, get_display_name
from fastvec.io.state_codec import StateEncoder, decode_state
from fastvec.io.streams import open_read
from fastvec.io.tensors import MMAP_ACCESS, is_tensor_file, read_tensors, write_tensors

PICKLE_VERSION_KEY = "fastvec format version"
USER_ATTRIBUTES_KEY = "user_attributes"
CHECKPOINT_FORMAT = "fastvec checkpoint"


class WrongModelError(ValueError, AttributeError):
    """The file holds an object of another class. gensim raises AttributeError for this."""


class _ClassOnlyMethod(classmethod):
    """Refuses `model.load(path)`, which would appear to work and leave `model` unchanged."""

    def __get__(self, instance, owner=None):  # type: ignore[no-untyped-def]
        if instance is not None and not isinstance(instance, type):
            raise AttributeError(
                f"load returns a new object; call it as {type(instance).__name__}.load(path)"
            )
        return super().__get__(instance, owner)


class Serializable:
    """Derives `save`, `load`, pickling and copying from `to_state_dict` and `from_state_dict`."""

    def to_state_dict(self, include_code: bool = False) -> State:
        """Return the named fields that define the object.

        Parameters
        ----------
        include_code : bool, default False
            True for a pickle or a copy, whose state may also hold the user's functions and objects.

        Returns
        -------
        dict
            JSON values, arrays, lists, tuples, sets, dicts and other `Serializable` objects.
        """
        raise NotImplementedError

    @classmethod
    def from_state_dict(cls, state: State) -> Self:
        """Create an object from the result of `to_state_dict`.

        Parameters
        ----------
        state : dict
            The fields. An absent optional field takes its default.

        Returns
        -------
        Self

        Raises
        ------
        ValueError
            If the fields are inconsistent, as those of a corrupt file can be.
        """
        raise NotImplementedError

    @classmethod
    def _from_gensim_state(cls, state: State) -> Self:
        """From the attributes of gensim's class of the same name, with `wv` and `dv` already converted."""
        raise ValueError(f"gensim's {cls.__name__} cannot be converted")

    def _get_user_attributes(self) -> State:
        """The instance attributes that no fastvec class declares with an annotation."""
        declared = {
            name
            for base in type(self).__mro__
            if base.__module__.startswith("fastvec.")
            for name, annotation in inspect.get_annotations(base).items()
            if not isinstance(annotation, dataclasses.InitVar)
        }
        return {name: value for name, value in vars(self).items() if name not in declared}

    def __getstate__(self) -> State:
        return {
            PICKLE_VERSION_KEY: FORMAT_VERSION,
            "state": self.to_state_dict(include_code=True),
            "attributes": self._get_user_attributes(),
        }

    def __setstate__(self, pickled: State) -> None:
        version = pickled.get(PICKLE_VERSION_KEY, ATTRIBUTES_VERSION)
        source = pickled["state"] if version else dict(pickled)
        state = migrate_state(str(get_serialized_name(type(self))), source, version)
        vars(self).update(vars(self.from_state_dict(state)))
        # The migration of a version-0 pickle pops the attributes that it knows; the others are the user's.
        vars(self).update(pickled["attributes"] if version else source)

    def save(
        self, fname_or_handle: PathOrFile, separately: object = None, sep_limit: int | None = None
    ) -> None:
        """Write the object to one `.fastvec` file, atomically.

        Parameters
        ----------
        fname_or_handle : str, path-like or binary file
            A path, a URL, "-" for standard output, or an open file. A name that ends in `.gz`, `.bz2`,
            `.xz` or `.zst` is compressed.
        separately, sep_limit : optional
            Accepted for compatibility with gensim, and ignored: `load` can memory-map every array.

        Raises
        ------
        TypeError
            If an attribute is not data, such as a function. Use `pickle` for such an object.
        ValueError
            If the object is inconsistent, so that `load` would refuse the file.
        OSError
            If the file cannot be written. An existing local file is left unchanged.
        """
        encoder = StateEncoder(_describe_object)
        tree = json.dumps(encoder.encode_value(self), separators=(",", ":"))
        metadata = {"format": "fastvec", "version": str(FORMAT_VERSION), "state": tree}
        with atomic_write(fname_or_handle) as stream:
            write_tensors(stream, encoder.arrays, metadata)

    @classmethod
    def load(cls, fname: PathOrFile, mmap: MmapMode | None = None) -> Self:
        """Load a file that `save`, or gensim 4's `save`, wrote. No code in the file is run.

        Parameters
        ----------
        fname : str, path-like or binary file
            A path, a URL, "-" for standard input, or an open file.
        mmap : {None, "r", "c", "r+"}, default None
            Memory-map the arrays of an uncompressed local file: read-only, copy-on-write, or writable.

        Returns
        -------
        Self
            The saved object. `KeyedVectors.load` of a model's file returns the model's word vectors.

        Raises
        ------
        ValueError
            If the file is corrupt, has a newer format version, or holds another class.
        OSError
            If the file cannot be read, or cannot be memory-mapped.
        """
        with open_read(fname) as stream:
            return cls._require_instance(read_serialized(stream, fname, mmap, cls), get_display_name(fname))

    if not TYPE_CHECKING:
        load = _ClassOnlyMethod(load.__func__)

    @classmethod
    def from_gensim(cls, model: object) -> Self:
        """Copy one of gensim 4's objects.

        Parameters
        ----------
        model : object
            gensim's `KeyedVectors`, `Word2Vec`, `FastText`, `Doc2Vec`, `Phrases` or `FrozenPhrases`.

        Returns
        -------
        Self
            A copy that shares no array with `model`, and has the attributes that the user set on it.

        Raises
        ------
        TypeError
            If `model` is none of these.
        ValueError
            If `model` corresponds to another fastvec class.
        """
        return cls._require_instance(convert_object(model, partial(_build_from_gensim, cls)), "the object")

    @classmethod
    def _require_instance(cls, loaded: object, source: str) -> Self:
        is_vectors_class = get_serialized_name(cls) == "KeyedVectors"
        instance = getattr(loaded, "wv", loaded) if is_vectors_class else loaded
        if not isinstance(instance, cls):
            name = type(loaded).__name__
            raise WrongModelError(
                f"{source} holds a {name}, not a {cls.__name__}; use {name} or fastvec.load"
            )
        return instance


def get_serialized_name(cls: type) -> str | None:
    """The name of the nearest saved fastvec class among the ancestors, so a user's subclass can be saved."""
    names = (base.__name__ for base in cls.__mro__ if base.__module__.startswith("fastvec."))
    return next((name for name in names if name in CLASS_IMPORTERS), None)


def _describe_object(value: object) -> tuple[str, State]:
    if not isinstance(value, Serializable):
        raise TypeError(f"a file holds data only, and a {type(value).__name__} is not data")
    state = value.to_state_dict()
    if "attributes" not in state and (attributes := _collect_data_attributes(value)):
        state = state | {USER_ATTRIBUTES_KEY: attributes}
    return str(get_serialized_name(type(value))), state


def _reject_object(value: object) -> tuple[str, State]:
    raise TypeError(f"a {type(value).__name__} is not data")


def _collect_data_attributes(instance: Serializable) -> State:
    """The user's public attributes, for a class whose state has no `attributes` field."""
    attributes: State = {}
    for name, value in instance._get_user_attributes().items():
        if not name.startswith("_") and not hasattr(type(instance), name):
            try:
                StateEncoder(_reject_object).encode_value(value, name)
                attributes[name] = value
            except TypeError as error:
                warnings.warn(f"{error}; the file omits this attribute", stacklevel=2)
    return attributes


def _resolve_class(name: str, expected_class: type[Serializable]) -> type[Serializable]:
    if name == get_serialized_name(expected_class):
        return expected_class
    if name not in CLASS_IMPORTERS:
        raise ValueError(f"it holds the class {name!r}, which this version of fastvec does not have")
    return CLASS_IMPORTERS[name]()


def _build_from_gensim(expected_class: type[Serializable], name: str, state: State) -> Serializable:
    return _resolve_class(name, expected_class)._from_gensim_state(state)


def is_serialized(start: bytes) -> bool:
    """Whether a file with these first bytes is a safetensors file, or a pickle of protocol 2 to 5."""
    return is_tensor_file(start) or (start[:1] == b"\x80" and b"\x02" <= start[1:2] <= b"\x05")


@contextmanager
def wrap_load_errors(name: str) -> Iterator[None]:
    """A corrupt file can hold any value in any field, so each resulting error becomes a ValueError."""
    try:
        yield
    except EOFError as error:
        raise ValueError(f"{name} is truncated: {error}") from error
    except (json.JSONDecodeError, UnicodeError) as error:
        raise ValueError(f"{name} is corrupt: {error}") from error
    except ValueError as error:
        raise ValueError(f"cannot load {name}: {error}") from error
    except (LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError(f"{name} is corrupt ({type(error).__name__}: {error})") from error


def read_serialized(
    stream: io.BufferedReader,
    path: PathOrFile,
    mmap: MmapMode | None = None,
    expected_class: type[Serializable] = Serializable,
) -> object:
    """The object in an open fastvec or gensim file. `expected_class` replaces the class it derives from."""
    name, start = get_display_name(path), stream.peek(16)
    if not is_serialized(start):
        raise ValueError(f"{name} was not written by save(); fastvec.load opens vector files of every format")
    if validate_choice("mmap", mmap, [None, *MMAP_ACCESS]) and not stream.seekable():
        raise OSError(f"mmap needs an uncompressed local file, and {name} is not one")
    with wrap_load_errors(name):
        if not is_tensor_file(start):
            return read_pickle(stream, path, mmap, partial(_build_from_gensim, expected_class))
        arrays, metadata = read_tensors(stream, mmap)
        if metadata.get("format") == CHECKPOINT_FORMAT:
            raise ValueError("it is a checkpoint; repeat the training call that wrote it to get the model")
        if metadata.get("format") != "fastvec":
            raise ValueError("it is a safetensors file that fastvec did not write")
        if not 1 <= (version := int(metadata["version"])) <= FORMAT_VERSION:
            raise ValueError(f"it has format version {version}; upgrade fastvec to read it")

        def build_object(class_name: str, state: State) -> Serializable:
            cls, attributes = _resolve_class(class_name, expected_class), state.pop(USER_ATTRIBUTES_KEY, {})
            instance = cls.from_state_dict(migrate_state(class_name, state, version))
            vars(instance).update(
                {name: attributes[name] for name in attributes if name not in dir(instance)}
            )
            return instance

        loaded = decode_state(json.loads(metadata["state"]), arrays, build_object)
        if not isinstance(loaded, Serializable):
            raise ValueError("it holds no model")
        return loaded
