"""The safetensors layout, streamed and memory-mapped; the safetensors package does neither for NumPy."""

import io
import json
import math
import mmap
from collections.abc import Mapping
from typing import IO

import numpy as np

from fastvec.io.arrays import MmapMode, read_array
from fastvec.io.migrations import State
from fastvec.io.streams import get_remaining_bytes, write_array

DTYPES = {
    "F64": "<f8", "F32": "<f4", "F16": "<f2", "I64": "<i8", "I32": "<i4", "I16": "<i2", "I8": "|i1",
    "U64": "<u8", "U32": "<u4", "U16": "<u2", "U8": "|u1", "BOOL": "|b1",
}  # fmt: skip
DTYPE_NAMES = {np.dtype(code): name for name, code in DTYPES.items()}
MAX_HEADER_BYTES = 100_000_000  # The format's own limit.
ALIGNMENT_BYTES = 64
MMAP_ACCESS = {"r": mmap.ACCESS_READ, "c": mmap.ACCESS_COPY, "r+": mmap.ACCESS_WRITE}


def is_tensor_file(start: bytes) -> bool:
    return start[8:10] == b'{"' and int.from_bytes(start[:8], "little") <= MAX_HEADER_BYTES


def write_tensors(stream: IO[bytes], arrays: Mapping[str, np.ndarray], metadata: Mapping[str, str]) -> None:
    # The format allows no gaps, so widest types go first to keep every array aligned.
    ordered = sorted(arrays.items(), key=lambda item: -item[1].itemsize)
    header: dict[str, object] = {"__metadata__": metadata}
    end = 0
    for name, array in ordered:
        span = [end, end := end + array.nbytes]
        header[name] = {"dtype": DTYPE_NAMES[array.dtype], "shape": array.shape, "data_offsets": span}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-(8 + len(text)) % ALIGNMENT_BYTES)
    if len(text) > MAX_HEADER_BYTES:
        raise ValueError(f"cannot save {len(text):,} bytes of metadata; the limit is {MAX_HEADER_BYTES:,}")
    stream.write(len(text).to_bytes(8, "little") + text)
    for _, array in ordered:
        write_array(stream, array)


def read_header(stream: io.BufferedReader) -> State:
    header_bytes = int.from_bytes(stream.read(8), "little")
    return json.loads(str(read_array(stream, np.uint8, (header_bytes,)).data, "utf-8"))


def read_tensors(
    stream: io.BufferedReader, mode: MmapMode | None = None
) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """The arrays and the metadata. A `mode` needs an uncompressed local file."""
    header = read_header(stream)
    metadata = header.pop("__metadata__", {})
    if mode:
        with open(stream.name, "r+b" if mode == "r+" else "rb") as file:
            descriptor = file.fileno() if mode == "r+" else stream.fileno()
            mapped = mmap.mmap(descriptor, 0, access=MMAP_ACCESS[mode])
    arrays, end = {}, 0
    for name, entry in sorted(header.items(), key=lambda item: item[1]["data_offsets"]):
        dtype, shape = np.dtype(DTYPES[entry["dtype"]]), tuple(entry["shape"])
        if not all(type(length) is int and length >= 0 for length in shape):
            raise ValueError(f"the array {name!r} has the invalid shape {shape}")
        size = math.prod(shape) * dtype.itemsize
        if entry["data_offsets"] != [end, end + size]:
            raise ValueError(
                f"array {name!r} has offsets {entry['data_offsets']}; expected {[end, end + size]}"
            )
        if not mode:
            arrays[name] = read_array(stream, dtype, shape)
        elif size > (get_remaining_bytes(stream) or 0):
            raise EOFError(f"the array {name!r} ends early")
        else:
            arrays[name] = np.frombuffer(mapped, dtype, math.prod(shape), stream.tell()).reshape(shape)
            stream.seek(size, io.SEEK_CUR)
        end += size
    if stream.read(1):
        raise ValueError("there are trailing bytes after the last array")
    return arrays, metadata
