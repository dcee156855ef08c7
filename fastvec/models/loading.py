"""Loading a file of any format by its content, and saving in the format that its extension selects."""

import io
import os
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Protocol

import numpy as np

from fastvec._utils.validation import ParameterError, validate_int
from fastvec.io.arrays import MmapMode
from fastvec.io.facebook import is_facebook, read_facebook
from fastvec.io.paths import PathLike, PathOrFile, expand_path, get_display_name, is_url
from fastvec.io.serialization import is_serialized, read_serialized
from fastvec.io.streams import open_read
from fastvec.io.vector_formats import get_keys_path, validate_output
from fastvec.io.word2vec import read_word2vec
from fastvec.models.keyedvectors import FastTextKeyedVectors, KeyedVectors
from fastvec.vectors.key_index import convert_keys
from fastvec.vectors.protocols import is_sparse

OPTIONS_BY_KIND = {
    "a saved model": {"mmap"},
    "a fastText model": {"encoding", "unicode_errors"},
    "a Parquet table": {"columns", "key_type"},
    "a matrix": {"keys", "header", "columns", "encoding", "key_type"},
    "a vector file": {"header", "columns", "encoding", "unicode_errors", "key_type"},
}


class HasVectors(Protocol):
    """A model, or a `KeyedVectors`, whose `wv` is itself."""

    @property
    def wv(self) -> KeyedVectors: ...

    def save(self, fname_or_handle: PathOrFile, /) -> None: ...


def detect_file_kind(stream: io.BufferedReader, has_keys_file: bool = False) -> str:
    if is_serialized(start := stream.peek(16)):
        return "a saved model"
    if start.startswith(b"PAR1\x15"):
        return "a Parquet table"
    if is_facebook(start):
        return "a fastText model"
    return "a matrix" if has_keys_file or start.startswith(np.lib.format.MAGIC_PREFIX) else "a vector file"


def load(
    path: PathOrFile,
    *,
    limit: int | None = None,
    mmap: MmapMode | None = None,
    encoding: str | None = None,
    unicode_errors: str | None = None,
    header: bool | None = None,
    columns: Sequence[str | int] | str | int | None = None,
    keys: PathLike | None = None,
    key_type: Callable[[str], Hashable] | None = None,
) -> KeyedVectors | Any:
    """Loads a model or vector file, whose format is detected from its content. No code in it is run.

    Parameters
    ----------
    path : path, URL or binary file
        A file saved by fastvec or gensim 4; word2vec text or binary; GloVe; fastText's .bin; CSV, TSV or
        Parquet; or a matrix with a keys file. "-" is standard input.
    limit : int, optional
        Return only the first `limit` vectors, also from a model.
    mmap : {"r", "c", "r+"}, optional
        Memory-map the arrays of a saved model: read-only, copy-on-write or writable.
    encoding : str, optional
        The encoding of the keys; UTF-8 by default.
    unicode_errors : str, optional
        The handler for undecodable keys, as in `bytes.decode`.
    header : bool, optional
        Whether the table, or the keys file, has a header row. By default it is detected, and an ambiguous
        first row is an error.
    columns : sequence of str or int, optional
        The key column and then the value columns, by heading or by number from 1. With only the key
        column, the values are the numbered columns (x0, x1, ...), or else all other numeric columns.
        With `keys`, the column of that file.
    keys : path, optional
        The keys of a matrix in .npy or whitespace-separated text: a key on each line, a table, or a .npy
        array. For "name.npy" the default is "name.keys.txt".
    key_type : callable, optional
        Converts the text of each key; for example `int`, for node ids.

    Returns
    -------
    KeyedVectors or model
        A saved object has its original class; for a static type, call that class's `load`. A fastText
        model gives `FastTextKeyedVectors`, and all other formats give `KeyedVectors`.

    Raises
    ------
    ValueError
        If the file is invalid or ambiguous, or an option does not apply to its format.
    """
    limit, name = None if limit is None else validate_int("limit", limit, 0), get_display_name(path)
    options = {
        "mmap": mmap, "encoding": encoding, "unicode_errors": unicode_errors, "header": header,
        "columns": columns, "keys": keys, "key_type": key_type,
    }  # fmt: skip
    encoding, columns = encoding or "utf-8", [columns] if isinstance(columns, str | int) else columns
    with open_read(path) as stream:
        kind = detect_file_kind(stream, keys is not None)
        for option in options.keys() - OPTIONS_BY_KIND[kind]:
            if options[option] is not None:
                hint = "; convert it to a .fastvec file first" if option == "mmap" else ""
                raise ParameterError(f"{option} does not apply to {name}, which is {kind}{hint}", option)
        if kind == "a saved model":
            return _truncate_vectors(read_serialized(stream, path, mmap), limit, name)
        if kind == "a fastText model":
            model = read_facebook(stream, name, encoding, unicode_errors, with_output=False)
            return _truncate_vectors(FastTextKeyedVectors.from_facebook(model), limit, name)
        if kind == "a Parquet table":
            from fastvec.io.vector_tables import read_parquet  # On first use, for a shorter start-up.

            table = read_parquet(stream, name, columns, limit)
        elif kind == "a matrix":
            from fastvec.io.vector_tables import read_keyed_matrix, read_keys

            key_list = read_keys(keys or _find_keys_file(path), header, columns, encoding)
            table = read_keyed_matrix(stream, name, key_list, limit)
        else:
            table = read_word2vec(
                stream,
                name,
                limit=limit,
                encoding=encoding,
                errors=unicode_errors,
                header=header,
                columns=columns,
            )
    if key_type is not None:
        converted_keys = convert_keys(list(map(str, table.keys)), key_type)
        return KeyedVectors._from_ranked_rows(converted_keys, table.vectors)
    return KeyedVectors._from_ranked_rows(table.keys, table.vectors, table.key_to_index)


def _find_keys_file(path: PathOrFile) -> str:
    if isinstance(path, str | os.PathLike) and path != "-":
        keys_path = get_keys_path(path, "npy")
        if is_url(keys_path) or os.path.exists(expand_path(keys_path)):
            return keys_path
    raise ParameterError(f"{get_display_name(path)} has no keys; pass keys= with a file of keys", "keys")


def get_vectors(loaded: object, name: str) -> KeyedVectors:
    if not isinstance(vectors := getattr(loaded, "wv", None), KeyedVectors):
        raise ValueError(f"{name} is a {type(loaded).__name__}, which has no word vectors")
    return vectors


def _truncate_vectors(loaded: object, limit: int | None, name: str) -> object:
    if limit is None:
        return loaded
    if limit >= len(vectors := get_vectors(loaded, name)):
        return vectors
    rows = vectors.vectors.select_rows(np.arange(limit)) if vectors.quantization else vectors.vectors[:limit]
    # A copy frees the rest of the matrix. A read-only mapped one costs nothing to keep.
    rows = rows.copy() if isinstance(rows, np.ndarray) and rows.flags.writeable else rows
    head = (type(vectors) if is_sparse(rows) else KeyedVectors).from_arrays(
        vectors.index_to_key[:limit], rows
    )
    head.expandos = {attribute: values[:limit].copy() for attribute, values in vectors.expandos.items()}
    head.text_options = vectors.text_options
    return head


def load_vectors(path: PathOrFile, limit: int | None = None) -> KeyedVectors:
    """Loads the word vectors of any model or vector file.

    Parameters
    ----------
    path, limit
        See `load`.

    Returns
    -------
    KeyedVectors

    Raises
    ------
    ValueError
        If the file is invalid, or holds an object without word vectors.
    """
    return get_vectors(load(path, limit=limit), get_display_name(path))


def save(model: HasVectors, path: PathLike, file_format: str | None = None) -> None:
    """Saves a model or its word vectors, atomically, in the format that the extension selects.

    Parameters
    ----------
    model : KeyedVectors or model
        "fastvec" and "fasttext" store the whole model. The other formats store its word vectors.
    path : path or URL
        A last extension of .gz, .bz2, .xz or .zst compresses. "-" is standard output.
    file_format : str, optional
        Overrides the extension: "fastvec" (.fastvec), "text" (.txt, .vec, .emb), "binary" (.bin), "glove"
        (.glove), "fasttext" (.bin, for a `FastText` model), "csv" (.csv), "tsv", "parquet" (.parquet),
        "npy" (.npy, with name.keys.txt) or "projector" (.tsv, with name.labels.tsv).

    Raises
    ------
    ValueError
        If the extension is unknown, or the format cannot store a key, a value, or the n-grams of a ".bin".
    """
    is_default, file_format = file_format is None, validate_output(path, file_format=file_format)
    if file_format == "fastvec":
        return model.save(path)
    vectors = get_vectors(model, "the object to save")
    has_ngrams = isinstance(vectors, FastTextKeyedVectors) and (vectors.bucket or vectors is not model)
    if file_format == "fasttext" or (file_format == "binary" and is_default and has_ngrams):
        from fastvec.models.fasttext import FastText, save_facebook_model

        if not isinstance(model, FastText):
            raise ParameterError(
                f"fastText's .bin needs a whole FastText model, not a {type(model).__name__}; save as "
                '.fastvec to keep any n-grams, or pass file_format="binary" for only the word vectors',
                "file_format",
            )
        return save_facebook_model(model, path)
    if file_format in ("text", "binary", "glove"):
        return vectors.save_word2vec_format(
            path, binary=file_format == "binary", write_header=file_format != "glove"
        )
    if file_format == "projector":
        return vectors.save_projector_format(path)
    from fastvec.io.vector_writers import TABLE_WRITERS

    with vectors._table.export_rows(None) as (keys, _, get_rows):
        return TABLE_WRITERS[file_format](path, keys, get_rows, vectors.vector_size)
