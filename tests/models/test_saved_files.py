"""Files of format version 1, trained on `topics.SENTENCES`. Every later version must open them."""

import copy
from pathlib import Path

import pytest
from models.topics import SENTENCES, TOPICS, compute_word_purity

import fastvec

DIRECTORY = Path(__file__).with_name("saved")


@pytest.mark.parametrize("name", ["Word2Vec", "FastText", "Doc2Vec"])
def test_version_1_file_loads_and_resumes_training(name):
    model = fastvec.load(DIRECTORY / f"{name.lower()}.fastvec")
    assert type(model) is getattr(fastvec, name)
    assert (model.vector_size, model.hs, model.negative, model.train_count) == (8, 1, 5, 1)
    assert compute_word_purity(model.wv) == 1
    fresh = copy.deepcopy(model)
    fresh.init_weights()
    for each_model in (model, fresh):
        each_model.train(fastvec.Corpus(SENTENCES[:40]), epochs=1, start_alpha=0.001, compute_loss=True)
    assert 0 < model.epoch_losses[-1] < 0.8 * fresh.epoch_losses[-1]


def test_unseen_words_and_documents():
    assert fastvec.load(DIRECTORY / "fasttext.fastvec").wv.most_similar("boats")[0][0] in TOPICS[1]
    model = fastvec.load(DIRECTORY / "doc2vec.fastvec")
    assert model.dv.most_similar([model.infer_vector(TOPICS[1] * 3)])[0][0] % 4 == 1
