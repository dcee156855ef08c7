"""Converts files, records, strings and token lists to token ids."""

import codecs
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby
from typing import Any, TypeAlias, cast

from fastvec._native.text.token_lists import TokenListEncoder
from fastvec._utils.progress import track_progress
from fastvec._utils.threads import map_in_order
from fastvec._utils.validation import ParameterError, validate_choice
from fastvec.data import records
from fastvec.data.chunks import FILE_END, Chunk, batch_by_size, chunk_texts, decode_lines, tokenize_chunks
from fastvec.data.columns import Records
from fastvec.data.encoding import EncodedCorpus, Job, Progress, concatenate_corpora, encode_jobs, wrap_spans
from fastvec.data.text_files import FORMATS, TextFile, find_files
from fastvec.data.tokenizers import parse_tokenizer
from fastvec.io.paths import PathLike

Tokenize: TypeAlias = str | Callable[[str], Iterable[str | int]]
Part: TypeAlias = Chunk | Records
PartReader: TypeAlias = Callable[[TextFile], Iterable[Part]]

MIN_JOB_TEXT_BYTES = 1 << 17
# Compressed files are grouped up to this size on disk, so that merging their vocabularies stays cheap.
MIN_GROUP_BYTES = 1 << 21
GROUP_IDS_IN_MEMORY = 1 << 20
MAX_CONCURRENT_GROUPS = 16
# One thread decodes Parquet as fast as this many tokenize it, so only more need groups.
WORKERS_PER_PARQUET_READER = 3


@dataclass(frozen=True)
class ReadingOptions:
    """How files become sentences. See `Corpus` for the fields."""

    tokenize: Tokenize = "whitespace"
    documents: str = "lines"
    encoding: str = "utf-8"
    errors: str = "strict"
    column: str | None = None
    format: str | None = None

    def __post_init__(self) -> None:
        validate_tokenize(self.tokenize)
        validate_choice("documents", self.documents, ("lines", "files"))
        if self.format is not None:
            validate_choice("format", self.format, FORMATS)
        if not isinstance(self.column, str | None):
            raise TypeError(f"column must be the name of a column, not {self.column!r}")
        try:
            codecs.lookup_error(self.errors)
            "a".encode(self.encoding)
        except LookupError as error:
            raise ParameterError(str(error)) from None

    @property
    def newline(self) -> str:
        return "any" if self.documents == "lines" else "none"


def validate_tokenize(tokenize: Tokenize) -> None:
    if not callable(tokenize):
        parse_tokenizer(str(tokenize))


def reject_table(name: str, value: object) -> None:
    """Iterating over a DataFrame or a mapping yields its column names or keys, and not its data."""
    if hasattr(type(value), "columns"):
        raise TypeError(f'{name} is a {type(value).__name__}; pass one column, such as table["text"]')
    if isinstance(value, Mapping):
        raise TypeError(f"{name} is a {type(value).__name__}; pass its .values(), or one of them")


def _validate_strings(texts: Iterable[object]) -> Iterator[str]:
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(f"text {index} is {text!r:.40}, not a string")
        yield text


def list_files(paths: Sequence[PathLike], options: ReadingOptions) -> list[TextFile]:
    """`find_files`, which also rejects the options that do not apply to the files."""
    files = find_files(paths, options.format)
    record_file = next((file for file in files if file.format != "text"), None)
    if options.column is not None and not record_file:
        message = f"column= applies to records, but {files[0].name} is read as plain text; pass its format="
        raise ParameterError(message, "column", "format")
    if options.documents == "files" and record_file:
        message = f'each record of {record_file.name} is a document, so documents="files" needs format="text"'
        raise ParameterError(message, "documents", "format")
    return files


@dataclass
class FileReader:
    """Reads a file in any format, and records whether a column had token lists."""

    options: ReadingOptions
    id_column: str | None = None
    has_token_lists: bool = False

    def read_parts(self, file: TextFile, block_size: int | None = None) -> Iterator[Part]:
        chunks = partial(file.read_chunks, self.options.encoding, self.options.errors, block_size)
        if file.format == "text":
            return chunks()
        selection = records.Selection(self.options.column, self.id_column)
        if file.format == "parquet":
            parts = records.read_parquet(file, selection, block_size)
        elif file.format == "jsonl":
            parts = records.read_jsonl(chunks(), selection)
        else:
            parts = records.read_csv(chunks(), selection, file.format)
        return map(self.validate_records, parts)

    def validate_records(self, part: Records) -> Records:
        if part.is_tokenized and self.options.tokenize != "whitespace":
            raise ParameterError(f"tokenize= applies to strings, but {part.name} has token lists", "tokenize")
        self.has_token_lists |= part.is_tokenized
        return part


def _group_parts(parts: Iterable[Part]) -> Iterator[tuple[type, Iterator[Any]]]:
    return groupby(parts, type)


def create_jobs(documents: Iterable[Iterable[Part]], rule: str, newline: str) -> Iterator[Job]:
    """`documents` has the parts of each file. Small text files share a job."""
    if newline == "none":
        documents = (chain(chunks, [FILE_END]) for chunks in documents)
    for part_type, parts in _group_parts(chain.from_iterable(documents)):
        if part_type is Records:
            yield from (Job(partial(part.to_spans, rule), part.size) for part in parts)
            continue
        for batch in batch_by_size(parts, lambda chunk: len(chunk.data), MIN_JOB_TEXT_BYTES):
            yield Job(partial(tokenize_chunks, batch, rule, newline), sum(chunk.size for chunk in batch))


def _apply_function(
    documents: Iterable[Iterable[Part]], tokenize: Callable, newline: str
) -> Iterator[object]:
    for document in documents:
        if newline == "none":
            yield tokenize("\n".join(decode_lines(cast(Iterable[Chunk], document), "any")))
            continue
        for part_type, parts in _group_parts(document):
            if part_type is Chunk:
                yield from map(tokenize, decode_lines(parts, newline))
                continue
            for value in chain.from_iterable(part.load()[0].to_pylist() for part in parts):
                yield tokenize(value) if isinstance(value, str) else value or ()


def encode_parts(
    documents: Iterable[Iterable[Part]],
    tokenize: Tokenize,
    newline: str,
    workers: int,
    progress: Progress | None = None,
) -> EncodedCorpus:
    """Sentences end at `newline`: "any", "lf", or "none" for one sentence per document."""
    if callable(tokenize):
        return read_token_lists(_apply_function(documents, tokenize, newline), workers)
    return encode_jobs(create_jobs(documents, tokenize, newline), workers, progress)


def read_token_lists(sentences: Iterable[object], workers: int) -> EncodedCorpus:
    reject_table("sentences", sentences)
    return encode_jobs(map(wrap_spans, TokenListEncoder(sentences)), workers)


def read_texts(texts: Iterable[str], tokenize: Tokenize, workers: int) -> EncodedCorpus:
    if callable(tokenize):
        return read_token_lists(map(tokenize, _validate_strings(texts)), workers)
    return encode_jobs(create_jobs([chunk_texts(_validate_strings(texts))], tokenize, "lf"), workers)


def _encode_groups(groups: list[Iterator[Job]], workers: int) -> EncodedCorpus:
    """Encodes each group with its own table, so that the groups are decompressed in parallel."""
    workers = min(workers, MAX_CONCURRENT_GROUPS)
    thread_count, stopped = min(workers, len(groups)), threading.Event()

    def report_or_cancel(byte_count: int) -> None:
        if stopped.is_set():
            raise CancelledError
        report_progress(byte_count)

    def encode_group(jobs: Iterator[Job]) -> EncodedCorpus:
        return encode_jobs(jobs, workers // thread_count, nullcontext(report_or_cancel), GROUP_IDS_IN_MEMORY)

    progress = track_progress("Reading", None, "bytes")
    with progress as report_progress, ThreadPoolExecutor(thread_count) as pool:
        try:
            return concatenate_corpora(map_in_order(pool, encode_group, groups, thread_count))
        finally:
            stopped.set()


def read_files(
    files: list[TextFile], read_parts: PartReader, tokenize: Tokenize, newline: str, workers: int
) -> EncodedCorpus:
    sizes = [file.size for file in files if file.size is not None]
    is_local = len(sizes) == len(files)
    is_parquet = any(file.format == "parquet" for file in files)
    is_compressed = any(file.is_compressed for file in files)
    is_parallel = (is_compressed and workers > 1) or (is_parquet and workers > WORKERS_PER_PARQUET_READER)
    if is_local and is_parallel and not callable(tokenize):
        batches = batch_by_size(files, lambda file: file.size or 0, MIN_GROUP_BYTES)
        groups = [create_jobs(map(read_parts, batch), tokenize, newline) for batch in batches]
        if len(groups) > 1:
            return _encode_groups(groups, workers)
    total_bytes = sum(sizes) if is_local and not (is_compressed or is_parquet) else None
    progress = track_progress("Reading", total_bytes, "bytes")
    return encode_parts(map(read_parts, files), tokenize, newline, workers, progress)
