"""Opens paths, URLs and standard input as byte streams, decompressed by extension."""

import io
import os
import sys
from contextlib import ExitStack
from typing import IO, TYPE_CHECKING, cast

from fastvec.io.paths import (
    HTTP_SCHEMES,
    PathLike,
    PathOrFile,
    expand_path,
    get_compression,
    get_display_name,
    get_url_scheme,
    is_url,
    redact_urls,
)

if TYPE_CHECKING:
    import numpy as np
    from _typeshed import WriteableBuffer

BUFFER_BYTES = 1 << 16
BYTES_PER_READ, BYTES_PER_WRITE = 1 << 20, 1 << 23
HTTP_TIMEOUT_SECONDS = 60.0


class _SequentialReader(io.RawIOBase):
    """A stream of unknown length, whose errors name the file. `resources` are closed with it."""

    def __init__(self, stream: IO[bytes], name: str, resources: ExitStack) -> None:
        self.stream, self.name, self.resources = stream, name, resources

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        try:
            data = self.stream.read(min(len(view), BYTES_PER_READ))
        except MemoryError:
            raise
        except Exception as error:  # Each decompressor and transport has its own exception classes.
            if is_url(self.name):
                raise OSError(f"cannot read {self.name}: {redact_urls(str(error))}") from None
            raise OSError(f"{self.name} is truncated, corrupt or has the wrong extension: {error}") from error
        view[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self.resources.close()
        super().close()


def open_url(url: PathLike, mode: str) -> IO[bytes]:
    """The stored bytes, without decompression."""
    import smart_open

    parameters = {"timeout": HTTP_TIMEOUT_SECONDS} if get_url_scheme(url) in HTTP_SCHEMES else {}
    try:
        return smart_open.open(os.fspath(url), mode, compression="disable", transport_params=parameters)
    except Exception as error:  # Not chained, because the traceback would show the credentials.
        reason = " ".join(redact_urls(str(error)).split())
        raise OSError(f"cannot open {get_display_name(url)}: {reason}") from None


def open_read(path: PathOrFile) -> io.BufferedReader:
    """Opens a path, a URL or "-" for bytes. Closing the result leaves stdin, or the caller's file, open."""
    name, resources = get_display_name(path), ExitStack()
    if not isinstance(path, str | os.PathLike):
        if not hasattr(path, "read"):
            raise TypeError(f"expected a path or a binary file, not {type(path).__name__}")
        stream = path
    elif path == "-":
        stream, name = sys.stdin.buffer, "standard input"
    elif is_url(path):
        stream = resources.enter_context(open_url(path, "rb"))
    else:
        file: io.BufferedReader = io.BufferedReader(io.FileIO(expand_path(path)), BUFFER_BYTES)
        if not get_compression(path) and os.path.isfile(file.name):
            return file
        stream = resources.enter_context(file)
    if (compression := get_compression(path)) == ".gz":
        from isal.igzip import IGzipFile  # Three times as fast as zlib.

        stream = resources.enter_context(cast(IO[bytes], IGzipFile(fileobj=stream, mode="rb")))
    elif compression:
        from smart_open.compression import compression_wrapper

        stream = resources.enter_context(compression_wrapper(stream, "rb", compression))
    return io.BufferedReader(_SequentialReader(stream, name, resources), BUFFER_BYTES)


def get_remaining_bytes(stream: io.BufferedReader) -> int | None:
    """The unread size of a regular file from `open_read`; None for compressed files, URLs and pipes."""
    return os.fstat(stream.fileno()).st_size - stream.tell() if stream.seekable() else None


def write_array(stream: IO[bytes], array: "np.ndarray") -> None:
    """Writes in chunks, which bounds a compressor's memory."""
    data = array.ravel().view("u1")
    for start in range(0, len(data), BYTES_PER_WRITE):
        stream.write(data[start : start + BYTES_PER_WRITE].data)
