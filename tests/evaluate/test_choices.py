import pytest
from scipy import stats

from fastvec.evaluate import ChoiceQuestion, ChoiceQuestions, compare, read_choices


def test_the_answer_must_outrank_every_distractor(cosine_vectors):
    questions = [
        ChoiceQuestion("x", "near", ["far", "mid"]),
        ChoiceQuestion("x", "mid", ["far", "near"]),
        ChoiceQuestion("x", "mid", ["tied"]),
        ChoiceQuestion("x", "near", ["far", "unknown"]),
    ]
    [score] = compare(cosine_vectors(near=0.9, mid=0.5, tied=0.5, far=0.1), ChoiceQuestions("q", questions))
    assert (score.value, score.used, score.total) == (1 / 3, 3, 4)
    assert score.interval == pytest.approx(tuple(stats.binomtest(1, 3).proportion_ci(method="wilson")))


@pytest.mark.parametrize(
    "text",
    [
        "big large red slow\nquick fast tall\n",
        "Question,A,B,C,Answer\nbig,red,large,slow,b\nquick,fast,tall,,A\n",
        "word;c1;c2;c3;correct\nbig;red;large;slow;2\nquick;fast;tall;;1\n",
        "word,answer,wrong1,wrong2,notes\nbig,large,red,slow,easy\nquick,fast,tall,,hard\n",
        "id,word,answer,c1,c2,c3\n1,big,large,red,Large,slow\n2,quick,fast,fast,tall,\n",
    ],
)
def test_layouts(write_file, text):
    assert read_choices(write_file(text)).questions == [
        ("big", "large", ["red", "slow"]),
        ("quick", "fast", ["tall"]),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("big,large,red\nquick,fast,\n", "line 2"),
        ("big,red,large,2\n", "the word and the answer.*columns="),
        ("big,red,large,b\nquick,fast,tall,a\n", "the word and the answer.*columns="),
        ("word,a,b,answer\nbig,red,large,e\n", "line 2: the answer 'e'"),
    ],
)
def test_malformed_files_are_rejected(write_file, text, message):
    with pytest.raises(ValueError, match=message):
        read_choices(write_file(text))


def test_a_question_needs_a_list_of_distractors():
    with pytest.raises(ValueError, match="'big'"):
        ChoiceQuestions("q", [ChoiceQuestion("big", "large", "red")])
