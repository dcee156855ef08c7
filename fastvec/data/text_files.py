"""The files of a corpus: listing them, and reading each as chunks."""

import errno
import io
import os
import re
import stat
from collections.abc import Iterator, Sequence
from operator import attrgetter

from fastvec._utils.validation import ParameterError
from fastvec.data import chunks
from fastvec.io.paths import COMPRESSED, PathLike, expand_path, get_display_name, is_url
from fastvec.io.streams import open_read

ARCHIVES = (".zip", ".tar", ".tgz", *(f".tar{suffix}" for suffix in COMPRESSED))
FORMATS = ("text", "jsonl", "csv", "tsv", "unquoted-tsv", "parquet")
RECORD_EXTENSIONS = {
    **dict.fromkeys(["jsonl", "ndjson", "json"], "jsonl"),
    **dict.fromkeys(["parquet", "pq"], "parquet"),
    "csv": "csv",
    "tsv": "tsv",
}
# What Spark, Hadoop, Dask and Databricks write beside the data.
JOB_METADATA = re.compile(r"_(SUCCESS|(common_|spark_)?metadata|temporary|(started|committed)_\w+)")


class TextFile:
    """A path, a URL or "-". A local file must not change between construction and the end of reading.

    `name` is for messages and `label` for `Corpus.names`; neither includes a URL's credentials.
    `size` is the size on disk, or None for anything but a regular file. `format` defaults to the
    extension's.
    """

    def __init__(self, path: PathLike, label: str | None = None, format: str | None = None) -> None:
        self.path = self.name = os.fspath(path)
        is_local = path != "-"
        if "://" in self.path or self.path.startswith("~"):  # Skipped for plain paths, for speed.
            self.path, self.name, is_local = expand_path(path), get_display_name(path), not is_url(path)
        elif not is_local:
            self.name = "standard input"
        if self.name.lower().endswith(ARCHIVES):
            raise ValueError(f"{self.name} is an archive of files; unpack it and pass the directory")
        self.label = label or os.path.basename(self.name)
        self.is_compressed = self.name.lower().endswith(COMPRESSED)
        # Not `get_extension`, which would cost as much as reading a short file.
        stem, _, extension = self.name.lower().rpartition(".")
        extension = stem.rpartition(".")[2] if self.is_compressed and "." in stem else extension
        self.format = format or RECORD_EXTENSIONS.get(extension if stem else "", "text")
        self._version = self._get_version() if is_local else None
        self.size = self._version[0] if self._version else None

    def _get_version(self) -> tuple[int, int, int] | None:
        status = os.stat(self.path)
        return (status.st_size, status.st_mtime_ns, status.st_ino) if stat.S_ISREG(status.st_mode) else None

    def validate_unchanged(self) -> None:
        try:
            if self._version and self._version != self._get_version():
                raise OSError(f"{self.name} changed while the corpus was being read")
        except FileNotFoundError:
            raise OSError(errno.ENOENT, "Deleted while the corpus was being read", self.name) from None

    def _read_blocks(self, block_size: int) -> Iterator[bytes]:
        is_plain = self._version and not self.is_compressed
        with open(self.path, "rb", io.DEFAULT_BUFFER_SIZE) if is_plain else open_read(self.path) as stream:
            while True:
                block = stream.read(block_size)
                self.validate_unchanged()
                yield block
                if len(block) < block_size:
                    return

    def read_chunks(
        self, encoding: str = "utf-8", errors: str = "strict", block_size: int | None = None
    ) -> Iterator[chunks.Chunk]:
        blocks = self._read_blocks(block_size or chunks.CHUNK_BYTES)
        return chunks.chunk_blocks(blocks, self.name, encoding, errors)


def _walk_directory(directory: str, prefix: str, visited: set[str], format: str | None) -> Iterator[TextFile]:
    if (real_path := os.path.realpath(directory)) in visited:  # Symbolic links can form cycles.
        return
    visited.add(real_path)
    for entry in sorted(os.scandir(directory), key=attrgetter("name")):
        if entry.name.startswith(".") or JOB_METADATA.fullmatch(entry.name):
            continue
        if entry.is_dir():
            yield from _walk_directory(entry.path, f"{prefix}{entry.name}/", visited, format)
        else:
            yield TextFile(entry.path, prefix + entry.name, format)


def find_files(paths: Sequence[PathLike], format: str | None = None) -> list[TextFile]:
    """A directory expands to the files under it, in sorted order, without hidden ones and JOB_METADATA."""
    files = []
    for path in paths:
        if path == "-" or not os.path.isdir(directory := expand_path(path)):
            files.append(TextFile(path, None, format))
        elif entries := list(_walk_directory(directory, "", set(), format)):
            examples = {file.format == "text": file.label for file in entries}
            if len(examples) > 1:
                raise ParameterError(
                    f"the directory {directory} has both records ({examples[False]}) and other files "
                    f'({examples[True]}); list the record files, or pass format="text" to read all as text',
                    "format",
                )
            files += entries
        else:
            raise ValueError(f"the directory {directory} contains no files")
    if len({file.label for file in files}) < len(files):
        for file in files:
            file.label = file.name
    return files
