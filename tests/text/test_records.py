"""JSONL, CSV, TSV and Parquet files, and columns in memory. The oracle is `str.split`."""

import bz2
import csv
import gzip
import io
import json
import random
import subprocess
import sys
from collections import Counter

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import fastvec
from fastvec import Corpus
from fastvec.cli.phrases import list_phrases
from fastvec.cli.tfidf import query_tfidf
from fastvec.data import batches, chunks, columns, reading
from fastvec.data.corpus import as_corpus
from fastvec.data.reading import ReadingOptions
from fastvec.data.text_options import TextOptions
from fastvec.distributed.sharding import assign_shards, find_sources

FRAGMENTS = [
    "a",
    "B",
    "NA",
    "null",
    "007",
    "2020-01-01",
    "é",
    "İ",
    "猫",
    "😀",
    '"',
    '""',
    ",",
    ";",
    "\\",
    "{",
]
FRAGMENTS += [" ", " ", " ", "\n", "\r", "\r\n", "\t", "\u2028", "\x85", "\ufeff", "text"]
EXTENSIONS = ["jsonl", "csv", "tsv", "parquet", "jsonl.gz", "CSV.bz2", "parquet.gz"]
TEXTS = ["the cat\nsat", None, "NA", 'a "big", dog', "007"]
SENTENCES = [["the", "cat", "sat"], [], ["NA"], ["a", '"big",', "dog"], ["007"]]


def write_records(path, values, name="text"):
    """Writes the columns `id` and `name`; text formats are written without pyarrow."""
    extension, compression, *_ = *path.name.lower().split(".")[1:], ""
    rows = [{"id": index, name: value} for index, value in enumerate(values)]
    if extension == "parquet":
        pq.write_table(pa.table({"id": range(len(rows)), name: values}), stream := io.BytesIO(), 7)
        data = stream.getvalue()
    elif extension == "jsonl":
        data = "".join(json.dumps(row, ensure_ascii=row["id"] % 2) + "\n" for row in rows).encode()
    else:
        writer = csv.DictWriter(text := io.StringIO(), ["id", name], delimiter=",\t"[extension == "tsv"])
        writer.writeheader()
        writer.writerows(rows)
        data = text.getvalue().encode()
    path.write_bytes({"gz": gzip.compress, "bz2": bz2.compress, "": bytes}[compression](data))
    return path


def read_data(directory, name, data, **options):
    (directory / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return list(Corpus(directory / name, **options))


def generate_texts(seed):
    generator = random.Random(seed)
    texts = ["".join(generator.choices(FRAGMENTS, k=generator.randrange(12))) for _ in range(60)]
    return [None if generator.random() < 0.1 else text for text in texts]


@pytest.mark.parametrize("seed", range(12))
def test_every_route_gives_same_fingerprint(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", [5, 64, 1 << 18][seed % 3])
    monkeypatch.setattr(reading, "MIN_GROUP_BYTES", 60)
    monkeypatch.setattr("fastvec.data.encoding.ROUND_BYTES_PER_WORKER", 2000)
    texts, tokenize = generate_texts(seed), ["whitespace", "words", "sklearn", str.splitlines][seed % 4]
    expected = Corpus.from_texts([text or "" for text in texts], tokenize)
    if tokenize == "whitespace":
        assert list(expected) == [(text or "").removeprefix("\ufeff").split() for text in texts]
    table = pa.table({"id": range(len(texts)), "text": texts})
    sources = [table, table["text"], table.to_pandas(), pd.Series(texts, dtype=object)]
    for extension in EXTENSIONS:
        sources += [[write_records(tmp_path / f"{i}.{extension}", texts[i : i + 20]) for i in (0, 20, 40)]]
    for source in sources:
        assert Corpus(source, tokenize=tokenize, workers=1 + seed % 5).fingerprint() == expected.fingerprint()
    for extension in ("jsonl", "parquet"):
        path = write_records(tmp_path / f"tokens.{extension}", list(expected))
        assert Corpus(path).fingerprint() == expected.fingerprint()


@pytest.mark.parametrize("extension", ["jsonl", "parquet"])
@pytest.mark.parametrize("lists", [[None, [], [7, -1, 2**63 - 1], [7]], [None, [], ["new york", "", "7"]]])
def test_list_columns_are_not_tokenized(tmp_path, monkeypatch, extension, lists):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 8)
    path = write_records(tmp_path / f"a.{extension}", lists, "walk")
    corpus = Corpus(path, column="walk")
    assert corpus.fingerprint() == Corpus([tokens or [] for tokens in lists]).fingerprint()
    assert corpus.text_options is None
    with pytest.raises(ValueError, match="has token lists"):
        Corpus(path, column="walk", tokenize="words")
    for recorded in (TextOptions("words"), TextOptions(None)):
        assert list(as_corpus(corpus_file=path, column="walk", recorded=recorded)) == list(corpus)


def test_recorded_tokenizer_applies_to_strings(tmp_path):
    path = write_records(tmp_path / "a.csv", ["The cat."])
    assert list(as_corpus(corpus_file=path, recorded=TextOptions("words"))) == [["the", "cat"]]
    with pytest.raises(ValueError, match="function, which was not saved"):
        as_corpus(corpus_file=path, recorded=TextOptions(None))


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (pa.array(["x", *TEXTS], pa.large_string())[1:], SENTENCES),
        (pa.array(TEXTS).dictionary_encode(), SENTENCES),
        (pa.array(TEXTS).cast(pa.binary()), SENTENCES),
        (pa.chunked_array([TEXTS[:2], [], TEXTS[2:]], pa.string()), SENTENCES),
        (pa.array([["x"], *SENTENCES], pa.large_list(pa.large_string()))[1:], SENTENCES),
        (pa.array([[1, 2], None, [3, 1]], pa.list_(pa.int8(), 2)), [[1, 2], [], [3, 1]]),
        (pa.array([[2**64 - 1, 2**63, 1]], pa.list_(pa.uint64())), [[2**64 - 1, 2**63, 1]]),
        (pa.array([[], None]), [[], []]),
        (pa.array(["", ""]), [[], []]),
        (pa.nulls(2), [[], []]),
        (pd.Series(TEXTS, dtype="category"), SENTENCES),
        (pd.Series(TEXTS, dtype="string[python]", index=[9, 8, 7, 6, 5]), SENTENCES),
        (pd.Series([["a"], float("nan")]), [["a"], []]),
        (pd.Series([["a", 1]]), [["a", 1]]),
        (pd.Series([float("nan")]), [[]]),
        (pd.DataFrame({"id": range(5), "body": TEXTS}), SENTENCES),
    ],
)
def test_column_types(array, expected):
    assert Corpus(array).fingerprint() == Corpus(expected).fingerprint()


def test_bytes_under_null_are_ignored():
    _, offsets, data = pa.array(["a", "hidden"]).buffers()
    assert list(Corpus(pa.Array.from_buffers(pa.string(), 2, [pa.py_buffer(b"\1"), offsets, data]))) == [
        ["a"],
        [],
    ]


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (pa.array([1, 2]), {}, "has type int64"),
        (pa.array([[0.5]]), {}, "has type list"),
        (pa.array([["a", None]]), {}, "contains a null"),
        (pa.array([b"\xff"]), {}, "UTF8"),
        (pd.Series(["a", 1]), {}, "only strings or only token lists"),
        (pa.array(["a"]), {"column": "text"}, "applies to tables"),
        (pa.array(["a"]), {"format": "csv"}, "is in memory"),
        (pa.table({"a": ["x"], "b": ["y"]}), {}, "one of: 'a', 'b'"),
        ([["a"]], {"column": "text"}, "already tokenized"),
    ],
)
def test_invalid_column_error_names_cause(source, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Corpus(source, **options)


def test_polars():
    polars = pytest.importorskip("polars")
    frame = polars.DataFrame({"id": range(5), "body": TEXTS, "tokens": SENTENCES})
    for source in (frame, frame["body"], frame["tokens"], frame["body"].cast(polars.Categorical)):
        assert list(Corpus(source)) == SENTENCES


def test_hugging_face_datasets(monkeypatch):
    datasets = pytest.importorskip("datasets")
    monkeypatch.setattr(columns, "DATASET_BATCH_ROWS", 2)
    rows = {"id": list(range(5)), "body": TEXTS[::-1], "tokens": SENTENCES[::-1]}
    dataset = datasets.Dataset.from_dict(rows).select([4, 3, 2, 1, 0])
    for source in (dataset, dataset["body"], dataset["tokens"], dataset.to_iterable_dataset()):
        assert list(Corpus(source)) == SENTENCES
    assert list(Corpus(dataset, column="tokens")) == SENTENCES
    nested = datasets.Dataset.from_dict({"post": [{"body": "a b"}]})["post"]["body"]
    assert list(Corpus.from_texts(nested)) == [["a", "b"]]
    transformed = dataset.select([2]).with_transform(lambda batch: {"body": [batch["body"][0].lower()]})
    assert list(Corpus.from_texts(transformed["body"])) == [["na"]]


@pytest.mark.parametrize("options", [{}, {"lowercase": False}])
def test_vectorizer_reads_table_contents(options):
    frame = pd.DataFrame({"text": ["the cat", None, "the dog"]})
    vectorizer = fastvec.TfidfVectorizer(**options)
    assert vectorizer.fit_transform(frame).shape == (3, 3)
    assert list(vectorizer.get_feature_names_out()) == ["cat", "dog", "the"]
    assert list(Corpus.from_texts(frame[["text"]])) == [["the", "cat"], [], ["the", "dog"]]


def test_models_read_records(tmp_path):
    texts = ["new york is big"] * 9
    for source in (write_records(tmp_path / "a.jsonl", texts), pa.table({"text": texts})):
        assert fastvec.Phrases(corpus_file=source).vocab["new_york"] == 9
        assert set(fastvec.GloVe(corpus_file=source, epochs=1).wv.index_to_key) == set(texts[0].split())
    assert fastvec.Phrases(pd.Series(texts)).vocab["new_york"] == 9


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.csv", "id;text\r\n1;a, b\r\n2;c\r\n"),
        ("a.csv", '\ufeff"Text ",id\n"a, b",1\nc,2'),
        ("a.csv", 'id,text\r1,"a, b"\r2,c\r'),
        ("a.csv", '\nid,text\n\n1,"a, b"\n  \n2,c\n\n'),
        ("a.csv", 'Posts of March,\n,\nid,text\n1,"a, b"\n2,c\n'),
        ("a.csv", "sep=;\nid;text\n1;a, b\n2;c\n"),
        ("a.csv", "id\ttext\n1\ta, b\n2\tc\n"),
        ("a.csv", ',text,,\n0,"a, b",,\n1,c,,\n'),
        ("a.csv", 'id,body,score\n1,"a, b",0.5\n2,c,\n'),
        ("a.csv", 'body\n"a, b"\nc\n'),
        ("A.JSONL", '\ufeff{"TEXT": "a, b"}\r\n\r\n{"TEXT": "c"}'),
        ("a.ndjson", '{"body": "a, b", "meta": 1}\n{"body": "c", "meta": {"text": [1, "x"]}}\n\n'),
        ("a.json", '{"title": "x", "text": "a, b"}\n{"text": "c"}\n'),
    ],
)
def test_file_variants(tmp_path, name, data):
    assert read_data(tmp_path, name, data) == [["a,", "b"], ["c"]]


@pytest.mark.parametrize(
    ("name", "data", "options", "expected"),
    [
        ("a.csv", "text\n007\n\n1e3\n", {}, [["007"], [], ["1e3"]]),
        ("a.csv", "body\na\ntext\n", {}, [["a"], ["text"]]),
        ("a.csv", 'id,text\n1,a 5" disk\n2,b\n', {}, [["a", '5"', "disk"], ["b"]]),
        ("a.csv", "id,text\n", {}, []),
        ("a.csv", "", {}, []),
        ("a.csv", "id,text\n1,é\n".encode("utf-16"), {"encoding": "utf-16"}, [["é"]]),
        ("a.csv", b"id,text\n1,\xff\n", {"errors": "replace"}, [["\ufffd"]]),
        ("a.csv", "id,text\n1,a\n", {"format": "text"}, [["id,text"], ["1,a"]]),
        ("a.tsv", 'id\ttext\n1\t"a\n2\t"b" c\n', {"format": "unquoted-tsv"}, [['"a'], ['"b"', "c"]]),
        ("a.jsonl", '{"id": 1}\n{"text": "2020-01-01"}\n', {}, [[], ["2020-01-01"]]),
        ("a.jsonl", b'{"text": "a"}\n{"text": "\xff"}\n', {"errors": "replace"}, [["a"], ["\ufffd"]]),
        ("a.jsonl", r'{"text": "a\ud83d", "score": 1e999}', {"errors": "replace"}, [["a\ufffd"]]),
        ("a.jsonl", "\n\n", {}, []),
        ("a.txt", '{"text": "a"}\n', {"format": "jsonl"}, [["a"]]),
    ],
)
def test_values_are_preserved(tmp_path, name, data, options, expected):
    assert read_data(tmp_path, name, data, **options) == expected


@pytest.mark.parametrize("chunk_bytes", [16, 1 << 18])
@pytest.mark.parametrize(
    ("name", "record", "message"),
    [
        ("a.jsonl", b'{"text": "a', "invalid JSON"),
        ("a.jsonl", b'{"text": 5}', "string to number"),
        ("a.jsonl", b'{"text": ["a"]}', "string to array"),
        ("a.jsonl", b'["a"]', "not an object"),
        ("a.jsonl", rb'{"text": "\ud83d"}', "unpaired surrogate"),
        ("a.jsonl", b'{"text": "\xff"}', "0xff is not valid utf-8"),
        ("a.csv", b"1,a,b", "header's 2 cells"),
        ("a.csv", b"1", "header's 2 cells"),
        ("a.csv", b'1,"a', "quote is not closed"),
        ("a.csv", b'1,"a\n2,"b"', "quoted cell is not closed"),
        ("a.csv", b"1,\xff", "0xff is not valid utf-8"),
        ("a.tsv", b'1\t"a" b', "unquoted-tsv"),
    ],
)
def test_malformed_record_error_names_file_and_line(
    tmp_path, monkeypatch, chunk_bytes, name, record, message
):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", chunk_bytes)
    prefix = write_records(tmp_path / name, ["a\nb"] * 30).read_bytes() + b"\n"
    suffix = {"a.jsonl": b'{"text": "c"}', "a.csv": b"3,c", "a.tsv": b"3\tc"}[name]
    line = prefix.count(b"\n") + 1
    with pytest.raises(ValueError, match=f"{name}, line {line}: .*{message}"):
        read_data(tmp_path, name, prefix + record + b"\n" + suffix)


@pytest.mark.parametrize(
    ("name", "data", "options", "message"),
    [
        ("a.csv", "title,body\na,b\n", {}, "one of: 'title', 'body'"),
        ("a.csv", "id,text\n1,b\n", {"column": "body"}, "named 'body'.*'id', 'text'"),
        ("a.csv", "text,text\na,b\n", {}, "2 columns named 'text'"),
        ("a.csv", "1,hello\n2,world\n", {}, r"header of .*a.csv \(line 1\)"),
        ("a.csv", "the cat sat\nthe dog\n", {}, "header of"),
        ("a.csv", "id,kind,body\n1,text,a\n", {}, "one of: 'id', 'kind', 'body'"),
        ("a.csv", "text\na\n", {"documents": "files"}, "each record"),
        ("a.csv", "text\na\n", {"format": "xml"}, "format must be"),
        ("a.jsonl", '{"a": "x", "b": "y"}\n', {}, "one of: 'a', 'b'"),
        ("a.json", '[\n{"text": "a"}\n]', {}, "line 1: .*one JSON object per line"),
        ("a.parquet", "the cat", {}, "a.parquet is not a valid Parquet file"),
        ("a.txt", "the cat", {"column": "text"}, "read as plain text"),
    ],
)
def test_ambiguous_file_error_names_cause(tmp_path, name, data, options, message):
    with pytest.raises((ValueError, OSError), match=message):
        read_data(tmp_path, name, data, **options)


def test_null_at_start_of_block_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 2)
    with pytest.raises(ValueError, match="line 2: 'null' is not an object"):
        read_data(tmp_path, "a.jsonl", '{"text":"a"}\nnull\n')


def test_spark_directory(tmp_path):
    (tmp_path / "year=2020").mkdir()
    pq.write_table(pa.table({"text": TEXTS}), tmp_path / "year=2020" / "part-0.c000.snappy.parquet")
    for name in ("_SUCCESS", "._SUCCESS.crc", "_common_metadata", "_committed_123"):
        (tmp_path / name).write_bytes(b"\0\0\0crc")
    assert list(Corpus(tmp_path)) == SENTENCES
    (tmp_path / "README.md").write_text("About")
    with pytest.raises(ValueError, match=r"both records .* and other files \(README.md\)"):
        Corpus(tmp_path)


def test_list_may_mix_formats(tmp_path):
    (tmp_path / "a.txt").write_text("x\ry")
    paths = [tmp_path / "a.txt", write_records(tmp_path / "a.csv", ["a\rb"], "body"), tmp_path / "a.txt"]
    assert list(Corpus(paths, column="body")) == [["x"], ["y"], ["a", "b"], ["x"], ["y"]]


def test_saved_corpora_are_concatenated(tmp_path):
    texts = ["A b", "", "c a"]
    for index, text in enumerate(texts):
        Corpus.from_texts([text], "words").save(tmp_path / f"{index}.fastvec")
    for source in (tmp_path, sorted(tmp_path.iterdir())):
        corpus = Corpus(source)
        assert corpus.fingerprint() == Corpus.from_texts(texts, "words").fingerprint()
        assert corpus.text_options.tokenize == "words"
    Corpus.from_texts(["D"]).save(tmp_path / "3.fastvec")
    assert Corpus(tmp_path).text_options is None
    shards = assign_shards(find_sources([tmp_path]), 2, ReadingOptions())
    assert sorted(token for shard in shards for tokens in shard.read(1) for token in tokens) == list("Daabc")


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_each_record_is_in_exactly_one_shard(tmp_path, extension):
    texts = [f"record{index}\nline, two" for index in range(1500)]
    write_records(tmp_path / f"large.{extension}", texts[5:], "body")
    write_records(tmp_path / f"small.{extension}", texts[:5], "body")
    shards = assign_shards(find_sources([tmp_path]), 3, ReadingOptions(column="body"))
    corpora = [shard.read(1) for shard in shards]
    assert Counter(tuple(tokens) for corpus in corpora for tokens in corpus) == Counter(
        tuple(text.split()) for text in texts
    )
    assert min(map(len, corpora)) > 400


@pytest.mark.parametrize("extension", ["txt", "fastvec", "jsonl", "csv", "parquet"])
def test_batches_keep_record_order(tmp_path, monkeypatch, extension):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 16)
    monkeypatch.setattr(batches, "BATCH_BYTES", 1000)
    texts, path = [f"w{index} " * (index % 9) for index in range(100)], tmp_path / f"a.{extension}"
    id_column = None if extension in ("txt", "fastvec") else "id"
    if extension == "txt":
        path.write_text("\n".join([*texts, ""]))
    elif extension == "fastvec":
        Corpus.from_texts(texts).save(path)
    else:
        write_records(path, texts)
    results = [load() for load in batches.read_batches([path, path], ReadingOptions("words"), id_column)]
    assert len(results) > 10
    assert [tokens for corpus, _ in results for tokens in corpus] == [text.split() for text in texts] * 2
    if id_column:
        assert [int(value) for _, ids in results for value in ids.to_pylist()] == [*range(100)] * 2
        assert all(len(corpus) == len(ids) for corpus, ids in results)


def test_commands_read_records(tmp_path):
    write_records(tmp_path / "a.csv", ["new york"] * 20 + ["old\ntown"], "post body")
    (tmp_path / "b.csv").write_text("post body\nthe end\n")
    options = [str(tmp_path), "--column", "post body", "--json"]
    result = CliRunner().invoke(query_tfidf, [*options, "-q", "Town", "-n", "1"])
    assert json.loads(result.stdout)[0]["document"] == 21
    options = ["-", "--format", "jsonl", "--json", "--threshold", "0.01"]
    result = CliRunner().invoke(list_phrases, options, '{"text": "new york"}\n' * 20)
    assert [row["phrase"] for row in json.loads(result.stdout)] == ["new_york"]


def test_plain_text_does_not_import_pyarrow():
    code = f"import sys, fastvec; fastvec.Corpus({__file__!r}); assert 'pyarrow' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
