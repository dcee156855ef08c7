"""Every table reader returns exactly the rows of its file, or raises."""

import csv
import io
import random
from contextlib import suppress

import numpy as np
import pytest

from fastvec import analysis, evaluate

ORDINARY_WORDS = [
    start + end for start in ("ca", "do", "su", "mo", "new yo") for end in ("t", "g", "n", "rk")
]
HEADING_WORDS = [
    "word",
    "words",
    "term",
    "from",
    "to",
    "first",
    "second",
    "source",
    "target",
    "score",
    "rating",
    "type",
    "category",
    "label",
    "text",
    "question",
    "answer",
    "best",
    "worst",
    "most",
    "least",
    "id",
    "index",
    "mean",
    "value",
    "item",
    "description",
    "synonym",
    "a",
    "b",
    "c",
    "d",
]
TABLE_COUNT = 400
NUMBER_WORDS = ["0", "1", "2", "12", "1990", "3.5", "nan", "null", "-"]


def read_rated_pairs(path, **options):
    pairs = evaluate.read_pairs(path, **options)
    return [
        [a, b, f"{rating:g}"] for a, b, rating in zip(pairs.first, pairs.second, pairs.ratings, strict=True)
    ]


def read_lexicon(path, **options):
    lexicon = analysis.read_lexicon(path, **options)
    return [[word, f"{score:g}"] for word, [score] in zip(lexicon.words, lexicon.scores, strict=True)]


def read_analogies(path, **options):
    [questions] = evaluate.read_analogies(path, **options).sections.values()
    return list(map(list, questions))


def read_choices(path, **options):
    return [
        [word, answer, *others] for word, answer, others in evaluate.read_choices(path, **options).questions
    ]


def read_labelled(path, **options):
    data = evaluate.read_labelled(path, **options)
    return list(map(list, zip(data.texts, data.labels, strict=True)))


def read_words(path, **options):
    return [[word] for word in analysis.read_words(path, **options)]


def read_word_pairs(path, **options):
    return list(map(list, analysis.read_word_pairs(path, **options)))


def read_graph(path, **options):
    return list(map(list, analysis.read_graph(path, **options)))


def read_best_worst(path, **options):
    return [[*items, best, worst] for items, best, worst in analysis.read_best_worst(path, **options)]


# For each reader: its header, and a function from distinct words and a rating to one row.
LAYOUTS = {
    read_rated_pairs: ("word1,word2,score", lambda words, rating: [*words[:2], rating]),
    read_lexicon: ("word,score", lambda words, rating: [words[0], rating]),
    read_analogies: ("word1,word2,word3,word4", lambda words, _: words[:4]),
    read_choices: ("word,answer,wrong 1,wrong 2", lambda words, _: words[:4]),
    read_labelled: ("text,label", lambda words, rating: [" ".join(words[:3]), "01"[rating < "4"]]),
    read_words: ("word", lambda words, _: words[:1]),
    read_word_pairs: ("word1,word2", lambda words, _: words[:2]),
    read_graph: ("source,target", lambda words, _: words[:2]),
    read_best_worst: ("item1,item2,item3,best,worst", lambda words, _: [*words[:3], *words[:2]]),
}
# By definition these are headers in the first row of a table of words; docs/tables.md lists them.
RESERVED_HEADINGS = {
    read_words: [{"word"}, {"words"}],
    read_word_pairs: [{"source", "target"}],
    read_graph: [{"source", "target"}],
    read_analogies: [{"a", "b", "c", "d"}],
}


def generate_table(rng, reader, vocabulary):
    """Returns the text of a file, its data rows, and whether it has a header."""
    heading_line, build_row = LAYOUTS[reader]
    rows = []
    for first in rng.sample(vocabulary, rng.randint(2, 9)):
        words = [first, *rng.sample([word for word in vocabulary if word != first], 3)]
        rows.append(build_row(words, rng.choice(["0", "1", "7", "2.5", "-0.25"])))
    has_header = rng.random() < 0.5
    lines = [heading_line.split(",")] * has_header + rows
    if has_header and rng.random() < 0.3:
        lines = [[rng.choice([str.upper, str.title])(cell) for cell in lines[0]], *rows]
    if len(rows[0]) > 1 and has_header and rng.random() < 0.3:
        lines = [[str(index - 1) if index else "", *line] for index, line in enumerate(lines)]
    if has_header and rng.random() < 0.3:
        lines = [["Exported data"], *[[]] * rng.randint(0, 1), *lines]
    if rng.random() < 0.3:
        lines.insert(rng.randint(0, len(lines)), [])
    text, quoting = io.StringIO(), rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    ending = rng.choice(["\n", "\r\n"])
    csv.writer(text, delimiter=rng.choice("\t;,"), quoting=quoting, lineterminator=ending).writerows(lines)
    return rng.choice(["", "\ufeff"]) + text.getvalue(), rows, has_header


each_reader = pytest.mark.parametrize("reader", LAYOUTS, ids=lambda reader: reader.__name__)


@each_reader
def test_random_tables_are_read_exactly_or_rejected(write_file, reader):
    rng = random.Random(0)
    for _ in range(TABLE_COUNT):
        vocabulary = rng.choice([[], ORDINARY_WORDS]) + HEADING_WORDS + rng.choice([[], NUMBER_WORDS])
        text, rows, has_header = generate_table(rng, reader, vocabulary)
        path = write_file(text)
        if has_header or not any(names <= set(rows[0]) for names in RESERVED_HEADINGS.get(reader, [])):
            with suppress(ValueError):
                assert reader(path) == rows, text
        with suppress(ValueError):
            assert reader(path, header=has_header) == rows, text


@each_reader
def test_random_tables_of_ordinary_words_are_read_exactly(write_file, reader):
    rng = random.Random(0)
    for _ in range(TABLE_COUNT // 4):
        text, rows, has_header = generate_table(rng, reader, ORDINARY_WORDS)
        assert reader(write_file(text), header=has_header) == rows, text
        # A title above one column may be a phrase, and a label that occurs once may be a heading.
        if reader not in (read_words, read_labelled):
            assert reader(write_file(text)) == rows, text


@pytest.mark.parametrize(
    ("reader", "text", "expected"),
    [
        (read_word_pairs, "up,down\nin,out\nfrom,to\nhot,cold\n", "up down|in out|from to|hot cold"),
        (read_word_pairs, "up,down\nsource,target\n", "up down|source target"),
        (read_word_pairs, "Note;Word 2;Word 1\nok;he;she\nok;his;her\n", "she he|her his"),
        (read_graph, "up,down\nsource,target,goal\n", "up down|source target|source goal"),
        (read_graph, "id,from,to\n1,10,20\n2,20,30\n", "10 20|20 30"),
        (read_graph, "word,neighbour 1,neighbour 2\nup,high,top\nin,inside,\n", "up high|up top|in inside"),
        (read_graph, "0 1\n1 2\n", "0 1|1 2"),
        (read_rated_pairs, "pos,w1,w2,score\nN,cat,dog,7\n", "cat dog 7"),
        (read_rated_pairs, "N,cat,dog,7\nV,run,walk,5\n", "cat dog 7|run walk 5"),
        (read_rated_pairs, "id,source,target,score\n1,10,20,0.5\n", "10 20 0.5"),
        (read_rated_pairs, "word1 word2 5\nword3 word4 1\n", "word1 word2 5|word3 word4 1"),
        (read_rated_pairs, "Word 1,Word 2,Human (mean),1,2\ncat,dog,7.5,7,8\n", "cat dog 7.5"),
        (read_words, "he, him, his\nman, boy, father\n", "he|him|his|man|boy|father"),
        (read_words, "he, him, his\nman, boy\nfather\n", "he|him|his|man|boy|father"),
        (read_words, "cat\nword\ndog\n", "cat|word|dog"),
        (read_words, "```csv\nword\nhe\nshe\n```\n", "he|she"),
        (read_words, '"he\nshe\nit"\n', '"he|she|it"'),
        (read_words, "he,120\nshe,80\n", "he|she"),
        (read_lexicon, "word,0.5\nscore,1\n", "word 0.5|score 1"),
        (read_analogies, "a,a*,b,b*\ncat,cats,dog,dogs\n", "cat cats dog dogs"),
    ],
)
def test_unambiguous_tables(write_file, reader, text, expected):
    assert reader(write_file(text)) == [row.split() for row in expected.split("|")]


@pytest.mark.parametrize(
    ("reader", "text", "options", "expected"),
    [
        (read_word_pairs, "from,to\nhot,cold\n", {"header": False}, "from to|hot cold"),
        (read_word_pairs, "from,to\nhot,cold\n", {"header": True}, "hot cold"),
        (read_word_pairs, "Female,Male\nshe,he\nher,his\n", {"header": True}, "she he|her his"),
        (read_word_pairs, "noun,she,he\n", {"columns": [2, 3]}, "she he"),
        (read_words, "term\nhe\n", {"header": True}, "he"),
        (read_words, "he,male,1\nshe,female,3\n", {"columns": [1]}, "he|she"),
        (read_rated_pairs, "noun,cat,dog,7\n", {"columns": [2, 3, 4]}, "cat dog 7"),
        (read_rated_pairs, "cat,dog,12,7.5\n", {"columns": [1, 2, 4]}, "cat dog 7.5"),
        (read_rated_pairs, "5,10,20,0.5\n", {"columns": [2, 3, 4]}, "10 20 0.5"),
        (read_rated_pairs, "a,b,similarity,relatedness\nx,y,1,2\n", {"columns": ["a", "b", 4]}, "x y 2"),
        (read_rated_pairs, "0,1,2\ncat,dog,7\n", {"header": True, "columns": ["1", "2", "3"]}, "cat dog 7"),
        (read_lexicon, "good,0,75\nbad,1,25\n", {"columns": 3}, "good 75|bad 25"),
        (read_graph, "up,high,0.5\n", {"columns": [1, 2]}, "up high"),
        (read_choices, "big,red,large,2\n", {"columns": [1, 4, 2, 3]}, "big large red"),
        (read_analogies, "s,p,q,r,t\n", {"columns": [2, 3, 4, 5, 1]}, "p q r t"),
    ],
)
def test_ambiguous_tables_name_the_deciding_option(write_file, reader, text, options, expected):
    path = write_file(text)
    with pytest.raises(ValueError, match=f"{next(iter(options))}="):
        reader(path)
    assert reader(path, **options) == [row.split() for row in expected.split("|")]


@pytest.mark.parametrize(
    ("reader", "text"),
    [(read_words, "Paris\nWashington, D.C.\nRome\n"), (read_lexicon, "item 1,5\nitem 2,3\n")],
)
def test_ambiguous_comma_is_rejected(write_file, reader, text):
    with pytest.raises(ValueError, match="may separate cells or be part of them"):
        reader(write_file(text))


@pytest.mark.parametrize(
    ("reader", "text", "message"),
    [
        (read_words, "word,count\n,1\n,2\n", "column 1 is empty"),
        (read_labelled, "text,label\n,a\n,b\n", "column 1 is empty"),
        (read_lexicon, "\t1.5\n\t2\n", "cannot identify the ratings"),
        (read_words, "word,count\nhe,1\nshe,2\nTotal,3\n", "line 4: this row is the sum"),
        (read_words, "word\nhe, him\nman, boy\n", "line 2: 2 cells instead of 1"),
        (read_graph, "source,target\na,b,c\n", "line 2: 3 cells instead of 2"),
        (read_words, "Gender terms\nword\nhe\n", "line 2: 'word' may be a header or data"),
    ],
)
def test_invalid_tables_are_rejected(write_file, reader, text, message):
    with pytest.raises(ValueError, match=message):
        reader(write_file(text))


def test_spellings_of_a_section_name_are_one_section(write_file):
    path = write_file("type,word1,word2,word3,word4\nPlural,p,q,r,s\nPLURAL,t,u,v,w\n")
    assert evaluate.read_analogies(path).sections == {"Plural": [tuple("pqrs"), tuple("tuvw")]}


def test_analogies_with_an_index_and_a_section_column(write_file):
    path = write_file(",type,word1,word2,word3,target\n0,plural,cat,cats,dog,dogs\n")
    assert evaluate.read_analogies(path).sections == {"plural": [("cat", "cats", "dog", "dogs")]}


@pytest.mark.parametrize(("name", "separator"), [("out.csv", ","), ("out.tsv", "\t")])
def test_written_words_are_not_formulas_and_round_trip(tmp_path, name, separator):
    scores, path = {"=1+1": -1.0, "-lrb-": 0.5, "@a": 1.0, "# 1": 2.0, '"': 0.0}, tmp_path / name
    analysis.write_lexicon(analysis.Lexicon.from_scores(scores), path)
    rows = list(csv.reader(path.read_text().splitlines(), delimiter=separator))
    assert rows[1:4] == [["\t=1+1", "-1"], ["\t-lrb-", "0.5"], ["\t@a", "1"]]
    lexicon = analysis.read_lexicon(path)
    assert lexicon.words == list(scores)
    np.testing.assert_array_equal(lexicon.scores[:, 0], list(scores.values()))
