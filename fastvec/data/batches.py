"""Reads any number of files as a stream of small corpora, in bounded memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from fastvec._native.text.splitting import count_lines
from fastvec._utils.validation import ParameterError
from fastvec.data.chunks import Chunk, batch_by_size
from fastvec.data.columns import Records
from fastvec.data.corpus import Corpus, is_saved
from fastvec.data.encoding import EncodedCorpus
from fastvec.data.reading import FileReader, Part, ReadingOptions, encode_parts, list_files
from fastvec.data.text_options import TextOptions
from fastvec.data.tokenizers import reject_unsegmented
from fastvec.data.vocabulary import Vocabulary
from fastvec.io.paths import PathLike

if TYPE_CHECKING:
    import pyarrow as pa

Batch: TypeAlias = tuple[Corpus, "pa.Array | None"]

BATCH_BYTES = 1 << 22
# A sentence counts as at least this size, which bounds the sentences in a batch.
MIN_SENTENCE_BYTES = 128


def _join_partial_lines(parts: Iterator[Part]) -> Iterator[list[Part]]:
    """Groups of parts that end with a complete line."""
    group = []
    for part in parts:
        group.append(part)
        if isinstance(part, Records) or part.data.endswith((b"\n", b"\r")):
            yield group
            group = []


def _estimate_size(parts: list[Part]) -> int:
    lines = sum(count_lines(part.data) if isinstance(part, Chunk) else part.row_count for part in parts)
    return max(sum(part.size for part in parts), MIN_SENTENCE_BYTES * lines)


def _slice_corpus(corpus: Corpus, start: int) -> Batch:
    offsets = corpus.offsets[start : start + BATCH_BYTES // MIN_SENTENCE_BYTES + 1]
    used, ids, counts = np.unique(corpus.ids[offsets[0] : offsets[-1]], False, True, True)
    vocabulary = Vocabulary.from_counts(dict(zip(corpus.vocabulary.keys_of(used), counts, strict=True)))
    encoded = EncodedCorpus(ids.astype(np.int32), offsets - offsets[0], vocabulary)
    names = corpus.names and corpus.names[start : start + len(offsets) - 1]
    return Corpus.from_encoded(encoded, names, corpus.text_options), None


def read_batches(
    paths: Sequence[PathLike], options: ReadingOptions, id_column: str | None = None
) -> Iterator[Callable[[], Batch]]:
    """Yields, in order, functions that return a Corpus and its records' ids, and may run on any thread.

    `options.tokenize` applies only to strings: token lists and saved corpora are used as they are.
    """
    files = list_files(paths, options)
    if id_column is not None and (names := [file.name for file in files if file.format == "text"]):
        raise ParameterError(f"id_column= applies to records, but {names[0]} has no columns", "id_column")
    options, tokenize = replace(options, tokenize="whitespace"), options.tokenize
    if is_saved(files[0].path):
        for file in files:
            corpus = Corpus(file.path, **vars(options))
            starts = range(0, len(corpus), BATCH_BYTES // MIN_SENTENCE_BYTES)
            yield from (partial(_slice_corpus, corpus, start) for start in starts)
        return

    def encode_batch(index: int, documents: list[list[Part]], names: list[str] | None) -> Batch:
        records = [part for parts in documents for part in parts if isinstance(part, Records)]
        text_options = None if any(part.is_tokenized for part in records) else TextOptions(tokenize)
        corpus = Corpus.from_encoded(
            encode_parts(documents, tokenize, options.newline, 1), names, text_options
        )
        if index == 0 and text_options:  # A later batch in another language must not abort the stream.
            reject_unsegmented(corpus.ids, corpus.vocabulary, tokenize)
        return corpus, None if id_column is None else _concatenate_ids(records, id_column)

    reader = FileReader(options, id_column)
    if options.documents == "files":
        contents = ((file.label, list(reader.read_parts(file))) for file in files)
        batches = batch_by_size(
            contents, lambda pair: _estimate_size(pair[1]) + MIN_SENTENCE_BYTES, BATCH_BYTES
        )
        for index, batch in enumerate(batches):
            yield partial(encode_batch, index, [parts for _, parts in batch], [label for label, _ in batch])
    else:
        groups = (group for file in files for group in _join_partial_lines(reader.read_parts(file)))
        for index, documents in enumerate(batch_by_size(groups, _estimate_size, BATCH_BYTES)):
            yield partial(encode_batch, index, documents, None)


def _concatenate_ids(records: list[Records], id_column: str) -> "pa.Array":
    import pyarrow as pa

    arrays = [part.load()[1] for part in records]
    id_type = next((array.type for array in arrays if array.null_count < len(array)), arrays[0].type)
    try:
        return pa.concat_arrays([array if array.type == id_type else array.cast(id_type) for array in arrays])
    except pa.ArrowException as error:
        raise ValueError(
            f"the column {id_column!r} has different types in different files: {error}"
        ) from None
