import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastvec import Corpus, utils
from fastvec.data.vocabulary import Vocabulary
from fastvec.phrases.counting import PhraseCounts

SENTENCES = [[f"w{n}" for n in row] for row in np.random.default_rng(0).zipf(1.3, (100, 50)).tolist()]


def trim_by_last_digit(word, count, min_count):
    return {"1": utils.RULE_DISCARD, "7": utils.RULE_KEEP}.get(word[-1], utils.RULE_DEFAULT)


@pytest.mark.parametrize("sort", [True, False])
@pytest.mark.parametrize("trim_rule", [None, trim_by_last_digit])
@pytest.mark.parametrize(("min_count", "max_size"), [(1, None), (5, None), (2, 50), (1, 10**6)])
def test_selection_matches_gensim(gensim, min_count, max_size, trim_rule, sort):
    model = gensim.models.Word2Vec(
        vector_size=1, min_count=min_count, max_final_vocab=max_size, sorted_vocab=sort
    )
    model.build_vocab(SENTENCES, trim_rule=trim_rule)
    vocabulary = Corpus(SENTENCES).vocabulary
    ids = vocabulary.select(min_count, max_size, trim_rule, sort)
    assert vocabulary.keys_of(ids) == model.wv.index_to_key
    assert vocabulary.counts[ids].tolist() == model.wv.expandos["count"].tolist()
    assert vocabulary.compute_min_count(min_count, max_size) == model.effective_min_count


@pytest.mark.parametrize(
    ("sentences", "arguments", "message"),
    [
        ([[], []], {}, "corpus is empty"),
        ([["a", "a"]], {"min_count": 5}, "no word reaches min_count=5: the highest count is 2"),
        ([["a", "b"]], {"max_size": 1}, "max_final_vocab"),
        ([["w1"]], {"trim_rule": trim_by_last_digit}, "trim_rule"),
    ],
)
def test_empty_selection_error_names_cause(sentences, arguments, message):
    with pytest.raises(ValueError, match=message):
        Corpus(sentences).vocabulary.select(**arguments)


@pytest.mark.parametrize("start", [2**31 - 3, 2**32 - 1])
def test_counts_exceed_32_bits(start):
    counts = PhraseCounts(Vocabulary.from_counts({"a": start, "a_a": start}))
    counts.add_corpus(Corpus([["a"] * 4]), (), "_", max_size=10, workers=1)
    assert counts == {"a": start + 4, "a_a": start + 3}
    counts = PhraseCounts(Vocabulary.from_counts({"a": start}))
    counts.add_sentence(["a"] * 4, (), "_")
    assert counts == {"a": start + 4, "a_a": 3}


def test_counts_exceed_16_bits():
    counts = [2**16 - 1, 2**16, 3 * 2**16 + 1]
    assert Corpus([np.repeat(np.arange(3), counts)]).vocabulary.counts.tolist() == counts


def test_key_lookup_and_validation():
    vocabulary = Vocabulary.from_counts({"a": 3, 5: 1, "5": 2})
    assert vocabulary.lookup_indices({"5": 0, "a": 1}).tolist() == [1, -1, 0]
    with pytest.raises(IndexError):
        vocabulary.keys_of([3])
    with pytest.raises(ValueError, match="count of 'b'"):
        Vocabulary.from_counts({"a": 1, "b": -1})


@given(st.text() | st.text("aB_1 .'\t") | st.text("aéŠ\u0301ß²٣_ 한"), st.booleans())
def test_utils_match_gensim(gensim, text, deacc):
    assert utils.deaccent(text) == gensim.utils.deaccent(text)
    assert list(utils.tokenize(text, deacc=deacc)) == list(gensim.utils.tokenize(text, deacc=deacc))
    data = text.encode() + b"\xff"
    assert utils.simple_preprocess(data, deacc, 1, 4) == gensim.utils.simple_preprocess(data, deacc, 1, 4)
    assert utils.to_unicode(utils.to_utf8(text)) == text


def test_corpus_wrappers_group_repeat_and_clip():
    assert list(utils.grouper(range(5), 2)) == [[0, 1], [2, 3], [4]]
    assert list(utils.RepeatCorpusNTimes([1, 2], 2)) == [1, 2, 1, 2]
    clipped = utils.ClippedCorpus([1, 2, 3], 2)
    assert (list(clipped), len(clipped)) == ([1, 2], 2)
