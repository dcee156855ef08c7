import errno
import multiprocessing
import os
import resource
import signal
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from click.testing import CliRunner

from fastvec import Corpus, Doc2Vec, FastText, GloVe, Word2Vec
from fastvec._utils import resource_limits as limits
from fastvec.cli.main import main
from fastvec.data import spillable_array
from fastvec.io import atomic
from fastvec.models.callbacks import CallbackAny2Vec

OPTIONS = {"vector_size": 12, "epochs": 2, "workers": 1}


@contextmanager
def limit_file_size(size):
    """Simulates a full disk, with EFBIG in place of ENOSPC."""
    previous = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, previous[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, previous)


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.mark.parametrize("anonymous", [True, False])
@pytest.mark.parametrize("name", ["out.bin", "out.txt", "out.txt.gz", "out.tsv", "out.fastvec"])
def test_full_disk_error_names_the_output_and_preserves_it(text_file, tmp_path, monkeypatch, name, anonymous):
    if not anonymous:
        monkeypatch.setattr(atomic, "_open_anonymous_file", lambda directory: None)
    command = ["train", str(text_file), "-o", str(tmp_path / name), "--epochs", "1", "--vector-size"]
    assert CliRunner().invoke(main, [*command, "8"]).exit_code == 0
    previous = read_directory(tmp_path)
    with limit_file_size(5000):
        result = CliRunner().invoke(main, [*command, "12"])
    assert result.output == f"Error: {tmp_path / name}: {os.strerror(errno.EFBIG)}\n"
    assert read_directory(tmp_path) == previous


@pytest.mark.parametrize("large_index", [0, 1])
def test_full_disk_at_either_file_preserves_both(tmp_path, large_index):
    paths = [tmp_path / "vectors", tmp_path / "labels"]
    for path in paths:
        path.write_bytes(b"previous")
    with limit_file_size(100), pytest.raises(OSError) as caught, atomic.atomic_write_all(paths) as streams:
        for index, stream in enumerate(streams):
            stream.write(bytes(200 if index == large_index else 10))  # Buffered until the block ends.
    assert caught.value.filename == str(paths[large_index])
    assert read_directory(tmp_path) == {"vectors": b"previous", "labels": b"previous"}


class FailOnce(CallbackAny2Vec):
    def __init__(self, event):
        setattr(self, event, self.fail_once)
        self.has_failed = False

    def fail_once(self, model):
        if not self.has_failed:
            self.has_failed = True
            raise ZeroDivisionError("raised by the callback")


def test_full_disk_preserves_the_previous_checkpoint(corpus, tmp_path):
    options = OPTIONS | {"checkpoint": tmp_path / "run", "checkpoint_every": 0}
    with pytest.raises(ZeroDivisionError):
        Word2Vec(corpus, **options, callbacks=[FailOnce("on_epoch_end")])
    previous = read_directory(tmp_path)
    with limit_file_size(5000), pytest.raises(OSError, match=str(tmp_path / "run")):
        Word2Vec(corpus, **options)
    assert read_directory(tmp_path) == previous
    assert np.array_equal(Word2Vec(corpus, **options).wv.vectors, Word2Vec(corpus, **OPTIONS).wv.vectors)


@pytest.mark.parametrize("event", ["on_train_begin", "on_epoch_begin", "on_epoch_end", "on_train_end"])
def test_callback_error_propagates_and_training_resumes(corpus, tmp_path, event):
    model, threads = Word2Vec(**OPTIONS, vectors="sum"), threading.active_count()
    model.build_vocab(corpus)
    options = {"callbacks": [FailOnce(event)], "checkpoint": tmp_path / "run", "checkpoint_every": 0}
    with pytest.raises(ZeroDivisionError, match="raised by the callback"):
        model.train(corpus, **options)
    assert threading.active_count() == threads and set(os.listdir(tmp_path)) <= {"run"}
    model.train(corpus, **options)
    assert np.array_equal(model.wv.vectors, Word2Vec(corpus, **OPTIONS, vectors="sum").wv.vectors)


def test_spill_file_is_deleted_after_sigkill(text_file, tmp_path, monkeypatch, start_child):
    monkeypatch.setattr(spillable_array, "MEMORY_BYTES", 1000)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def read_corpus_and_kill():
        assert not Corpus(text_file).ids.flags.owndata
        os.kill(os.getpid(), signal.SIGKILL)

    child = start_child(read_corpus_and_kill)
    child.join(60)
    assert (child.exitcode, os.listdir(tmp_path)) == (-signal.SIGKILL, [])


def test_corpus_file_can_be_deleted_after_reading(corpus, text_file, tmp_path):
    class RemoveCorpusFile(CallbackAny2Vec):
        def on_train_begin(self, model):
            copy.unlink()

    (copy := tmp_path / "copy.txt").write_bytes(text_file.read_bytes())
    model = Word2Vec(corpus_file=copy, **OPTIONS, callbacks=[RemoveCorpusFile()])
    assert np.array_equal(model.wv.vectors, Word2Vec(corpus, **OPTIONS).wv.vectors)


@pytest.fixture
def mock_system_files(tmp_path, monkeypatch):
    """Writes the files of /proc and /sys/fs/cgroup for a mocked machine."""

    def write_files(texts):
        for name, text in texts.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        limits._read_cpu_quota.cache_clear()

    monkeypatch.setattr(limits, "PROC", tmp_path / "proc")
    monkeypatch.setattr(limits, "CGROUP", tmp_path / "cg")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    yield write_files
    limits._read_cpu_quota.cache_clear()


@pytest.mark.parametrize(
    ("groups", "texts", "cores"),
    [
        ("0::/", {"cg/cpu.max": "max 100000"}, 64),
        ("0::/", {"cg/cpu.max": "50000 100000"}, 1),
        ("0::/a/b", {"cg/a/cpu.max": "250000 100000", "cg/a/b/cpu.max": "max 100000"}, 3),
        ("1:cpu:/", {"cg/cpu/cpu.cfs_quota_us": -1, "cg/cpu/cpu.cfs_period_us": 100000}, 64),
        (
            "3:cpuset:/\n2:cpu,cpuacct:/docker/1f",
            {"cg/cpu,cpuacct/cpu.cfs_quota_us": 400000, "cg/cpu,cpuacct/cpu.cfs_period_us": 100000},
            4,
        ),
    ],
)
def test_workers_follow_the_cpu_quota(mock_system_files, corpus, groups, texts, cores):
    mock_system_files({"proc/self/cgroup": groups, **texts})
    assert Word2Vec(corpus, vector_size=8, epochs=1).workers == cores


# Each leaves 100 MB, most of it in page cache or swap.
LOW_MEMORY_SYSTEMS = {
    "machine": {"proc/meminfo": "MemFree: 1 kB\nMemAvailable: 47656 kB\nSwapFree: 50000 kB"},
    "container, cgroup 2": {
        "proc/self/cgroup": "0::/service/job",
        "cg/service/job/memory.max": "max",
        "cg/service/memory.max": 10**9,
        "cg/service/memory.current": 10**9,
        "cg/service/memory.stat": "anon 900000000\nactive_file 40000000\ninactive_file 60000000",
    },
    "container, cgroup 1": {
        "proc/self/cgroup": "4:memory:/docker/1f",
        "cg/memory/memory.limit_in_bytes": 10**9,
        "cg/memory/memory.usage_in_bytes": 99 * 10**7,
        "cg/memory/memory.stat": "total_rss 900000000\ntotal_inactive_file 90000000",
    },
}


@pytest.mark.parametrize("system", LOW_MEMORY_SYSTEMS)
def test_insufficient_memory_raises(mock_system_files, corpus, text_file, tmp_path, system):
    mock_system_files(LOW_MEMORY_SYSTEMS[system])
    Word2Vec(vector_size=15_000).build_vocab(corpus)
    message = f"MB of memory, and 100 MB is free .* {system.partition(',')[0]}"
    for train in (
        lambda: Word2Vec(corpus, vector_size=60_000),  # Each matrix would fit, but not both.
        lambda: FastText(corpus, vector_size=15_000),
        lambda: Doc2Vec(vector_size=22_000).build_vocab(corpus),
        lambda: GloVe(corpus, vector_size=60_000),
    ):
        with pytest.raises(MemoryError, match=message):
            train()
    result = CliRunner().invoke(
        main, ["train", str(text_file), "--vector-size", "60000", "-o", tmp_path / "out"]
    )
    assert result.exit_code == 1 and "is free" in result.output and result.output.count("\n") == 1


@pytest.mark.parametrize("system", ["container, cgroup 2", "container, cgroup 1"])
def test_reclaimable_slab_counts_as_available(mock_system_files, system):
    mock_system_files(
        LOW_MEMORY_SYSTEMS[system]
        | {
            "cg/service/memory.stat": "anon 100000000\nslab_reclaimable 900000000",
            "cg/memory/memory.stat": "total_rss 60000000\ntotal_shmem 40000000",
        }
    )
    limits.require_memory(899 * 10**6, "weights", "")
    with pytest.raises(MemoryError, match="900 MB is free"):
        limits.require_memory(901 * 10**6, "weights", "")


def test_failed_vocabulary_update_leaves_the_model_unchanged(mock_system_files, corpus):
    model = Word2Vec(corpus, vector_size=1000, epochs=1)
    keys, counts = list(model.wv.index_to_key), model.wv.expandos["count"].copy()
    mock_system_files(LOW_MEMORY_SYSTEMS["machine"])
    with pytest.raises(MemoryError, match="words need"):
        model.build_vocab_from_freq(dict.fromkeys([*keys, *map(str, range(20_000))], 9), update=True)
    assert model.wv.index_to_key == keys and np.array_equal(model.wv.expandos["count"], counts)
    assert model.train(corpus)[1] == corpus.token_count


@pytest.mark.skipif(not os.path.exists("/proc/meminfo"), reason="needs Linux")
def test_real_memory_limit_is_detected():
    with pytest.raises(MemoryError, match="is free"):
        len(FastText([["a", "b"]], min_count=1, vector_size=50_000, bucket=10**9).wv.vectors_ngrams)


def test_training_after_fork_and_while_the_parent_trains(corpus, start_child, caplog):
    # A fork during a write to a log stream leaves that stream locked in the child, in any Python program.
    caplog.set_level("ERROR", "fastvec")
    large_corpus, expected = Corpus(list(corpus) * 2), Word2Vec(corpus, **OPTIONS).wv.vectors
    parent, forked = (
        Word2Vec(large_corpus, **OPTIONS | {"workers": 2}),
        multiprocessing.get_context("fork").Event(),
    )

    def train_in_child():
        forked.set()
        assert np.array_equal(Word2Vec(corpus, **OPTIONS).wv.vectors, expected)
        assert parent.train(large_corpus)[1] == 2 * large_corpus.token_count

    def train_until_forked():
        while not forked.is_set():
            parent.train(large_corpus)

    with ThreadPoolExecutor(1) as pool:
        training = pool.submit(train_until_forked)
        child = start_child(train_in_child)
        child.join(60)
        forked.set()
        training.result()
    assert child.exitcode == 0


def test_models_train_on_concurrent_threads(text_file):
    def train_model(case):
        model_class, options = case
        return model_class(corpus_file=text_file, **OPTIONS, **options).wv.vectors.tobytes()

    cases = [(Word2Vec, {"sg": 1}), (Word2Vec, {"hs": 1}), (FastText, {"bucket": 500}), (Doc2Vec, {})]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(train_model, cases * 2)) == list(map(train_model, cases)) * 2


def test_one_model_trains_on_concurrent_threads(corpus):
    model = Word2Vec(corpus, **OPTIONS, compute_loss=True)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(model.train, [corpus] * 4))
    assert len(model.epoch_losses) == 10 and model.epoch_losses[-1] < model.epoch_losses[0]


def test_a_summed_model_refuses_a_second_thread(corpus):
    class TrainConcurrently(CallbackAny2Vec):
        def on_epoch_begin(self, model):
            with ThreadPoolExecutor(1) as pool, pytest.raises(RuntimeError, match="another thread"):
                pool.submit(model.train, corpus).result()

    model = Word2Vec(corpus, **OPTIONS, vectors="sum", callbacks=[TrainConcurrently()])
    assert np.array_equal(model.wv.vectors, Word2Vec(corpus, **OPTIONS, vectors="sum").wv.vectors)
    assert model.train(corpus)[1] == 2 * corpus.token_count
