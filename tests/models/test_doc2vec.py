import copy
import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from models.topics import (
    MORE,
    SENTENCES,
    SMALL,
    STEMS,
    TOPICS,
    compute_document_purity,
    generate_sentences,
    tag_sentences,
)

from fastvec import Corpus, Doc2Vec, KeyedVectors
from fastvec.models.doc2vec import TaggedDocument, TaggedLineDocument

MODES = {
    "dm": {"window": 1},
    "dm-sum-hs": {"window": 1, "dm_mean": 0, "hs": 1, "negative": 0, "epochs": 60},
    "dbow": {"dm": 0},
    "dbow-exact": {"dm": 0, "exact": True},
    "dbow-words-hs": {"dm": 0, "dbow_words": 1, "hs": 1},
}
OPTIONS = SMALL | {"epochs": 10}
MIN_PURITY = 0.7  # which is .25
UNSEEN = generate_sentences(TOPICS, 40, seed=5)


@pytest.fixture(scope="module", params=MODES.values(), ids=MODES)
def model(request):
    return Doc2Vec(tag_sentences(SENTENCES), **OPTIONS | request.param)


def train_with_tags(*tags, **options):
    documents = [TaggedDocument(words, tags[number % len(tags)]) for number, words in enumerate(SENTENCES)]
    return Doc2Vec(documents, **OPTIONS | options)


def test_documents_on_one_topic_are_neighbours(model):
    assert compute_document_purity(model.dv.vectors) > MIN_PURITY


def test_an_inferred_vector_lies_among_its_topics_documents(model):
    nearest = [model.dv.most_similar([vector], topn=1)[0][0] for vector in model.infer_vectors(UNSEEN)]
    assert np.mean(np.array(nearest) % 4 == np.arange(len(UNSEEN)) % 4) > MIN_PURITY
    a, b = model.infer_vectors(UNSEEN[:2])
    cosine = a @ b / np.linalg.norm(a) / np.linalg.norm(b)
    assert model.similarity_unseen_docs(*UNSEEN[:2]) == pytest.approx(cosine, abs=1e-6)


def test_inference_depends_on_neither_batch_nor_threads_and_changes_nothing(model, monkeypatch, tmp_path):
    documents = [[], ["boat1"], ["unknown"], *UNSEEN, UNSEEN[0] * 500, ["boat1", "unknown", "drum2"], []]
    model.save(tmp_path / "before")
    single = np.array([model.infer_vector(words) for words in documents])
    model.save(tmp_path / "after")
    assert (tmp_path / "before").read_bytes() == (tmp_path / "after").read_bytes()
    np.testing.assert_array_equal(Doc2Vec.load(tmp_path / "after", mmap="r").infer_vectors(documents), single)
    monkeypatch.setattr(model, "workers", 3)
    np.testing.assert_array_equal(model.infer_vectors(Corpus(documents[::-1]))[::-1], single)
    assert not single[[0, 2, -1]].any()
    assert single[1].all()
    assert model.infer_vectors([]).shape == (0, 12)


def test_infer_vector_reflects_every_model_change():
    model, words = train_with_tags([0], [1]), UNSEEN[0]
    previous = model.infer_vector(words)
    for change in (
        lambda: np.negative(model.syn1neg, out=model.syn1neg),
        lambda: setattr(model, "syn1neg", model.syn1neg.astype(np.float64) * 2),
        lambda: setattr(model.wv, "vectors", model.wv.vectors * 2),
        lambda: setattr(model, "window", 1),
        lambda: setattr(model, "sample", 0.002),
        lambda: model.build_vocab([TaggedDocument(["new"] * 9 + words, [2])], update=True),
    ):
        change()
        vector = model.infer_vector(words)
        assert not np.array_equal(vector, previous)
        np.testing.assert_array_equal(previous := vector, model.infer_vectors([words])[0])
    np.testing.assert_array_equal(copy.deepcopy(model).infer_vector(words), previous)
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(model.infer_vector, UNSEEN)), model.infer_vectors(UNSEEN))


def test_inference_options_take_effect(model):
    default_vector = model.infer_vector(UNSEEN[0])
    for options in ({"epochs": 3}, {"alpha": 0.1}, {"min_alpha": 0.02}):
        assert not np.allclose(model.infer_vector(UNSEEN[0], **options), default_vector)
    assert not model.infer_vector(UNSEEN[0], alpha=0, min_alpha=0).any()


def test_dbow_alone_leaves_the_word_vectors():
    model = Doc2Vec(dm=0, **OPTIONS)
    model.build_vocab(tag_sentences(SENTENCES))
    before = model.wv.vectors.copy()
    model.train(Corpus(SENTENCES))
    np.testing.assert_array_equal(model.wv.vectors, before)


@pytest.mark.parametrize("dm", [0, 1])
def test_shared_and_several_tags(dm):
    model = train_with_tags(*[[stem, f"{stem} again"] for stem in STEMS], dm=dm)
    assert [model.dv.most_similar(stem)[0][0] for stem in STEMS] == [f"{stem} again" for stem in STEMS]
    assert [model.dv.get_vecattr("boat", name) for name in ("doc_count", "word_count")] == [100, 1200]


@pytest.mark.parametrize(
    "tags, keys",
    [
        ([[1], ["x", np.int64(0)], []], [0, 1, "x"]),
        ([[2], ["x", np.int64(0)], []], [2, "x", 0]),
        ([[10**12], [5]], [10**12, 5]),
        ([[-1], [1], [("a", 1)]], [-1, 1, ("a", 1)]),
    ],
)
def test_tag_row_order(tags, keys, tmp_path):
    model = train_with_tags(*tags)
    model.save(tmp_path / "model")
    for dv in (model.dv, Doc2Vec.load(tmp_path / "model").dv):
        assert dv.index_to_key == keys
        for row, key in enumerate(keys):
            np.testing.assert_array_equal(dv[key], model.dv.vectors[row])
        assert 3 not in dv


def test_setting_an_integer_tags_vector_replaces_it():
    dv = train_with_tags([0], [1]).dv
    dv[1] = np.ones(12)
    assert len(dv) == 2
    assert (dv.vectors[1] == 1).all()


@pytest.mark.parametrize("update", [True, False])
def test_new_tags_are_trained_and_old_ones_stay(update):
    model = Doc2Vec(tag_sentences(SENTENCES), dm=0, **OPTIONS)
    before, more = model.dv.vectors.copy(), [*tag_sentences(UNSEEN, 400), TaggedDocument(MORE[0], ["name"])]
    if update:
        model.build_vocab(more, update=True)
    model.train(more, total_examples=len(more), epochs=10)
    assert model.dv.index_to_key == [*range(440), "name"]
    np.testing.assert_array_equal(model.dv.vectors[:400], before)
    assert compute_document_purity(model.dv.vectors[400:440]) > MIN_PURITY


def test_locked_tags_are_unchanged():
    model = train_with_tags([0], [1])
    model.dv.vectors_lockf, before = [0, 1], model.dv.vectors.copy()
    model.train([TaggedDocument(SENTENCES[0], [0, 1])], total_examples=1, epochs=1)
    assert (model.dv.vectors == before).all(axis=1).tolist() == [True, False]


def test_lines_are_numbered_with_the_blank_ones(tmp_path):
    path, text = tmp_path / "lines.txt", "\ufeffa b\r\n\r\nb\u00a0c a"
    path.write_bytes(text.encode())
    expected = tag_sentences([["a", "b"], [], ["b", "c", "a"]])
    assert list(TaggedLineDocument(path)) == list(TaggedLineDocument(io.StringIO(text))) == expected
    models = [Doc2Vec(source, min_count=1, **SMALL) for source in (TaggedLineDocument(path), expected)]
    np.testing.assert_array_equal(models[0].dv.vectors, models[1].dv.vectors)


@pytest.mark.parametrize("binary", [False, True])
def test_words_and_tags_in_one_word2vec_file(binary, tmp_path):
    model = train_with_tags([0], ["boat1"])
    model.save_word2vec_format(
        tmp_path / "all.gz", doctag_vec=True, fvocab=tmp_path / "counts", binary=binary
    )
    result = KeyedVectors.load_word2vec_format(tmp_path / "all.gz", tmp_path / "counts")
    assert result.index_to_key == [*model.wv.index_to_key, "*dt_0", "*dt_boat1"]
    np.testing.assert_array_equal(result.vectors, np.vstack([model.wv.vectors, model.dv.vectors]))
    np.testing.assert_array_equal(model[[0, "boat1", "boat2"]], result[["*dt_0", "*dt_boat1", "boat2"]])


@pytest.mark.parametrize(
    "call, error, cause",
    [
        (lambda: Doc2Vec(SENTENCES), TypeError, "document 0 is a list.*TaggedDocument"),
        (lambda: Doc2Vec("corpus.txt"), TypeError, "corpus_file"),
        (lambda: train_with_tags(["fine"], "doc12"), TypeError, r"document 1 must be a list.*\['doc12'\]"),
        (lambda: train_with_tags(7), TypeError, "must be a list"),
        (lambda: train_with_tags([float("nan")]), TypeError, "tag nan"),
        (lambda: train_with_tags([["a"]]), TypeError, r"tag \['a'\]"),
        (lambda: Doc2Vec(dm_concat=1), ValueError, "dm_concat"),
        (lambda: Doc2Vec(sg=1), TypeError, "sg"),
        (lambda: Doc2Vec(loss="softmax"), TypeError, "loss"),
        (lambda: Doc2Vec().infer_vector(["a"]), RuntimeError, "no vocabulary"),
        (lambda: train_with_tags([0]).infer_vector("boat1 boat2"), TypeError, "split"),
        (lambda: train_with_tags([0]).infer_vectors(["boat1 boat2"]), TypeError, "split"),
        (lambda: train_with_tags([0]).infer_vector(["boat1"], epochs=0), ValueError, "epochs"),
    ],
)
def test_invalid_input_raises(call, error, cause):
    with pytest.raises(error, match=cause):
        call()
