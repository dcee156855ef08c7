import os
import random
import signal
import threading
import time

import numpy as np
import pytest
from click.testing import CliRunner
from threadpoolctl import threadpool_limits

import fastvec
from fastvec import Corpus, Word2Vec
from fastvec._utils import signals
from fastvec.cli.main import main
from fastvec.io import atomic as files
from fastvec.models.callbacks import CallbackAny2Vec, StopTraining
from fastvec.training import checkpoint as checkpoints
from fastvec.training.trainer import Trainer

SMALL = {"vector_size": 12, "epochs": 3, "workers": 1, "compute_loss": True}
CASES = {
    "skip-gram": ("Word2Vec", {"sg": 1}),
    "cbow with hs": ("Word2Vec", {"hs": 1}),
    "sum": ("Word2Vec", {"sg": 1, "vectors": "sum"}),
    "softmax": ("Word2Vec", {"loss": "softmax", "epochs": 2, "sample": 1e-4}),
    "fasttext": ("FastText", {"bucket": 500}),
    "dm": ("Doc2Vec", {}),
    "dbow": ("Doc2Vec", {"dm": 0, "dbow_words": 1}),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.checkpoint"


@pytest.fixture(autouse=True)
def disabled_fsync(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture(scope="module", autouse=True)
def one_blas_thread():
    with threadpool_limits(1):
        yield


def snapshot_model(model):
    owners = (model.wv, model, getattr(model, "dv", None))
    names = ("vectors", "vectors_ngrams", "syn1neg", "syn1")
    arrays = [getattr(owner, name, None) for owner in owners for name in names]
    weights = [array.tobytes() for array in arrays if isinstance(array, np.ndarray)]
    return weights, model.epoch_losses, model.get_latest_training_loss(), model.train_count


@pytest.fixture
def kernel_spy(monkeypatch):
    """Lists the tokens of each call of the kernel, and sends a signal after those numbered in `signal_at`."""
    train = Trainer.train

    class KernelSpy:
        calls, signal_at, number = [], (), signal.SIGINT

    def train_with_spy(self, chunks, report_progress, *rest):
        def record_call(tokens):
            KernelSpy.calls.append(tokens)
            if len(KernelSpy.calls) in KernelSpy.signal_at:
                signal.raise_signal(KernelSpy.number)

        return train(self, chunks, record_call, *rest)

    monkeypatch.setattr(Trainer, "train", train_with_spy)
    return KernelSpy


@pytest.mark.parametrize("kind", CASES)
def test_resume_after_sigint_equals_uninterrupted_run(corpus, path, kernel_spy, kind):
    name, options = CASES[kind]

    def train_model(**saving):
        return getattr(fastvec, name)(corpus, **SMALL | options, **saving)

    uninterrupted, tokens = snapshot_model(train_model()), sum(kernel_spy.calls)
    kernel_spy.calls, kernel_spy.signal_at = [], (1, 12, 17, len(kernel_spy.calls))  # An epoch is 12 calls.
    for _ in kernel_spy.signal_at:
        with pytest.raises(KeyboardInterrupt):
            train_model(checkpoint=path)
    assert snapshot_model(train_model(checkpoint=path)) == uninterrupted
    assert snapshot_model(train_model(checkpoint=path)) == uninterrupted  # From the finished run's file.
    assert sum(kernel_spy.calls) == tokens
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_train_resumes_on_the_same_object_and_on_other_workers(corpus, path, kernel_spy):
    large_corpus = Corpus(list(corpus) * 2)
    model = Word2Vec(**SMALL | {"workers": 2})
    model.build_vocab(large_corpus)
    kernel_spy.signal_at = range(30, 33)
    with pytest.raises(KeyboardInterrupt):
        model.train(large_corpus, checkpoint=path)
    model.workers, kernel_spy.signal_at = 1, ()
    assert (
        model.train(large_corpus, checkpoint=path)[1] == sum(kernel_spy.calls) == 3 * large_corpus.token_count
    )
    assert (model.train_count, len(model.epoch_losses)) == (1, 3)
    with pytest.raises(ValueError, match="earlier calls of train"):
        model.train(large_corpus, checkpoint=path)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_saves_and_then_ends_the_process(corpus, path, kernel_spy, start_child, number):
    def train_model():
        signal.signal(number, signal.SIG_DFL)  # Under nohup, SIGHUP is ignored.
        Word2Vec(corpus, **SMALL, checkpoint=path)

    kernel_spy.signal_at, kernel_spy.number = [20], number
    child = start_child(train_model)
    child.join(60)
    assert child.exitcode == -number
    kernel_spy.signal_at = ()
    resumed = Word2Vec(corpus, **SMALL, checkpoint=path)
    assert len(kernel_spy.calls) == 36 - 20
    assert snapshot_model(resumed) == snapshot_model(Word2Vec(corpus, **SMALL))


def test_the_programs_own_handler_runs_after_the_save(corpus, path, kernel_spy):
    kernel_spy.signal_at, kernel_spy.number, seen = [5, 9], signal.SIGTERM, []
    previous = signal.signal(signal.SIGTERM, lambda *_: seen.append(path.exists()))
    try:
        Word2Vec(corpus, **SMALL, checkpoint=path)
    finally:
        signal.signal(signal.SIGTERM, previous)
    assert (seen, len(kernel_spy.calls)) == ([True, True], 36)


def test_second_sigint_is_not_deferred(monkeypatch):
    steps = []
    with pytest.raises(KeyboardInterrupt), signals.DeferredSignals():
        for seconds in (60, 60, 0):
            monkeypatch.setattr(signals, "DEBOUNCE_SECONDS", seconds)
            signal.raise_signal(signal.SIGINT)
            steps.append(seconds)
    assert steps == [60, 60]


@pytest.fixture(params=["anonymous", "named"])
def temporary_file_mode(request, monkeypatch):
    if request.param == "named":
        monkeypatch.setattr(files, "_open_anonymous_file", lambda directory: None)


def test_sigkill_at_random_moments(corpus, path, start_child, temporary_file_mode):
    options, delays, kills = SMALL | {"sg": 1, "vectors": "sum", "batch_words": 500}, random.Random(1), 0

    def get_modification_time():
        return path.exists() and path.stat().st_mtime_ns

    while True:
        before = get_modification_time()
        child = start_child(lambda: Word2Vec(corpus, **options, checkpoint=path, checkpoint_every=0))
        while get_modification_time() == before and child.is_alive():
            time.sleep(0.0002)
        time.sleep(delays.uniform(0, 0.002))
        child.kill()
        child.join()
        assert len(os.listdir(path.parent)) <= 2
        kills += child.exitcode == -signal.SIGKILL
        if child.exitcode != -signal.SIGKILL or kills == 12:
            break
    assert kills and child.exitcode in (0, -signal.SIGKILL)
    assert snapshot_model(Word2Vec(corpus, **options, checkpoint=path)) == snapshot_model(
        Word2Vec(corpus, **options)
    )
    assert os.listdir(path.parent) == [path.name]


def test_sigkill_in_the_middle_of_a_save(corpus, path, start_child, temporary_file_mode):
    def kill_in_third_save():
        write, saves = checkpoints.write_tensors, []

        def write_half(stream, *contents):
            write(stream, *contents)
            saves.append(1)
            if len(saves) == 3:
                stream.truncate(stream.tell() // 2)
                os.kill(os.getpid(), signal.SIGKILL)

        checkpoints.write_tensors = write_half
        Word2Vec(corpus, **SMALL, checkpoint=path, checkpoint_every=0)

    for _ in range(3):
        child = start_child(kill_in_third_save)
        child.join(60)
        assert child.exitcode == -signal.SIGKILL
        assert path.exists() and len(os.listdir(path.parent)) <= 2
    assert snapshot_model(Word2Vec(corpus, **SMALL, checkpoint=path)) == snapshot_model(
        Word2Vec(corpus, **SMALL)
    )
    assert os.listdir(path.parent) == [path.name]


class HalvingCallback(CallbackAny2Vec):
    def __init__(self):
        self.seen = []

    def on_epoch_begin(self, model):
        model.wv.vectors = model.wv.vectors / 2

    def on_epoch_end(self, model):
        if len(model.epoch_losses) == 2:
            raise StopTraining

    def on_train_end(self, model):
        self.seen.append(model.wv.vectors.tobytes())


def test_callbacks_that_change_vectors_and_stop_early(corpus, path, kernel_spy):
    options = SMALL | {"vectors": "sum", "callbacks": [callback := HalvingCallback()]}
    uninterrupted = snapshot_model(Word2Vec(corpus, **options))
    kernel_spy.calls, kernel_spy.signal_at = [], [15]
    with pytest.raises(KeyboardInterrupt):
        Word2Vec(corpus, **options, checkpoint=path)
    assert [snapshot_model(Word2Vec(corpus, **options, checkpoint=path)) for _ in range(2)] == [
        uninterrupted
    ] * 2
    assert (len(kernel_spy.calls), callback.seen) == (24, uninterrupted[0][:1] * 3)


def test_checkpoint_saves_from_worker_thread(corpus, path):
    thread = threading.Thread(target=lambda: Word2Vec(corpus, **SMALL, checkpoint=path))
    thread.start()
    thread.join()
    assert path.exists()


@pytest.mark.parametrize(
    "change",
    [{"window": 4}, {"seed": 2}, {"epochs": 4}, {"alpha": 0.01}, {"sg": 1}, {"min_count": 6}, {"sample": 0}],
    ids=str,
)
def test_other_settings_are_refused(corpus, path, change):
    Word2Vec(corpus, **SMALL, checkpoint=path)
    saved = path.read_bytes()
    with pytest.raises(ValueError, match=f"another run .{next(iter(change))} was"):
        Word2Vec(corpus, **SMALL | change, checkpoint=path)
    assert path.read_bytes() == saved


def test_another_corpus_or_start_is_refused(corpus, text_file, path):
    Word2Vec(corpus, **SMALL, checkpoint=path)
    Word2Vec(corpus_file=text_file, **SMALL, checkpoint=path)  # The same text by another route.
    with pytest.raises(ValueError, match="difference in the corpus"):
        Word2Vec(list(corpus)[::-1], **SMALL, checkpoint=path)
    model = Word2Vec(**SMALL)
    model.build_vocab(corpus)
    model.wv.vectors[3] = 0
    with pytest.raises(ValueError, match="starting vectors"):
        model.train(corpus, checkpoint=path)
    assert model.train_count == 0


def test_other_files_are_never_overwritten(corpus, text_file, path):
    Word2Vec(corpus, **SMALL, checkpoint=path).save(model := path.with_name("model"))
    with pytest.raises(ValueError, match="is a checkpoint"):
        fastvec.load(path)
    os.truncate(path, path.stat().st_size - 1)
    for other, message in [(text_file, "not a checkpoint"), (model, "not a checkpoint"), (path, "truncated")]:
        with pytest.raises(ValueError, match=message):
            Word2Vec(corpus_file="never read.txt", checkpoint=other)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"checkpoint_every": 5}, ValueError, "needs a checkpoint"),
        ({"checkpoint": "a", "checkpoint_every": -1}, ValueError, "checkpoint_every"),
        ({"checkpoint": True}, TypeError, "must be a path"),
        ({"checkpoint": "a.gz"}, ValueError, "uncompressed"),
        ({"checkpoint": "."}, OSError, "directory"),
        ({"checkpoint": "missing/a"}, OSError, "directory"),
        ({"checkpoint": "a"}, ValueError, "pass checkpoint to train"),
    ],
)
def test_invalid_checkpoint_options_raise(tmp_path, monkeypatch, options, error, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(error, match=message):
        Word2Vec(**options)


def test_the_command_keeps_the_checkpoint_until_the_output_is_saved(text_file, path, kernel_spy, monkeypatch):
    def run_command(output, *more):
        options = [
            "--workers",
            "1",
            "--epochs",
            "2",
            "--vector-size",
            "8",
            "-o",
            str(output),
            *map(str, more),
        ]
        return CliRunner().invoke(main, ["train", str(text_file), *options])

    output, uninterrupted = path.with_name("out.bin"), path.with_name("unbroken.bin")
    with monkeypatch.context() as patch:
        patch.setattr("fastvec.cli.train.save", lambda *_: 1 / 0)
        assert run_command(output, "--checkpoint", path).exit_code == 1
    kernel_spy.calls = []
    assert run_command(output, "--checkpoint", path).exit_code == 0
    assert not kernel_spy.calls and not path.exists()
    assert run_command(uninterrupted).exit_code == 0 and output.read_bytes() == uninterrupted.read_bytes()
    assert "name two files" in run_command(path, "--checkpoint", path).output
    assert "does not apply" in run_command(output, "--checkpoint", path, "--model", "glove").output
