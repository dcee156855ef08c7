import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastvec
from fastvec.data.subwords import compute_ngram_rows, ft_hash_bytes, ft_ngram_hashes
from fastvec.io.facebook import Arguments, FacebookModel, read_facebook, write_facebook
from fastvec.io.streams import open_read

WORDS = ["night", "naïve", "日本語", "😀", "привет", "a"]
UNSEEN = ["knights", "naïveté", "日本人", "😀😀", "x"]
needs_fasttext = pytest.mark.skipif(not shutil.which("fasttext"), reason="needs the fasttext program")


def run_fasttext(*arguments, text=b""):
    return subprocess.run(
        ["fasttext", *map(str, arguments)], input=text, capture_output=True, check=True
    ).stdout


def read_fasttext_vectors(model, words):
    lines = run_fasttext("print-word-vectors", model, text=b"\n".join(words) + b"\n").splitlines()
    return np.array([line.split()[1:] for line in lines], float)


def train_fasttext(kind, directory, text):
    (directory / "text").write_bytes(text)
    options = ["-dim", 4, "-bucket", 300, "-minCount", 1, "-thread", 1, "-epoch", 1, "-minn", 1, "-maxn", 4]
    run_fasttext(kind, "-input", directory / "text", "-output", directory / "model", "-loss", "hs", *options)
    return directory / "model.bin"


def test_known_hashes():
    known = {"a": 3826002220, "<wh": 1048167652, "é": 1023043777, "<日本": 3018758587, "😀": 604031496}
    assert {text: ft_hash_bytes(text.encode()) for text in known} == known


@given(st.lists(st.text(max_size=8), max_size=4), st.integers(1, 4), st.integers(0, 7))
def test_ngrams_against_their_definition(words, min_n, max_n):
    offsets, buckets = compute_ngram_rows(words, min_n, max_n, 1009)
    for number, word in enumerate(f"<{word}>" for word in words):
        spans = [(i, i + n) for i in range(len(word)) for n in range(min_n, max_n + 1) if i + n <= len(word)]
        grams = [word[i:j] for i, j in spans if (i, j) not in ((0, 1), (len(word) - 1, len(word)))]
        expected = [ft_hash_bytes(gram.encode()) % 1009 for gram in grams]
        assert buckets[offsets[number] : offsets[number + 1]].tolist() == expected


def test_vectors_match_gensim(subwords, gensim):
    expected = gensim.models.fasttext.FastTextKeyedVectors(6, 3, 5, 50)
    expected.index_to_key, expected.key_to_index = subwords.index_to_key, subwords.key_to_index
    expected.resize_vectors(seed=3)
    expected.recalc_char_ngram_buckets()
    expected.adjust_vectors()
    subwords.vectors_ngrams = expected.vectors_ngrams  # gensim also initializes the unused buckets.
    words = [*subwords.index_to_key, *UNSEEN, ""]
    np.testing.assert_allclose(subwords[words], expected[words], atol=1e-7)
    np.testing.assert_allclose(
        subwords.get_sentence_vector(UNSEEN), expected.get_sentence_vector(UNSEEN), atol=1e-6
    )
    assert [key for key, _ in subwords.most_similar("knights")] == [
        k for k, _ in expected.most_similar("knights")
    ]
    assert list(map(list, subwords.buckets_word)) == list(map(list, expected.buckets_word))
    assert "unseen" in subwords and not subwords.has_index_for("unseen")


def test_many_words_are_composed_on_threads(subwords):
    subwords.index_to_key += [f"w{number}" for number in range(9000)]
    subwords.resize_vectors()
    rows = [subwords.vectors_vocab[-1], *subwords.vectors_ngrams[ft_ngram_hashes("w8999", 3, 5, 50)]]
    np.testing.assert_allclose(subwords.vectors[-1], np.mean(rows, axis=0), atol=1e-7)


def test_assigned_vectors_persist_through_adjust_vectors_and_save(subwords, tmp_path):
    subwords[["night", "added"]] = np.ones((2, 6))
    subwords.save(tmp_path / "v")
    loaded = fastvec.load(tmp_path / "v", mmap="r")
    loaded.adjust_vectors()
    np.testing.assert_allclose(loaded[["night", "added"]], 1, atol=1e-5)
    assert np.array_equal(loaded["unseen"], subwords["unseen"])


@pytest.mark.parametrize("name", ["vectors_vocab", "vectors_ngrams"])
def test_a_matrix_of_the_wrong_shape_is_rejected(subwords, name):
    setattr(subwords, name, np.ones((2, 6)))
    with pytest.raises(ValueError, match=name):
        subwords.adjust_vectors()


@needs_fasttext
def test_loaded_vectors_match_the_fasttext_program(tmp_path):
    words = [word.encode() for word in [*WORDS, "</s>", *UNSEEN]] + [b"caf\xe9"]
    path = train_fasttext("skipgram", tmp_path, (" ".join(WORDS).encode() + b" caf\xe9\n") * 50)
    actual = fastvec.load(path)[[word.decode(errors="backslashreplace") for word in words]]
    np.testing.assert_allclose(actual, read_fasttext_vectors(path, words), rtol=1e-4, atol=1e-6)


@needs_fasttext
def test_read_write_round_trip_is_byte_identical(tmp_path):
    text = " ".join(f"слово{number}" for number in range(6000))  # The words span several buffers.
    path = train_fasttext("cbow", tmp_path, f"{text}\n".encode())
    with open_read(path) as stream:
        write_facebook(tmp_path / "copy.bin", read_facebook(stream, "model"))
    assert (tmp_path / "copy.bin").read_bytes() == path.read_bytes()


@needs_fasttext
def test_the_fasttext_program_reads_a_written_file(subwords, tmp_path):
    fields = subwords.expandos["count"], 26, subwords.vectors_vocab, subwords.vectors_ngrams, None
    model = FacebookModel(
        Arguments(6, 5, 5, 1, 5, 1, 1, 2, 50, 3, 5, 100, 1e-4), subwords.index_to_key, *fields
    )
    write_facebook(tmp_path / "model.bin", model)
    words = subwords.index_to_key + UNSEEN
    expected = read_fasttext_vectors(tmp_path / "model.bin", [word.encode() for word in words])
    np.testing.assert_allclose(subwords[words], expected, rtol=1e-4, atol=1e-6)


@needs_fasttext
def test_supervised_and_quantised_models_raise_specific_errors(tmp_path):
    path = train_fasttext("supervised", tmp_path, b"__label__a good day\n__label__b bad night\n" * 9)
    run_fasttext("quantize", "-input", tmp_path / "text", "-output", tmp_path / "model")
    for file, message in ((path, "supervised"), (tmp_path / "model.ftz", "quantised")):
        with pytest.raises(ValueError, match=message):
            fastvec.load(file)


@pytest.mark.parametrize("name", ["lee_fasttext.bin", "lee_fasttext_new.bin", "non_ascii_fasttext.bin"])
def test_older_files_match_gensim(gensim, name):
    from gensim.test.utils import datapath

    actual, expected = (
        fastvec.load(datapath(name)),
        gensim.models.fasttext.load_facebook_vectors(datapath(name)),
    )
    assert actual.index_to_key == expected.index_to_key
    words = [word for word in actual.index_to_key[:50] + UNSEEN if word != "</s>"]
    np.testing.assert_allclose(actual[words], expected[words], atol=1e-6)
