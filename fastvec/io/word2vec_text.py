"""Reads the rows of word2vec text, GloVe and .vec files, in parallel blocks."""

import io
import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from fastvec._native.codecs.text_codec import count_rows, parse_rows
from fastvec._utils.threads import get_cpu_count, run_workers
from fastvec.io.vector_rows import BLOCK_BYTES, MAX_DIMENSIONS, MAX_KEY_BYTES, grow_matrix

NUMBER = re.compile(rb"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?")
MAX_LINE_BYTES = MAX_KEY_BYTES + 32 * MAX_DIMENSIONS
Block = tuple[bytes, int, np.ndarray]  # Text, the number of its first line, and the rows that it fills.


def _count_trailing_numbers(fields: list[bytes]) -> int:
    """The first field is never counted, since it is part of the key."""
    return next((n for n, field in enumerate(fields[:0:-1]) if not NUMBER.fullmatch(field)), len(fields) - 1)


def infer_vector_size(sample: bytes) -> int:
    """Returns the most common count of values in the first rows, or 0 if they have none."""
    # Text before a tab is one field, whatever it ends with.
    lines = (re.sub(rb"^[^\t]*\S\t(?=\S)", b"key ", line) for line in sample.split(b"\n", 50)[:50])
    rows = list(filter(None, map(bytes.split, lines)))
    sizes = Counter(filter(None, map(_count_trailing_numbers, rows)))
    widths = Counter(len(fields) - 1 for fields in rows)
    return max(sizes, key=lambda size: (sizes[size], widths[size], -size), default=0)


def _describe_invalid_line(line: bytes, size: int) -> str:
    fields = line.split()
    count = _count_trailing_numbers(fields) if fields else 0
    if b"\r" in line.strip():
        return "it contains a carriage return; lines must end with a line feed"
    if count == size and line.strip().count(b"\t") > size:
        return f"it has more columns than a key and {size:,} numbers; select them with columns="
    if count == size:
        return "a number is too large for float32, or the separator is not a space or a tab"
    if count < size < len(fields):
        field = fields[-count - 1][:40].decode("utf-8", "replace")
        return f"{field!r} is not a finite number with a decimal point"
    start = line[:40].decode("utf-8", "replace")
    return (
        f"expected a key and {size:,} numbers, separated by spaces or tabs; {start!r} has {count:,} numbers"
    )


class TextRowReader:
    """`pending` is complete lines that were already read from the stream, and `line` the first's number."""

    def __init__(self, stream: io.BufferedReader, pending: bytes, line: int, name: str) -> None:
        self.stream, self.pending, self.line, self.name = stream, pending, line, name
        self.row_count = 0

    def _read_lines(self) -> bytes:
        text, self.pending = self.pending or self.stream.read(BLOCK_BYTES), b""
        if text and not text.endswith(b"\n"):
            rest = self.stream.readline(MAX_LINE_BYTES)
            if len(rest) == MAX_LINE_BYTES:
                raise ValueError(f"{self.name} has a line of over {MAX_LINE_BYTES:,} bytes")
            text += rest if rest.endswith(b"\n") else rest + b"\n"
        return text

    def _read_blocks(self, matrix: np.ndarray) -> Iterator[Block]:
        while self.row_count < len(matrix) and (text := self._read_lines()):
            rows, lines, consumed = count_rows(text, len(matrix) - self.row_count)
            block = text, self.line, matrix[self.row_count : self.row_count + rows]
            self.pending, self.line = text[consumed:], self.line + lines
            self.row_count += rows
            yield block

    def peek_rest(self) -> bytes:
        """Returns the start of what follows the consumed rows, from its first non-blank line."""
        while (text := self._read_lines()).isspace():
            self.line += text.count(b"\n")
        self.pending = text
        return text.lstrip()

    def read_rows(self, matrix: np.ndarray, max_rows: int) -> bytes:
        """Resizes and fills `matrix` with up to `max_rows` rows. Returns the keys, one on each line."""
        keys_by_line: dict[int, bytes] = {}
        size = matrix.shape[1]
        failures: list[tuple[int, str]] = []

        def parse_block(_: int, block: Block) -> None:
            text, first_line, target = block
            values = target if target.dtype == np.float32 else np.empty(target.shape, np.float32)
            keys_by_line[first_line], error_offset = parse_rows(text, values)
            if error_offset >= 0:
                problem = _describe_invalid_line(text[error_offset : text.index(b"\n", error_offset)], size)
                failures.append((first_line + text.count(b"\n", 0, error_offset), problem))
                raise ValueError
            if target.itemsize > 4:  # Parsed again, for the digits that float32 drops.
                lines = filter(None, map(bytes.split, text.split(b"\n")))
                for row, fields in zip(target, lines, strict=False):
                    row[:] = list(map(float, fields[-size:]))
            elif values is not target:
                with np.errstate(over="raise"):  # The setting is thread-local.
                    target[:] = values

        while self.row_count < max_rows and self.peek_rest():
            if self.row_count == len(matrix):
                extra_rows = count_rows(self.pending, max_rows)[0] + 8 * self.row_count
                grow_matrix(matrix, self.row_count + min(extra_rows, 1 + 4 * BLOCK_BYTES // size), max_rows)
            is_small = matrix.size < BLOCK_BYTES // 8
            try:
                run_workers(parse_block, self._read_blocks(matrix), 1 if is_small else get_cpu_count())
            except ValueError:
                if not failures:
                    raise
                line, problem = min(failures)  # The first in the file, whichever thread failed first.
                raise ValueError(f"{self.name}, line {line:,}: {problem}") from None
        matrix.resize((self.row_count, size), refcheck=False)
        return b"".join(keys_by_line[line] for line in sorted(keys_by_line))
