"""Standard benchmarks and word lists, downloaded on first use. datasets.tsv lists them."""

import os
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import quote

from fastvec.io.paths import PathLike

RAW_FILES_URL = "https://raw.githubusercontent.com"
TIMEOUT_SECONDS = 20


class Dataset(NamedTuple):
    """One row of datasets.tsv, without its name."""

    kind: str
    path: str  # Relative to the data directory: a file, a directory, or the stem of the per-class files.
    encoding: str
    repository: str
    commit: str  # Has the digests of checksums.tsv. If it is empty, the user must provide the files.
    remote_directory: str
    credit: str

    def list_files(self) -> list[str]:
        return [file for file in load_checksums() if file.startswith(self.path)]

    def get_url(self, file: str) -> str:
        relative_path = file.partition(f"{self.path}/")[2] or PurePosixPath(file).name
        remote_path = quote(str(PurePosixPath(self.remote_directory, relative_path)))
        return f"{RAW_FILES_URL}/{self.repository}/{self.commit or 'HEAD'}/{remote_path}"


def _read_package_table(name: str) -> list[list[str]]:
    return [line.split("\t") for line in Path(__file__).with_name(name).read_text("utf-8").splitlines()]


DATASETS = {name: Dataset(*fields) for name, *fields in _read_package_table("datasets.tsv")[1:]}


@cache
def load_checksums() -> dict[str, str]:
    """Returns the SHA-256 of each file, keyed by its path in the data directory."""
    return {file: digest for digest, file in _read_package_table("checksums.tsv")}


def fetch(name: str) -> Path:
    """Return the local path of a standard dataset, downloading it on first use.

    Parameters
    ----------
    name : str
        A name that `fastvec evaluate --list` prints.

    Returns
    -------
    Path
        A path under the directory `FASTVEC_DATA` if that variable is set, or else in the download cache.

    Raises
    ------
    ValueError
        If `name` is unknown.
    OSError
        If a file is missing or its download fails. The message has the URL and the target path.
    """
    if name not in DATASETS:
        raise ValueError(f"no standard set is named {name!r}; the names are {', '.join(DATASETS)}")
    dataset, user_directory = DATASETS[name], os.environ.get("FASTVEC_DATA")
    if not user_directory:
        import pooch
    directory = Path(user_directory or pooch.os_cache("fastvec")).expanduser()
    for file in (files := dataset.list_files()):
        target, url = directory / file, dataset.get_url(file)
        hint = f"Save {url} as {target}"
        if len(files) > 1:
            hint += f", and likewise the set's other {len(files) - 1} file(s)"
        if dataset.commit and not user_directory:
            checksum, downloader = load_checksums()[file], pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)
            try:  # Does nothing if the cached file has this checksum.
                pooch.retrieve(url, f"sha256:{checksum}", target.name, target.parent, downloader=downloader)
            except (OSError, ValueError) as error:
                cause = "its checksum is wrong" if "SHA256" in str(error) else type(error).__name__
                raise OSError(f"could not download {target.name} ({cause}). {hint}") from error
        elif not target.is_file():
            cause = "is not in FASTVEC_DATA" if user_directory else "is not downloaded automatically"
            raise FileNotFoundError(f"{name} {cause}. {hint}")
    return directory / dataset.path


def resolve_path(source: PathLike, kind: str, encoding: str = "utf-8") -> tuple[PathLike, str]:
    """Returns the path and encoding of a user's file or, if it does not exist, of the dataset so named."""
    dataset = DATASETS.get(source) if isinstance(source, str) else None
    if dataset and dataset.kind == kind and not os.path.exists(source):
        return fetch(str(source)), dataset.encoding
    return os.fspath(source), encoding
