"""Text from files and strings, as chunks of UTF-8 that never split a token."""

import codecs
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

from fastvec._native.text.splitting import count_lines, split_text
from fastvec._native.text.word_table import TOKEN_LIMIT, Spans
from fastvec._utils.validation import ParameterError
from fastvec.data.tokenizers import parse_tokenizer, rewrite_text

Item = TypeVar("Item")

CHUNK_BYTES = 1 << 18
BOM = "\ufeff"
# Whitespace other than LF, at which a very long line is split into chunks.
SPACES = [
    space.encode() for space in " \t\r\v\f\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000"
] + [chr(code).encode() for code in range(0x2000, 0x200B)]
# UTF-16 has a NUL in every ASCII character and space, whereas stray NULs in other text are rare.
MAX_NUL_FRACTION = 0.005
NUL_SAMPLE_BYTES = 1 << 13


def _create_decode_error(name: str, line: int, error: UnicodeDecodeError) -> UnicodeError:
    line += error.object[: error.start].decode(error.encoding, "ignore").count("\n")
    return EncodingError(
        f"{name}, line {line}: byte 0x{error.object[error.start]:02x} is not valid {error.encoding}; "
        'pass the file\'s encoding=, or errors="replace"',
        "encoding",
        "errors",
    )


def _create_token_length_error(name: str, line: int) -> ValueError:
    return ValueError(f"{name}, line {line}: a token is longer than 16 MiB; expected text with whitespace")


class EncodingError(ParameterError, UnicodeError):
    """A file is not text in the specified encoding."""


class Chunk(NamedTuple):
    data: bytes
    name: str
    first_line: int
    errors: str | None  # The handler for invalid UTF-8; None if `data` was encoded from a string.

    @property
    def size(self) -> int:
        return len(self.data)

    def decode(self) -> str:
        """The text, without a BOM at the start of any line."""
        try:
            text = self.data.decode("utf-8", self.errors or "surrogatepass")
        except UnicodeDecodeError as error:
            raise _create_decode_error(self.name, self.first_line, error) from None
        return text.removeprefix(BOM).replace("\n" + BOM, "\n")


FILE_END = Chunk(b"\n", "", 0, None)


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def tokenize_chunks(chunks: list[Chunk], tokenizer: str, newline: str) -> Spans:
    """Sentences end at `newline`: "any" (LF, CRLF or CR), "lf", or "none" for FILE_END only."""
    rule, modifiers = parse_tokenizer(tokenizer)
    data, check_utf8 = b"".join([chunk.data for chunk in chunks]), any(chunk.errors for chunk in chunks)
    if modifiers - {"cased", "unsegmented"}:
        data, check_utf8 = to_bytes(rewrite_text("".join(map(Chunk.decode, chunks)), modifiers)), False
    try:
        while (spans := split_text(data, rule, "cased" in modifiers, newline == "any", check_utf8)) is None:
            data, check_utf8 = b"".join([to_bytes(chunk.decode()) for chunk in chunks]), False
    except OverflowError:
        largest = max(chunks, key=lambda chunk: len(chunk.data))
        raise _create_token_length_error(largest.name, largest.first_line) from None
    if newline == "none":
        line_counts = itertools.accumulate([count_lines(chunk.data) for chunk in chunks])
        last_lines = [n - 1 for n, chunk in zip(line_counts, chunks, strict=True) if chunk is FILE_END]
        spans.sentence_ends = spans.sentence_ends[last_lines]
    return spans


def _find_last_boundary(block: bytes) -> int:
    """The index after a line end, or else before a space, so that CRLF is never split; -1 for neither."""
    if (index := block.rfind(b"\n")) >= 0 or (index := block.rfind(b"\r", 0, -1)) >= 0:
        return index + 1
    return next((index for space in SPACES if (index := block.rfind(space)) >= 0), -1)


def _align_blocks(blocks: Iterable[bytes], name: str, errors: str | None) -> Iterator[Chunk]:
    """Unless there is no text at all, the last chunk ends with LF."""
    pending: list[bytes | memoryview] = []
    line, token_bytes = 1, 0
    for block in filter(None, blocks):
        if (index := _find_last_boundary(block)) < 0:
            pending.append(block)
            token_bytes += len(block)
            if token_bytes > TOKEN_LIMIT:
                raise _create_token_length_error(name, line)
            continue
        data = b"".join([*pending, memoryview(block)[:index]])
        pending, token_bytes = [block[index:]], 0
        yield Chunk(data, name, line, errors)
        line += count_lines(data)
    if any(pending):
        yield Chunk(b"".join([*pending, b"\n"]), name, line, errors)


def _transcode_blocks(blocks: Iterator[bytes], name: str, encoding: str, errors: str) -> Iterator[bytes]:
    decoder, line = codecs.getincrementaldecoder(encoding)(errors), 1
    try:
        for block in blocks:
            data = to_bytes(decoder.decode(block))
            line += count_lines(data)
            yield data
        yield to_bytes(decoder.decode(b"", True))
    except UnicodeDecodeError as error:
        raise _create_decode_error(name, line, error) from None
    except UnicodeError as error:
        raise EncodingError(f'{name}: {error}; pass encoding="{encoding}-le"', "encoding") from None


def chunk_blocks(blocks: Iterator[bytes], name: str, encoding: str, errors: str) -> Iterator[Chunk]:
    """The chunks of a file, from its consecutive blocks of bytes."""
    is_utf8 = encoding == "utf-8" or codecs.lookup(encoding).name == "utf-8"
    blocks = blocks if is_utf8 else _transcode_blocks(blocks, name, encoding, errors)
    first = next(blocks, b"")
    if first.count(0, 0, NUL_SAMPLE_BYTES) > max(1, MAX_NUL_FRACTION * min(len(first), NUL_SAMPLE_BYTES)):
        raise EncodingError(
            f'{name} is not {encoding} text: it contains NUL bytes. For UTF-16 pass encoding="utf-16", or '
            'encoding="utf-16-le" without a byte order mark; keep binary files out of a corpus directory',
            "encoding",
        )
    return _align_blocks(itertools.chain([first], blocks), name, errors if is_utf8 else None)


def chunk_texts(texts: Iterable[str]) -> Iterator[Chunk]:
    """One line for each text."""

    def generate_blocks() -> Iterator[bytes]:
        for batch in batch_by_size(texts, lambda text: len(text) + 1, CHUNK_BYTES):
            data = b"\n".join([*(to_bytes(text.replace("\n", " ")) for text in batch), b""])
            for start in range(0, len(data), 2 * CHUNK_BYTES):
                yield data[start : start + 2 * CHUNK_BYTES]

    return _align_blocks(generate_blocks(), "the texts", None)


def limit_lines(chunks: Iterable[Chunk], limit: int) -> Iterator[Chunk]:
    for chunk in chunks:
        if chunk.first_line + count_lines(chunk.data) > limit:
            *lines, _ = chunk.data.split(b"\n", limit - chunk.first_line + 1)
            yield chunk._replace(data=b"\n".join([*lines, b""]))
            return
        yield chunk


def decode_lines(chunks: Iterable[Chunk], newline: str) -> Iterator[str]:
    """Lines without their terminators. `newline` is "any" or "lf"."""
    fragments = []
    for text in map(Chunk.decode, chunks):
        if newline == "any":
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        first, *lines = text.split("\n")
        fragments.append(first)
        if lines:
            yield "".join(fragments)
            fragments = [lines.pop()]
            yield from lines


def batch_by_size(items: Iterable[Item], get_size: Callable[[Item], int], size: int) -> Iterator[list[Item]]:
    """Consecutive batches. Each but the last has a total size of at least `size`."""
    batch, total = [], 0
    for item in items:
        batch.append(item)
        total += get_size(item)
        if total >= size:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch
