"""The contract of every model."""

import copy
import pickle
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pytest
from models.topics import MORE, NEW_TOPIC, SENTENCES, SMALL, TOPICS, compute_word_purity, tag_sentences

import fastvec
from fastvec import Corpus
from fastvec.models.callbacks import CallbackAny2Vec, StopTraining


@dataclass(eq=False)
class ModelCase:
    name: str
    options: dict = field(default_factory=dict)

    @property
    def cls(self):
        return getattr(fastvec, self.name)

    def convert_input(self, sentences):
        return tag_sentences(sentences) if self.name == "Doc2Vec" else sentences

    def create_model(self, *corpus, **options):
        return self.cls(*corpus, **self.options | options)

    def fit(self, sentences=SENTENCES, **options):
        return self.create_model(self.convert_input(sentences), **options)

    def train(self, model, sentences=SENTENCES, **options):
        totals = {} if self.name == "GloVe" else {"total_examples": len(sentences)}
        model.train(self.convert_input(sentences), **totals | {"epochs": 1} | options)
        return model


TRAINABLE_CASES = {
    "cbow": ModelCase("Word2Vec", SMALL),
    "cbow-sum": ModelCase("Word2Vec", SMALL | {"cbow_mean": 0, "shrink_windows": False}),
    "cbow-hs": ModelCase("Word2Vec", SMALL | {"hs": 1, "negative": 0}),
    "skipgram": ModelCase("Word2Vec", SMALL | {"sg": 1}),
    "skipgram-both-losses": ModelCase("Word2Vec", SMALL | {"sg": 1, "hs": 1}),
    "skipgram-exact": ModelCase("Word2Vec", SMALL | {"sg": 1, "exact": True}),
    "skipgram-w+c": ModelCase("Word2Vec", SMALL | {"sg": 1, "vectors": "sum"}),
    "softmax": ModelCase("Word2Vec", SMALL | {"loss": "softmax", "epochs": 2, "alpha": 0.1}),
    "fasttext-cbow": ModelCase("FastText", SMALL | {"bucket": 500}),
    "fasttext-skipgram-hs": ModelCase("FastText", SMALL | {"bucket": 500, "sg": 1, "hs": 1, "negative": 0}),
    "fasttext-no-ngrams": ModelCase("FastText", SMALL | {"max_n": 0}),
    "pv-dm": ModelCase("Doc2Vec", SMALL),
    "pv-dbow-words": ModelCase("Doc2Vec", SMALL | {"dm": 0, "dbow_words": 1}),
    "glove": ModelCase("GloVe", SMALL | {"epochs": 30}),
}
CASES = TRAINABLE_CASES | {
    "ppmi": ModelCase("PPMI", {"workers": 1}),
    "svd": ModelCase("SVD", {"vector_size": 4, "workers": 1}),
}
every_model = pytest.mark.parametrize("case", CASES.values(), ids=CASES)
every_trainable = pytest.mark.parametrize("case", TRAINABLE_CASES.values(), ids=TRAINABLE_CASES)
every_class = pytest.mark.parametrize(
    "case", {case.name: case for case in reversed(CASES.values())}.values(), ids=lambda case: case.name
)


@cache
def get_shared_model(case):
    return case.fit()


def copy_shared_model(case):
    return copy.deepcopy(get_shared_model(case))


def assert_models_equal(model, other):
    assert type(model) is type(other)
    for name in ("wv", "dv") if getattr(model, "dv", None) is not None else ("wv",):
        actual, expected = getattr(model, name), getattr(other, name)
        assert actual.index_to_key == expected.index_to_key
        np.testing.assert_array_equal(actual[actual.index_to_key], expected[expected.index_to_key])


def save_and_load(model, tmp_path, **options):
    model.save(tmp_path / "model")
    return type(model).load(tmp_path / "model", **options)


COPY_METHODS = {
    "save": save_and_load,
    "mmap": lambda model, directory: save_and_load(model, directory, mmap="r"),
    "load": lambda model, directory: model.save(directory / "m.gz") or fastvec.load(directory / "m.gz"),
    "pickle": lambda model, _: pickle.loads(pickle.dumps(model)),
    "deepcopy": lambda model, _: copy.deepcopy(model),
}


@every_model
def test_words_of_one_topic_are_neighbours(case):
    wv = get_shared_model(case).wv
    assert compute_word_purity(wv) == 1
    (neighbour, cosine), *_ = wv.most_similar("čaj0")
    assert neighbour in TOPICS[2]
    assert cosine == pytest.approx(wv.similarity("čaj0", neighbour), abs=1e-5)
    assert wv.get_vecattr("boat1", "count") == sum(words.count("boat1") for words in SENTENCES)


@every_model
def test_a_seed_gives_the_same_result_by_every_route(case, tmp_path):
    path = tmp_path / "corpus.txt"
    path.write_bytes(b"\xef\xbb\xbf" + "\r\n".join(map(" ".join, SENTENCES)).encode())
    assert_models_equal(get_shared_model(case), case.create_model(corpus_file=path))
    assert_models_equal(get_shared_model(case), case.create_model(Corpus(SENTENCES)))
    assert_models_equal(get_shared_model(case), case.create_model(iter(case.convert_input(SENTENCES))))


@every_trainable
def test_another_seed_gives_other_vectors(case):
    assert not np.allclose(case.fit(seed=2).wv.vectors, get_shared_model(case).wv.vectors)


@every_model
@pytest.mark.parametrize("copy_method", COPY_METHODS)
def test_copy_is_equal_and_trains_identically(case, copy_method, tmp_path):
    model = copy_shared_model(case)
    duplicate = COPY_METHODS[copy_method](model, tmp_path)
    assert_models_equal(model, duplicate)
    assert duplicate.wv.most_similar("boat3") == model.wv.most_similar("boat3")
    if hasattr(model, "train"):
        files = {path: path.read_bytes() for path in tmp_path.iterdir()}
        case.train(duplicate)
        assert_models_equal(model, get_shared_model(case))
        assert not np.array_equal(duplicate.wv.vectors, model.wv.vectors)
        assert_models_equal(case.train(model), duplicate)
        assert files == {path: path.read_bytes() for path in tmp_path.iterdir()}


@every_trainable
def test_an_update_keeps_old_vectors_adds_counts_and_learns_new_words(case):
    model, before = copy_shared_model(case), get_shared_model(case).wv
    model.build_vocab(case.convert_input(MORE), update=True)
    assert model.wv.index_to_key[: len(before)] == before.index_to_key
    np.testing.assert_array_equal(model.wv.vectors[: len(before)], before.vectors)
    for word in ("boat1", "eel1"):
        assert model.wv.get_vecattr(word, "count") == sum(words.count(word) for words in SENTENCES + MORE)
    case.train(model, MORE, epochs=model.epochs)
    assert compute_word_purity(model.wv, [*TOPICS, NEW_TOPIC]) > 0.95


@every_trainable
def test_callbacks_see_current_vectors_and_can_stop(case):
    cosines = []

    class CosineRecorder(CallbackAny2Vec):
        def on_epoch_end(self, model):
            word, cosine = model.wv.most_similar("boat0")[0]
            a, b = model.wv["boat0"], model.wv[word]
            assert cosine == pytest.approx(a @ b / np.linalg.norm(a) / np.linalg.norm(b), abs=1e-5)
            cosines.append(cosine)
            if len(cosines) == 3:
                raise StopTraining

    model = case.fit(
        callbacks=[CosineRecorder()], epochs=9, **{} if case.name == "GloVe" else {"compute_loss": True}
    )
    assert len(set(cosines)) == len(model.epoch_losses) == 3
    assert 0 < model.epoch_losses[-1] < model.epoch_losses[0]


@every_class
def test_multithreaded_training_separates_topics(case):
    assert compute_word_purity(case.fit(SENTENCES * 10, workers=2).wv) == 1


@every_class
def test_integer_tokens_are_keys(case):
    word_ids = {word: 100 + number for number, word in enumerate(sum(TOPICS, []))}
    wv = case.fit([[word_ids[word] for word in words] for words in SENTENCES]).wv
    assert 100 <= wv.most_similar(100)[0][0] < 110
    with pytest.raises(KeyError):
        wv[0]


@every_class
def test_bad_input_is_refused_with_its_cause(case, tmp_path):
    with pytest.raises(TypeError, match="split"):
        case.fit(["the cat sat", "a dog ran"])
    with pytest.raises(ValueError, match="empty"):
        case.fit([])
    with pytest.raises(ValueError, match="min_count"):
        case.fit([["once"]])
    with pytest.raises(FileNotFoundError):
        case.create_model(corpus_file=tmp_path / "absent.txt")
    with pytest.raises(TypeError, match="not both"):
        case.create_model(case.convert_input(SENTENCES), corpus_file=__file__)
    with pytest.raises(TypeError, match="colour"):
        case.fit(colour="red")


@every_class
@pytest.mark.parametrize("name, value", [("window", 0), ("workers", 0), ("alpha", np.nan), ("sample", -1)])
def test_a_bad_option_is_named_before_any_reading(case, name, value):
    corpus = iter(case.convert_input(SENTENCES))
    with pytest.raises(ValueError, match=name):
        case.create_model(corpus, **{name: value})
    assert len(list(corpus)) == len(SENTENCES)


@every_class
def test_truncated_file_error_names_the_file(case, tmp_path):
    path = tmp_path / "half.fastvec"
    get_shared_model(case).save(path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ValueError, match="half.fastvec"):
        case.cls.load(path)
