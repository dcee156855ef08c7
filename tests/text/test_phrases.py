import copy
import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from click.testing import CliRunner

import fastvec
from fastvec import Corpus, Phrases
from fastvec.cli.main import main
from fastvec.models.phrases import ENGLISH_CONNECTOR_WORDS, FrozenPhrases

PLANTED = ["new york times", "new york", "bank of america", "the", "of"]
CHOICES = PLANTED * 3 + [f"w{index}" for index in range(100)]
SENTENCES = [" ".join(row).split() for row in np.random.default_rng(0).choice(CHOICES, (400, 12))]


def compute_conditional_probability(
    worda_count, wordb_count, bigram_count, len_vocab, min_count, corpus_word_count
):
    return bigram_count / worda_count


@pytest.mark.parametrize(
    "options",
    [
        {"threshold": 1},
        {"scoring": "npmi", "threshold": 0.4},
        {"scoring": compute_conditional_probability, "threshold": 0.3},
        {"threshold": 1, "connector_words": ENGLISH_CONNECTOR_WORDS},
    ],
)
def test_phrases_and_scores_match_gensim(gensim, options):
    model, gensim_model = Phrases(SENTENCES[:100], **options), gensim.models.Phrases(SENTENCES, **options)
    model.export_phrases()
    model.add_vocab(iter(SENTENCES[100:]))
    assert "new_york" in model.export_phrases()
    assert model.export_phrases() == gensim_model.export_phrases()
    assert list(model.analyze_sentence(SENTENCES[0])) == list(gensim_model.analyze_sentence(SENTENCES[0]))
    assert list(model[Corpus(SENTENCES)]) == list(gensim_model[SENTENCES])
    assert ENGLISH_CONNECTOR_WORDS == gensim.models.phrases.ENGLISH_CONNECTOR_WORDS


def test_freeze_preserves_phrases_of_joined_words(gensim, tmp_path):
    paired = list(Phrases(SENTENCES, threshold=1)[SENTENCES])
    expected = list(gensim.models.Phrases(paired, threshold=1)[paired])
    assert any("new_york_times" in sentence for sentence in expected)
    Phrases(paired, threshold=1).freeze().save(tmp_path / "frozen")
    frozen = fastvec.load(tmp_path / "frozen")
    assert list(frozen[paired]) == list(frozen[Corpus(paired)]) == expected
    assert frozen[["new", "york_times"]] == ["new", "york_times"]


@pytest.mark.parametrize("token_count", [200, 2000])
def test_concurrent_counting_and_joining_lose_no_count(token_count):
    sentences = [[f"{row}-{column}" for column in range(token_count)] for row in range(100)]
    model = Phrases(workers=1)

    def count_and_join(sentence):
        model.add_vocab([sentence])
        return model[sentence[:3]]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count_and_join, sentences)) == [sentence[:3] for sentence in sentences]
    assert model.corpus_word_count == 100 * token_count
    assert set(model.vocab.counter.counts) == {1} and len(model.vocab) == 100 * (2 * token_count - 1)


def test_interleaved_counting_and_joining_match_gensim(gensim):
    model, gensim_model = Phrases(threshold=1), gensim.models.Phrases(threshold=1)
    for sentence in [*SENTENCES[:150], ["é" * 9000] * 2, ["new", "york"] * 600]:
        model.add_vocab([sentence]), gensim_model.add_vocab([sentence])
        assert model[SENTENCES[0]] == gensim_model[SENTENCES[0]]
    assert dict(model.vocab) == gensim_model.vocab


def test_failed_add_vocab_leaves_counts_unchanged():
    phrases = Phrases([["a"]])
    with pytest.raises(TypeError, match="sentence 1"):
        phrases.add_vocab([["a", "b"], ["c", None]])
    assert dict(phrases.vocab) == {"a": 1}


def test_phrasegrams_and_threshold_edits_take_effect():
    phrases = Phrases(SENTENCES, threshold=1)
    frozen = phrases.freeze()
    assert "new_york" in frozen.find_phrases(SENTENCES)  # Builds the cached lookup table.
    del frozen.phrasegrams["new_york"]
    frozen.phrasegrams["los_angeles"] = float("inf")
    sentence = ["new", "york", "los", "angeles"]
    assert frozen[sentence] == frozen[Corpus([sentence])][0] == ["new", "york", "los_angeles"]
    assert "new_york" not in frozen.find_phrases(SENTENCES)
    assert pickle.loads(pickle.dumps(frozen))[sentence] == frozen[sentence]
    frozen.threshold = 1e9
    assert frozen.find_phrases([*SENTENCES, sentence]) == {"los_angeles": float("inf")}
    assert phrases.export_phrases()
    phrases.threshold = 1e9
    assert not phrases.export_phrases()


def test_pruning_keeps_frequent_keys():
    phrases = Phrases(SENTENCES, max_vocab_size=50)
    assert len(phrases.vocab) <= 50
    assert phrases.vocab["new_york"] == sum(sentence.count("york") for sentence in SENTENCES)


def test_save_copy_and_pickle_round_trip(tmp_path):
    phrases = Phrases(SENTENCES, threshold=1, connector_words=["of"])
    phrases.save(tmp_path / "phrases")
    for other in (
        Phrases.load(tmp_path / "phrases"),
        copy.deepcopy(phrases),
        pickle.loads(pickle.dumps(phrases)),
    ):
        assert other.export_phrases() == phrases.export_phrases()
        other.add_vocab([["new", "york"]])
        assert other.vocab["new_york"] == phrases.vocab["new_york"] + 1


def test_custom_scorer_must_be_reassigned_after_load(tmp_path):
    phrases = Phrases(SENTENCES, scoring=compute_conditional_probability, threshold=0.3)
    phrases.save(tmp_path / "phrases")
    loaded = Phrases.load(tmp_path / "phrases")
    with pytest.raises(ValueError, match="assign it to `scoring`"):
        loaded.export_phrases()
    loaded.scoring = compute_conditional_probability
    assert loaded.export_phrases() == phrases.export_phrases()


@pytest.mark.parametrize("scoring", ["default", "npmi"])
def test_gensim_files_load(gensim, tmp_path, scoring):
    gensim_model = gensim.models.Phrases(SENTENCES, threshold=0.5, scoring=scoring, connector_words={"of"})
    for source, cls in [(gensim_model, Phrases), (gensim_model.freeze(), FrozenPhrases)]:
        source.save(str(tmp_path / "gensim"))
        for converted in (cls.load(tmp_path / "gensim"), cls.from_gensim(source)):
            assert list(converted[SENTENCES]) == list(source[SENTENCES])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Phrases(min_count=0), ValueError, "min_count"),
        (lambda: Phrases(scoring="npmi"), ValueError, "threshold"),
        (lambda: Phrases(scoring="pmi"), ValueError, "scoring"),
        (lambda: Phrases(scoring=lambda count: 1), ValueError, "worda_count"),
        (lambda: Phrases(connector_words="of"), TypeError, "connector_words"),
        (lambda: Phrases(delimiter=b"_"), TypeError, "delimiter"),
        (lambda: Phrases([[1, 2]]), TypeError, "integers"),
        (lambda: Phrases(["new york"]), TypeError, "is a string"),
        (lambda: Phrases()[{"text": [["a"]]}], TypeError, "is a dict"),
        (lambda: Phrases()["new york"], TypeError, "is a string"),
    ],
)
def test_invalid_input_error_names_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_phrases_command_lists_and_saves(tmp_path):
    text, saved = tmp_path / "text.txt", tmp_path / "phrases.model"
    text.write_text("\n".join(map(" ".join, SENTENCES)))
    arguments = ["phrases", str(text), "--scoring", "npmi", "--connectors", "-n", "1", "--json", "-o"]
    (row,) = json.loads(CliRunner().invoke(main, [*arguments, str(saved)]).output)
    assert (row["phrase"], row["count"]) == ("new_york", text.read_text().count("new york"))
    assert FrozenPhrases.load(saved)[["bank", "of", "america"]] == ["bank_of_america"]
    assert CliRunner().invoke(main, [*arguments, str(text)]).exit_code == 1
    assert text.read_text().split() == sum(SENTENCES, [])


def test_npmi_is_at_most_one_with_already_joined_tokens():
    sentences = [["new_york"]] * 200 + [["new", "york"]] * 5 + [["other"]] * 100
    assert Phrases(sentences, scoring="npmi", threshold=0.5).export_phrases() == {
        "new_york": pytest.approx(1)
    }


def test_pickle_keeps_custom_scorer_workers_and_user_attributes():
    phrases = Phrases(SENTENCES, scoring=compute_conditional_probability, threshold=0.3, workers=3)
    for model in (phrases, phrases.freeze()):
        model.language = "en"
        loaded = pickle.loads(pickle.dumps(model))
        assert (loaded.scoring, loaded.workers, loaded.language) == (compute_conditional_probability, 3, "en")
        assert list(loaded[SENTENCES]) == list(model[SENTENCES])


def test_save_keeps_user_attributes(tmp_path):
    phrases = Phrases(SENTENCES)
    phrases.language = "en"
    phrases.save(tmp_path / "phrases")
    assert Phrases.load(tmp_path / "phrases").language == "en"


def test_assigned_phrasegrams_dict_is_used_without_copy():
    frozen, scores = Phrases().freeze(), {}
    frozen.phrasegrams = scores
    assert frozen[["a", "b"]] == ["a", "b"]
    scores["a_b"] = 99.0
    assert frozen[["a", "b"]] == ["a_b"]
