import copyreg

import numpy as np
import pytest

from fastvec import KeyedVectors, Phrases
from fastvec.models.phrases import FrozenPhrases

KEYS, MATRIX = ["a", "b", "c"], np.float32([[1, 0], [0, 1], [1, 0.1]])


def test_queries_call_an_overridden_get_vector():
    class Mirrored(KeyedVectors):
        def get_vector(self, key, norm=False):
            return super().get_vector(key, norm)[::-1]

    assert Mirrored.from_arrays(KEYS, MATRIX).most_similar("a")[0][0] == "b"
    assert KeyedVectors.from_arrays(KEYS, MATRIX).most_similar("a")[0][0] == "c"


def test_lookups_call_an_overridden_get_index():
    class Caseless(KeyedVectors):
        def get_index(self, key, default=None):
            return super().get_index(key.lower(), default)

    table = Caseless.from_arrays(KEYS, MATRIX, [3, 2, 1])
    assert (table["B"].tolist(), table.get_vecattr("B", "count")) == ([0, 1], 2)
    assert table.similarity("A", "B") == 0


def test_repeated_calls_use_an_overridden_score_candidate():
    class Strict(FrozenPhrases):
        def score_candidate(self, word_a, word_b, in_between):
            return None, None

    frozen = Strict(Phrases([["new", "york"]] * 9, min_count=1, threshold=0.01))
    assert frozen.phrasegrams and all(frozen[["new", "york"]] == ["new", "york"] for _ in range(60))


def test_pickle_protocols_0_and_1_can_create_an_instance():
    assert isinstance(copyreg._reconstructor(KeyedVectors, object, None), KeyedVectors)


def test_integer_vectors_are_not_normalised_to_zeros():
    table = KeyedVectors.from_arrays(KEYS, MATRIX)
    table.vectors = np.array([[3, 4], [1, 1], [2, 1]])
    with pytest.raises(TypeError, match="Cannot cast"):
        table.unit_normalize_all()
    assert table.vectors[0].tolist() == [3, 4]
