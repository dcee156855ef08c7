"""The saved state of the count-based models."""

import inspect
import pickle

import numpy as np
import pytest

from fastvec import PPMI, SVD, GloVe, TfidfVectorizer
from fastvec.io.migrations import migrate_state

SENTENCES = [["aa", "bb", "cc"], ["cc", "dd"], ["aa", "dd", "ee"]] * 5


@pytest.fixture(params=[GloVe, PPMI, SVD, TfidfVectorizer])
def model(request):
    if request.param is TfidfVectorizer:
        return TfidfVectorizer(workers=1).fit(map(" ".join, SENTENCES))
    return request.param(SENTENCES, workers=1)


def test_state_contains_every_option(model):
    inputs = {"sentences", "corpus_file", "column", "format", "callbacks"}
    options = inspect.signature(type(model)).parameters.keys() - inputs
    assert model.to_state_dict()["options"].keys() == options


def test_absent_option_gets_its_default(model):
    state = model.to_state_dict()
    del state["options"]["workers"]
    assert type(model).from_state_dict(state).workers is None


def test_unknown_option_is_rejected(model):
    state = model.to_state_dict()
    state["options"]["future_option"] = 1
    with pytest.raises(ValueError, match="future_option"):
        type(model).from_state_dict(state)


def test_assigned_option_and_user_attribute_survive_pickling(model):
    model.workers, model.note = 3, "kept"
    restored = pickle.loads(pickle.dumps(model))
    assert (restored.workers, restored.note) == (3, "kept")


def test_glove_weights_are_stored_without_padding():
    weights = GloVe(SENTENCES, vector_size=3, epochs=1).to_state_dict()["weights"]
    assert {array.shape for array in weights.values()} == {(5, 3), (5,)}


def test_glove_rejects_inconsistent_weights():
    state = GloVe(SENTENCES, epochs=1).to_state_dict()
    state["weights"]["context_biases"] = np.zeros(2, np.float32)
    with pytest.raises(ValueError, match="context_biases"):
        GloVe.from_state_dict(state)


def test_version_1_glove_applies_its_pending_row_order():
    model = GloVe(SENTENCES, vector_size=3, epochs=1)
    packed, rows = model._weights.pack_parameters(), np.array([2, 0, 1, 4, 3])
    model.wv.expandos["parameter_row"] = rows
    state = {"vector_size": 3, "wv": model.wv, "epoch_losses": [], "_parameters": packed}
    restored = GloVe.from_state_dict(migrate_state("GloVe", state, 1))
    for name, array in model.to_state_dict()["weights"].items():
        np.testing.assert_array_equal(restored.to_state_dict()["weights"][name], array[rows])
    assert "parameter_row" not in restored.wv.expandos


def test_svd_refuses_to_save_an_idf_of_the_wrong_length(tmp_path):
    model = SVD(SENTENCES, vector_size=2, weighting="tfidf")
    model.idf = model.idf[:2]
    with pytest.raises(ValueError, match="idf must have shape"):
        model.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())
