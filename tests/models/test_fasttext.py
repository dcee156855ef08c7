import shutil
import subprocess

import numpy as np
import pytest
from click.testing import CliRunner
from models.topics import SENTENCES, SMALL, TOPICS, compute_word_purity

import fastvec
from fastvec import FastText, Word2Vec
from fastvec.cli.train import train_model as train
from fastvec.models.fasttext import (
    compute_ngrams_bytes,
    ft_hash_bytes,
    ft_ngram_hashes,
    load_facebook_model,
    load_facebook_vectors,
    save_facebook_model,
)

OPTIONS = SMALL | {"bucket": 1000}
WORDS = ["boat1", "čaj2", "boats", "čajník", "日本語", "😀", "a"]
needs_program = pytest.mark.skipif(not shutil.which("fasttext"), reason="needs the fasttext program")


def run_fasttext(*arguments, text=""):
    command = ["fasttext", *map(str, arguments)]
    return subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout.decode()


def assert_program_agrees(path, wv):
    lines = run_fasttext("print-word-vectors", path, text="\n".join(WORDS)).splitlines()
    np.testing.assert_allclose(
        np.float32([line.split()[1:] for line in lines]), wv[WORDS], rtol=2e-4, atol=1e-6
    )


@pytest.fixture
def corpus_file(tmp_path):
    path = tmp_path / "corpus.txt"
    path.write_text("".join(" ".join(words) + "\n" for words in SENTENCES), encoding="utf-8")
    return path


@pytest.mark.parametrize("sg", [0, 1])
def test_an_unseen_word_is_near_those_spelled_like_it(sg):
    wv = FastText(SENTENCES, sg=sg, **OPTIONS).wv
    assert "boats" not in wv.key_to_index
    assert {word for word, _ in wv.most_similar("boats")} == set(TOPICS[1])


@pytest.mark.parametrize("word", [*WORDS, "", "</s>"])
def test_the_listed_ngrams_are_those_that_are_hashed(word):
    ngrams = compute_ngrams_bytes(word, 1, 4)
    assert [ft_hash_bytes(ngram) % 1000 for ngram in ngrams] == ft_ngram_hashes(word, 1, 4, 1000)


def test_without_ngrams_it_is_word2vec():
    subwords, words = FastText(SENTENCES, max_n=0, **SMALL), Word2Vec(SENTENCES, **SMALL)
    np.testing.assert_array_equal(subwords.wv.vectors, words.wv.vectors)


@pytest.mark.parametrize(
    "locked, free", [("vectors_vocab", "vectors_ngrams"), ("vectors_ngrams", "vectors_vocab")]
)
def test_locked_matrix_is_unchanged(locked, free):
    model = FastText(SENTENCES, **OPTIONS)
    before = {name: getattr(model.wv, name).copy() for name in (locked, free)}
    setattr(model.wv, f"{locked}_lockf", np.zeros(1))
    model.train(SENTENCES, total_examples=len(SENTENCES), epochs=1)
    np.testing.assert_array_equal(getattr(model.wv, locked), before[locked])
    assert not np.array_equal(getattr(model.wv, free), before[free])


@needs_program
@pytest.mark.parametrize("options", [{"sg": 1}, {"hs": 1, "negative": 0, "min_n": 1, "max_n": 3}])
def test_saved_bin_file_loads_in_fasttext_and_fastvec(options, tmp_path):
    model, path = FastText(SENTENCES, **OPTIONS | options), tmp_path / "fastvec.bin"
    save_facebook_model(model, path)
    assert_program_agrees(path, model.wv)
    loaded = load_facebook_model(path)
    loaded.train_count, loaded.workers = model.train_count, 1
    for each_model in (model, loaded):
        each_model.train(SENTENCES, total_examples=len(SENTENCES), epochs=1)
    np.testing.assert_array_equal(loaded.wv.vectors, model.wv.vectors)


@needs_program
@pytest.mark.parametrize("mode, loss", [("skipgram", "ns"), ("cbow", "hs")])
def test_fasttext_program_file_loads_and_resumes_training(mode, loss, corpus_file, tmp_path):
    options = f"-loss {loss} -dim 12 -bucket 1000 -thread 1 -t 1 -epoch 10 -verbose 0".split()
    run_fasttext(mode, "-input", corpus_file, "-output", tmp_path / "program", *options)
    path = tmp_path / "program.bin"
    model = load_facebook_model(path)
    assert_program_agrees(path, model.wv)
    assert_program_agrees(path, load_facebook_vectors(path))
    assert (model.sg, model.hs) == (mode == "skipgram", loss == "hs")

    # Its output vectors predict well here only if each is paired with the right word or node.
    model.negative = 0 if model.hs else model.negative
    untrained = FastText(sg=model.sg, hs=model.hs, negative=model.negative, **OPTIONS)
    untrained.build_vocab(SENTENCES)
    for each_model in (model, untrained):
        each_model.sample = 0
        each_model.train(
            SENTENCES, total_examples=len(SENTENCES), epochs=1, start_alpha=0.0001, compute_loss=True
        )
    assert model.epoch_losses[0] < 0.8 * untrained.epoch_losses[0]
    assert compute_word_purity(model.wv) == 1


def test_invalid_input_raises(tmp_path):
    with pytest.raises(ValueError, match="word_ngrams"):
        FastText(word_ngrams=2)
    with pytest.raises(ValueError, match="bucket"):
        FastText(bucket=-1)
    with pytest.raises(TypeError, match="not a Word2Vec"):
        save_facebook_model(Word2Vec(), tmp_path / "model.bin")
    with pytest.raises(ValueError, match="no vocabulary"):
        save_facebook_model(FastText(), tmp_path / "model.bin")
    assert not list(tmp_path.iterdir())


def test_train_command_passes_subword_options(corpus_file, tmp_path):
    arguments = [str(corpus_file), "-o", str(tmp_path / "m.fastvec"), "--model", "fasttext", "--bucket", "99"]
    assert CliRunner().invoke(train, [*arguments, "--max-n", "4", "--compute-loss"]).exit_code == 0
    model = fastvec.load(tmp_path / "m.fastvec")
    assert (model.sg, model.wv.bucket, model.wv.max_n, len(model.epoch_losses)) == (1, 99, 4, model.epochs)
    for option, value in (("--vectors", "sum"), ("--x-max", "5")):
        assert f"{option} does not apply" in CliRunner().invoke(train, [*arguments, option, value]).output
