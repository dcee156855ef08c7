"""`fastvec info`"""

import json
import os
from collections.abc import Sized

import click

from fastvec.cli.output import json_option, print_json, print_table
from fastvec.data.text_options import TextOptions
from fastvec.io.migrations import State
from fastvec.io.paths import expand_path, get_display_name, is_url
from fastvec.io.serialization import CHECKPOINT_FORMAT, Serializable, is_serialized, wrap_load_errors
from fastvec.io.streams import open_read
from fastvec.io.tensors import is_tensor_file, read_header
from fastvec.models.keyedvectors import KeyedVectors
from fastvec.models.loading import detect_file_kind, load
from fastvec.models.size_budget import get_ngram_rows
from fastvec.training.checkpoint import read_checkpoint
from fastvec.vectors.protocols import Matrix, is_sparse

# Each label's size is the length of the attribute, where the object has it.
SIZE_ATTRIBUTES = {
    "keys": "wv", "documents": "dv", "tokens": "ids", "types": "vocabulary", "terms": "vocabulary_",
    "candidates": "vocab", "phrases": "phrasegrams",
}  # fmt: skip
OPTIONAL_ARRAYS = ("vectors_vocab", "vectors_ngrams", "ngram_buckets")


def _select_scalars(state: State) -> State:
    return {name: value for name, value in state.items() if isinstance(value, str | int | float | None)}


def _describe_text_options(options: TextOptions | None) -> State | None:
    if options is None:
        return None
    tokenize = options.tokenize if isinstance(options.tokenize, str) else "a function, which is not saved"
    return {
        "tokenize": tokenize,
        "phrases": [len(getattr(model, "phrasegrams", ())) for model in options.phrases],
    }


def describe_storage(vectors: KeyedVectors) -> State:
    """Returns the shape of `vectors`, and the encoding of its rows and of its n-grams' rows."""

    def format_encoding(matrix: Matrix) -> str:
        encoding = getattr(matrix, "method", str(matrix.dtype))
        if is_sparse(matrix):
            return f"sparse {encoding}"
        return f"pq, {matrix.codes.shape[1]} bytes per row" if encoding == "pq" else encoding

    fields: State = {"keys": len(vectors), "vector_size": vectors.vector_size}
    fields |= {"storage": format_encoding(vectors.vectors)}
    if (ngrams := get_ngram_rows(vectors)) is not None:
        fields |= {"ngrams": len(ngrams), "ngram_storage": format_encoding(ngrams)}
    return fields


def _describe_object(loaded: Serializable) -> State:
    attributes = {label: getattr(loaded, name, None) for label, name in SIZE_ATTRIBUTES.items()}
    sizes: State = {label: len(value) for label, value in attributes.items() if isinstance(value, Sized)}
    state, wv = loaded.to_state_dict(), attributes["keys"]
    options = _select_scalars(state.get("config") or state.get("options") or state)
    options.pop("tokenize" if "config" in state else "text_options", None)  # The text options supersede it.
    options = {name: value for name, value in options.items() if name not in OPTIONAL_ARRAYS}
    if wv is not None:
        sizes |= describe_storage(wv) | {"dtype": str(wv.vectors.dtype)}
        options |= {name: getattr(wv, name) for name in ("min_n", "max_n", "bucket") if hasattr(wv, name)}
    text_options = _describe_text_options(
        getattr(loaded, "text_options", None) or getattr(wv, "text_options", None)
    )
    return {"kind": type(loaded).__name__, **sizes, "text_options": text_options, "options": options}


def _describe_checkpoint(path: str) -> State:
    checkpoint = read_checkpoint(path)
    key_count, vector_size = checkpoint.matrices["inputs"].shape
    progress = {"completed_steps": checkpoint.position.step, "finished": checkpoint.position.is_finished}
    options = _select_scalars(checkpoint.identity)
    return {
        "kind": "checkpoint",
        "keys": key_count,
        "vector_size": vector_size,
        **progress,
        "options": options,
    }


def describe_file(path: str, keys: str | None = None) -> State:
    if (
        not is_url(path)
        and (path == "-" or os.path.exists(expand_path(path)))
        and not os.path.isfile(expand_path(path))
    ):
        raise ValueError(f"{get_display_name(path)} is not a regular file")
    with open_read(path) as stream, wrap_load_errors(get_display_name(path)):
        start, can_map = stream.peek(16), stream.seekable()
        kind = detect_file_kind(stream, keys is not None).removeprefix("a ")
        metadata = read_header(stream).get("__metadata__", {}) if is_tensor_file(start) else {}
    if metadata.get("format") == CHECKPOINT_FORMAT:
        contents = _describe_checkpoint(path)
    else:
        contents = _describe_object(
            load(path, keys=keys, mmap="r" if can_map and is_serialized(start) else None)
        )
    return {
        "kind": contents["kind"],
        "format": metadata.get("format") or ("gensim" if is_serialized(start) else kind),
        "format_version": int(metadata["version"]) if metadata else None,
        "bytes": None if is_url(path) else os.path.getsize(expand_path(path)),
    } | contents


@click.command("info")
@click.argument("path", metavar="FILE")
@click.option(
    "--keys", metavar="FILE", help="The keys of a matrix that has none, such as a projector's labels."
)
@json_option
def print_file_info(path: str, keys: str | None, as_json: bool) -> None:
    """Show the kind, size, storage, options, text options and format version of a file."""
    info = describe_file(path, keys)
    if as_json:
        print_json(info)
        return
    for name in ("text_options", "options"):
        info |= {f"{name}.{field}": value for field, value in (info.pop(name, None) or {}).items()}
    print_table(
        ["field", "value"],
        [[name, value if isinstance(value, str) else json.dumps(value)] for name, value in info.items()],
    )
