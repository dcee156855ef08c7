import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

from fastvec import KeyedVectors
from fastvec.evaluate import WordPairs, compare, read_analogies, read_pairs, standard_set
from fastvec.evaluate.spearman import compute_spearman
from fastvec.models.sparse_vectors import SparseKeyedVectors


def test_spearman_of_known_cosines(cosine_vectors):
    pairs = WordPairs("p", "xxxx", "abcd", [1.31, 5.77, 6.87, 8.45])
    [score] = compare(cosine_vectors(a=0.08, b=0.42, c=0.61, d=0.55), pairs)
    assert score.value == pytest.approx(0.8)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), max_size=30))
def test_spearman_equals_scipy_with_ties(rows):
    x, y = np.array(rows).reshape(-1, 2).T
    varies = len(set(x)) > 1 and len(set(y)) > 1
    assert compute_spearman(x, y)[0] == (pytest.approx(stats.spearmanr(x, y)[0]) if varies else None)


def test_interval_equals_a_scipy_bootstrap():
    x = np.random.default_rng(0).integers(8, size=60)
    y = x + np.random.default_rng(1).normal(0, 3, 60)
    draws = np.random.default_rng(7).integers(60, size=(100, 60))
    expected = np.quantile([stats.spearmanr(x[drawn], y[drawn])[0] for drawn in draws], [0.025, 0.975])
    assert compute_spearman(x, y, resamples=100, seed=7)[1] == pytest.approx(tuple(expected))


def test_models_are_compared_on_common_pairs(cosine_vectors):
    pairs = WordPairs("p", "xxxxx", "abcde", [1, 2, 3, 4, 5])
    models = {
        "big": cosine_vectors(a=0.1, b=0.2, c=0.3, d=0),
        "small": cosine_vectors(a=0.3, b=0.2, c=0.1),
    }
    result = [(s.model, round(s.value, 9), s.used, s.coverage) for s in compare(models, pairs)]
    assert result == [("big", 1, 3, 0.8), ("small", -1, 3, 0.6)]


def test_no_known_pair_gives_no_score(cosine_vectors):
    [score] = compare(cosine_vectors(a=0.5), WordPairs("p", "pq", "rs", [1, 2]))
    assert (score.value, score.interval, score.coverage) == (None, None, 0)


def test_case_and_vocabulary_limits(cosine_vectors):
    vectors, pairs = cosine_vectors(a=0.1, b=0.2, c=0.3), WordPairs("p", "xxx", "Abc", [1, 2, 3])
    settings = {}, {"case_sensitive": True}, {"restrict_vocab": 2}
    assert [compare(vectors, pairs, **options)[0].known for options in settings] == [3, 2, 1]


@pytest.mark.parametrize("case_sensitive", [False, True])
@pytest.mark.parametrize(("key_form", "file_form"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_nfc_and_nfd_spellings_match(write_file, random_vectors, key_form, file_form, case_sensitive):
    vectors = random_vectors([*unicodedata.normalize(key_form, "café thé 한국 tea").split(), 7])
    text = unicodedata.normalize(file_form, "café,thé,1\n한국,tea,2\nthé,7,3\ncafe,tea,4\n")
    [score] = compare(vectors, read_pairs(write_file(text)), case_sensitive=case_sensitive)
    cosines = [vectors.similarity(*vectors.vectors[rows]) for rows in ([0, 1], [2, 3], [1, 4])]
    assert (score.known, score.value) == (3, pytest.approx(stats.spearmanr([1, 2, 3], cosines)[0]))
    questions = read_analogies(write_file(unicodedata.normalize(file_form, ": drinks\ncafé thé 한국 tea\n")))
    assert compare(vectors, questions, case_sensitive=case_sensitive, restrict_vocab=4)[0].value == 1


def test_integer_keys(write_file, random_vectors):
    assert (
        compare(random_vectors([10, 20, 30]), read_pairs(write_file("10,20,1\n20,30,2\n0,1,3\n")))[0].known
        == 2
    )


def test_sparse_vectors_score_as_dense_ones(random_vectors):
    dense, pairs = random_vectors("abcde"), WordPairs("p", "aabcd", "bcdee", [1, 2, 3, 4, 5])
    as_sparse = SparseKeyedVectors.from_arrays(list("abcde"), sparse.csr_array(dense.vectors))
    assert compare(as_sparse, pairs) == compare(dense, pairs)


def test_nan_vectors_are_rejected():
    vectors = KeyedVectors.from_arrays(["a", "b"], np.array([[1, 0], [np.nan, 1]], np.float32))
    with pytest.raises(ValueError, match="NaN"):
        compare(vectors, WordPairs("p", "a", "b", [1]))


@pytest.mark.parametrize(
    "text",
    [
        "a\tb\tV\t1.5\tSYNONYMS\nc\td\tV\t2\tNONE\n",
        "word1\tword2\tPOS\tconc\tSimLex999\na\tb\tN\t9\t1.5\nc\td\tN\t8\t2\n",
        ",first,second,value\n0,a,b,1.5\n1,c,d,2\n",
        "Score,Word 2,Word 1\n1.5,b,a\n2,d,c\n",
    ],
)
def test_finds_the_words_and_the_rating(write_file, text):
    pairs = read_pairs(write_file(text))
    assert (pairs.first, pairs.second, list(pairs.ratings)) == (["a", "c"], ["b", "d"], [1.5, 2])


def test_ambiguous_rating_column_must_be_selected(write_file):
    path = write_file("w,v,anna,ben\na,b,1,2\n")
    with pytest.raises(ValueError, match="anna, ben"):
        read_pairs(path)
    assert list(read_pairs(path, column="ben").ratings) == [2]


@pytest.mark.parametrize(
    "options", [{}, {"case_insensitive": False}, {"dummy4unknown": True}, {"restrict_vocab": 25}]
)
def test_same_results_as_gensim(write_file, random_vectors, convert_to_gensim, options):
    vectors = random_vectors([f"{case}{n}" for n in range(20) for case in "Ww"])
    rows = np.random.default_rng(0).integers(24, size=(80, 3))
    path = write_file(
        "# Ratings\n" + "".join(f"w{a}\tW{b + 1}\t{rating}\n" for a, b, rating in rows if a != b + 1)
    )
    result, expected = (
        kv.evaluate_word_pairs(path, **options) for kv in (vectors, convert_to_gensim(vectors))
    )
    assert [*result[0], *result[1], result[2]] == pytest.approx(
        [*expected[0], *expected[1], expected[2]], abs=1e-5
    )


@pytest.mark.parametrize(
    ("name", "size", "first"),
    [
        ("ws353", 353, ("love", "sex", 6.77)),
        ("simlex", 999, ("old", "new", 1.58)),
        ("men", 3000, ("sun", "sunlight", 50)),
        ("simverb", 3500, ("take", "remove", 6.81)),
        ("rare", 2034, ("squishing", "squirt", 5.88)),
        ("mturk771", 771, ("access", "gateway", 3.791666667)),
        ("rg65", 65, ("gem", "jewel", 3.94)),
    ],
)
def test_standard_sets(shared_data, monkeypatch, name, size, first):
    monkeypatch.setenv("FASTVEC_DATA", str(shared_data))
    pairs = standard_set(name)
    assert (len(pairs.ratings), (pairs.first[0], pairs.second[0], pairs.ratings[0])) == (size, first)


def test_only_subword_models_compose_unseen_words(subword_vectors, cosine_vectors):
    words = ["cats", "dogs", "catdog", "dog"]
    pairs = WordPairs("p", ["cat"] * 4, words, [subword_vectors.similarity("cat", word) for word in words])
    assert compare(subword_vectors, pairs)[0].known == 1
    [score] = compare(subword_vectors, pairs, unseen=True)
    assert (score.known, score.value) == (4, pytest.approx(1))
    with pytest.raises(ValueError, match="subword model"):
        compare(cosine_vectors(a=0.5), pairs, unseen=True)
