import json
import re
import shlex

import numpy as np
import pytest
from click.testing import CliRunner

import fastvec
from fastvec import KeyedVectors, analysis
from fastvec.cli.main import main
from fastvec.evaluate import read_choices


@pytest.fixture(autouse=True)
def input_files(vectors, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    vectors.save_word2vec_format("a.bin", binary=True)
    matrix = vectors.vectors.copy()
    matrix[5] *= -1
    KeyedVectors.from_arrays(vectors.index_to_key, matrix).save("b.fastvec")
    (tmp_path / "x.txt").write_text("w0\nw1\nw2\n")
    (tmp_path / "rated.tsv").write_text("".join(f"W{n}\t{vectors.vectors[n, 0]}\n" for n in range(100)))


def run_command(line, exit_code=0):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.stderr if exit_code else result.stdout


def run_table_and_json(line):
    return run_command(line), json.loads(run_command(f"{line} --json"))


@pytest.mark.parametrize(("method", "name"), [("add", "most_similar"), ("mul", "most_similar_cosmul")])
def test_analogy_matches_gensim(method, name):
    gensim_vectors = pytest.importorskip("gensim.models").KeyedVectors.load_word2vec_format(
        "a.bin", binary=True
    )
    expected = [word for word, _ in getattr(gensim_vectors, name)(["w2", "w3"], ["w1"], topn=3)]
    table, answers = run_table_and_json(f"analogy a.bin W1 w2 w3 -n 3 --method {method}")
    assert [answer["word"] for answer in answers] == table.split()[2::2] == expected


def test_bias_commands_match_the_library(vectors):
    table, (result,) = run_table_and_json("bias weat a.bin x.txt w3,w4,unknown w5 w6")
    expected = analysis.weat(vectors, ["w0", "w1", "w2"], ["w3", "w4"], ["w5"], ["w6"])
    assert (result["p_value"], result["missing"]) == (expected.p_value, ["unknown"])
    assert f"{expected.effect_size:.4f}" in table
    assert list(run_table_and_json("bias norm a.bin x.txt w1 w2")[1]["words"]) == ["w1", "w0", "w2"]
    assert run_table_and_json("bias remove a.bin -o fair.bin --pairs w8:w9 --keep w1")[1]["words"] == 300
    cosines = run_table_and_json("bias direction fair.bin x.txt --pairs w8:w9")[1]["words"]
    assert abs(cosines["w0"]) < 1e-5 < abs(cosines["w1"])


def test_change_ranks_the_negated_word_first():
    table, changes = run_table_and_json("change a.bin b.fastvec --control a.bin,a.bin -n 2")
    assert table.split()[:7] == ["word", "score", "distance", "control", "a", "b", "w5"]
    assert changes[0]["word"] == "w5" and len(changes[0]["neighbours"]["b"]) == 5


def test_change_trains_on_patterns_and_saves(tmp_path):
    rng = np.random.default_rng(0)
    for name in ("1801", "1802", "1901"):
        (tmp_path / f"{name}.txt").write_text(" ".join(f"w{n}" for n in rng.integers(30, size=2000)))
    options = "--names old,new --save kept --vector-size 8 --min-count 1 -n 3 --json"
    changes = json.loads(run_command(f"change --train '18*.txt' 1901.txt {options}"))
    assert len(changes) == 3 and changes[0]["control_distance"] is not None
    assert fastvec.load("kept/old.fastvec").expandos["count"].sum() == 4000


def test_lexicon_commands_round_trip(vectors, tmp_path):
    table, result = run_table_and_json("lexicon extend a.bin rated.tsv -o more.csv --words w1,w200,unknown")
    assert result["pearson"]["score"] > 0.8 and result["missing"] == ["unknown"] and "predicted" in table
    assert [entry["source"] for entry in result["words"]] == ["rated", "predicted"]
    assert run_table_and_json("lexicon show more.csv w200")[1]["w200"] == pytest.approx(
        result["words"][1]["ratings"], 1e-5
    )
    (tmp_path / "choices.csv").write_text("a,b,c,a,c\n")
    assert run_table_and_json("lexicon best-worst choices.csv")[1] == {
        "a": {"score": 1},
        "b": {"score": 0},
        "c": {"score": -1},
    }


def test_wordnet_commands_use_the_database(wordnet_directory, monkeypatch):
    monkeypatch.setenv("WNSEARCHDIR", str(wordnet_directory))
    keys = ["car", "auto", "joy", "delight", "sorrow", "grief", "road", "street", "house", "home"]
    KeyedVectors.from_arrays(keys, np.eye(5, dtype=np.float32).repeat(2, axis=0)).save("real.fastvec")
    ranks = {
        row["relation"]: row["median_rank"] for row in run_table_and_json("wordnet ranks real.fastvec")[1]
    }
    assert ranks == {"synonym": 1, "antonym": 9}
    assert run_table_and_json("wordnet questions real.fastvec -o q.tsv")[1][0]["accuracy"] == 1
    assert len(read_choices("q.tsv").questions) == 5
    assert run_table_and_json("wordnet retrofit real.fastvec -o fit.bin")[1][0]["links"] == 5


def test_retrofit_reads_a_graph_file(vectors, tmp_path):
    (tmp_path / "graph.txt").write_text("w0 w1 w2\n")
    assert run_table_and_json("wordnet retrofit a.bin --graph graph.txt -o fit.bin")[1][0]["moved"] == 3
    assert fastvec.load("fit.bin").similarity("w0", "w1") > vectors.similarity("w0", "w1") + 0.2


@pytest.mark.parametrize(
    "line",
    [
        "map a.bin x.txt w7 --neighbours 2",
        "analogy a.bin w0:w1 w2:w3",
        "path w5 a.bin b.fastvec",
        "bias a.bin x.txt --pairs w8:w9",
        "loss model.fastvec",
    ],
)
def test_plot_commands_write_png(line, tmp_path):
    pytest.importorskip("textalloc")
    if line.startswith("loss"):
        fastvec.Word2Vec([list("abcde")] * 20, compute_loss=True).save("model.fastvec")
    run_command(f"plot {line} -o picture.png")
    assert (tmp_path / "picture.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("line", "exit_code", "message"),
    [
        ("analogy a.bin w0 w1 unknown", 1, "unknown"),
        ("bias weat a.bin w0 w1", 2, "four lists"),
        ("bias norm a.bin typo.txt w0 w1", 1, "No such file"),
        ("bias direction a.bin w0 --pairs w1", 1, "nor a pair"),
        ("bias remove a.bin -o a.bin --pairs w0:w1", 1, "also an input"),
        ("lexicon extend a.bin rated.tsv -o rated.tsv", 1, "also an input"),
        ("change a.bin", 2, "two periods"),
        ("change a.bin b.fastvec --epochs 3", 2, "--epochs needs --train"),
        ("change a.bin b.fastvec --control a.bin", 1, "2 periods"),
        ("lexicon extend a.bin rated.tsv -o - --json", 2, "--json needs standard output"),
        ("wordnet retrofit a.bin -o b.bin --graph x.txt --relation hypernym", 2, "--graph replaces"),
        ("plot map a.bin -o b.bin", 1, "must end in"),
        ("lexicon extend a.bin rated.tsv -o more.xlsx", 1, "use .tsv or .csv"),
        ("lexicon extend a.bin rated.tsv --folds 1", 1, "--folds must"),
        ("lexicon extend a.bin rated.tsv --seed -1", 1, "--seed must"),
        ("bias weat a.bin x.txt w3 w4 w5 --seed -1", 1, "--seed must"),
        ("phrases x.txt -o list.txt", 2, "saves a model"),
        ("embed a.bin x.txt -o x.npy --components 2", 2, "--components needs --weighting sif"),
        ("embed a.bin - -o x.npy --weighting sif --fit -", 2, "only once"),
        ("plot loss a.bin -o a.png", 1, "no losses"),
    ],
)
def test_invalid_arguments_are_reported(line, exit_code, message):
    assert message in run_command(line, exit_code)


@pytest.mark.parametrize(("key", "spelling"), [("caf\u00e9", "cafe\u0301"), ("cafe\u0301", "caf\u00e9")])
def test_nfc_and_nfd_spellings_match(vectors, tmp_path, key, spelling):
    KeyedVectors.from_arrays([key, *vectors.index_to_key[1:]], vectors.vectors).save("c.fastvec")
    (tmp_path / "list.txt").write_text(f"{spelling.title()}\nw1\n", encoding="utf-8")
    assert set(run_table_and_json("bias norm c.fastvec list.txt w2 w3")[1]["words"]) == {key, "w1"}
    assert run_command(f"similar c.fastvec {spelling}") == run_command("similar a.bin w0")
    with open("rated.tsv", "a", encoding="utf-8") as file:
        file.write(f"{spelling}\t0.5\n")
    for requested in (key, spelling):
        (entry,) = json.loads(run_command(f"lexicon extend c.fastvec rated.tsv --words {requested} --json"))[
            "words"
        ]
        assert (entry["source"], entry["ratings"]) == ("rated", {"score": 0.5})


@pytest.mark.parametrize("line", ["similar a.bin w1x", "analogy a.bin w0 w2 w1x"])
def test_unknown_word_gets_spelling_suggestions(line):
    assert "did you mean 'w1'" in run_command(line, 1)


@pytest.mark.parametrize("output", ["out.onnx", "absent/out.tsv"])
@pytest.mark.parametrize(
    "line",
    [
        "train missing.txt",
        "distill missing missing.txt",
        "phrases missing.txt",
        "bias remove missing.bin --pairs w0:w1",
        "lexicon extend missing.bin missing.tsv",
        "lexicon best-worst missing.csv",
        "wordnet questions missing.bin --wordnet missing",
        "wordnet retrofit missing.bin --graph missing.txt",
        "plot map missing.bin",
        "plot analogy missing.bin w0:w1",
        "plot path w0 missing.bin missing.txt",
        "plot bias missing.bin w0 --pairs w0:w1",
        "plot loss missing.fastvec",
    ],
)
def test_output_is_validated_before_the_inputs_are_read(line, output):
    result = CliRunner().invoke(main, [*line.split(), "-o", output], catch_exceptions=False)
    assert result.exit_code and "missing" not in result.stderr
    assert output in result.stderr or "-o saves a model" in result.stderr


def test_tfidf_numbers_lines_including_blank_ones(tmp_path):
    (tmp_path / "text.txt").write_text("cat dog\n\ndog fox fox\n")
    rows = json.loads(run_command("tfidf text.txt -n 1 --json"))
    assert [(row["document"], row["term"]) for row in rows] == [(1, "cat"), (3, "fox")]


def test_header_and_columns_options_select_the_words(tmp_path):
    (tmp_path / "table.csv").write_text("w0,w1\nw2,w3\nw4,w5\n")
    line = "bias norm a.bin table.csv w8 w9 --json --columns 2"
    assert set(json.loads(run_command(f"{line} --no-header"))["words"]) == {"w1", "w3", "w5"}
    assert set(json.loads(run_command(f"{line} --header"))["words"]) == {"w3", "w5"}
    changes = json.loads(run_command("change a.bin b.fastvec --words table.csv --header --columns w0 --json"))
    assert {change["word"] for change in changes} == {"w2", "w4"}


def test_ambiguous_lexicon_error_names_the_options_of_the_subcommand(tmp_path):
    (tmp_path / "table.csv").write_text("english,german,joy,fear\ngood,gut,1,0\nbad,schlecht,0,1\n")
    assert re.search(r"--word-column\b", run_command("lexicon show table.csv --column joy", 1))
    assert re.search(r"--column\b", run_command("lexicon show table.csv --word-column german", 1))
    ratings = json.loads(run_command("lexicon show table.csv --word-column 2 --column joy --json"))
    assert ratings == {"gut": {"joy": 1}, "schlecht": {"joy": 0}}
