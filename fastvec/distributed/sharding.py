"""Assigns files of text or records to replicas, each of which reads and encodes only its shard."""

import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastvec._native.text.word_table import count_ids
from fastvec.data.chunks import CHUNK_BYTES, Chunk
from fastvec.data.corpus import Corpus, is_saved, join_corpora
from fastvec.data.key_counter import KeyCounter
from fastvec.data.reading import FileReader, Part, ReadingOptions, list_files, read_files
from fastvec.data.text_files import TextFile
from fastvec.data.tokenizers import reject_unsegmented
from fastvec.data.vocabulary import Vocabulary
from fastvec.io.paths import PathLike, is_url

# A file is assigned whole only if this many of its size fit in a shard, which keeps the shards balanced.
MIN_PARTS_PER_SHARD = 16
MIN_STRIPE_BYTES = 1 << 10


class Source(NamedTuple):
    path: str
    size: int | None  # On disk; None for a URL.


def find_sources(paths: Sequence[PathLike], options: ReadingOptions | None = None) -> list[Source]:
    files = list_files(paths, options or ReadingOptions())
    for file in files:
        if file.size is None and not is_url(file.path):
            raise ValueError(f"replicas cannot share {file.name}; save the text to a file that all can read")
    return [
        Source(file.path if is_url(file.path) else os.path.abspath(file.path), file.size) for file in files
    ]


@dataclass(frozen=True)
class Shard:
    """Small files whole, and every nth stripe of each large one. Stripes work with any compression."""

    index: int
    shard_count: int
    whole_files: list[Source]
    striped_files: list[Source]
    options: ReadingOptions

    def read(self, workers: int) -> Corpus:
        sources, options = self.whole_files + self.striped_files, self.options
        files = [TextFile(source.path, format=options.format) for source in sources]
        for file, source in zip(files, sources, strict=True):
            if file.size != source.size:
                raise OSError(f"{file.name} has changed, or is not the same on every machine")
        if files and is_saved(files[0].path):
            parts = [Corpus(file.path, **vars(options)) for file in files]
            parts[len(self.whole_files) :] = map(self._slice_corpus, parts[len(self.whole_files) :])
            return join_corpora(parts)
        striped_files, reader = set(files[len(self.whole_files) :]), FileReader(options)

        def read_parts(file: TextFile) -> Iterator[Part]:
            if file not in striped_files:
                return reader.read_parts(file)
            size = max(MIN_STRIPE_BYTES, (file.size or 1 << 40) // (MIN_PARTS_PER_SHARD * self.shard_count))
            stripes = reader.read_parts(file, min(CHUNK_BYTES, size))
            return map(_terminate_line, itertools.islice(stripes, self.index, None, self.shard_count))

        encoded = read_files(files, read_parts, options.tokenize, options.newline, workers)
        if not reader.has_token_lists:
            reject_unsegmented(encoded.ids, encoded.vocabulary, options.tokenize)
        return Corpus.from_encoded(encoded)

    def _slice_corpus(self, corpus: Corpus) -> Corpus:
        start, stop = (corpus.token_count * i // self.shard_count for i in (self.index, self.index + 1))
        inner_offsets = corpus.offsets[slice(*np.searchsorted(corpus.offsets, [start + 1, stop]))]
        ids, vocabulary = corpus.ids[start:stop], corpus.vocabulary
        counts = np.zeros(len(vocabulary), np.int64)
        count_ids(counts, ids)
        offsets = np.concatenate([[start], inner_offsets, [stop]]) - start
        return Corpus.from_ids(ids, offsets, Vocabulary(vocabulary.text, vocabulary.starts, counts))


def _terminate_line(part: Part) -> Part:
    """A stripe that ends inside a very long line must not be joined to the shard's next stripe."""
    if isinstance(part, Chunk) and not part.data.endswith(b"\n"):
        return part._replace(data=part.data + b"\n")
    return part


def assign_shards(sources: Sequence[Source], shard_count: int, options: ReadingOptions) -> list[Shard]:
    sizes = [1 if source.size is None else source.size for source in sources]
    max_whole_size, loads = sum(sizes) / (MIN_PARTS_PER_SHARD * shard_count), np.zeros(shard_count)
    striped_files: list[Source] = []
    shards = [Shard(index, shard_count, [], striped_files, options) for index in range(shard_count)]
    for size, source in sorted(zip(sizes, sources, strict=True), key=lambda pair: -pair[0]):
        if size > max_whole_size:
            striped_files.append(source)
        else:
            shards[loads.argmin()].whole_files.append(source)
            loads[loads.argmin()] += size
    return shards


def merge_vocabularies(parts: Sequence[Vocabulary]) -> tuple[Vocabulary, list[np.ndarray]]:
    """The vocabulary with the summed counts, and for each part the new id of each of its ids."""
    counter = KeyCounter()
    new_ids = [counter.add_vocabulary(part) for part in parts]
    return counter.release_vocabulary(), new_ids
