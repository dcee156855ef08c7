"""Atomic writes, output validation and URLs. Every server is one that the test starts on the loopback."""

import gzip
import os
import signal
import subprocess
import sys
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from click.testing import CliRunner

import fastvec
from fastvec.cli.main import main
from fastvec.io import paths
from fastvec.io.atomic import atomic_write, atomic_write_all
from fastvec.io.paths import get_display_name, get_extension, validate_writable
from fastvec.io.streams import open_read

VECTORS_TEXT = b"2 2\na 1 0\nb 0 1\n"


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_killed_write_leaves_the_previous_file(tmp_path):
    (tmp_path / "v").write_bytes(b"previous")
    program = (
        "import os; from fastvec.io.atomic import atomic_write\n"
        "with atomic_write('v') as f: f.write(bytes(10**6)); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == -9
    assert (tmp_path / "v").read_bytes() == b"previous"


def test_replacement_preserves_symlinks_and_permissions(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    with atomic_write(tmp_path / "link") as stream:
        stream.write(b"new")
    assert (tmp_path / "real").read_bytes() == b"new" and (tmp_path / "real").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["v", "v.gz", "v.xz"])
def test_data_is_synced_before_the_rename_and_the_directory_after(tmp_path, monkeypatch, name):
    (path := tmp_path / name).write_bytes(b"previous")
    calls = []
    monkeypatch.setattr(
        os, "fsync", lambda descriptor: calls.append((os.fstat(descriptor), path.read_bytes()))
    )
    with atomic_write(path) as stream:
        stream.write(b"new")
    (file_status, contents_before), (directory_status, contents_after) = calls
    assert (file_status.st_size, contents_before) == (path.stat().st_size, b"previous")
    assert (directory_status.st_ino, contents_after) == (tmp_path.stat().st_ino, path.read_bytes())


@pytest.mark.parametrize("append", [False, True])
@pytest.mark.parametrize("failing_call", [1, 2])
def test_failed_sync_of_either_file_leaves_both(tmp_path, monkeypatch, append, failing_call):
    outputs, calls = [tmp_path / "a", tmp_path / "b"], []

    def fail_sync(descriptor):
        calls.append(descriptor)
        if len(calls) == failing_call:
            raise OSError("disk failure")

    for path in outputs:
        path.write_bytes(b"previous")
    monkeypatch.setattr(os, "fsync", fail_sync)
    with pytest.raises(OSError, match="disk failure"), atomic_write_all(outputs, append=append) as streams:
        for stream in streams:
            stream.write(b"new")
    assert read_directory(tmp_path) == {"a": b"previous", "b": b"previous"}


def test_sigint_between_renames_is_deferred(tmp_path, monkeypatch):
    replace = os.replace
    monkeypatch.setattr(os, "replace", lambda *names: (replace(*names), signal.raise_signal(signal.SIGINT)))
    with pytest.raises(KeyboardInterrupt), atomic_write_all([tmp_path / "a", tmp_path / "b"]):
        pass
    assert read_directory(tmp_path) == {"a": b"", "b": b""}


def test_two_outputs_cannot_be_one_file(tmp_path):
    with pytest.raises(ValueError, match="same file"), atomic_write_all([tmp_path / "a", f"{tmp_path}/./a"]):
        pass
    assert read_directory(tmp_path) == {}


def test_file_url_is_a_local_path(tmp_path):
    (path := tmp_path / "my corpus.txt").write_text("a b c\n" * 9)
    with pytest.raises(ZeroDivisionError), atomic_write(path.as_uri()) as stream:
        stream.write(b"partial")
        raise ZeroDivisionError
    for source, output in [(path, path.as_uri()), (path.as_uri(), path), (path, f"file://localhost{path}")]:
        result = CliRunner().invoke(main, ["train", str(source), "-o", str(output)])
        assert result.exit_code == 1 and "also an input" in result.output
    assert fastvec.Corpus(path.as_uri()).token_count == 27
    fastvec.KeyedVectors.from_arrays(["a"], np.ones((1, 2))).save(url := (tmp_path / "my vectors").as_uri())
    assert fastvec.load(url, mmap="r+").index_to_key == ["a"]


def test_unwritable_urls_are_refused_in_advance(monkeypatch):
    from smart_open import transport

    def raise_import_error(scheme):
        raise ImportError("pip install smart_open[s3]")

    for url, message in [("http://127.0.0.1/v.bin", "read-only"), ("unknown://a/v.bin", "scheme 'unknown'")]:
        with pytest.raises(ValueError, match=message):
            validate_writable(url)
    monkeypatch.setattr(transport, "get_transport", raise_import_error)
    with pytest.raises(ValueError, match=r"s3://bucket/v.bin: pip install smart_open\[s3\]"):
        validate_writable("s3://key:secret@bucket/v.bin")


def test_bind_mounted_file_is_refused_in_advance(tmp_path, monkeypatch):
    (path := tmp_path / "my vectors").touch()
    (table := tmp_path / "mountinfo").write_text(
        f"9 8 0:1 /v {tmp_path}/my\\040vectors rw - ext4 /dev/a rw\n"
    )
    monkeypatch.setattr(paths, "MOUNT_TABLE", table)
    with pytest.raises(OSError, match="bind-mounted"):
        validate_writable(path)
    validate_writable(table)


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://user:p@ss@host/v.txt.gz?signature=1#x", "https://host/v.txt.gz"),
        ("https://token@host:8080/v.txt", "https://host:8080/v.txt"),
        ("https://host:8080/a@b/v.txt?mail=a@b&signature=1", "https://host:8080/a@b/v.txt"),
        ("s3://key:sec/ret@bucket/a#1?.txt", "s3://bucket/a#1?.txt"),
        ("a:b@c?.txt", "a:b@c?.txt"),
    ],
)
def test_display_name_has_no_credentials(url, expected):
    assert get_display_name(url) == expected and get_extension(url) == ".txt"


@pytest.fixture
def server_address(monkeypatch):
    finished = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.path[1:].partition("?")[0]
            body = gzip.compress(VECTORS_TEXT) if name.lower().endswith(".gz") else VECTORS_TEXT
            if name == "stalled_headers":
                finished.wait()
                return
            self.send_response(404 if name == "missing" else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body if "." in name else body[:-6])
            if name == "stalled_body":
                finished.wait()

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"127.0.0.1:{server.server_port}"
        finished.set()
        server.shutdown()


@pytest.mark.parametrize("name", ["v.txt", "v.txt.gz", "V.TXT.GZ?signature=1"])
def test_vectors_load_from_a_url(server_address, name):
    assert fastvec.load(f"http://{server_address}/{name}").index_to_key == ["a", "b"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("missing", "404"),
        ("short", "cannot read"),
        ("stalled_headers", "timed out"),
        ("stalled_body", "timed out"),
    ],
)
def test_http_failure_is_an_error_without_credentials(server_address, monkeypatch, name, message):
    if "stalled" in name:
        monkeypatch.setattr("fastvec.io.streams.HTTP_TIMEOUT_SECONDS", 0.2)
    url = f"http://user:SECRET@{server_address}/{name}?signature=SECRET"
    with pytest.raises(OSError, match=message) as caught, open_read(url) as stream:
        stream.read()
    text = "".join(traceback.format_exception(caught.value))
    assert "SECRET" not in text and f"http://{server_address}/{name}" in text


@pytest.mark.parametrize("existing_names", [[], ["a"], ["a", "b", "c"]])
@pytest.mark.parametrize("failing_name", ["a", "c"])
def test_failed_rename_restores_every_file(existing_names, failing_name, tmp_path, monkeypatch):
    for name in existing_names:
        (tmp_path / name).write_text("old")
    replace = os.replace

    def replace_or_fail(source, target):
        if os.path.basename(target) == failing_name:
            raise OSError("disk failure")
        replace(source, target)

    monkeypatch.setattr(os, "replace", replace_or_fail)
    with pytest.raises(OSError, match="disk failure"), atomic_write_all(tmp_path / name for name in "abc"):
        pass
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == dict.fromkeys(
        existing_names, "old"
    )
    monkeypatch.undo()
    with atomic_write_all(tmp_path / name for name in "abc"):
        pass
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == dict.fromkeys("abc", "")
