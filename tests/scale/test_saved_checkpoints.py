"""The files in saved/ are checkpoints of format version 1, each of a run that was stopped on the way."""

import logging
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from fastvec import Corpus, Word2Vec
from fastvec.distributed.replica_group import SimulatedReplicaGroup
from fastvec.distributed.rounds import Pace
from fastvec.distributed.sharding import find_sources
from fastvec.models.callbacks import CallbackAny2Vec
from fastvec.models.replicated import train_replicated
from fastvec.training.checkpoint import CheckpointManager


def generate_text(words):
    return [[f"w{(line * 7 + index * index) % words}" for index in range(10)] for line in range(3 * words)]


@pytest.fixture
def copy_checkpoint(tmp_path, caplog):
    caplog.set_level(logging.INFO, "fastvec")
    return lambda name: shutil.copy(Path(__file__).parent / "saved" / f"{name}.checkpoint", tmp_path)


class InterruptingCallback(CallbackAny2Vec):
    epochs = 0

    def on_train_begin(self, model):
        self.first_contexts = model.syn1neg.copy()

    def on_epoch_end(self, model):
        self.epochs += 1
        if self.epochs == 2:
            raise InterruptedError


@pytest.mark.parametrize(
    ("name", "words", "options", "epochs"),
    [("skipgram", 50, {"sg": 1}, 5), ("preset", 5000, {"preset": "best"}, 40)],
)
def test_version_1_checkpoint_resumes_twice(name, words, options, epochs, copy_checkpoint, caplog):
    path, stop = copy_checkpoint(name), InterruptingCallback()
    saved = load_file(path)["1"].copy()
    options = options | {"vector_size": 2, "workers": 1, "checkpoint": path}
    with pytest.raises(InterruptedError):
        Word2Vec(generate_text(words), callbacks=[stop], checkpoint_every=0, **options)
    np.testing.assert_array_equal(stop.first_contexts, saved)
    model = Word2Vec(generate_text(words), **options)
    assert f"resuming after 1 of {epochs} epochs" in caplog.text
    assert f"resuming after 2 of {epochs} epochs" in caplog.text
    assert model.weight_decay == 0 and np.isfinite(model.wv.vectors).all()


def test_other_settings_are_still_refused(copy_checkpoint):
    with pytest.raises(ValueError, match="epochs was 40 and is now 7"):
        Word2Vec(
            generate_text(5000), preset="best", epochs=7, vector_size=2, checkpoint=copy_checkpoint("preset")
        )


def test_rejected_checkpoint_keeps_preset_options(copy_checkpoint):
    model = Word2Vec(preset="best", vector_size=2)
    model.build_vocab(corpus := Corpus(generate_text(50)))
    expected = model._config
    with pytest.raises(ValueError, match="another run"):
        model.train(corpus, checkpoint=copy_checkpoint("skipgram"))
    assert model._config == expected


def test_replicas_keep_their_pace(copy_checkpoint, tmp_path, caplog):
    path = tmp_path / "text.txt"
    path.write_text("".join(" ".join(line) + "\n" for line in generate_text(50)))
    model, pace = Word2Vec(preset="best", vector_size=2), Pace(least_tokens=1, joining_tokens=1000)
    train_replicated(
        model,
        SimulatedReplicaGroup(1),
        find_sources([path]),
        2,
        pace,
        CheckpointManager(copy_checkpoint("replicas")),
    )
    assert "resuming after 3 of 41 rounds" in caplog.text
