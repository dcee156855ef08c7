"""Names, extensions and validation of paths and URLs."""

import errno
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import IO, TypeAlias
from urllib.parse import unquote

PathLike: TypeAlias = str | os.PathLike[str]
PathOrFile: TypeAlias = PathLike | IO[bytes]

COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
HTTP_SCHEMES = ("http", "https")
MOUNT_TABLE = Path("/proc/self/mountinfo")
URL_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*)://", re.IGNORECASE)
FILE_URL_PREFIX = re.compile(r"file://(localhost(?=/))?", re.IGNORECASE)
# The second alternative is for a password with a slash, as an S3 secret key can have.
URL_CREDENTIALS = re.compile(r"(?<=://)([^/?#\s]*|[^/:\s]*:(?!\d+/)[^@\s]*)@")


def get_url_scheme(path: PathOrFile) -> str:
    """The lowercase scheme of a remote URL; "" for a local path, a `file://` URL or an open file."""
    match = URL_SCHEME.match(path) if isinstance(path, str) and not FILE_URL_PREFIX.match(path) else None
    return match[1].lower() if match else ""


def is_url(path: PathOrFile) -> bool:
    """Whether `path` is a remote URL. Any other path is local, once passed through `expand_path`."""
    return bool(get_url_scheme(path))


def expand_path(path: PathLike) -> str:
    """The name for the operating system, with `~` expanded and a `file://` URL decoded."""
    name = os.fspath(path)
    if prefix := FILE_URL_PREFIX.match(name):
        name = unquote(name[prefix.end() :], errors="surrogateescape")
    return os.path.expanduser(name)


def get_display_name(path: PathOrFile) -> str:
    """The name for messages and metadata. A URL loses its credentials and query, so never open this."""
    name = os.fspath(path) if isinstance(path, str | os.PathLike) else str(getattr(path, "name", "the file"))
    if scheme := get_url_scheme(name):
        name = URL_CREDENTIALS.sub("", name, count=1)
    # In object stores, "?" and "#" are ordinary characters of a key.
    return re.split("[?#]", name)[0] if scheme in (*HTTP_SCHEMES, "webhdfs") else name


def redact_urls(message: str) -> str:
    """A library's error message without the credentials and queries of the URLs in it."""
    return re.sub(r"\?\S+", "", URL_CREDENTIALS.sub("", message))


def get_compression(path: PathOrFile) -> str:
    """One of COMPRESSED, or "". An open file is never compressed or decompressed."""
    is_path = isinstance(path, str | os.PathLike)
    suffix = os.path.splitext(get_display_name(path))[1].lower() if is_path else ""
    return suffix if suffix in COMPRESSED else ""


def get_extension(path: PathOrFile) -> str:
    """The lowercase extension before any compression suffix: ".txt" for "a.TXT.gz"."""
    return os.path.splitext(get_display_name(path).lower().removesuffix(get_compression(path)))[1]


def is_device(path: PathLike) -> bool:
    return os.path.exists(expand_path(path)) and not os.path.isfile(expand_path(path))


def validate_writable(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Raises before the work what saving would raise after it, and refuses to replace one of `inputs`."""
    if is_url(path):
        _validate_output_url(path, inputs)
    elif path != "-":
        _validate_output_file(path, inputs)


def _validate_output_url(url: PathLike, inputs: Iterable[PathLike]) -> None:
    from smart_open.transport import get_transport

    name, scheme = get_display_name(url), get_url_scheme(url)
    if scheme in HTTP_SCHEMES:
        raise ValueError(f"cannot write {name}: {scheme} URLs are read-only")
    if url in inputs:
        raise ValueError(f"{name} is also an input, and would be overwritten; choose another output")
    try:
        get_transport(scheme)
    except (ImportError, NotImplementedError) as error:
        raise ValueError(f"cannot write {name}: {' '.join(str(error).split())}") from None


def _validate_output_file(path: PathLike, inputs: Iterable[PathLike]) -> None:
    name, target = get_display_name(path), os.path.realpath(expand_path(path))
    directory = os.path.dirname(target)
    if os.path.isdir(target) or name.endswith(os.sep):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), name)
    if not os.path.isdir(directory):
        raise FileNotFoundError(errno.ENOENT, "Its directory does not exist", name)
    if os.path.isfile(target):
        sources = ["/dev/stdin" if source == "-" else expand_path(source) for source in inputs]
        if any(os.path.isfile(source) and os.path.samefile(source, target) for source in sources):
            raise ValueError(f"{name} is also an input, and would be overwritten; choose another output")
        validate_outside_inputs(path, sources)
        if _is_mount_point(target):
            raise OSError(errno.EBUSY, "A bind-mounted file cannot be replaced; mount its directory", name)
    is_read_only = os.path.exists(target) and not os.access(target, os.W_OK)
    if is_read_only or not (is_device(path) or os.access(directory, os.W_OK)):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), name)


def _is_mount_point(target: str) -> bool:
    """`os.path.ismount` misses a bind mount within one file system."""
    escaped = re.sub(rb"[ \t\n\\]", lambda match: b"\\%03o" % ord(match[0]), os.fsencode(target))
    mounts = MOUNT_TABLE.read_bytes().splitlines() if MOUNT_TABLE.exists() else []
    return any(mount.split(b" ")[4] == escaped for mount in mounts)


def validate_outside_inputs(path: PathLike, inputs: Iterable[PathLike]) -> None:
    """Refuses a file, such as a checkpoint, that a directory in `inputs` would yield as text."""
    for source in map(expand_path, inputs):
        if os.path.isdir(source) and _is_visible_in(source, expand_path(path)):
            raise ValueError(
                f"{get_display_name(path)} is in the input directory {source}, so it would be read as text; "
                "choose a path outside that directory"
            )


def _is_visible_in(directory: str, path: str) -> bool:
    """Whether `path` is a non-hidden descendant of `directory`, before or after resolving symlinks."""
    relative_paths = (
        os.path.relpath(resolve(path), resolve(directory)) for resolve in (os.path.abspath, os.path.realpath)
    )
    return any(not any(part.startswith(".") for part in name.split(os.sep)) for name in relative_paths)
