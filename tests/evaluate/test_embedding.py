import gzip
import json
import os

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import fastvec
from fastvec import Corpus, KeyedVectors, Phrases
from fastvec.cli.main import main
from fastvec.data.text_options import TextOptions
from fastvec.integrations.embedding import embed_files
from fastvec.integrations.pooling import TextPooler

TEXTS = ["Germany.", None, "New\nYork!", 'Japan, "Germany"', "unknown"] * 40
IDS = [f"00{index}" for index in range(len(TEXTS))]
EXPECTED = np.float32([[1, 0, 0], [0, 0, 0], [0, 0, 1], [0.5, 0.5, 0], [0, 0, 0]] * 40)


@pytest.fixture(autouse=True)
def vectors(tmp_path, monkeypatch):
    """Also writes the model and the records, which are then read in several batches."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("fastvec.data.chunks.CHUNK_BYTES", 200)
    monkeypatch.setattr("fastvec.data.batches.BATCH_BYTES", 2000)
    phrases = Phrases().freeze()
    phrases.phrasegrams["new_york"] = 100.0
    vectors = KeyedVectors.from_arrays(["germany", "japan", "new_york"], np.eye(3))
    vectors.text_options = TextOptions("words", (phrases,))
    vectors.save("model.fastvec")
    table = pd.DataFrame({"id": IDS, "body": TEXTS})
    table.to_parquet("docs.parquet", row_group_size=30)
    table.to_csv("docs.csv", index=False)
    table.to_json("docs.jsonl.gz", orient="records", lines=True)
    return vectors


def run_command(line, **options):
    return CliRunner().invoke(main, ["embed", *line.split()], **options)


def read_output(name):
    table = pd.read_json(name, lines=True, dtype=False) if ".jsonl" in name else pd.read_parquet(name)
    return table.assign(vector=list(map(list, table["vector"]))).to_dict("list")


@pytest.mark.parametrize("source", ["docs.parquet", "docs.csv", "docs.jsonl.gz"])
@pytest.mark.parametrize("output", ["out.parquet", "out.jsonl", "out.jsonl.gz"])
def test_each_record_gives_its_id_and_vector(source, output):
    result = run_command(f"model.fastvec {source} --column body --id-column id -o {output} --workers 3")
    assert result.stdout == "200 x 3; 80.0% of tokens known; 80 row(s) of zeros\n"
    assert read_output(output) == {"id": IDS, "vector": EXPECTED.tolist()}


@pytest.mark.parametrize("output", ["out.parquet", "out.jsonl"])
def test_output_without_id_column_has_only_vectors(vectors, output):
    embed_files(vectors, "docs.parquet", output, column="body")
    assert read_output(output) == {"vector": EXPECTED.tolist()}


@pytest.mark.parametrize(("output", "open_file"), [("out.npy", open), ("out.npy.gz", gzip.open)])
def test_npy_header_has_the_final_row_count(vectors, output, open_file):
    assert embed_files(vectors, ["docs.csv", "docs.parquet"], output, column="body").row_count == 400
    with open_file(output, "rb") as file:
        np.testing.assert_array_equal(np.load(file), np.tile(EXPECTED, (2, 1)))


def test_empty_input_gives_an_empty_output(vectors):
    pq.write_table(pq.read_table("docs.parquet")[:0], "empty.parquet")
    embed_files(vectors, "empty.parquet", "out.parquet", column="body", id_column="id")
    embed_files(vectors, "empty.parquet", "out.npy", column="body")
    assert read_output("out.parquet") == {"id": [], "vector": []} and np.load("out.npy").shape == (0, 3)


def test_id_type_is_preserved(vectors):
    ids = pa.array([2**64 - 1, None], pa.uint64())
    pq.write_table(pa.table({"id": ids, "text": ["japan", "japan"]}), "ids.parquet")
    embed_files(vectors, "ids.parquet", "out.parquet", id_column="id")
    assert pq.read_table("out.parquet")["id"].combine_chunks() == ids


def test_malformed_record_leaves_the_previous_output(vectors, tmp_path):
    (tmp_path / "bad.jsonl").write_text('{"text": "japan"}\n' * 500 + "{oops\n")
    (tmp_path / "out.parquet").write_text("previous")
    names = set(os.listdir())
    with pytest.raises(ValueError, match="line 501"):
        embed_files(vectors, "bad.jsonl", "out.parquet")
    assert (tmp_path / "out.parquet").read_text() == "previous" and set(os.listdir()) == names


@pytest.mark.parametrize("weighting", ["tfidf", "sif"])
@pytest.mark.parametrize("source", ["docs.csv", "- --format csv", "docs.csv --fit docs.parquet"])
def test_weights_are_fitted_on_all_batches_and_saved(vectors, tmp_path, weighting, source):
    expected = TextPooler(vectors, weighting).fit_pool([text or "" for text in TEXTS]).vectors
    options = f"--column body --weighting {weighting} --save-pooler pooler.fastvec -o first.npy"
    run_command(f"model.fastvec {source} {options}", input=(tmp_path / "docs.csv").read_bytes())
    np.testing.assert_allclose(np.load("first.npy"), expected, atol=1e-6)
    run_command("pooler.fastvec - -o second.npy", input="Germany.\n")
    np.testing.assert_allclose(np.load("second.npy"), expected[:1], atol=1e-6)


def test_saved_corpus_and_token_lists_are_phrased_but_not_tokenized(vectors):
    corpus = Corpus("docs.parquet", column="body", tokenize="words")
    corpus.save("corpus.fastvec")
    pq.write_table(pa.table({"text": list(corpus)}), "tokens.parquet")
    vectors.text_options = TextOptions(None, vectors.text_options.phrases)
    for source in ("corpus.fastvec", "tokens.parquet"):
        embed_files(vectors, source, "out.npy")
        np.testing.assert_array_equal(np.load("out.npy"), EXPECTED)


def test_unsaved_function_tokenizer_requires_the_option(vectors):
    vectors.text_options = TextOptions(str.split)
    vectors.save("model.fastvec")
    result = run_command("model.fastvec - -o out.npy", input="Japan.\n")
    assert result.exit_code and "tokenized by a function" in result.stderr and "--tokenize" in result.stderr
    result = run_command("model.fastvec - -o out.npy --tokenize words --json", input="Japan.\n")
    assert json.loads(result.stdout)["coverage"] == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("model.fastvec docs.csv --id-column id -o out.npy", "--id-column needs a .parquet or .jsonl"),
        ("model.fastvec docs.csv --column body --id-column key -o out.jsonl", "'id', 'body'"),
        ("model.fastvec docs.csv --id-column vector -o out.jsonl", "must not be 'vector'"),
        ("model.fastvec docs.parquet --column body -o docs.parquet", "also an input"),
        ("pooler.fastvec docs.csv --weighting sif -o out.npy", "fixed by the saved TextPooler"),
    ],
)
def test_errors_name_the_cause(vectors, line, message):
    TextPooler(vectors).save("pooler.fastvec")
    result = run_command(line)
    assert result.exit_code and message in result.stderr


@pytest.mark.parametrize(
    ("model_class", "options"),
    [(fastvec.GloVe, {}), (fastvec.PPMI, {}), (fastvec.SVD, {}), (fastvec.SVD, {"weighting": "tfidf"})],
)
def test_count_models_read_records_and_record_text_options(model_class, options):
    corpus = Corpus("docs.csv", column="body", tokenize="words")
    model_class(corpus, **options).save("counts.fastvec")
    assert fastvec.load("counts.fastvec").wv.text_options == TextOptions("words")
    os.rename("docs.csv", "docs.data")
    model = model_class(corpus_file="docs.data", column="body", format="csv", **options)
    assert set(model.wv.index_to_key) == set(" ".join(filter(None, TEXTS)).split())
