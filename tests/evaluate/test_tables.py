import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastvec.io.tables import Layout, build_table, read_table, split_rows

RATED_PAIRS = Layout(3, ["a b score"], has_values=True)
EQUIVALENT_TABLES = {
    "tabs": "cat\tdog\t7.5\nsun\tmoon\t-2\n",
    "spaces": "cat   dog 7.5\n sun moon -2 ",
    "header, CRLF, BOM": "\ufeffWord 1,Word 2,Human (mean)\r\ncat,dog,7.5\r\nsun,moon,-2\r\n",
    "CR": "cat,dog,7.5\rsun,moon,-2\r",
    "decimal commas": "cat;dog;7,5\nsun;moon;−2,0\n",
    "decimal commas between spaces": "cat dog 7,5\nsun moon -2,0\n",
    "quoted": '"cat", "dog", "7,5"\n"sun", "moon", "-2"\n',
    "title": "My rated word pairs\n\nx,y,z\ncat,dog,7.5\n,,\nsun,moon,-2\n",
    "title with commas": "Pairs, rated, 2020\na;b;score\ncat;dog;7,5\nsun;moon;-2\n",
    "export details": "Exported by,me,\nRows,2,\na,b,score\ncat,dog,7.5\nsun,moon,-2\n",
    "declared separator": "sep=|\ncat|dog|7.5\nsun|moon|-2\n",
    "offset": ";;;;\n;cat;dog;7.5;\n;sun;moon;-2;\n",
    "comments": "# From a survey, 2020\n#\n# a\tb\tscore\ncat\tdog\t7.5\nsun\tmoon\t-2e0\n",
    "pandas index and default headings": ",0,1,2\n0,cat,dog,7.5\n1,sun,moon,-2\n",
    "index without a header": "1,cat,dog,7.5\n2,sun,moon,-2\n",
}


@pytest.mark.parametrize("text", EQUIVALENT_TABLES.values(), ids=EQUIVALENT_TABLES)
def test_equivalent_files_give_the_same_table(write_file, text):
    table = read_table(write_file(text), RATED_PAIRS, None)
    first, second, rating = table.columns
    assert (table.get_words(first), table.get_words(second)) == (["cat", "sun"], ["dog", "moon"])
    assert table.parse_numbers(rating).tolist() == [7.5, -2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,n/a\nc,d,1\ne,f,2\n", "line 1: 'n/a'"),
        ("x,y,score\na,b,\nc,d,1\ne,f,2\n", "line 2: column 3 is empty"),
        ("x,y,score\na,b,about 1.5\nc,d,1\ne,f,2\n", "line 2: 'about 1.5'"),
        ("a,b,,noun\nc,d,1,noun\ne,f,2,noun\n", "line 1: column 3 is empty"),
        ("a,b,1\nc,d,2\n\ne,f,1e999\n", "line 4: '1e999'"),
        ("a,b,1\nc,d,2\ne,f,3,5\n", "line 3: 4 cells"),
        ("a;b;1,234\nc;d;2\n", "decimals or thousands"),
        ("a;b;1.234\nc;d;2,5\n", "decimals or thousands"),
        ('a,b,1\n"c,d,2\ne,f,3\n', "line 2: a quoted cell"),
        ("a,1\nb,2\n", "line 1: expected 3 columns"),
        ("cat\na,b,1\nc,d,2\n", "line 1: expected 3 columns.*title"),
        ("a,b,1\nx,y,score\nc,d,2\n", "line 2: 'score'"),
        ("0,1,2\ncat,dog,7\n", "header=True or header=False"),
        ("\n\n", "no data rows"),
    ],
)
def test_errors_name_the_line_and_the_cause(write_file, text, message):
    with pytest.raises(ValueError, match=message):
        read_table(write_file(text), RATED_PAIRS, None).parse_numbers(2)


def test_header_option_rejects_pandas_row_numbers(write_file):
    with pytest.raises(ValueError, match="header must be True, False or None"):
        read_table(write_file("a,b,1\n"), RATED_PAIRS, 0)


def test_encoding_is_not_detected(write_file):
    path = write_file("tea,x,1\ncafé,x,2\n", encoding="cp1252")
    with pytest.raises(ValueError, match="line 2: not utf-8"):
        read_table(path, RATED_PAIRS, None)
    assert read_table(path, RATED_PAIRS, None, encoding="cp1252").get_words(0) == ["tea", "café"]


def test_unpaired_quotes_and_hashes_between_tabs_are_literal(write_file):
    table = read_table(write_file('"a\t1\n#tag\t2\nb"\t3\n#\t4\n'), Layout(2, []), None)
    assert table.get_words(0) == ['"a', "#tag", 'b"', "#"]


def test_columns_are_selected_by_heading_or_number(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"Word, V.Mean.Sum\na,1\n"))
    table = read_table(tmp_path / "t.csv.gz", Layout(2, []), True)
    assert list(map(table.resolve_column, ["v mean sum", "1", 2])) == [1, 0, 1]
    with pytest.raises(ValueError, match="its columns are Word, V.Mean.Sum"):
        table.resolve_column(3)


cells = st.text('ab ,;"é', min_size=1, max_size=6).map(lambda cell: f"w{cell}w")


@given(st.lists(st.tuples(cells, cells, st.integers().map(str)), min_size=1), st.sampled_from("\t;,"))
def test_quoted_csv_round_trips(rows, separator):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(rows)
    table = build_table(split_rows(buffer.getvalue(), "t", 3), "t", RATED_PAIRS, None)
    assert [tuple(cells) for _, cells in table.rows] == rows


def test_separator_of_several_characters():
    assert split_rows('a::"b::"::1\n', "t", 3, "::")[0][1][::2] == ["a", "1"]
