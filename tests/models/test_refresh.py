"""Further training with a model's text options, from Python and from the command line."""

import inspect
import json

import numpy as np
import pytest
from click.testing import CliRunner
from models.topics import MORE, NEW_TOPIC, SENTENCES, SMALL, TOPICS, compute_word_purity

import fastvec
from fastvec import Corpus, Doc2Vec, FastText, Phrases, Word2Vec
from fastvec.cli.main import main
from fastvec.cli.train_options import MODEL_OPTIONS, MODELS

CASES = {
    "cbow": (Word2Vec, {}),
    "skipgram-hs": (Word2Vec, {"sg": 1, "hs": 1, "negative": 0}),
    "preset": (Word2Vec, {"preset": "best"}),
    "decay": (Word2Vec, {"sg": 1, "weight_decay": 1, "vectors": "sum"}),
    "fasttext": (FastText, {"sg": 1, "bucket": 5000}),
    "fasttext-cbow": (FastText, {"bucket": 5000}),
}
every_case = pytest.mark.parametrize("model_class, options", CASES.values(), ids=CASES)


def write_records(path, sentences, column="text"):
    texts = (f"New York, {' '.join(words).title()}." for words in sentences)
    path.write_text("".join(json.dumps({"id": "a", column: text}) + "\n" for text in texts))
    return path


def run_command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@every_case
def test_report_matches_a_numpy_reference(model_class, options):
    model = model_class(SENTENCES, **SMALL, **options)
    before = model.wv.vectors.astype(float)
    report = model.refresh(iter(MORE))
    after = model.wv.vectors[:40]
    drift = 1 - (before * after).sum(axis=1) / np.linalg.norm(before, axis=1) / np.linalg.norm(after, axis=1)
    assert sorted(report.added_keys) == NEW_TOPIC
    assert (report.mean_drift, report.max_drift) == pytest.approx((drift.mean(), drift.max()), abs=1e-5)
    assert report.mean_drift > 0 and compute_word_purity(model.wv, [*TOPICS, NEW_TOPIC]) > 0.9


@every_case
@pytest.mark.parametrize("workers", [1, 2])
def test_frozen_vectors_are_bit_identical_and_new_words_learn(model_class, options, workers, tmp_path):
    model_class(SENTENCES, **SMALL | {"workers": workers}, **options).save(tmp_path / "model")
    model = model_class.load(tmp_path / "model", mmap="r")
    keys = model.wv.index_to_key + ["unseen"] * (model_class is FastText)
    expected = model.wv[keys].tobytes()
    report = model.refresh(MORE * 10, freeze_existing=True)
    assert model.wv[keys].tobytes() == expected and report.max_drift == 0
    assert compute_word_purity(model.wv, [*TOPICS, NEW_TOPIC]) > 0.9
    assert model.refresh(MORE).mean_drift > 0  # The locks last for one call.


def test_further_training_uses_the_recorded_tokenizer_and_phrases(tmp_path):
    corpus = Corpus(write_records(tmp_path / "old.jsonl", SENTENCES), column="text", tokenize="words")
    Word2Vec(Phrases(corpus, threshold=0.8, scoring="npmi")[corpus], **SMALL).save(tmp_path / "model")
    path = write_records(tmp_path / "new.jsonl", MORE, "body")
    model = Word2Vec.load(tmp_path / "model")
    assert sorted(model.refresh(corpus_file=path, column="body").added_keys) == NEW_TOPIC
    assert model.wv.get_vecattr("new_york", "count") == 800
    model.build_vocab(corpus_file=tmp_path / "old.jsonl", update=True)
    assert len(model.wv) == 51 and model.keyed_vectors().text_options.tokenize == "words"
    with pytest.raises(ValueError, match="trained with tokenize='words'"):
        model.refresh(Corpus(path, column="body"))


def test_invalid_refresh_leaves_the_model_unchanged():
    model = Word2Vec(SENTENCES, **SMALL)
    for call, cause in [
        (lambda: model.refresh([[]]), "empty"),
        (lambda: model.refresh(MORE, epochs=0), "epochs"),
        (lambda: Word2Vec().refresh(MORE), "no vocabulary"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
    with pytest.raises(TypeError, match="Word2Vec and FastText"):
        Doc2Vec().refresh(MORE)
    assert (len(model.wv), model.train_count) == (40, 1)


@pytest.mark.parametrize(
    "name, options", [("m.fastvec", []), ("m.bin", ["--model", "fasttext", "--bucket", 99])]
)
def test_command_refreshes_a_model(name, options, tmp_path):
    old, new = tmp_path / "old.txt", tmp_path / "new.txt"
    for path, sentences in ((old, SENTENCES), (new, MORE)):
        path.write_text("\n".join(map(" ".join, sentences)))
    first, second = tmp_path / name, tmp_path / "second.fastvec"
    assert run_command("train", old, "-o", first, "--vector-size", 8, *options).exit_code == 0
    output = run_command(
        "train", new, "--init", first, "--freeze-existing", "--epochs", 2, "-o", second
    ).output
    assert "added 10 words" in output and "0.0000 at most" in output and "Warning" not in output
    np.testing.assert_array_equal(fastvec.load(second).wv.vectors[:40], fastvec.load(first).wv.vectors)
    for arguments, cause in [
        (["--init", first, "--vector-size", 9], "--vector-size does not apply with --init"),
        (["--init", first, "--phrases"], "--phrases does not apply with --init"),
        (["--freeze-existing"], "needs --init"),
        (
            ["--init", second, "--tokenize", "words"] if not options else ["--init", old],
            "train" if not options else "old.txt",
        ),
    ]:
        result = run_command("train", new, "-o", tmp_path / "third.fastvec", *arguments)
        assert result.exit_code and cause in result.output


def test_command_has_every_training_option_with_its_default():
    python_only = {"sentences", "documents", "corpus_file", "callbacks", "trim_rule", "hashfxn", "dv"}
    unsupported = {"word_ngrams", "dm_concat", "dm_tag_count", "dv_mapfile"}
    flags = {parameter.name for parameter in main.get_command(None, "train").params}
    for class_name, fixed in MODELS.values():
        parameters = inspect.signature(getattr(fastvec, class_name)).parameters
        assert parameters.keys() - flags - python_only - unsupported - {"dm_mean"} == fixed.keys()
        for name in parameters.keys() & MODEL_OPTIONS.keys():
            value_type, _, text = MODEL_OPTIONS[name]
            if (default := parameters[name].default) is not None:
                expected = ["off", "on"][default] if value_type is bool else str(default).removesuffix(".0")
                assert expected in text.replace(";", "").split(), name


def test_command_trains_doc2vec_and_protects_its_document_vectors(tmp_path):
    path = write_records(tmp_path / "a.jsonl", SENTENCES)
    arguments = ["train", path, "--model", "doc2vec-dbow", "--dbow-words", "--ns-exponent", 0.5, "-o"]
    assert "document vectors" in run_command(*arguments, tmp_path / "m.bin").output
    assert run_command(*arguments, tmp_path / "m.fastvec").exit_code == 0
    model = fastvec.load(tmp_path / "m.fastvec")
    assert (len(model.dv), model.dbow, model.dbow_words, model.ns_exponent) == (400, True, True, 0.5)


def test_info_describes_each_kind_of_file(tmp_path):
    def read_info(name):
        return json.loads(run_command("info", tmp_path / name, "--json").output)

    corpus = Corpus(write_records(tmp_path / "a.jsonl", SENTENCES), tokenize="words")
    phrases = Phrases(corpus, threshold=0.8, scoring="npmi")
    model = FastText(phrases[corpus], bucket=99, checkpoint=tmp_path / "run", **SMALL)
    for name in ("m.fastvec", "m.fastvec.gz", "m.bin", "m.txt", "m.csv", "m.parquet", "m.npy"):
        fastvec.save(model, tmp_path / name)
        info = read_info(name)
        assert (info["keys"], info["vector_size"], info["bytes"]) == (
            41,
            12,
            (tmp_path / name).stat().st_size,
        )
    info = read_info("m.fastvec")
    assert (info["kind"], info["format_version"], info["options"]["bucket"]) == ("FastText", 3, 99)
    assert info["text_options"] == {"tokenize": "words", "phrases": [1]}
    assert (read_info("run")["kind"], read_info("run")["format_version"]) == ("checkpoint", 3)
    fastvec.save(model, tmp_path / "m.tsv")
    assert "matrix" in run_command("info", tmp_path / "m.tsv", "--keys", tmp_path / "m.labels.tsv").output
    corpus.save(tmp_path / "corpus")
    assert read_info("corpus")["tokens"] == 400 * 14
    assert "text_options.tokenize" in run_command("info", tmp_path / "m.fastvec").output
    for name in ("absent", ".", "a.jsonl"):
        assert run_command("info", tmp_path / name).exit_code == 1


def test_format_and_column_replace_the_recorded_pair(tmp_path):
    records, text = tmp_path / "old.jsonl", tmp_path / "new.txt"
    records.write_text('{"body": "a b", "title": "c"}\n' * 9, encoding="utf-8")
    text.write_text("a d\n" * 9, encoding="utf-8")
    model = Word2Vec(corpus_file=records, column="body")
    assert model.refresh(corpus_file=text, format="text").added_keys == ["d"]
    model = Word2Vec(corpus_file=text, format="text")
    assert model.refresh(corpus_file=records, column="body").added_keys == ["b"]
