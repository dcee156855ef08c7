import numpy as np
import pytest
from sklearn.preprocessing import normalize

from fastvec import analysis


def test_pairs_match_the_database(wordnet_directory):
    wordnet = analysis.WordNet(wordnet_directory)
    assert wordnet.pairs("antonym") == [("joy", "sorrow"), ("sorrow", "joy")]
    assert wordnet.pairs("hypernym") == [("car", "vehicle"), ("auto", "vehicle"), ("motor_car", "vehicle")]
    assert wordnet.pairs("synonym", {"car", "auto", "joy", "Ford"}) == [("car", "auto"), ("auto", "car")]


def test_the_cache_is_used_until_the_files_change(wordnet_directory, monkeypatch):
    first = analysis.WordNet(wordnet_directory).pairs()
    with monkeypatch.context() as patch:
        patch.delattr("fastvec.analysis.wordnet._parse_database")
        assert analysis.WordNet(wordnet_directory).pairs() == first
    data = wordnet_directory / "data.noun"
    data.write_bytes(data.read_bytes()[:-200])
    assert set(first) - set(analysis.WordNet(wordnet_directory).pairs()) == {
        ("color", "colour"),
        ("colour", "color"),
    }


def test_missing_or_corrupt_database_raises(wordnet_directory, tmp_path):
    with pytest.raises(FileNotFoundError, match="wordnet-base"):
        analysis.WordNet(tmp_path)
    (wordnet_directory / "data.noun").write_text("not a synset\n")
    with pytest.raises(ValueError, match="corrupt"):
        analysis.WordNet(wordnet_directory)


def test_questions_have_one_correct_answer(wordnet_directory):
    wordnet = analysis.WordNet(wordnet_directory)
    questions = wordnet.synonym_questions().questions
    answers = {"car": "auto", "joy": "delight", "sorrow": "grief", "road": "street", "house": "home"}
    assert {word: answer for word, answer, _ in questions} == answers
    assert all(len(set(distractors) - {answer}) == 3 for _, answer, distractors in questions)
    assert wordnet.synonym_questions(2).questions == questions[:2]


def test_ranks_match_a_full_sort(vectors):
    rows = np.random.default_rng(0).integers(250, size=(400, 2))
    rows = np.unique(rows[rows[:, 0] != rows[:, 1]], axis=0)
    pairs = [(f"w{a}", f"w{b}") for a, b in rows]
    result = analysis.rank_pairs(vectors, [*pairs, ("w0", "w299"), ("w0", "unknown")], restrict_vocab=250)
    units = normalize(vectors.vectors[:250])
    ranks = np.array([np.argsort(-units @ units[a]).tolist().index(b) for a, b in rows])
    assert (result.median_rank, result.top_10) == (np.median(ranks), np.mean(ranks <= 10))
    assert result.mean_cosine == pytest.approx(np.mean([units[a] @ units[b] for a, b in rows]), abs=1e-6)
    assert result.coverage == len(rows) / (len(rows) + 2)


@pytest.mark.parametrize("strength", [1, 3])
def test_retrofitting_solves_its_linear_system(vectors, strength):
    graph = {"w0": ["w1", "w2", "w0", "unknown"], "w1": ["w0"], "w3": ["w2"]}
    adjacency = np.zeros((4, 4))
    adjacency[[0, 0, 3], [1, 2, 2]] = adjacency[[1, 2, 2], [0, 0, 3]] = 1
    system = (1 + strength) * np.eye(4) - strength * adjacency / adjacency.sum(axis=1, keepdims=True)
    expected = normalize(vectors.vectors)
    expected[:4] = np.linalg.solve(system, expected[:4])
    result = analysis.retrofit(vectors, graph, strength=strength, iterations=60)
    assert np.allclose(result.vectors, expected, atol=1e-5)


def test_graph_without_known_words_is_rejected(vectors):
    with pytest.raises(ValueError, match="has no edge"):
        analysis.retrofit(vectors, [("w0", "unknown")])


def test_word_list_is_not_searched_linearly(wordnet_directory):
    class UnsearchableList(list):
        __contains__ = None

    pairs = analysis.WordNet(wordnet_directory).pairs("synonym", UnsearchableList(["car", "auto"]))
    assert pairs == [("car", "auto"), ("auto", "car")]
