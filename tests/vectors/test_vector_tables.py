import csv
import io
import random
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import fastvec
from fastvec import KeyedVectors
from fastvec.models.loading import save

KEYS, MATRIX = ["cat", "new york", "7"], np.float32([[0.5, -1.25, 2], [0, 0.03, 4.5], [1e-8, 1.5, -3.75]])
FRAME = pd.DataFrame(MATRIX, KEYS)
NAMED = FRAME.add_prefix("x_").rename_axis("node")
LISTS = pd.DataFrame({"text": KEYS, "embedding": MATRIX.tolist()})
R_ROWS = '"cat" 0.5 -1.25 2\n"new york" 0 0.03 4.5\n"7" 1e-08 1.5 -3.75\n'
DIFFICULT_KEYS = [
    "word",
    "key",
    "id",
    "x0",
    "0",
    "1",
    "2",
    "1.5",
    "NA",
    "nan",
    "#",
    '"',
    ",",
    "a;b",
    "=1+1",
    "-",
    "é",
    "[1]",
]


def load_text(text, **options):
    return fastvec.load(io.BytesIO(text.encode()), **options)


def assert_rows(vectors, keys=KEYS, matrix=MATRIX):
    assert vectors.index_to_key == keys
    np.testing.assert_array_equal(vectors.vectors, matrix)


@pytest.mark.parametrize(
    "text",
    [
        *(FRAME.to_csv(sep=separator) for separator in ",\t; "),
        *(FRAME.to_csv(sep=separator, header=False) for separator in ",\t;"),
        FRAME.to_csv(sep=";", decimal=","),
        FRAME.to_csv(index_label=False),
        FRAME.to_csv(quoting=csv.QUOTE_ALL),
        FRAME.to_csv(header=False).replace(",", ", "),
        NAMED.to_csv(),
        NAMED.iloc[:, ::-1].to_csv(),
        FRAME.to_csv(sep="\t", lineterminator="\r"),
        NAMED.to_csv(lineterminator="\r"),
        NAMED.reset_index().to_csv(),
        NAMED.assign(word=KEYS).to_csv(index=False),
        "\ufeffsep=;\r\n" + NAMED.to_csv(sep=";", lineterminator="\r\n"),
        "Node embeddings,,,\n,,,\n" + NAMED.to_csv() + ",,,\n",
        LISTS.to_csv(),
        LISTS.to_csv(sep="\t", index=False),
        '"V1" "V2" "V3"\n' + R_ROWS,
        R_ROWS,
        '"","V1","V2","V3"\n' + R_ROWS.replace(" ", ",").replace("new,york", "new york"),
    ],
)
def test_table_layouts_give_the_same_vectors(text):
    assert_rows(load_text(text))
    assert_rows(load_text(text, limit=2), KEYS[:2], MATRIX[:2])


def test_load_word2vec_format_skips_the_pandas_header():
    assert_rows(KeyedVectors.load_word2vec_format(io.BytesIO(FRAME.to_csv(sep="\t").encode())))


def test_csv_keeps_float64_precision():
    data = io.BytesIO(b"a,0.1234567890123456,1.0\n")
    assert KeyedVectors.load_word2vec_format(data, datatype=np.float64)["a"][0] == 0.1234567890123456


def test_long_integer_range_is_a_header_without_an_empty_corner():
    frame = pd.DataFrame(np.full((2, 10), 0.5), pd.Index(["a", "b"], name="gene"))
    assert_rows(load_text(frame.to_csv()), ["a", "b"], frame)


@pytest.mark.parametrize(
    ("text", "message", "options", "keys", "rows"),
    [
        ("gene,0,1\na,0.5,2\n", "header=True or header=False", {"header": True}, ["a"], [[0.5, 2]]),
        (
            "b 0 1\na 0.5 2\n",
            "header=True or header=False",
            {"header": False},
            ["b", "a"],
            [[0, 1], [0.5, 2]],
        ),
        ("word,count,x0,x1\na,9,0.5,2\n", "count may be", {"columns": "word"}, ["a"], [[0.5, 2]]),
        ("word,count,x,y\na,9,0.5,2.5\n", "count may be", {"columns": ["word", "y", 3]}, ["a"], [[2.5, 0.5]]),
        (",id,x0,x1\n0,17,0.5,2\n", "id may be", {"columns": ["id"]}, ["17"], [[0.5, 2]]),
        ("word,pos,x0,x1\na,N,0.5,2\n", "word, pos", {"columns": ["word"]}, ["a"], [[0.5, 2]]),
        (
            'text,score,vector\na,0.1,"[1, 2]"\n',
            "score may be",
            {"columns": ["text", "vector"]},
            ["a"],
            [[1, 2]],
        ),
        ("1.5 0.5\n2.5 2.0\n", "no keys", {"columns": 1}, ["1.5", "2.5"], [[0.5], [2]]),
        ("5 3 4\n9 2 2\n", "no keys", {"header": False}, ["5", "9"], [[3, 4], [2, 2]]),
    ],
)
def test_ambiguous_table_raises_until_an_option_decides(text, message, options, keys, rows):
    with pytest.raises(ValueError, match=message):
        load_text(text)
    assert_rows(load_text(text, **options), keys, rows)


@pytest.mark.parametrize("options", [{}, {"delimiter": ","}, {"fmt": "%g"}, {"fmt": "%d"}, {"fmt": "%.3f"}])
def test_savetxt_matrix_has_no_keys(tmp_path, options):
    np.savetxt(tmp_path / "matrix.txt", MATRIX + 4, **options)
    with pytest.raises(ValueError, match="has no keys"):
        fastvec.load(tmp_path / "matrix.txt")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (NAMED.to_csv(index=False), "has no keys"),
        ("a,0.5,1.5\nb,0.5\nc,0.5,1.5\n", "line 2"),
        ("a,0.5\nb,0.5,1.5\nc,0.5,1.5\n", "line 1"),
        ("a,0.5,1.5\nb,0.5,1.5,2.5\nc,0.5,1.5\n", "line 2"),
        ("a,0.5,1.5\nb,1 500.5,1.5\n", "line 2.*1 500.5"),
        ("a,0\nb,0.5,1.5\nc,0.5,1.5\n", "line 1"),
        ("a,NA,NA\nb,0.5,1.5\nc,0.5,1.5\n", "line 1.*NA"),
        ("a,0.5,1.5\nb,,1.5\n", "line 2"),
        (",0.5,1.5\nb,0.5,1.5\n", "line 1.*key is empty"),
        ("a,0.5,1.5\nb,nan,1.5\n", "line 2.*'nan'"),
        ("a,0.5,1.5\nb,1e39,1.5\n", "line 2.*range"),
        ("a;0.5;1.5\nb;1,234;1.5\n", "line 2.*1,234"),
        ('a,0.5,1.5\n"b,0.5,1.5\n', "line 2.*quoting"),
        ('text,vector\na,"[1, 2]"\nb,"[1, 2, 3]"\n', "line 3.*2 numbers"),
    ],
)
def test_invalid_table_raises_with_the_cause(text, message):
    with pytest.raises(ValueError, match=message):
        load_text(text)


@pytest.mark.filterwarnings("error")
def test_random_tables_load_exactly_or_raise():
    rng, loaded_count, trial_count = random.Random(0), 0, 1500
    for _ in range(trial_count):
        keys = rng.sample(rng.choice([DIFFICULT_KEYS, [str(n) for n in range(9)]]), rng.randint(1, 6))
        size, separator = rng.choice([1, 2, 3, 10]), rng.choice(",;\t ")
        choices = rng.choice([[0, 1, 2], [0, 1, 0.5, -0.25], [0.125, -7.5, 1e-9]])
        rows = [[key, *rng.choices(choices, k=size)] for key in keys]
        corner, prefix, first = (
            rng.choice([[""], ["word"], ["id"], ["gene"], []]),
            rng.choice(["", "V", "x_"]),
            rng.randint(0, 1),
        )
        has_header = rng.random() < 0.7 and (prefix or size > 1 or not first)
        # Between tabs or spaces, only a header or quotes around every key mark a file as quoted.
        is_plain = separator in "\t " and not has_header
        quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC])
        is_word2vec_header = size == 1 and keys[0].isdigit() and rows[0][1] == 1
        if is_plain and ('"' in keys or is_word2vec_header):
            continue
        text = io.StringIO()
        writer = csv.writer(
            text, delimiter=separator, quoting=quoting, lineterminator=rng.choice(["\n", "\r\n"])
        )
        writer.writerows([corner + [f"{prefix}{first + i}" for i in range(size)]] * bool(has_header) + rows)
        try:
            vectors = load_text(text.getvalue())
        except ValueError:
            continue
        assert vectors.index_to_key == keys, text.getvalue()
        assert vectors.vectors.tolist() == np.float32([row[1:] for row in rows]).tolist(), text.getvalue()
        loaded_count += 1
    assert loaded_count > 0.75 * trial_count


@pytest.mark.parametrize("file_format", ["csv", "tsv", "parquet", "npy"])
def test_difficult_keys_round_trip(tmp_path, file_format):
    rng = np.random.default_rng(0)
    for keys in [
        [*DIFFICULT_KEYS, "a\tb", "\x1b[0m", "a\xa0", "\u2028"],
        ["Apollo 11", "Apollo 13"],
        *([key] for key in DIFFICULT_KEYS),
    ]:
        for size in (1, 3):
            matrix = rng.standard_normal((len(keys), size), np.float32)
            save(KeyedVectors.from_arrays(keys, matrix), tmp_path / "v", file_format)
            assert_rows(fastvec.load(tmp_path / "v"), keys, matrix)


@pytest.mark.parametrize(("file_format", "separator"), [("csv", ","), ("tsv", "\t")])
def test_written_table_guards_formulas_and_loads_in_pandas(tmp_path, file_format, separator):
    save(KeyedVectors.from_arrays(["=1+1", "@a", 'b,"'], MATRIX), tmp_path / "v", file_format)
    frame = pd.read_csv(tmp_path / "v", sep=separator, index_col="key")
    assert frame.index.tolist() == ["\t=1+1", "\t@a", 'b,"']
    np.testing.assert_array_equal(frame.astype(np.float32), MATRIX)


@pytest.mark.parametrize(("name", "key"), [("v.csv", " a"), ("v.csv", ""), ("v.npy", "a\nb")])
def test_key_that_cannot_round_trip_is_rejected(tmp_path, name, key):
    with pytest.raises(ValueError, match="would not be read back"):
        save(KeyedVectors.from_arrays([key], MATRIX[:1]), tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "frame", [FRAME.rename(columns=str), NAMED, NAMED.reset_index(), LISTS, LISTS.set_axis([5, 3, 9])]
)
def test_pandas_parquet_layouts_give_the_same_vectors(frame):
    assert_rows(fastvec.load(io.BytesIO(frame.to_parquet())))


def test_parquet_preserves_integer_keys(tmp_path):
    save(KeyedVectors.from_arrays([7, 0, 3], MATRIX), tmp_path / "v.parquet")
    assert_rows(fastvec.load(tmp_path / "v.parquet"), [7, 0, 3])
    np.testing.assert_array_equal(pd.read_parquet(tmp_path / "v.parquet").set_index("key"), MATRIX)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (NAMED.to_parquet(index=False), "has no keys"),
        (NAMED.where(NAMED > 0).to_parquet(), "'cat'.*missing"),
        (LISTS.assign(text=["a", None, "b"]).to_parquet(), "missing"),
        (LISTS.assign(embedding=[[1.0], [1.0, 2.0], [1.0, 2.0, 3.0]]).to_parquet(), "equal length"),
        (NAMED.to_parquet()[:-20], "not a valid Parquet file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_parquet_raises_with_the_cause(data, message):
    with pytest.raises(ValueError, match=message):
        fastvec.load(io.BytesIO(data))


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("keys.txt", "\ufeffcat\r\nnew york\r\n7", {}),
        ("keys.txt", "word\ncat\nnew york\n7\n", {"header": True}),
        ("keys.csv", pd.Series(KEYS, name="word").to_csv(), {}),
        ("keys.tsv", "word\tcount\ncat\t9\nnew york\t5\n7\t1\n", {"columns": "word"}),
    ],
)
def test_matrix_loads_with_a_keys_file(tmp_path, name, text, options):
    (tmp_path / name).write_text(text)
    np.save(tmp_path / "v.npy", np.asfortranarray(MATRIX, ">f8"))
    np.savetxt(tmp_path / "v.txt", MATRIX)
    for matrix in ("v.npy", "v.txt"):
        assert_rows(fastvec.load(tmp_path / matrix, keys=tmp_path / name, **options))


def test_npy_requires_one_key_for_each_row(tmp_path):
    np.save(path := tmp_path / "v.npy", MATRIX)
    with pytest.raises(ValueError, match="keys="):
        fastvec.load(path)
    (tmp_path / "v.keys.txt").write_text("a\nb\nc\nd\n")
    with pytest.raises(ValueError, match="3 rows.*4 keys.*header=True"):
        fastvec.load(path)
    np.save(tmp_path / "ids.npy", [7, 0, 3])
    assert_rows(fastvec.load(path, keys=tmp_path / "ids.npy", limit=2), [7, 0], MATRIX[:2])


def test_option_for_another_format_is_rejected(tmp_path):
    KeyedVectors.from_arrays(KEYS, MATRIX).save(tmp_path / "v.fastvec")
    with pytest.raises(ValueError, match="key_type does not apply"):
        fastvec.load(tmp_path / "v.fastvec", key_type=int)


def test_csv_memory_is_proportional_to_the_matrix(tmp_path):
    matrix = np.random.default_rng(0).standard_normal((5000, 100), np.float32)
    save(KeyedVectors.from_arrays([f"w{row}" for row in range(5000)], matrix), tmp_path / "v.csv")
    tracemalloc.start()
    try:
        loaded = fastvec.load(tmp_path / "v.csv")
        assert tracemalloc.get_traced_memory()[1] < 3 * matrix.nbytes
    finally:
        tracemalloc.stop()
    np.testing.assert_array_equal(loaded.vectors, matrix)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["v.csv", "v.parquet", "v.npy"])
def test_corrupt_file_loads_or_raises_value_error(tmp_path, name):
    save(KeyedVectors.from_arrays(KEYS, MATRIX), path := tmp_path / name)
    original, rng = path.read_bytes(), random.Random(0)
    for _ in range(200):
        start = rng.randrange(len(original))
        path.write_bytes(
            original[:start] + rng.randbytes(rng.randrange(3)) + original[start + rng.choice([1, 9, 999]) :]
        )
        try:
            vectors = fastvec.load(path)
        except ValueError as error:
            assert name in str(error)
        else:
            assert len(vectors.vectors) == len(vectors) and np.isfinite(vectors.vectors).all()
