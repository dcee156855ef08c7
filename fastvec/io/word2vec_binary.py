"""Reads the records of a binary word2vec file."""

import io

import numpy as np

from fastvec._native.codecs.binary_codec import parse_records
from fastvec.io.vector_rows import BLOCK_BYTES, MAX_KEY_BYTES, grow_matrix


class BinaryRowReader:
    """`pending` is bytes that were already read from the stream, and `offset` their position in the file."""

    def __init__(self, stream: io.BufferedReader, pending: bytes, offset: int, name: str) -> None:
        self.stream, self.pending, self.offset, self.name = stream, pending, offset, name

    def peek_rest(self) -> bytes:
        """Returns the start of what follows the consumed records, without surrounding whitespace."""
        return (self.pending + self.stream.read(MAX_KEY_BYTES)).strip()

    def read_rows(self, matrix: np.ndarray, max_rows: int) -> bytes:
        """Resizes and fills `matrix` with up to `max_rows` rows. Returns the space-terminated keys."""
        size, row_count, filled = matrix.shape[1], 0, len(self.pending)
        max_record_bytes = MAX_KEY_BYTES + 4 * size + 256  # With the parser's lookahead.
        buffer = np.empty(filled + max_record_bytes + BLOCK_BYTES // 4, np.uint8)
        key_buffer, keys, block_rows = np.empty_like(buffer), [], len(buffer) // (4 * size)
        scratch = None if matrix.dtype == np.float32 else np.empty((block_rows, size), np.float32)
        buffer[:filled] = np.frombuffer(self.pending, np.uint8)
        while row_count < max_rows:
            filled += self.stream.readinto(buffer[filled:].data)
            if len(matrix) < min(max_rows, row_count + block_rows):
                grow_matrix(matrix, row_count + block_rows, max_rows)
            target = matrix[row_count:] if scratch is None else scratch[: max_rows - row_count]
            is_final = filled < len(buffer)
            parsed, consumed, key_bytes, problem = parse_records(
                buffer[:filled], target, key_buffer, is_final
            )
            if scratch is not None:
                matrix[row_count : row_count + parsed] = scratch[:parsed]
            keys.append(key_buffer[:key_bytes].tobytes())
            row_count, self.offset, filled = row_count + parsed, self.offset + consumed, filled - consumed
            buffer[:filled] = buffer[consumed : consumed + filled]
            if problem or (not parsed and filled > max_record_bytes):
                problem = problem or f"has a key of over {MAX_KEY_BYTES:,} bytes"
                raise ValueError(f"{self.name}, byte {self.offset:,}: row {row_count + 1:,} {problem}")
            if not parsed:
                break
        self.pending = buffer[:filled].tobytes()
        matrix.resize((row_count, size), refcheck=False)
        return b"".join(keys)
