"""fastText's .bin models, read into and written from arrays."""

import io
import math
import struct
from collections import Counter
from dataclasses import astuple, dataclass, field
from typing import Protocol

import numpy as np

from fastvec._utils.validation import validate_int
from fastvec.io.arrays import read_array
from fastvec.io.atomic import atomic_write
from fastvec.io.paths import PathOrFile
from fastvec.io.streams import write_array
from fastvec.io.vector_rows import MAX_DIMENSIONS, MAX_KEY_BYTES, TruncatedFileError, validate_encoding

MAGIC = struct.pack("<i", 793712314)
VERSION = 12
HIERARCHICAL_SOFTMAX, NEGATIVE_SAMPLING = 1, 2
CBOW, SKIP_GRAM, SUPERVISED = 1, 2, 3
ARGUMENTS = struct.Struct("<12id")
ENTRY_TAIL = struct.Struct("<qb")  # After a word and its NUL: the count, and 1 for a label.
ROWS_PER_WRITE = 8192
QUANTIZED = "it is a quantised .ftz model; only a full .bin model contains the vectors"


class UnsupportedModelError(ValueError, NotImplementedError):
    """A supervised, quantized or floret model. gensim raises NotImplementedError."""


@dataclass
class Arguments:
    """fastText's options, in file order."""

    dim: int
    ws: int
    epoch: int
    min_count: int
    neg: int
    word_ngrams: int
    loss: int
    model: int
    bucket: int
    minn: int
    maxn: int
    lr_update_rate: int
    t: float


class RowSource(Protocol):
    """A matrix that may compute its rows on demand."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, block: slice, /) -> np.ndarray: ...


@dataclass
class FacebookModel:
    arguments: Arguments
    words: list[str]
    counts: np.ndarray
    token_count: int
    word_vectors: np.ndarray  # A row for each word, before its n-grams are added.
    ngram_vectors: RowSource  # A row for each bucket.
    output: np.ndarray | None
    raw_words: dict[int, bytes] = field(default_factory=dict)  # By row, the words that are not UTF-8.


def is_facebook(start: bytes) -> bool:
    """Files from before 2017 have no magic number, so they are recognized by the range of their options."""
    if start.startswith(MAGIC) or len(start) < 16:
        return start.startswith(MAGIC)
    return all(0 < value < 1 << 16 for value in struct.unpack_from("<4i", start))


def _read_fields(stream: io.BufferedReader, layout: str) -> tuple:
    data = stream.read(struct.calcsize(layout))
    if len(data) < struct.calcsize(layout):
        raise EOFError("a header is incomplete")
    return struct.unpack(layout, data)


def _read_entries(stream: io.BufferedReader, count: int) -> tuple[list[bytes], list[int]]:
    words: list[bytes] = []
    counts, pending = [], b""
    while len(words) < count:
        buffered = stream.peek(1)  # Only the entries are consumed, since the matrix follows them directly.
        if not buffered:
            raise EOFError(f"it has {len(words):,} of {count:,} words")
        data, start = pending + buffered, 0
        while len(words) < count and 0 <= (end := data.find(0, start)) < len(data) - ENTRY_TAIL.size:
            words.append(data[start:end])
            counts.append(ENTRY_TAIL.unpack_from(data, end + 1)[0])
            start = end + 1 + ENTRY_TAIL.size
        stream.read(start - len(pending) if len(words) == count else len(buffered))
        pending = data[start:]
        if len(words) < count and len(pending) > MAX_KEY_BYTES:
            raise ValueError(f"word {len(words) + 1:,} has over {MAX_KEY_BYTES:,} bytes")
    return words, counts


def _read_matrices(
    stream: io.BufferedReader, has_flag: bool, width: int, *row_counts: int
) -> list[np.ndarray]:
    """Reads one stored matrix, as a separate array for each of `row_counts`."""
    if has_flag and _read_fields(stream, "<B")[0]:
        raise UnsupportedModelError(QUANTIZED)
    if (shape := _read_fields(stream, "<2q")) != (sum(row_counts), width):
        raise ValueError(f"a matrix has shape {shape}; the header implies {(sum(row_counts), width)}")
    matrices = [read_array(stream, np.float32, (row_count, width)) for row_count in row_counts]
    # The extremes propagate NaN, and need no temporary array.
    if not np.isfinite([(matrix.min(initial=0), matrix.max(initial=0)) for matrix in matrices]).all():
        raise ValueError("a vector contains NaN or infinity")
    return matrices


def _read_model(stream: io.BufferedReader, encoding: str, errors: str, with_output: bool) -> FacebookModel:
    if not is_facebook(start := stream.peek(16)):
        raise ValueError("it is not a fastText .bin model; fastvec.load opens vector files of every format")
    has_magic = start.startswith(MAGIC)
    if has_magic and (version := _read_fields(stream, "<2i")[1]) not in (11, VERSION):
        raise ValueError(f"it has fastText format version {version}; expected 11 or {VERSION}")
    arguments = Arguments(*_read_fields(stream, ARGUMENTS.format))
    # floret inserts `mode` and `hashCount` after `maxn`, so two small integers are read as a subnormal `t`.
    if arguments.lr_update_rate in (1, 2) and 0 < arguments.t < 1e-300:
        raise UnsupportedModelError(
            "it is a floret model, which is not supported; load its .vec file instead"
        )
    entry_count, word_count, label_count, token_count = _read_fields(stream, "<3iq")
    if has_magic and _read_fields(stream, "<q")[0] >= 0:
        raise UnsupportedModelError(QUANTIZED)
    if arguments.model == SUPERVISED:
        raise UnsupportedModelError(
            "it is a supervised model or its quantised .ftz; load its .vec file instead"
        )
    sizes = (word_count, label_count, arguments.bucket, arguments.minn, arguments.maxn)
    is_valid = 0 < arguments.dim <= MAX_DIMENSIONS and arguments.model in (CBOW, SKIP_GRAM)
    is_valid = is_valid and min(sizes) >= 0 and entry_count == word_count + label_count
    if not is_valid or not math.isfinite(arguments.t):
        raise ValueError("its header is corrupt")
    validate_int("max_n", max(arguments.minn, arguments.maxn), 0, 255)

    # __label__ tokens leave entries after the words, even in an unsupervised model. They have no rows.
    entries, counts = _read_entries(stream, entry_count)
    del entries[word_count:], counts[word_count:]
    words = [word.decode(encoding, errors) for word in entries]
    if len(set(words)) < word_count:
        raise ValueError(f"the word {Counter(words).most_common(1)[0][0]!r} appears more than once")
    vectors, ngrams = _read_matrices(stream, has_magic, arguments.dim, word_count, arguments.bucket)
    output = _read_matrices(stream, has_magic, arguments.dim, word_count)[0] if with_output else None
    raw_words = {row: raw for row, raw in enumerate(entries) if words[row].encode("utf-8", "replace") != raw}
    return FacebookModel(
        arguments, words, np.array(counts, np.int64), token_count, vectors, ngrams, output, raw_words
    )


def read_facebook(
    stream: io.BufferedReader,
    name: str,
    encoding: str = "utf-8",
    errors: str | None = None,
    with_output: bool = True,
) -> FacebookModel:
    """Reads a model. By default, undecodable bytes in a word become backslash escapes, as in gensim."""
    encoding = validate_encoding(encoding)
    try:
        return _read_model(stream, encoding, errors or "backslashreplace", with_output)
    except EOFError as error:
        raise TruncatedFileError(f"{name} is truncated: {error}") from None
    except ValueError as error:
        error_type = UnsupportedModelError if isinstance(error, UnsupportedModelError) else ValueError
        raise error_type(f"cannot load {name}: {error}") from None


def write_facebook(path: PathOrFile, model: FacebookModel, encoding: str = "utf-8") -> None:
    """The output matrix needs a row for each word; hierarchical softmax leaves the last one unused."""
    encoding, arguments, count = validate_encoding(encoding), model.arguments, len(model.words)
    for word in model.words:
        if not isinstance(word, str) or "\0" in word:
            raise ValueError(f"the key {word!r} is not a string without NUL, which fastText requires")
    output = np.zeros((count, arguments.dim), np.float32) if model.output is None else model.output
    matrices: list[RowSource] = [model.word_vectors, model.ngram_vectors, output]
    shapes = [matrix.shape for matrix in matrices]
    if shapes != [(rows, arguments.dim) for rows in (count, arguments.bucket, count)]:
        raise ValueError(f"the shapes {shapes} do not match {count:,} words and {arguments.bucket:,} buckets")
    entries = zip(model.words, model.counts.tolist(), strict=True)
    with atomic_write(path) as stream:
        stream.write(MAGIC + struct.pack("<i", VERSION) + ARGUMENTS.pack(*astuple(arguments)))
        stream.write(struct.pack("<3i2q", count, count, 0, model.token_count, -1))
        stream.write(b"".join(word.encode(encoding) + b"\0" + ENTRY_TAIL.pack(n, 0) for word, n in entries))
        for parts in (matrices[:2], matrices[2:]):
            stream.write(struct.pack("<B2q", 0, sum(part.shape[0] for part in parts), arguments.dim))
            for part in parts:
                for start in range(0, part.shape[0], ROWS_PER_WRITE):
                    write_array(stream, part[start : start + ROWS_PER_WRITE].astype(np.float32, copy=False))
