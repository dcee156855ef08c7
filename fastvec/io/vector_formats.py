"""The names of the vector formats, and the extensions that select them."""

import os
import re
from collections.abc import Iterable

from fastvec._utils.validation import ParameterError, validate_choice
from fastvec.io.paths import PathLike, get_compression, get_display_name, get_extension, validate_writable

FORMAT_BY_EXTENSION = {
    **dict.fromkeys((".fastvec", ".model", ".kv", ""), "fastvec"),
    **dict.fromkeys((".txt", ".vec", ".emb"), "text"),
    **{f".{name}": name for name in ("glove", "csv", "parquet", "npy")},
    ".bin": "binary",
    ".tsv": "projector",
}
FORMATS = (*dict.fromkeys(FORMAT_BY_EXTENSION.values()), "fasttext", "tsv")
KEYS_SUFFIXES = {"projector": ".labels.tsv", "npy": ".keys.txt"}


def get_keys_path(path: PathLike, file_format: str) -> str:
    """Returns "name.labels.tsv" for the projector's "name.tsv", and "name.keys.txt" for "name.npy"."""
    if path == "-":
        raise ValueError(f"the {file_format} format has two files, so it needs a file name")
    name, compression = os.fspath(path), get_compression(path)
    stem = re.sub(r"(?i)\.(tsv|npy)$", "", name[: len(name) - len(compression)])
    return stem + KEYS_SUFFIXES[file_format] + compression


def validate_output(path: PathLike, inputs: Iterable[PathLike] = (), file_format: str | None = None) -> str:
    """Returns the format to write. Raises if it is unknown, or if a file is unwritable or in `inputs`."""
    file_format = file_format or ("text" if path == "-" else FORMAT_BY_EXTENSION.get(get_extension(path)))
    if file_format is None:
        raise ParameterError(
            f"{get_display_name(path)}: vectors are not written as {get_extension(path)}; "
            f"use one of the extensions {' '.join(filter(None, FORMAT_BY_EXTENSION))}"
        )
    validate_writable(path, inputs := list(inputs))
    if validate_choice("file_format", file_format, FORMATS) in KEYS_SUFFIXES:
        validate_writable(get_keys_path(path, file_format), inputs)
    return file_format
