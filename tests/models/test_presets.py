import logging
import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

import fastvec
from fastvec import SVD, Corpus, Doc2Vec, FastText, GloVe
from fastvec.cli.train import train_model

SMALL = {"vector_size": 8, "workers": 1}
CHOSEN_OPTIONS = {
    FastText: ("sg", "epochs", "sample", "alpha", "window", "ns_exponent", "weight_decay"),
    Doc2Vec: ("dm", "dbow_words", "epochs", "alpha", "window", "ns_exponent", "weight_decay"),
    GloVe: ("window", "epochs", "alpha", "x_max", "sample"),
    SVD: ("window", "window_weighting", "sample"),
}
LONG_TAILED = [[f"w{item}" for item in row] for row in np.random.default_rng(0).zipf(1.5, (200, 10))]
SATURATED = [[f"w{item}" for item in row] for row in np.random.default_rng(0).integers(15, size=(200, 10))]


def get_chosen_options(model: object) -> dict[str, object]:
    return {name: getattr(model, name) for name in CHOSEN_OPTIONS[type(model)]}


@pytest.mark.parametrize("model_class", CHOSEN_OPTIONS)
def test_preset_equals_its_logged_and_saved_options(model_class, tmp_path, caplog):
    with caplog.at_level(logging.INFO, "fastvec"):
        model = model_class(Corpus(LONG_TAILED), preset="best", **SMALL)
    options = get_chosen_options(model)
    assert f"window={model.window}" in caplog.text and "preset 'best' chose" in caplog.text
    explicit, plain = (model_class(Corpus(LONG_TAILED), **extra, **SMALL) for extra in (options, {}))
    np.testing.assert_array_equal(model.wv.vectors, explicit.wv.vectors)
    assert not np.array_equal(model.wv.vectors, plain.wv.vectors)
    model.save(tmp_path / "model")
    for restored in (fastvec.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert (restored.preset, get_chosen_options(restored)) == ("best", options)


@pytest.mark.parametrize("model_class", CHOSEN_OPTIONS)
def test_passed_defaults_override_the_preset(model_class):
    plain = model_class(Corpus(LONG_TAILED), **SMALL)
    options = get_chosen_options(plain)
    assert {type(value) for value in options.values()} <= {bool, int, float, str}
    model = model_class(Corpus(LONG_TAILED), preset="best", **options, **SMALL)
    np.testing.assert_array_equal(model.wv.vectors, plain.wv.vectors)


@pytest.mark.parametrize("model_class", [FastText, Doc2Vec, GloVe])
def test_assigned_default_overrides_the_preset_after_loading(model_class):
    model = model_class(preset="best", **SMALL)
    model.epochs, default_alpha = (default_epochs := model.epochs), model.alpha
    model = pickle.loads(pickle.dumps(model))
    model.build_vocab(Corpus(LONG_TAILED))
    assert model.epochs == default_epochs and model.alpha > default_alpha


@pytest.mark.parametrize("model_class", [FastText, GloVe, SVD])
def test_preset_keeps_the_defaults_without_rare_words(model_class):
    model, plain = (model_class(SATURATED, preset=preset, **SMALL) for preset in ("best", None))
    np.testing.assert_array_equal(model.wv.vectors, plain.wv.vectors)


@pytest.mark.parametrize("model_class", CHOSEN_OPTIONS)
def test_fast_preset_is_rejected(model_class):
    with pytest.raises(ValueError, match="preset must"):
        model_class(Corpus(LONG_TAILED), preset="fast")


@pytest.mark.parametrize("model_class", [FastText, Doc2Vec])
def test_continued_training_has_no_weight_decay(model_class):
    model = model_class(Corpus(LONG_TAILED), preset="best", **SMALL)
    assert model.weight_decay > 0
    vectors, key = (model.dv, 150) if model_class is Doc2Vec else (model.wv, "w9")
    before = vectors[key].copy()
    model.train(Corpus([["w1", "w2"]] * 5))
    np.testing.assert_array_equal(vectors[key], before)


@pytest.mark.parametrize("model_class", [FastText, Doc2Vec])
@pytest.mark.parametrize("first_preset", ["best", None])
def test_preset_resumes_with_the_options_of_the_checkpoint(model_class, first_preset, tmp_path):
    def interrupt_training(_):
        raise InterruptedError

    corpus, callback = Corpus(LONG_TAILED), SimpleNamespace(on_epoch_end=interrupt_training)
    expected = model_class(corpus, preset=first_preset, **SMALL)
    options = {"checkpoint": tmp_path / "run", "checkpoint_every": 0, **SMALL}
    with pytest.raises(InterruptedError):
        model_class(corpus, preset=first_preset, callbacks=[callback], **options)
    model = model_class(corpus, preset="best", **options)
    assert get_chosen_options(model) == get_chosen_options(expected)
    np.testing.assert_allclose(model.wv.vectors, expected.wv.vectors, atol=1e-5)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("fasttext", "alpha=0.05"),
        ("doc2vec-dbow", "dbow_words=1"),
        ("glove", "x_max=10.0"),
        ("svd", "window_weighting='harmonic'"),
        ("lsa", "chose no option"),
    ],
)
def test_command_uses_the_preset_by_default(model, expected, tmp_path):
    path, output = tmp_path / "text.txt", tmp_path / "model.fastvec"
    path.write_text("".join(" ".join(words) + "\n" for words in LONG_TAILED))
    arguments = [str(path), "-o", str(output), "--model", model, "--vector-size", "8"]
    assert expected in CliRunner().invoke(train_model, arguments).stderr
    assert fastvec.load(output).preset == "best"
    assert "preset" not in CliRunner().invoke(train_model, [*arguments, "--preset", "none"]).stderr
    assert fastvec.load(output).preset is None
