import numpy as np
import pytest

from fastvec import KeyedVectors
from fastvec.models.keyedvectors import FastTextKeyedVectors


@pytest.fixture(autouse=True)
def empty_data_directory(monkeypatch, tmp_path):
    monkeypatch.setenv("FASTVEC_DATA", str(tmp_path / "no-data"))


@pytest.fixture
def write_file(tmp_path):
    def write_text(text, name="file.txt", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return path

    return write_text


@pytest.fixture(scope="session")
def random_vectors():
    def build_vectors(keys, size=8, seed=0, counts=None):
        matrix = np.random.default_rng(seed).normal(size=(len(keys), size)).astype(np.float32)
        return KeyedVectors.from_arrays(list(keys), matrix, counts)

    return build_vectors


@pytest.fixture(scope="session")
def convert_to_gensim():
    gensim = pytest.importorskip("gensim")

    def convert_vectors(vectors):
        gensim_vectors = gensim.models.KeyedVectors(vectors.vector_size)
        gensim_vectors.add_vectors(vectors.index_to_key, vectors.vectors)
        return gensim_vectors

    return convert_vectors


@pytest.fixture(scope="session")
def cosine_vectors():
    """Vectors in which each word has the specified cosine to "x"."""

    def build_vectors(**cosines):
        values = np.array([1, *cosines.values()])
        matrix = np.stack([values, np.sqrt(1 - values**2)], axis=1).astype(np.float32)
        return KeyedVectors.from_arrays(["x", *cosines], matrix)

    return build_vectors


@pytest.fixture(scope="session")
def subword_vectors():
    vectors = FastTextKeyedVectors(8, 2, 3, 100)
    vectors.index_to_key, vectors.key_to_index = ["cat", "dog"], {"cat": 0, "dog": 1}
    vectors.resize_vectors()
    return vectors
