"""Columns of strings or token lists: selecting one, and converting Arrow's buffers to tokens."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from fastvec._native.text.token_lists import join_lines
from fastvec._native.text.word_table import MIN_INTEGER_MARK, PADDING_BYTES, Spans
from fastvec._utils.validation import ParameterError
from fastvec.data import chunks

if TYPE_CHECKING:
    import pyarrow as pa

DEFAULT_COLUMN = "text"
MAX_BATCH_ROWS = 1 << 13
DATASET_BATCH_ROWS = 1000
LIBRARIES = ("pyarrow", "pandas", "polars", "datasets")
TABLE_CLASSES = ("Table", "RecordBatch", "DataFrame", "Dataset", "IterableDataset")
COLUMN_CLASSES = ("Array", "ChunkedArray", "Series", "Column")
STRING_TYPES = ("string", "large_string", "string_view", "binary", "large_binary")


class Columnar(Protocol):
    """A column or a table of pyarrow, pandas, polars or Hugging Face datasets."""

    def __getitem__(self, key: str, /) -> object: ...


class Records(NamedTuple):
    """Consecutive records. `load` parses them once, on any thread, to their values and optionally ids."""

    load: Callable[[], Sequence["pa.Array"]]
    size: int  # Approximate bytes.
    row_count: int  # An estimate, before parsing.
    name: str
    is_tokenized: bool

    def to_spans(self, rule: str) -> Spans:
        values = self.load()[0]
        if self.is_tokenized:
            return _convert_token_lists(values, self.name)
        text = join_lines(*_get_buffers(values.fill_null("") if values.null_count else values))
        return chunks.tokenize_chunks([chunks.Chunk(text, self.name, 1, None)], rule, "lf")

    def to_list(self) -> list:
        return [value or ([] if self.is_tokenized else "") for value in self.load()[0].to_pylist()]


def select_column(
    source: str, names: Sequence[str], column: str | None, is_text: Callable[[str], bool] | None = None
) -> str:
    """The name in `names` for `column`, ignoring case if necessary. Without `is_text`, for an id column."""
    expected = DEFAULT_COLUMN if column is None else column
    matches = [name for name in names if name == expected] or match_names(names, expected)
    if not matches and column is None and is_text:
        matches = matches if len(text_names := list(filter(is_text, names))) > 1 else text_names
    if len(matches) == 1:
        return matches[0]
    option, listing = "column" if is_text else "id_column", ", ".join(f"{name!r:.40}" for name in names[:50])
    problem = f"{source} has {len(matches) or 'no'} columns named {expected!r}"
    raise ParameterError(f"{problem}; pass {option}= with one of: {listing}", option)


def match_names(names: Sequence[str], expected: str) -> list[str]:
    return [name for name in names if str(name).strip().casefold() == str(expected).strip().casefold()]


def is_string_type(data_type: "pa.DataType") -> bool:
    import pyarrow as pa

    return str(data_type.value_type if pa.types.is_dictionary(data_type) else data_type) in STRING_TYPES


def _get_buffers(strings: "pa.Array") -> tuple[np.ndarray, np.ndarray]:
    """The UTF-8 and the int64 offsets into it, from 0."""
    _, offset_buffer, data = strings.buffers()
    if not len(strings):
        return np.empty(0, np.uint8), np.zeros(1, np.int64)
    offsets = np.frombuffer(offset_buffer, np.int64 if str(strings.type) == "large_string" else np.int32,
                            strings.offset + len(strings) + 1)[strings.offset :].astype(np.int64)  # fmt: skip
    return np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0]


def _convert_token_lists(lists: "pa.Array", name: str) -> Spans:
    tokens, ends = lists.flatten(), np.cumsum(lists.value_lengths().fill_null(0).to_numpy(), dtype=np.int64)
    if tokens.null_count:
        raise ValueError(f"{name}: a token list contains a null; expected strings or integers")
    if is_string_type(tokens.type) or not len(tokens):
        text, offsets = _get_buffers(tokens.cast("large_string"))
        starts, stops = offsets[:-1], offsets[1:]
    else:
        # The key format of word_table.pxd: a mark, then an int64 or, above its range, decimal digits.
        integers = tokens.to_numpy()
        is_large, text = integers > 2**63 - 1, np.empty((len(integers), 21), np.uint8)
        text[:, 0], text[:, 1:9] = MIN_INTEGER_MARK + 1, integers.astype(np.int64)[:, None].view(np.uint8)
        text[is_large, 0] = MIN_INTEGER_MARK
        text[is_large, 1:] = integers[is_large].astype("S20")[:, None].view(np.uint8)
        starts = 21 * np.arange(len(integers))
        stops = starts + np.where(is_large, 20 + (integers >= 10**19), 9)
    edges = np.stack([starts, stops], axis=1).astype(np.uint32).ravel()
    return Spans(np.append(text, np.zeros(PADDING_BYTES, np.uint8)), edges, ends)


def split_records(
    name: str, arrays: Sequence["pa.Array"], block_size: int | None = None
) -> Iterator[Records]:
    """Validates the values `arrays[0]`, and yields slices of about `block_size` bytes."""
    import pyarrow as pa

    values, *ids = arrays
    list_types = pa.ListType | pa.LargeListType | pa.FixedSizeListType
    item_type = values.type.value_type if (is_list := isinstance(values.type, list_types)) else values.type
    if not (
        is_string_type(item_type) or item_type == pa.null() or is_list and pa.types.is_integer(item_type)
    ):
        if values.null_count < len(values):
            raise TypeError(
                f"{name} has type {values.type}; expected strings, or lists of strings or integers"
            )
        values, is_list = pa.nulls(len(values)), False
    try:
        if not is_list and str(values.type) not in STRING_TYPES[:2]:
            values = values.cast("large_string")
        values.validate(full=True)
    except pa.ArrowInvalid as error:
        raise ValueError(f"{name}: {error}") from None
    slice_count = max(1, round(values.nbytes / (block_size or chunks.CHUNK_BYTES)))
    row_count = min(MAX_BATCH_ROWS, max(1, math.ceil(len(values) / slice_count)))
    for start in range(0, len(values), row_count):
        parts = [array.slice(start, row_count) for array in (values, *ids)]
        yield Records(parts.copy, parts[0].nbytes, len(parts[0]), name, is_list)


@cache
def _get_columnar_class(source_type: type) -> tuple[str, str] | None:
    """The library and the name of a base class, which avoids importing the libraries."""
    bases = ((base.__module__.partition(".")[0], base.__name__) for base in source_type.__mro__)
    return next((b for b in bases if b[0] in LIBRARIES and b[1] in TABLE_CLASSES + COLUMN_CLASSES), None)


def is_columnar(source: Any) -> bool:
    """Whether `source` is a column or a table of pyarrow, pandas, polars or Hugging Face datasets."""
    columnar_class = _get_columnar_class(type(source))  # type: ignore[arg-type]
    if columnar_class == ("pandas", "Series") and source.dtype == object and not source.hasnans:
        return _has_strings(source)  # Python token lists are faster to read directly, and may mix types.
    if columnar_class in (("datasets", "Column"), ("datasets", "Dataset")):
        dataset = getattr(source, "source", source)  # Nested fields and transforms need iteration.
        return hasattr(dataset, "format") and dataset.format["type"] != "custom"
    return columnar_class is not None


def _has_strings(values: Iterable[object]) -> bool:
    import pyarrow as pa

    if isinstance(values, pa.Array | pa.ChunkedArray):
        return is_string_type(values.type)
    present = values.dropna() if hasattr(values, "dropna") else values
    return isinstance(next((value for value in present if value is not None), None), str)


def read_column(source: Any, column: str | None = None) -> Iterator[Records]:
    """The batches of a source that `is_columnar`."""
    import pyarrow as pa

    library, class_name = _get_columnar_class(type(source)) or ("", "")  # type: ignore[arg-type]
    if class_name in COLUMN_CLASSES and column is not None:
        raise ParameterError(f"column= applies to tables, but this is a {type(source).__name__}", "column")
    if library == "datasets":
        if class_name == "Column":
            source, column = source.source, source.column_name
        for table in source.with_format("arrow").iter(DATASET_BATCH_ROWS):
            yield from read_column(table, column)
        return
    name = f"the {class_name}"
    if class_name in TABLE_CLASSES:
        names = list(source.column_names if library == "pyarrow" else source.columns)
        column = select_column(name, names, column, lambda candidate: _has_strings(source[candidate]))
        source, name = source[column], f"column {column!r}"
    if library == "pandas":  # In slices, since conversion may copy.
        starts = range(0, len(source), MAX_BATCH_ROWS)
        parts: Iterable[Any] = (source.iloc[start : start + MAX_BATCH_ROWS] for start in starts)
    else:
        parts = [source.to_arrow() if library == "polars" else source]
    for part in parts:
        try:
            part = pa.array(part) if library == "pandas" else part
        except (pa.ArrowException, OverflowError, UnicodeError) as error:
            raise TypeError(f"{name} must have only strings or only token lists: {error}") from None
        for array in part.chunks if isinstance(part, pa.ChunkedArray) else [part]:
            yield from split_records(name, [array])
