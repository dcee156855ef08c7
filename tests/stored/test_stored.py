"""Files that earlier versions wrote open with all their state, and remain usable."""

import copy
import functools
import gzip
import json
import logging
import pickle
import shutil

import numpy as np
import pytest
from scipy.sparse import csr_array
from stored import cases
from stored.cases import DIRECTORY, SENTENCES, TEXTS, describe_value

import fastvec
from fastvec import Corpus, Doc2Vec, GloVe, KeyedVectors, Phrases, TfidfVectorizer, Word2Vec


def list_fixtures(extension):
    return sorted(str(path.relative_to(DIRECTORY)) for path in DIRECTORY.glob(f"version*/*.{extension}"))


FILES = list_fixtures("fastvec") + list_fixtures("pickle")


@pytest.fixture(scope="module", autouse=True)
def working_directory(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("stored"))
        cases.write_text_files()
        yield


@functools.cache
def read_descriptions(directory):
    return json.loads(gzip.decompress((directory / "expected.json.gz").read_bytes()))


def get_expected(file):
    path = DIRECTORY / file
    expected = read_descriptions(path.parent)[path.name]
    if path.stem == "glove":  # The migration consumes this internal attribute.
        expected["wv"]["expandos"].pop("parameter_row", None)
    return expected


def load_fixture(file):
    path = DIRECTORY / file
    if path.stem == "skip_thought":
        pytest.importorskip("torch")
    return pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else fastvec.load(path)


def assert_matches(actual, expected, location="object"):
    """An object may have gained fields since the fixture was written."""
    if isinstance(expected, dict):
        assert isinstance(actual, dict), location
        assert expected.keys() <= actual.keys(), f"{location} lacks {expected.keys() - actual.keys()}"
        for name, value in expected.items():
            assert_matches(actual[name], value, f"{location}.{name}")
    elif isinstance(expected, list):
        assert isinstance(actual, list) and len(actual) == len(expected), location
        for index, value in enumerate(expected):
            assert_matches(actual[index], value, f"{location}[{index}]")
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=1e-4, abs=1e-6, nan_ok=True), location
    else:
        assert actual == expected, location


@pytest.mark.parametrize("file", FILES)
def test_fixture_loads_and_round_trips(file, tmp_path):
    if "/pipeline_" in file:
        # These contain scikit-learn 1.9's LogisticRegression, which its earlier versions cannot restore.
        pytest.importorskip("sklearn", minversion="1.9")
    instance, expected = load_fixture(file), get_expected(file)
    assert_matches(describe_value(instance), expected)
    assert_matches(describe_value(pickle.loads(pickle.dumps(instance))), expected, "pickled")
    assert_matches(describe_value(copy.deepcopy(instance)), expected, "copied")
    if file.endswith(".fastvec"):
        instance.save(tmp_path / "saved.fastvec")
        assert_matches(describe_value(type(instance).load(tmp_path / "saved.fastvec")), expected, "saved")


def continue_training(model, file):
    corpus = Corpus(SENTENCES)
    if isinstance(model, Doc2Vec) and model.train_count:
        assert np.isfinite(model.infer_vector(SENTENCES[0])).all()
        tag = "doc5" if "string_tags" in file else 5
        corpus = [cases.TaggedDocument(words, [tag]) for words in SENTENCES]
    if "scanned" in file:
        model.prepare_vocab()
        model.prepare_weights()
    elif "untrained" in file or "trim_rule" in file:
        model.build_vocab(corpus)
    vectors = model.dv if isinstance(model, Doc2Vec) else model.wv
    before = vectors.vectors.copy()
    model.train(corpus, epochs=2, **({} if isinstance(model, GloVe) else {"total_examples": len(SENTENCES)}))
    after = (model.dv if isinstance(model, Doc2Vec) else model.wv).vectors
    assert np.isfinite(after).all() and not np.array_equal(after, before)
    if "locks" in file:
        np.testing.assert_array_equal(after[::2], before[::2])
    if "preset" in file:
        assert model.negative == 3


USABLE_PREFIXES = ("word2vec", "fasttext", "doc2vec", "glove", "corpus", "phrases", "tfidf", "vectors")


@pytest.mark.parametrize("file", [file for file in FILES if file.split("/")[1].startswith(USABLE_PREFIXES)])
def test_loaded_object_is_usable(file):
    instance = load_fixture(file)
    if isinstance(instance, Word2Vec | GloVe):
        continue_training(instance, file)
    elif isinstance(instance, Corpus):
        assert len(Word2Vec(instance, **cases.OPTIONS).wv) == len(instance.vocabulary.counts)
    elif isinstance(instance, Phrases):
        count = instance.vocab["york"]
        instance.add_vocab(SENTENCES)
        assert instance.vocab["york"] == 2 * count
    elif isinstance(instance, TfidfVectorizer):
        assert instance.fit_transform(TEXTS).shape == (len(TEXTS), len(instance.vocabulary_))
    elif type(instance) is KeyedVectors:
        instance = instance.dequantize() if instance.quantization else instance
        instance["added"] = np.ones(instance.vector_size)
        assert instance.index_to_key[-1] == "added" and instance["added"].sum() == instance.vector_size


@pytest.mark.parametrize("file", list_fixtures("checkpoint"))
def test_checkpoint_resumes(file, tmp_path, caplog):
    caplog.set_level(logging.INFO, "fastvec")
    name, _, stage = (DIRECTORY / file).stem.rpartition("_")
    actual = cases.describe_run(cases.train_with_checkpoint(name, shutil.copy(DIRECTORY / file, tmp_path)))
    expected = get_expected(file.replace("stopped", "finished"))
    assert actual["epochs"] == expected["epochs"]
    assert len(actual["epoch_losses"]) == len(expected["epoch_losses"])
    if stage == "finished":
        np.testing.assert_allclose(actual["vectors"], expected["vectors"], rtol=1e-4, atol=1e-6)
    else:
        assert f"resuming after {3 if name.startswith('replicas') else 1} of " in caplog.text
        # Another kernel may draw other random numbers, so only the direction is compared.
        assert np.corrcoef(np.ravel(actual["vectors"]), np.ravel(expected["vectors"]))[0, 1] > 0.8


@pytest.mark.parametrize("suffix", ["fastvec", "pickle"])
def test_version_1_model_keeps_its_tokenizer(suffix):
    assert load_fixture(f"version1/word2vec_tokenize.{suffix}").wv.text_options.tokenize == "words-v1"
    assert load_fixture(f"version1/word2vec.{suffix}").wv.text_options is None


@pytest.mark.parametrize("kind", ["float16", "int8", "pq", "sparse_float16", "sparse_int8"])
def test_quantized_file_follows_the_format_specification(kind):
    file = f"version3/vectors_{kind}.fastvec"
    tensors = pytest.importorskip("safetensors.numpy").load_file(DIRECTORY / file)
    fields = {name.removeprefix("vectors."): tensor for name, tensor in tensors.items()}
    if kind.startswith("sparse"):
        data = fields["data"].view(np.float16 if kind.endswith("float16") else np.int8)
        rows = csr_array((np.float32(data), fields["indices"], fields["indptr"])).toarray()
    elif kind == "pq":
        parts = [
            codebook[codes] for codebook, codes in zip(fields["codebooks"], fields["codes"].T, strict=True)
        ]
        rows = np.hstack(parts) @ fields["basis"]
    else:
        rows = fields["codes"]
    expected = get_expected(file)["vectors"]
    np.testing.assert_allclose(fields["scales"][:, None] * rows, expected, rtol=1e-4, atol=1e-6)
