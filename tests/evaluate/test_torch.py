import numpy as np
import pytest

torch = pytest.importorskip("torch")


def test_embedding_is_frozen_by_default(random_vectors):
    vectors = random_vectors("abc")
    layer = vectors.to_torch()
    assert not layer.weight.requires_grad
    np.testing.assert_array_equal(layer(torch.tensor(vectors.key_to_index["b"])), vectors["b"])


def test_training_changes_neither_source_vectors_nor_padding_row(random_vectors):
    vectors = random_vectors("abc")
    before, layer = vectors.vectors.copy(), vectors.to_torch(trainable=True, padding=True)
    layer(torch.tensor([0, layer.padding_idx])).sum().backward()
    layer.weight.data -= layer.weight.grad
    np.testing.assert_array_equal(layer.weight.data, [before[0] - 1, *before[1:], np.zeros(8)])
    np.testing.assert_array_equal(vectors.vectors, before)
