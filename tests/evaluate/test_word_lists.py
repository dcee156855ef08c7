import numpy as np
import pytest

from fastvec import analysis

SCORE = {"score": 0.75}
AFFECT = {"valence": 0.75, "arousal": 0.5, "dominance": 0.25}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("good\t0.75\nbad\t-1\n", SCORE),
        ("good\t0.75\t0.3\t[1, 0, 1]\nno way\t-1\t0.2\t[-1, -1, 0]\n", SCORE),
        ("good\t0.5\nbad\t-1\ngood\t1\n", SCORE),
        ("\ufeffMy ratings\r\n\r\nTerm;N;Score\r\ngood;9;0,75\r\nbad;9;-1,5\r\n", SCORE),
        ("good\t0.75\t0.5\t0.25\nvery bad\t0.1\t0.2\t0.3\n", AFFECT),
        ("good\t0.75\t0.5\t20\nbad\t0.1\t0.2\t20\n", SCORE),
        ("term\tarousal\tvalence\tdominance\ngood\t0.5\t0.75\t0.25\nbad\t0\t-1\t0\n", AFFECT),
        (",Word,V.Mean.Sum,V.SD.Sum,A.Mean.Sum,D.Mean.Sum\n1,good,0.75,9,0.5,0.25\n2,bad,2,2,2,2\n", AFFECT),
        ("word,sentiment\nbad,negative\ngood,Positive\n", {"score": 1}),
    ],
)
def test_lexicon_layouts(write_file, text, expected):
    lexicon = analysis.read_lexicon(write_file(text))
    assert len(lexicon) == 2 and lexicon["good"] == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("word,joy,fear\ngood,1,0\nbad,0,1\n", "the ratings among joy, fear; pass columns="),
        ("good,1\nbad,2\nTotal,3\n", "line 3: this row is the sum"),
        ("valence,arousal\n1,2\n3,4\n", "cannot identify the words"),
        ("good\t1\nbad\t2\nugly\tn/a\n", "line 3"),
        (
            "word\temotion\tscore\ngood\tjoy\t1\ngood\tfear\t0\nbad\tjoy\t0\nbad\tfear\t1\n",
            "several rows for each word",
        ),
    ],
)
def test_ambiguous_lexicons_are_rejected(write_file, text, message):
    with pytest.raises(ValueError, match=message):
        analysis.read_lexicon(write_file(text))


def test_selected_rating_columns(write_file):
    path = write_file("word,joy,fear\ngood,1,0\nbad,0,1\n")
    assert analysis.read_lexicon(path, ["Fear", 2])["good"] == {"fear": 0, "joy": 1}


@pytest.mark.parametrize("name", ["out.csv", "out.tsv"])
@pytest.mark.parametrize("dimensions", [["score"], ["valence", "arousal"]])
def test_written_lexicons_round_trip(tmp_path, name, dimensions):
    words = ["a,b", '"', "#", "new york", "12", "é"]
    scores = np.arange(6.0 * len(dimensions)).reshape(6, -1) / 4
    analysis.write_lexicon(analysis.Lexicon(words, dimensions, scores), tmp_path / name)
    lexicon = analysis.read_lexicon(tmp_path / name)
    assert (lexicon.words, lexicon.dimensions, lexicon.scores.tolist()) == (
        words,
        dimensions,
        scores.tolist(),
    )


def test_vader_lexicon_is_read(shared_data):
    lexicon = analysis.read_lexicon(shared_data / "lexicon" / "vader_lexicon.txt")
    assert len(lexicon) == 7520 - 14 and lexicon["( '}{' )"] == {"score": 1.6}


@pytest.mark.parametrize(
    "text",
    [
        "joy,mud,war,sun,joy,war\njoy,mud,war,tea,tea,war\n",
        "Rater;WorstItem;BestItem;Item1;Item2;Item3;Item4\nx;war;joy;joy;mud;war;sun\ny;war;tea;joy;mud;war;tea",
    ],
)
def test_best_worst_layouts(write_file, text):
    scores = analysis.best_worst_scores(analysis.read_best_worst(write_file(text)))
    assert list(scores.items()) == [("tea", 1), ("joy", 0.5), ("mud", 0), ("sun", 0), ("war", -1)]


def test_invalid_annotations_are_rejected(write_file):
    with pytest.raises(ValueError, match="line 2: the best item, 'x'"):
        analysis.read_best_worst(write_file("a,b,c,a,b\na,b,c,x,b\n"))
    with pytest.raises(ValueError, match="annotation 1: 'a' is both"):
        analysis.best_worst_scores([(["a", "b"], "a", "a")])


@pytest.mark.parametrize(
    "text", ["he\nshe\n", "\ufeffWord\r\nhe\r\n\r\nshe", "he, she", "he she\n", "id,word\n1,he\n2,she\n"]
)
def test_word_list_layouts(write_file, text):
    assert analysis.read_words(write_file(text)) == ["he", "she"]


@pytest.mark.parametrize("text", ["she he\nher his\n", "Note;Word 2;Word 1\nok;he;she\nok;his;her\n"])
def test_pair_and_graph_layouts(write_file, text):
    expected = [("she", "he"), ("her", "his")]
    assert analysis.read_word_pairs(write_file(text)) == analysis.read_graph(write_file(text)) == expected


def test_graphs_with_rows_of_any_length(write_file):
    assert analysis.read_graph(write_file("a b c\nd\ne f\n")) == [("a", "b"), ("a", "c"), ("e", "f")]
    with pytest.raises(ValueError, match="weights"):
        analysis.read_graph(write_file("a,b,1\nc,d,2\n"))


def test_nfc_and_nfd_spellings_are_one_word(write_file):
    lexicon = analysis.read_lexicon(write_file("cafe\u0301\t1\nbad\t-1\ncaf\u00e9\t0.5\n"))
    assert len(lexicon) == 2 and lexicon["caf\u00e9"] == lexicon["cafe\u0301"] == SCORE
    annotations = analysis.read_best_worst(write_file("caf\u00e9,mud,cafe\u0301,mud\n"))
    assert analysis.best_worst_scores(annotations) == {"caf\u00e9": 1, "mud": -1}


def test_word_column_zero_is_rejected(tmp_path):
    (path := tmp_path / "ratings.csv").write_text("lemma,word,score\ngo,went,1\nbe,was,2\n")
    assert analysis.read_lexicon(path, word_column=1).words == ["go", "be"]
    with pytest.raises(ValueError, match="has no column 0"):
        analysis.read_lexicon(path, word_column=0)
