import numpy as np
import pytest

from fastvec import KeyedVectors
from fastvec.models.keyedvectors import FastTextKeyedVectors


@pytest.fixture
def kv():
    keys = ["king", "queen", "man", "woman", "naïve", "日本", "😀", "a\xa0b", *(f"w{n}" for n in range(292))]
    vectors = np.random.default_rng(0).standard_normal((300, 12), np.float32)
    return KeyedVectors.from_arrays(keys, vectors, range(300, 0, -1))


@pytest.fixture
def subwords():
    vectors = FastTextKeyedVectors(6, 3, 5, 50)
    vectors.index_to_key = ["night", "knight", "é", "日本語", "😀x"]
    vectors.key_to_index = {key: row for row, key in enumerate(vectors.index_to_key)}
    vectors.resize_vectors(seed=3)
    vectors.expandos["count"] = np.array([9, 7, 5, 3, 2])
    return vectors


@pytest.fixture
def assert_equal_tables():
    def assert_equal(left, right):
        assert left.index_to_key == right.index_to_key
        assert left.key_to_index == right.key_to_index
        assert left.vectors.tobytes() == right.vectors.tobytes()

    return assert_equal
