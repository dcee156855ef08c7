"""gensim's restartable readers of text files. A Corpus reads them natively, with the same result."""

import io
import itertools
import os
from collections.abc import Iterable, Iterator
from functools import partial
from typing import IO, Protocol, TypeGuard

import numpy as np

from fastvec._utils.validation import validate_int
from fastvec.data.chunks import BOM, CHUNK_BYTES, Chunk, chunk_blocks, decode_lines, limit_lines
from fastvec.data.encoding import EncodedCorpus, encode_jobs
from fastvec.data.reading import create_jobs, read_files, read_token_lists
from fastvec.data.spillable_array import SpillableArray
from fastvec.data.text_files import TextFile
from fastvec.io.paths import PathLike, get_display_name
from fastvec.utils import grouper, to_unicode

MAX_SENTENCE_LENGTH = 10_000
SENTENCE_BATCH_SIZE = 1 << 18


class SentenceSource(Protocol):
    """Sentences that can be converted to token ids without being iterated over."""

    def _encode_corpus(self, workers: int) -> Iterable[object]:
        """Returns a Corpus, or an EncodedCorpus of text that was split at whitespace."""


def has_native_path(source: object) -> TypeGuard[SentenceSource]:
    """A user's subclass that overrides `__iter__` must be iterated over."""
    iterate = getattr(type(source), "__iter__", None)
    return hasattr(type(source), "_encode_corpus") and iterate.__module__.startswith("fastvec.")


def _limit_sentence_length(encoded: EncodedCorpus, max_length: int) -> EncodedCorpus:
    """Drops empty sentences, and splits long ones after every `max_length` tokens."""
    with SpillableArray(np.int64) as offsets:
        for start in range(0, len(encoded.offsets) - 1, SENTENCE_BATCH_SIZE):
            bounds = encoded.offsets[start : start + SENTENCE_BATCH_SIZE + 1]
            part_counts = -(-np.diff(bounds) // max_length)
            first_parts = np.repeat(np.cumsum(part_counts) - part_counts, part_counts)
            part_indices = np.arange(len(first_parts)) - first_parts
            offsets.extend(np.repeat(bounds[:-1], part_counts) + max_length * part_indices)
        offsets.extend(encoded.offsets[-1:])
        return encoded._replace(offsets=offsets.to_array())


def _split_sentences(batches: Iterable[Iterable[str]], max_length: int) -> Iterator[list[str]]:
    """Each batch has lines of text, and its first line continues the last line of the previous batch."""
    tokens: list[str] = []
    for lines in batches:
        for index, line in enumerate(lines):
            if index and tokens:
                yield tokens
            tokens = line.split() if index else tokens + line.split()
            if len(tokens) > max_length:
                *sentences, tokens = grouper(tokens, max_length)
                yield from sentences
    if tokens:
        yield tokens


class LineSentence:
    """Iterates over a UTF-8 file with one sentence per line, split at whitespace. Skips blank lines.

    Parameters
    ----------
    source : path or file object
        A path or URL, optionally compressed, or an open file, which is rewound for each iteration.
    max_sentence_length : int, default 10000
        Longer lines are split into sentences of this many tokens.
    limit : int, optional
        The number of lines to read. By default, all.
    """

    def __init__(
        self,
        source: PathLike | IO[bytes] | IO[str],
        max_sentence_length: int = MAX_SENTENCE_LENGTH,
        limit: int | None = None,
    ) -> None:
        self.source = source
        self.max_sentence_length = validate_int("max_sentence_length", max_sentence_length, 1, 2**63 - 1)
        self.limit = None if limit is None else validate_int("limit", limit, 0)

    def _list_files(self) -> list[TextFile] | None:
        return [TextFile(self.source)] if isinstance(self.source, str | os.PathLike) else None

    def _limit_chunks(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        return chunks if self.limit is None else limit_lines(chunks, self.limit)

    def _read_file(self, file: TextFile) -> Iterator[Chunk]:
        return self._limit_chunks(file.read_chunks())

    def _open_chunks(self) -> Iterator[Chunk] | None:
        """None for a text-mode file, which defines its own line ends, and for a pipe, which would block."""
        if (files := self._list_files()) is not None:
            return itertools.chain.from_iterable(map(self._read_file, files))
        if not hasattr(stream := self.source, "seek"):
            raise TypeError(f"source must be a path or an open file, not {type(stream).__name__}")
        if not hasattr(stream, "seekable") or stream.seekable():
            stream.seek(0)
            if isinstance(stream, io.BufferedIOBase):
                blocks = iter(partial(stream.read, CHUNK_BYTES), b"")
                return self._limit_chunks(chunk_blocks(blocks, get_display_name(stream), "utf-8", "strict"))
        return None

    def iterate_lines(self) -> Iterator[str]:
        """Returns an iterator over the lines as strings, including blank ones."""
        if (chunks := self._open_chunks()) is not None:
            return decode_lines(chunks, "lf")
        lines: Iterable[str | bytes] = self.source  # type: ignore[assignment]
        return (to_unicode(line).removeprefix(BOM) for line in itertools.islice(lines, self.limit))

    def __iter__(self) -> Iterator[list[str]]:
        # A generator, so that an open file is rewound at the first `next` and not before.
        if (chunks := self._open_chunks()) is None:
            batches = ([line, ""] for line in self.iterate_lines())
        else:
            batches = (chunk.decode().split("\n") for chunk in chunks)
        yield from _split_sentences(batches, self.max_sentence_length)

    def _encode_corpus(self, workers: int) -> EncodedCorpus:
        if (files := self._list_files()) is not None:
            encoded = read_files(files, self._read_file, "whitespace", "lf", workers)
        elif (chunks := self._open_chunks()) is not None:
            encoded = encode_jobs(create_jobs([chunks], "whitespace", "lf"), workers)
        else:
            return read_token_lists(self, workers)
        return _limit_sentence_length(encoded, self.max_sentence_length)


class PathLineSentences(LineSentence):
    """Iterates like `LineSentence` over each file of a directory, in sorted order, except hidden ones.

    Parameters
    ----------
    source : path
        A directory without subdirectories, or one file.
    max_sentence_length : int, default 10000
        Longer lines are split into sentences of this many tokens.
    limit : int, optional
        The number of lines to read from each file. By default, all.

    Raises
    ------
    ValueError
        If `source` is neither a file nor a directory.
    """

    def __init__(
        self, source: PathLike, max_sentence_length: int = MAX_SENTENCE_LENGTH, limit: int | None = None
    ) -> None:
        super().__init__(source, max_sentence_length, limit)
        if os.path.isdir(source):
            paths = (os.path.join(source, name) for name in os.listdir(source) if not name.startswith("."))
            self.input_files = sorted(paths)
        elif os.path.isfile(source):
            self.input_files = [os.fspath(source)]
        else:
            raise ValueError(f"{get_display_name(source)} is neither a file nor a directory")

    def _list_files(self) -> list[TextFile]:
        return [TextFile(path) for path in self.input_files]


class Text8Corpus:
    """Iterates over a UTF-8 file as one stream of tokens, in sentences of equal length.

    Parameters
    ----------
    fname : path
        A path or URL, optionally compressed. Line ends count as spaces.
    max_sentence_length : int, default 10000
        The number of tokens in each sentence but the last.
    """

    def __init__(self, fname: PathLike, max_sentence_length: int = MAX_SENTENCE_LENGTH) -> None:
        self.fname = fname
        self.max_sentence_length = validate_int("max_sentence_length", max_sentence_length, 1, 2**63 - 1)

    def __iter__(self) -> Iterator[list[str]]:
        batches = ([chunk.decode()] for chunk in TextFile(self.fname).read_chunks())
        return _split_sentences(batches, self.max_sentence_length)

    def _encode_corpus(self, workers: int) -> EncodedCorpus:
        encoded = read_files([TextFile(self.fname)], TextFile.read_chunks, "whitespace", "none", workers)
        return _limit_sentence_length(encoded, self.max_sentence_length)
