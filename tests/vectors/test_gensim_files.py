"""Files that gensim saved load completely, or what cannot be loaded is named."""

import collections
import datetime
import io
import os
import pathlib
import pickle
import uuid
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from vectors.test_store import assert_same_vectors

import fastvec
from fastvec import KeyedVectors
from fastvec._native.codecs.pickles import Parser

SENTENCES = [["new", "york", "is", "large"], ["new", "york", "was", "small"]] * 5
PLAIN_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda items: st.lists(items) | st.tuples(items, items) | st.dictionaries(st.text(), items),
    max_leaves=10,
)


@pytest.mark.parametrize(
    ("name", "options", "mmap"),
    [
        ("v.kv", {}, None),
        ("v.kv", {"pickle_protocol": 2}, None),
        ("v.kv", {"pickle_protocol": 5}, None),
        ("v.kv", {"sep_limit": 0}, "r"),
        ("v.kv.gz", {"sep_limit": 0}, None),
    ],
)
def test_saved_vectors_load(kv, subwords, gensim, tmp_path, name, options, mmap):
    kv.set_vecattr("king", "code", np.array([1, 0], np.uint8))
    kv[np.int64(5000)] = kv[np.str_("numpy")] = np.ones(12)
    for vectors in (kv, subwords):
        gensim_vectors = vectors.to_gensim()
        gensim_vectors.save(str(tmp_path / name), **options)
        for loaded in (fastvec.load(tmp_path / name, mmap=mmap), KeyedVectors.from_gensim(gensim_vectors)):
            assert_same_vectors(loaded, vectors)
            assert type(loaded) is type(vectors)
            assert repr(loaded.expandos) == repr(vectors.expandos)
    assert np.array_equal(loaded["unseen"], subwords["unseen"])


def test_external_arrays_are_converted_and_stale_files_ignored(kv, gensim, tmp_path):
    path, array_path, gensim_vectors = str(tmp_path / "v.kv"), tmp_path / "v.kv.vectors.npy", kv.to_gensim()
    gensim_vectors.vectors = np.asfortranarray(gensim_vectors.vectors.astype(">f4"))
    gensim_vectors.save(path, sep_limit=0)
    assert_same_vectors(fastvec.load(path), kv)
    array_bytes = array_path.read_bytes()
    array_path.write_bytes(array_bytes[:-9])
    with pytest.raises(ValueError, match="truncated"):
        fastvec.load(path)
    kv.vectors += 1
    kv.to_gensim().save(path)  # The vectors are now inside the pickle.
    for stale_bytes in (array_bytes, array_bytes[:-9], b"junk"):
        array_path.write_bytes(stale_bytes)
        assert_same_vectors(fastvec.load(path), kv)


@pytest.mark.parametrize("protocol", [3, 4, 5])
def test_large_array_inside_pickle_is_a_writable_copy(gensim, tmp_path, protocol):
    kv = KeyedVectors.from_arrays(range(90), np.random.default_rng(0).random((90, 200)))
    kv.to_gensim().save(str(path := tmp_path / "v.kv"), pickle_protocol=protocol)
    loaded = fastvec.load(path)
    path.write_bytes(path.read_bytes()[:-5000])
    assert_same_vectors(loaded, kv)
    assert loaded.vectors.flags.writeable and loaded.vectors.flags.aligned
    with pytest.raises(ValueError, match="truncated"):
        fastvec.load(path)


@pytest.mark.parametrize(
    ("key", "type_name"),
    [
        (uuid.UUID(int=1), "uuid.UUID"),
        (datetime.date(2020, 1, 2), "datetime.date"),
        (pathlib.PurePosixPath("a"), "PurePosixPath"),
        (("a", datetime.date(2020, 1, 2)), "datetime.date"),
        (np.datetime64("2020-01-02"), "M8"),
        (int, "builtins.int"),
    ],
)
def test_unsupported_key_type_is_named(gensim, tmp_path, key, type_name):
    gensim_vectors = gensim.models.KeyedVectors(2)
    gensim_vectors.add_vectors(["a", key], np.eye(2))
    gensim_vectors.save(path := str(tmp_path / "v.kv"))
    with pytest.raises(ValueError, match=f"{type_name}.*from_gensim"):
        fastvec.load(path)
    assert KeyedVectors.from_gensim(gensim_vectors).index_to_key == ["a", key]


@pytest.fixture(params=["KeyedVectors", "Word2Vec", "FastText", "Doc2Vec", "Phrases", "FrozenPhrases"])
def gensim_model(request, gensim):
    models, options = gensim.models, {"vector_size": 4, "workers": 1}
    documents = [models.doc2vec.TaggedDocument(words, [0]) for words in SENTENCES]
    return {
        "KeyedVectors": lambda: models.Word2Vec(SENTENCES, **options).wv,
        "Word2Vec": lambda: models.Word2Vec(SENTENCES, hs=1, **options),
        "FastText": lambda: models.FastText(SENTENCES, bucket=10, **options),
        "Doc2Vec": lambda: models.Doc2Vec(documents, **options),
        "Phrases": lambda: models.Phrases(SENTENCES),
        "FrozenPhrases": lambda: models.Phrases(SENTENCES).freeze(),
    }[request.param]()


@pytest.mark.parametrize("protocol", [2, 4])
def test_user_attributes_load_and_survive_conversion(gensim_model, tmp_path, protocol):
    notes = {"counts": collections.Counter("aab"), "tags": {"x", 1}, "pair": (1, b"a"), "large": 2**3000}
    gensim_model.notes, gensim_model.projection = notes, np.eye(20)
    gensim_model.save(path := str(tmp_path / "model"), sep_limit=100, pickle_protocol=protocol)
    with warnings.catch_warnings(action="error"):
        fastvec.load(path).save(tmp_path / "converted")
    for model in (fastvec.load(path), fastvec.load(tmp_path / "converted")):
        assert model.notes == notes and np.array_equal(model.projection, np.eye(20))
        assert model.lifecycle_events == gensim_model.lifecycle_events


def test_unloadable_attributes_are_reported(gensim_model, tmp_path):
    gensim_model.created, gensim_model.graph = {"at": datetime.date(2020, 1, 2)}, sparse.csr_matrix(np.eye(9))
    gensim_model.from_gensim, gensim_model.parents = 1, [gensim_model]
    gensim_model.save(path := str(tmp_path / "model"), sep_limit=5)
    with pytest.warns(UserWarning) as caught:
        loaded = fastvec.load(path)
    messages = " ".join(str(warning.message) for warning in caught)
    assert "'created' contains datetime.date" in messages and "'graph'" in messages
    assert "'from_gensim' was not loaded" in messages and len(caught) == 4
    assert "'parents' contains a reference cycle" in messages
    assert not hasattr(loaded, "created")


def test_model_in_a_user_attribute_loads(gensim, tmp_path):
    phrases = gensim.models.Phrases(SENTENCES)
    phrases.model = gensim.models.Word2Vec(SENTENCES, vector_size=4, workers=1)
    phrases.save(path := str(tmp_path / "model"), sep_limit=1)
    assert np.array_equal(fastvec.load(path).model.wv.vectors, phrases.model.wv.vectors)


class DirectoryCreator:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_loading_a_pickle_runs_no_code(kv, gensim, tmp_path):
    creator, gensim_vectors = DirectoryCreator(str(tmp_path / "created")), kv.to_gensim()
    with pytest.raises(ValueError, match="mkdir"):
        fastvec.load(io.BytesIO(pickle.dumps(creator)))
    gensim_vectors.extra = creator
    with pytest.warns(UserWarning, match="'extra'.*mkdir"):
        assert_same_vectors(fastvec.load(io.BytesIO(pickle.dumps(gensim_vectors))), kv)
    assert not (tmp_path / "created").exists()


def test_pickle_from_before_gensim_4_is_refused(gensim):
    from gensim.test.utils import datapath

    names = ("old_keyedvectors_320.dat", "model-from-gensim-3.8.0.w2v", "word2vec_pre_kv_py2")
    for name in (*names, "doc2vec_old", "fasttext_old"):
        with pytest.raises(ValueError, match="before version 4"):
            fastvec.load(datapath(name))


def test_unsupported_gensim_4_class_is_named():
    with pytest.raises(ValueError, match="PoincareKeyedVectors, and only"):
        fastvec.load(io.BytesIO(b"\x80\x02cgensim.models.poincare\nPoincareKeyedVectors\n)\x81."))


@given(PLAIN_VALUES, st.integers(2, 5))
def test_parser_agrees_with_pickle(value, protocol):
    assert Parser(pickle.dumps([value, value], protocol)).parse() == [value, value]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"N" + b")R" * 300_000, "only gensim's models"),
        (b"}N" + b"\x85" * 300_000 + b"Ns", "nested tuple"),
        (b"Nr\xff\xff\xff\x7f", "memo index"),
        (b"B\xff\xff\xff\x7f", "truncated"),
    ],
    ids=["call chain", "nested key", "memo index", "length"],
)
def test_malformed_pickle_is_refused_without_a_crash(body, message):
    with pytest.raises(ValueError, match=message):
        fastvec.load(io.BytesIO(b"\x80\x02" + body + b"."))
