"""Writes that replace files completely or not at all."""

import glob
import io
import os
import stat
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, TYPE_CHECKING, cast

from fastvec._utils.signals import DeferredSignals
from fastvec.io.paths import (
    PathLike,
    PathOrFile,
    expand_path,
    get_compression,
    is_device,
    is_url,
    validate_writable,
)
from fastvec.io.streams import open_url

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

DESCRIPTOR_DIRECTORY = "/proc/self/fd"


class _OutputFile(io.FileIO):
    """Adds `name` to write errors, such as that of a full disk."""

    def write(self, data: "ReadableBuffer") -> int:
        try:
            return super().write(data)
        except OSError as error:
            error.filename = self.name
            raise


def _get_temporary_prefix(target: str) -> str:
    directory, name = os.path.split(target)
    return os.path.join(directory, f".fastvec-{zlib.crc32(os.fsencode(name)):08x}-")


def _remove_files(names: Iterable[str]) -> None:
    for name in names:
        with suppress(FileNotFoundError):
            os.remove(name)


def remove_temporary_files(path: PathLike) -> None:
    """Removes the temporary files of killed writes to `path`. No write to it may be in progress."""
    prefix = _get_temporary_prefix(os.path.realpath(expand_path(path)))
    _remove_files(glob.glob(f"{glob.escape(prefix)}*.tmp"))


def _open_anonymous_file(directory: str) -> int | None:
    """On Linux, the descriptor of a file that is deleted with the process until it is linked."""
    if hasattr(os, "O_TMPFILE") and os.path.isdir(DESCRIPTOR_DIRECTORY):
        with suppress(OSError):
            return os.open(directory, os.O_TMPFILE | os.O_WRONLY, 0o666)
    return None


def _open_buffered(file: str | int, mode: str, name: str) -> IO[bytes]:
    raw = _OutputFile(file, mode)
    raw.name = name
    return io.BufferedWriter(raw)


def _sync_file(stream: IO[bytes]) -> None:
    stream.flush()
    os.fsync(stream.fileno())


@contextmanager
def _open_replacement(target: str, renames: dict[str, str]) -> Iterator[IO[bytes]]:
    """Writes a temporary file beside `target`, and adds the pair to `renames`."""
    temporary = f"{_get_temporary_prefix(target)}{os.urandom(8).hex()}.tmp"
    renames[temporary] = target
    descriptor = _open_anonymous_file(os.path.dirname(target))
    with _open_buffered(temporary if descriptor is None else descriptor, "x", target) as stream:
        with suppress(FileNotFoundError):
            os.chmod(stream.fileno(), stat.S_IMODE(os.stat(target).st_mode))
        yield stream
        _sync_file(stream)
        if descriptor is not None:
            # os.link follows the symlink only with a directory descriptor, which an absolute path ignores.
            os.link(f"{DESCRIPTOR_DIRECTORY}/{descriptor}", temporary, src_dir_fd=descriptor)


@contextmanager
def _open_destination(
    path: PathLike, append: bool, renames: dict[str, str], rollback: ExitStack
) -> Iterator[IO[bytes]]:
    validate_writable(path)
    target = os.path.realpath(expand_path(path))  # A symlink keeps pointing at the new file.
    if path == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif is_url(path):
        with open_url(path, "ab" if append else "wb") as stream:
            yield stream
    elif is_device(path):
        with open(expand_path(path), "wb") as stream:
            yield stream
    elif append and os.path.exists(target):
        rollback.callback(os.truncate, target, os.path.getsize(target))
        with _open_buffered(target, "a", target) as stream:
            yield stream
            _sync_file(stream)
    else:
        with _open_replacement(target, renames) as stream:
            yield stream


def _open_compressor(stream: IO[bytes], compression: str) -> IO[bytes]:
    if compression == ".gz":
        import gzip

        # No file name or date in the header. Higher levels are slow and gain little on numbers.
        return cast(IO[bytes], gzip.GzipFile("", "wb", compresslevel=3, fileobj=stream, mtime=0))
    from smart_open.compression import compression_wrapper

    return compression_wrapper(stream, "wb", compression)


def _rename_files(renames: dict[str, str], cleanup: ExitStack) -> None:
    """If a rename fails, the earlier ones are undone from hard links to the previous files."""
    with ExitStack() as rollback:
        for number, (temporary, target) in enumerate(renames.items(), 1):
            backup, is_new = f"{temporary}.old.tmp", not os.path.exists(target)
            if number < len(renames):
                with suppress(OSError):  # Not every file system has hard links.
                    os.link(target, backup)
                    cleanup.callback(_remove_files, [backup])
            os.replace(temporary, target)
            if is_new:
                rollback.callback(os.remove, target)
            elif os.path.exists(backup):
                rollback.callback(os.replace, backup, target)
        rollback.pop_all()
    for directory in set(map(os.path.dirname, renames.values())):
        with suppress(OSError), ExitStack() as stack:  # Not every file system can sync a directory.
            stack.callback(os.close, descriptor := os.open(directory, os.O_RDONLY))
            os.fsync(descriptor)


@contextmanager
def atomic_write_all(paths: Iterable[PathOrFile], *, append: bool = False) -> Iterator[list[IO[bytes]]]:
    """Yields a binary stream for each path, compressed by its extension.

    Local files are replaced only after all are complete and synced. If the block or a rename fails, none
    changes.
    """
    renames: dict[str, str] = {}
    with ExitStack() as cleanup, ExitStack() as rollback:
        cleanup.callback(_remove_files, renames)
        with ExitStack() as open_streams:
            streams = []
            for path in paths:
                if isinstance(path, str | os.PathLike):
                    stream = open_streams.enter_context(_open_destination(path, append, renames, rollback))
                elif hasattr(path, "write"):
                    stream = path
                else:
                    raise TypeError(f"expected a path or a binary file, not {type(path).__name__}")
                if compression := get_compression(path):
                    stream = open_streams.enter_context(_open_compressor(stream, compression))
                streams.append(stream)
            if len(set(renames.values())) < len(renames):
                raise ValueError(f"two outputs are the same file: {', '.join(renames.values())}")
            yield streams
        with DeferredSignals():
            _rename_files(renames, cleanup)
            rollback.pop_all()


@contextmanager
def atomic_write(path: PathOrFile, *, append: bool = False) -> Iterator[IO[bytes]]:
    """`atomic_write_all` for one path."""
    with atomic_write_all([path], append=append) as streams:
        yield streams[0]
