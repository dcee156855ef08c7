import logging
import os
import subprocess
import sys
import warnings

import numpy as np
import pytest
from click.testing import CliRunner

import fastvec
from fastvec._native import simd
from fastvec._utils.validation import ParameterError
from fastvec.cli.main import COMMANDS, main
from fastvec.cli.messages import format_message
from fastvec.cli.train import train_model
from fastvec.cli.train_options import MODELS


def run_command(*arguments, **options):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)


@pytest.fixture
def text(tmp_path):
    rng = np.random.default_rng(0)
    topics = [["cat", "dog", "fox", "hen"], ["red", "blue", "pink", "grey"], ["one", "two", "six", "ten"]]
    path = tmp_path / "text.txt"
    path.write_text("\n".join(" ".join(rng.choice(topics[n % 3], 8)) for n in range(3000)))
    return path


@pytest.mark.parametrize("model", MODELS)
def test_trained_model_returns_same_topic_neighbours(text, model):
    output = text.with_name("model.fastvec")
    options = [] if model == "ppmi" else ["--vector-size", 3 if model in ("svd", "lsa") else 16]
    options += ["--dbow-words"] * (model == "doc2vec-dbow")
    options += ["--bucket", 500] * model.startswith("fasttext")
    assert run_command("train", text, "-o", output, "--model", model, *options).exit_code == 0
    stdout = run_command("similar", output, "cat", "--topn", 3).output
    assert all(word in stdout for word in ("dog", "fox", "hen")) or model == "ppmi" and "dog" in stdout


@pytest.mark.parametrize("name", ["v.bin", "v.txt", "v.vec.gz"])
def test_the_extension_selects_the_format(text, name):
    gensim = pytest.importorskip("gensim")
    result = run_command("train", "-", "-o", text.with_name(name), input=text.read_text())
    assert (
        result.stderr.splitlines()[-1].startswith("12 words from 24,000 tokens") and "%" not in result.stderr
    )
    loaded = gensim.models.KeyedVectors.load_word2vec_format(text.with_name(name), binary=name == "v.bin")
    assert loaded.vectors.shape == (12, 100)


def test_to_option_overrides_the_extension(text):
    output = text.with_name("v.tsv")
    assert run_command("train", text, "-o", output, "--to", "tsv", "--epochs", 1).exit_code == 0
    assert "\ncat\t" in output.read_text()


def test_phrases_are_joined_first(text):
    text.write_text("\n".join(f"a{n} new york b{n} c{n} d{n}" for n in range(500)))
    text.write_text(text.read_text() + "\n" + " ".join(f"e{n}" for n in range(5000)))
    assert run_command("train", text, "-o", text.with_name("v.bin"), "--phrases").exit_code == 0
    assert "new_york" in fastvec.load(text.with_name("v.bin"))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (None, [], "text.txt"),
        (b"", [], "empty"),
        (b"a b c", [], "no word reaches --min-count 5: the highest count is 1; lower --min-count or"),
        (b"a\n\xff\n", [], "line 2"),
        (None, ["--window", 0], "--window must"),
        (None, ["--negative", 0], "--negative 0 with --no-hs"),
        (None, ["--checkpoint-every", 3], "--checkpoint-every needs a checkpoint"),
        (None, ["-o", "no/such/directory/v.bin"], "no/such/directory"),
        (None, ["--model", "ppmi"], "sparse"),
        (None, ["-o", "v.onnx"], "not written as .onnx"),
    ],
)
def test_error_is_one_line(tmp_path, content, options, message):
    if content is not None:
        (tmp_path / "text.txt").write_bytes(content)
    result = run_command("train", tmp_path / "text.txt", "-o", tmp_path / "v.bin", *options)
    assert result.exit_code == 1 and len(result.output.splitlines()) == 1 and message in result.output
    assert not (tmp_path / "v.bin").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--to", "fasttext"], "--to fasttext does not apply"),
        (["--x-max", 10], "--x-max does not apply"),
        (["--model", "lsa", "--window", 3], "--window does not apply"),
        (["--model", "fasttext", "--min-n", 7], "no n-grams"),
    ],
)
def test_ineffective_option_is_rejected(text, options, message):
    result = run_command("train", text, "-o", text.with_name("v.bin"), *options)
    assert result.exit_code == 2 and message in result.output


def test_file_name_is_not_rewritten_as_an_option(text, monkeypatch):
    monkeypatch.chdir(text.parent)
    text.with_name("min_count").write_bytes(b"\xff")
    assert run_command("train", "min_count", "-o", "v.bin").output.startswith("Error: min_count, line 1")


@pytest.mark.parametrize(
    ("message", "parameters", "expected"),
    [
        ("'min_n', a/min_n; raise min_n", ["min_n"], "'min_n', a/min_n; raise --min-n"),
        ("window must be 1; lower min_count", ["window"], "--window must be 1; lower min_count"),
        ("the window is small: window=2.", ["window"], "the window is small: --window 2."),
        ("alpha=0.5, sample=1e-05", ["alpha", "sample"], "--alpha 0.5, --sample 1e-05"),
        ("pass encoding='utf-16' or errors=", ["encoding", "errors"], "pass --encoding utf-16 or --errors"),
        ("hs=0; set hs=1", ["hs"], "--no-hs; set --hs"),
        ("trim_rule must be 1", ["trim_rule"], "trim_rule must be 1"),
        ("a\nb \x1b[2J", [], "a b \\x1b[2J"),
    ],
)  # fmt: skip
def test_only_declared_parameters_become_options(message, parameters, expected):
    assert format_message(ParameterError(message, *parameters), train_model) == expected


@pytest.mark.parametrize(("options", "negative"), [([], 0), (["--negative", 3], 3)])
@pytest.mark.parametrize("model", [["skipgram"], ["cbow", "--preset", "none"], ["fasttext", "--bucket", 50]])
def test_hs_disables_negative_sampling_by_default(text, model, options, negative):
    output = text.with_name("model.fastvec")
    result = run_command("train", text, "-o", output, "--epochs", 1, "--hs", "--model", *model, *options)
    trained = fastvec.load(output)
    assert (trained.hs, trained.negative) == (1, negative) and "Warning" not in result.stderr


def test_logged_and_raised_warnings_reach_stderr_once(monkeypatch):
    def emit_warnings(**_):
        logging.getLogger("fastvec.models").warning("logged %d", 1)
        logging.getLogger("fastvec").info("progress")
        warnings.warn("raised", stacklevel=1)

    monkeypatch.setattr(main.get_command(None, "demo"), "callback", emit_warnings)
    assert [run_command("demo").stderr for _ in range(2)] == ["Warning: logged 1\nWarning: raised\n"] * 2


def test_a_fasttext_bin_keeps_the_ngrams(text):
    gensim = pytest.importorskip("gensim.models")
    options = ["--model", "fasttext", "--bucket", 500, "--vector-size", 8, "--workers", 1, "--epochs", 1]
    saved, trained, converted, words = map(text.with_name, ["m.fastvec", "a.bin", "b.bin", "c.bin"])
    assert [run_command("train", text, "-o", path, *options).exit_code for path in (saved, trained)] == [0, 0]
    expected = fastvec.load(saved).wv
    gensim_vectors = gensim.fasttext.load_facebook_vectors(str(trained))
    np.testing.assert_allclose(gensim_vectors[["cat", "cats"]], expected[["cat", "cats"]], atol=1e-6)
    assert run_command("convert", saved, converted, "--to", "fasttext").exit_code == 0
    assert converted.read_bytes() == trained.read_bytes()
    assert "--to binary" in run_command("convert", trained, words).stderr
    assert run_command("convert", trained, words, "--to", "binary").exit_code == 0
    word_vectors = gensim.KeyedVectors.load_word2vec_format(words, binary=True)
    np.testing.assert_allclose(word_vectors.vectors, expected.vectors, atol=1e-6)
    assert "whole FastText model" in run_command("convert", words, converted, "--to", "fasttext").output


def test_checkpoint_inside_the_input_directory_is_rejected(text):
    result = run_command(
        "train", text.parent, "-o", text.with_name("v.bin"), "--checkpoint", text.with_name("run")
    )
    assert result.exit_code == 1 and "would be read as text" in result.output


def test_raw_prose_prints_a_note_unless_tokenize_is_specified(text):
    text.write_text("The king, my lord, is here.\n" * 9)
    command = ["train", text, "-o", text.with_name("v.bin")]
    assert "'king,'; for raw prose, add --tokenize words" in run_command(*command).stderr
    assert "Note" not in run_command(*command, "--tokenize", "whitespace").stderr


def test_the_output_may_not_be_the_input(text):
    before = text.read_text()
    assert run_command("train", text, "-o", text).exit_code == 1 and text.read_text() == before


def test_demo_prints_related_neighbours(monkeypatch):
    monkeypatch.setattr("fastvec._utils.threads.get_cpu_count", lambda: 1)  # Makes training deterministic.
    rows = {line.split()[0]: line for line in run_command("demo").output.splitlines() if line.strip()}
    assert "year" in rows["month"] or "day" in rows["month"]
    assert "subdirectory" in rows["directory"] or "directories" in rows["directory"]


def test_every_command_has_help():
    assert all(f"  {name} " in run_command("--help").output for name in COMMANDS)


@pytest.mark.parametrize("level", simd.AVAILABLE)
def test_version_names_the_simd_level(level):
    command = [sys.executable, "-m", "fastvec", "--version"]
    stdout = subprocess.check_output(command, env=os.environ | {"FASTVEC_SIMD": level}, text=True)
    assert stdout.strip() == f"fastvec {fastvec.__version__} ({level})"


def test_importing_loads_no_heavy_library():
    code = "import sys; from fastvec import Word2Vec, FastText, Doc2Vec; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"numba", "torch", "transformers", "sklearn", "gensim", "ray", "matplotlib"}


def test_help_loads_no_heavy_library():
    code = "import sys, fastvec.cli.main as m; m.main(['-h'], standalone_mode=False); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"numpy", "scipy", "numba", "pyarrow", "torch", "sklearn", "ray", "matplotlib"}


def test_the_output_may_not_replace_a_file_of_an_input_directory(text):
    before = text.read_text()
    result = run_command("train", text.parent, "-o", text)
    assert result.exit_code == 1 and "is in the input" in result.output and text.read_text() == before


@pytest.mark.parametrize("name", ["books/.v.bin", "books.bin"])
def test_output_that_is_not_read_as_input_is_replaced(text, name):
    directory, output = text.with_name("books"), text.parent / name
    directory.mkdir()
    text.rename(directory / "text.txt")
    output.write_text("old")
    assert run_command(
        "train", directory, "-o", output, "--epochs", 1
    ).exit_code == 0 and "cat" in fastvec.load(output)


@pytest.mark.parametrize(("options", "preset"), [([], "best"), (["--preset", "fast"], "fast")])
def test_default_model_is_cbow_and_the_preset_reports_its_choices(text, options, preset):
    output = text.with_name("model.fastvec")
    stderr = run_command("train", text, "-o", output, "--negative", 3, *options).stderr
    model = fastvec.load(output)
    assert (model.sg, model.preset, model.negative) == (0, preset, 3)
    assert f"preset '{preset}' chose alpha={model.alpha}, epochs={model.epochs}," in stderr
    assert "negative" not in stderr


def test_compute_loss_shows_the_losses(text):
    output = text.with_name("model.fastvec")
    lines = run_command("train", text, "-o", output, "--epochs", 2, "--compute-loss").stderr.splitlines()
    first, second = fastvec.load(output).epoch_losses
    assert lines[1:3] == [f"epoch 1: loss {first:,.1f}", f"epoch 2: loss {second:,.1f}"]
