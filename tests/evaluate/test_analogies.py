import runpy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from fastvec import KeyedVectors
from fastvec.evaluate import Analogies, compare, read_analogies, standard_set
from fastvec.models.sparse_vectors import SparseKeyedVectors
from fastvec.vectors import analogy_solver as solver


def compute_reference_answers(vectors, questions):
    unit = vectors.vectors / np.linalg.norm(vectors.vectors, axis=1, keepdims=True)
    a, a_star, b = (unit[questions[:, index]] @ unit.T for index in range(3))
    multiplied = (1 + a_star) / 2 * (1 + b) / 2 / ((1 + a) / 2 + 0.001)
    scores = np.stack([a_star - a + b, multiplied, b])
    np.put_along_axis(scores, questions[None], -np.inf, axis=2)
    return scores.argmax(axis=2)


@given(st.integers(4, 1500), st.integers(1, 3))
def test_solver_equals_the_formulas(random_vectors, word_count, workers):
    vectors = random_vectors(range(word_count), seed=word_count)
    questions = np.random.default_rng(word_count).integers(word_count, size=(20, 3), dtype=np.int32)
    result = solver.solve_analogies(
        vectors, questions, np.arange(word_count, dtype=np.int32), solver.METHODS, workers
    )
    np.testing.assert_array_equal(result, compute_reference_answers(vectors, questions))


def test_sparse_vectors_and_several_batches(random_vectors, monkeypatch):
    monkeypatch.setattr(solver, "QUESTION_BATCH_SIZE", 7)
    dense = random_vectors(range(600))
    vectors = SparseKeyedVectors.from_arrays(list(range(600)), sparse.csr_array(dense.vectors))
    questions = np.random.default_rng(0).integers(600, size=(20, 3), dtype=np.int32)
    result = solver.solve_analogies(vectors, questions, np.arange(600, dtype=np.int32), solver.METHODS)
    np.testing.assert_array_equal(result, compute_reference_answers(dense, questions))


@pytest.mark.filterwarnings("ignore:.*questions known")
@pytest.mark.parametrize(
    "options", [{}, {"case_insensitive": False}, {"dummy4unknown": True}, {"restrict_vocab": 14}]
)
def test_same_results_as_gensim(write_file, random_vectors, convert_to_gensim, options):
    vectors = random_vectors([f"w{n}" for n in range(12)] + ["W0", "W3", "W4", "W20"], size=3)
    words = [*vectors.index_to_key, "unknown"]
    lines = [" ".join(question) for question in np.random.default_rng(0).choice(words, (400, 4))]
    path = write_file("\n".join([": one", *lines[:150], ": empty", ": two", *lines[150:]]))
    result = vectors.evaluate_word_analogies(path, **options)
    assert result == convert_to_gensim(vectors).evaluate_word_analogies(str(path), **options)
    assert result[0] > 0


@pytest.mark.filterwarnings("ignore:Call to deprecated")
def test_gensim_method_takes_cosmul_and_warns_of_low_coverage(write_file, random_vectors, convert_to_gensim):
    vectors = random_vectors([f"w{n}" for n in range(300)])
    gensim_vectors, triples = (
        convert_to_gensim(vectors),
        np.reshape(vectors.index_to_key[:90], (-1, 3)).tolist(),
    )
    lines = [f"{a} {b} {c} {gensim_vectors.most_similar_cosmul([b, c], [a])[0][0]}\n" for a, b, c in triples]
    path = write_file("".join(lines) + "p q r s\n" * 70)
    with pytest.warns(UserWarning, match="30 of 100 questions known"):
        assert vectors.evaluate_word_analogies(path, similarity_function="most_similar_cosmul")[0] == 1
        assert vectors.evaluate_word_analogies(path)[0] < 1


def test_any_alternative_is_correct_and_sections_are_scored_separately():
    rows = {"man": [1, 0, 0], "woman": [1, 1, 0], "king": [1, 0, 3], "queen": [1, 2, 3], "kings": [1, 0, 3.1]}
    vectors = KeyedVectors.from_arrays(list(rows), np.array(list(rows.values()), np.float32))
    sections = {
        "sex": [("man", "woman", "king", "regina/kings/queen/"), ("man", "woman", "duke", "duchess")],
        "other": [("man", "woman", "king", "kings")],
    }
    scores = {(s.section, s.measure): s for s in compare(vectors, Analogies("a", sections))}
    assert [scores[section, "3CosAdd"].value for section in (None, "sex", "other")] == [0.5, 1, 0]
    assert scores["other", "only-b"].value == 1
    assert (scores["sex", "3CosMul"].used, scores["sex", "3CosMul"].coverage) == (1, 0.5)


@pytest.mark.parametrize(
    "text",
    [
        ": one\np q r s\n: two\nt u v w\n",
        "My questions\n\n: one,,,\r\np,q,r,s\r\n: two,,,\r\nt,u,v,w\r\n",
        '": one"\n"p";"q";"r";"s"\n": two"\n"t";"u";"v";"w"\n',
        "relation,a,b,c,d\none,p,q,r,s\ntwo,t,u,v,w\n",
        "word4,word3,word2,word1,Category\ns,r,q,p,one\nw,v,u,t,two\n",
    ],
)
def test_question_layouts(write_file, text):
    assert read_analogies(write_file(text)).sections == {"one": [tuple("pqrs")], "two": [tuple("tuvw")]}


def test_directory_of_pair_files(write_file, tmp_path):
    write_file("cat\tcats\r\nox\toxen/oxes/", "set/1_nouns/I01 [noun - plural].txt")
    write_file("Not a benchmark.", "set/README.txt")
    assert read_analogies(tmp_path / "set").sections == {
        "I01 [noun - plural]": [("cat", "cats", "ox", "oxen/oxes/"), ("ox", "oxen/oxes/", "cat", "cats")]
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (": s\np q r s\np q r t\nt u v\n", "line 4"),
        (": s\np q r s\np q r s\np q r\nt u v w x\n", "line 5"),
        ("p q r\n", "four words"),
        ("p q\n", "no analogy questions"),
        ("p q\n" * 1001, "limit"),
    ],
)
def test_malformed_files_are_rejected(write_file, text, message):
    with pytest.raises(ValueError, match=message):
        read_analogies(write_file(text))


def test_bats_has_every_question(shared_data, monkeypatch):
    monkeypatch.setenv("FASTVEC_DATA", str(shared_data))
    assert [len(section) for section in standard_set("bats").sections.values()] == [50 * 49] * 40


def test_scores_equal_the_reference_scorer(shared_data, monkeypatch, random_vectors):
    monkeypatch.setenv("FASTVEC_DATA", str(shared_data))
    sets = [standard_set(name) for name in ("ws353", "men", "simlex", "rare", "google")]
    words = {word for pairs in sets[:4] for word in pairs.first[::3] + pairs.second[::3]}
    words.update(word for section in sets[4].sections.values() for question in section for word in question)
    vectors = random_vectors(sorted({word.lower() for word in words}), size=20)
    reference = runpy.run_path(shared_data.parent / "score.py")["score"](
        vectors.index_to_key, vectors.vectors
    )
    scores = compare(vectors, sets, resamples=0)
    assert [score.value for score in scores[:5]] == pytest.approx(list(reference.values())[:5], abs=1e-6)
