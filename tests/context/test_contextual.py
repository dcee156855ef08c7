import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastvec import Corpus
from fastvec.integrations.contextual import ContextualEncoder, _iterate_spans
from fastvec.integrations.torch_cpu import enable_onednn, limit_torch_threads

SENTENCES = [["the", "cat", "sat"], [], ["a"], ["dogs", "chase", "the", "cat", "up", "a", "tree"]]


@pytest.fixture(scope="module")
def run_reference(tiny_directory):
    """Each piece's vector and word, by transformers alone, one sentence at a time."""
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_directory)
    network = transformers.AutoModel.from_pretrained(tiny_directory).requires_grad_(False)

    def compute_states(words, layer=-1):
        inputs = tokenizer(words, is_split_into_words=True, return_tensors="pt")
        with limit_torch_threads(1):
            states = network(**inputs, output_hidden_states=True).hidden_states[layer][0]
        return states.numpy(), np.array(inputs.word_ids())

    return compute_states


@pytest.mark.parametrize("layer", [0, 1, -1])
def test_a_word_is_the_mean_of_its_pieces(tiny_directory, run_reference, layer):
    encoder = ContextualEncoder(tiny_directory, layer=layer, precision="float32", workers=1)
    for words, vectors in zip(SENTENCES, encoder.word_vectors(SENTENCES), strict=True):
        assert vectors.shape == (len(words), 16)
        for position, vector in enumerate(vectors):
            states, word_ids = run_reference(words, layer)
            np.testing.assert_allclose(vector, states[word_ids == position].mean(axis=0), atol=1e-4)


@pytest.mark.parametrize("has_bias", [True, False])
def test_onednn_linear_layer_matches_numpy(has_bias):
    torch = pytest.importorskip("torch")
    layer = torch.nn.Linear(5, 3, bias=has_bias).requires_grad_(False)
    inputs = np.random.default_rng(0).random((2, 4, 5), np.float32)
    expected = inputs @ layer.weight.numpy().T + (layer.bias.numpy() if has_bias else 0)
    enable_onednn(layer)
    with limit_torch_threads(1):
        np.testing.assert_allclose(layer(torch.from_numpy(inputs)), expected, atol=1e-5)


def test_a_sentence_is_the_mean_of_all_pieces(tiny_encoder, run_reference):
    expected = [run_reference(words)[0].mean(axis=0) if words else np.zeros(16) for words in SENTENCES]
    np.testing.assert_allclose(tiny_encoder.encode(SENTENCES), expected, atol=1e-4)
    assert tiny_encoder.encode([]).shape == (0, 16)


def test_multithreaded_batches_match_single_threaded_means(tiny_encoder, tiny_directory, monkeypatch):
    monkeypatch.setattr("fastvec.integrations.contextual.PIECES_PER_BATCH", 32)
    monkeypatch.setattr("fastvec.integrations.contextual.BATCHES_PER_ROUND", 2)
    monkeypatch.setattr("fastvec.integrations.contextual.get_cpu_count", lambda: 3)
    random = np.random.default_rng(0)
    corpus = Corpus([list(map(str, random.choice(list("abcdefgh"), length))) for length in range(20, 32)])
    threaded = ContextualEncoder(tiny_directory, precision="float32", workers=3)
    unbatched = np.concatenate(tiny_encoder.word_vectors(corpus))
    expected = [unbatched[corpus.ids == row].mean(axis=0) for row in range(8)]
    np.testing.assert_allclose(threaded.average(corpus, corpus.ids, 8), expected, atol=1e-5)


def test_long_sentence_is_not_truncated(tiny_encoder, run_reference):
    words = list(np.random.default_rng(0).choice(list("abcdefgh"), 200))
    vectors = tiny_encoder.word_vectors([words])[0]
    assert np.linalg.norm(vectors, axis=1).min() > 1
    np.testing.assert_allclose(vectors[:27], run_reference(words[:30])[0][1:28], atol=1e-4)
    np.testing.assert_allclose(vectors[27:51], run_reference(words[24:54])[0][4:28], atol=1e-4)
    np.testing.assert_allclose(vectors[-1], run_reference(words[-30:])[0][-2], atol=1e-4)
    assert not np.allclose(*tiny_encoder.encode([words, [*words[:-1], "z"]]), atol=1e-4)


@given(st.integers(1, 500), st.integers(4, 80))
def test_output_spans_partition_the_pieces(length, capacity):
    spans = list(_iterate_spans(length, capacity))
    assert [piece for _, output in spans for piece in range(length)[output]] == list(range(length))
    for context, output in spans:
        assert context.stop - context.start == min(capacity, length)
        assert context.start <= max(0, output.start - capacity // 8)
        assert context.stop >= min(length, output.stop + capacity // 8)


def test_unusual_words_keep_their_indices(tiny_encoder):
    blank, unknown = tiny_encoder.word_vectors([["a", "\u200b", "b"], ["a", "☃", "b"]])
    np.testing.assert_allclose(blank, unknown, atol=1e-5)
    np.testing.assert_allclose(*tiny_encoder.encode([["[SEP]"], ["[", "sep", "]"]]), atol=1e-5)
    assert np.linalg.norm(tiny_encoder.word_vectors([["a" * 90]])[0]) > 1


def test_bfloat16_is_close(tiny_encoder, tiny_directory):
    approximate = ContextualEncoder(tiny_directory, precision="bfloat16", workers=1).encode(SENTENCES)
    assert 0 < np.abs(approximate - tiny_encoder.encode(SENTENCES)).max() < 0.1


@pytest.mark.parametrize("option", [{"layer": 3}, {"max_pieces": 33}, {"precision": "int4"}, {"workers": 0}])
def test_invalid_option_error_names_the_option(tiny_directory, option):
    with pytest.raises(ValueError, match=next(iter(option))):
        ContextualEncoder(tiny_directory, **option)


def test_invalid_input_is_rejected(tiny_encoder, tiny_directory, tmp_path):
    with pytest.raises(TypeError, match="split"):
        tiny_encoder.encode(["the cat sat"])
    with pytest.raises(ValueError, match="integer"):
        tiny_encoder.encode([[1, 2]])
    with pytest.raises(ValueError, match="rows"):
        tiny_encoder.average(Corpus(SENTENCES), np.zeros(2, int), 1)
    with pytest.raises(NotADirectoryError):
        ContextualEncoder(tmp_path / "absent")
    for name in ("config.json", "model.safetensors"):
        shutil.copy(tiny_directory / name, tmp_path)
    with pytest.raises((ValueError, OSError), match="tokenizer"):
        ContextualEncoder(tmp_path)
