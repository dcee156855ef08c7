import json
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

import fastvec
from fastvec.cli.main import main
from fastvec.integrations.distill import distill
from fastvec.integrations.pooling import TextPooler
from fastvec.integrations.senses import find_senses

RIVER = [
    "we sat on the grassy bank of the river",
    "the canoe drifted to the muddy bank downstream",
    "reeds grow along the bank where the stream bends",
    "he fished for trout from the steep bank",
]
MONEY = [
    "she deposited her money in the bank",
    "the bank raised the interest rate on loans",
    "my bank charges a fee for every cash withdrawal",
    "he opened a savings account at the bank",
    "the bank approved our mortgage",
]
SENTENCES = [text.split() for text in RIVER + MONEY]


@pytest.fixture
def corpus_file(tmp_path):
    path = tmp_path / "corpus.txt"
    path.write_text("\n".join(RIVER + MONEY))
    return path


def run_command(*arguments):
    return CliRunner().invoke(main, [*map(str, arguments), "--workers", "1"])


@pytest.mark.parametrize("senses", [2, None])
def test_two_senses_of_bank_form_separate_clusters(minilm, senses):
    money, river = find_senses(minilm, SENTENCES, "bank", senses=senses)
    assert sorted(sentence for sentence, _ in river.uses) == [0, 1, 2, 3]
    assert sorted(sentence for sentence, _ in money.uses) == [4, 5, 6, 7, 8]
    assert all(SENTENCES[sentence][position] == "bank" for sentence, position in money.uses + river.uses)
    assert river.example.replace("[bank]", "bank") == RIVER[river.uses[0][0]]


def test_rare_and_duplicate_occurrences_are_clustered(tiny_encoder):
    assert find_senses(tiny_encoder, [[], ["a", "b"]], "b") == [([(1, 1)], "a [b]")]
    assert len(find_senses(tiny_encoder, [["a", "b"]] * 400, "b")) == 1
    assert sum(len(sense.uses) for sense in find_senses(tiny_encoder, SENTENCES, "the", max_uses=6)) == 6
    with pytest.raises(ValueError, match="the 1 distinct"):
        find_senses(tiny_encoder, [["a", "b"]] * 5, "b", senses=2)


def test_distilled_vectors_are_means_over_uses(tiny_encoder):
    uses = {}
    for words, vectors in zip(SENTENCES, tiny_encoder.word_vectors(SENTENCES), strict=True):
        for word, vector in zip(words, vectors, strict=True):
            uses.setdefault(word, []).append(vector)
    distilled = distill(tiny_encoder, SENTENCES, min_count=2)
    assert set(distilled.index_to_key) == {word for word in uses if len(uses[word]) > 1}
    for word in distilled.index_to_key:
        np.testing.assert_allclose(distilled[word], np.mean(uses[word], axis=0), atol=1e-4)
        assert distilled.get_vecattr(word, "count") == len(uses[word])


def test_distilled_vectors_record_the_tokenizer(tiny_encoder):
    corpus = fastvec.Corpus.from_texts(["The bank, the river."], "words")
    distilled = distill(tiny_encoder, corpus, min_count=1)
    assert distilled.text_options.tokenize == "words"
    assert TextPooler(distilled).pool(["Bank, River!"]).coverage == 1


def test_vector_size_keeps_the_principal_components(tiny_encoder):
    full = distill(tiny_encoder, SENTENCES, min_count=1).vectors
    left, singular_values, _ = np.linalg.svd(full - full.mean(axis=0), full_matrices=False)
    reduced = distill(tiny_encoder, SENTENCES, min_count=1, vector_size=3).vectors
    np.testing.assert_allclose(np.abs(reduced), np.abs(left * singular_values)[:, :3], atol=1e-3)
    with pytest.raises(ValueError, match="vector_size"):
        distill(tiny_encoder, SENTENCES, min_count=1, vector_size=17)


def test_distilled_vectors_seed_word2vec(tiny_encoder):
    distilled = distill(tiny_encoder, SENTENCES, min_count=1, vector_size=8)
    model = fastvec.Word2Vec(vector_size=8, min_count=1, sample=0, workers=1)
    model.build_vocab(SENTENCES)
    model.seed_from(distilled)
    np.testing.assert_array_equal(model.wv["bank"], distilled["bank"])
    model.train(SENTENCES, total_examples=len(SENTENCES), epochs=2)
    assert 0 < np.linalg.norm(model.wv["bank"] - distilled["bank"]) < np.linalg.norm(distilled["bank"])


def test_senses_command_prints_clusters(tiny_directory, corpus_file):
    actual = json.loads(run_command("senses", tiny_directory, corpus_file, "bank", "-k", 3, "--json").stdout)
    assert len(actual) == 3 and sum(len(sense["uses"]) for sense in actual) == 9
    table = run_command("senses", tiny_directory, corpus_file, "Bank", "-k", 2, "--tokenize", "words").stdout
    assert table.count("[bank]") == 2
    missing = run_command("senses", tiny_directory, corpus_file, "shore")
    assert missing.exit_code == 1 and "'shore' is not a token" in missing.stderr


def test_distill_command_writes_vectors(tiny_encoder, tiny_directory, corpus_file, tmp_path):
    output = tmp_path / "distilled.bin"
    assert (
        run_command("distill", tiny_directory, corpus_file, "-o", output, "--precision", "float32").exit_code
        == 0
    )
    np.testing.assert_allclose(
        fastvec.load(output).vectors, distill(tiny_encoder, SENTENCES).vectors, atol=1e-5
    )
    assert "the" in CliRunner().invoke(main, ["similar", str(output), "bank"]).stdout


def test_distill_does_not_overwrite_its_corpus(tiny_directory, corpus_file):
    assert run_command("distill", tiny_directory, corpus_file, "-o", corpus_file).exit_code == 1
    assert corpus_file.read_text().startswith(RIVER[0])


def test_missing_extra_gives_one_line_error(monkeypatch, corpus_file, tmp_path):
    monkeypatch.setitem(sys.modules, "transformers", None)
    result = run_command("senses", tmp_path, corpus_file, "bank")
    assert result.exit_code == 1 and result.stderr.count("\n") == 1
    assert 'pip install ".[transformers]"' in result.stderr


def test_import_does_not_load_torch():
    modules = "fastvec.cli.senses, fastvec.cli.distill, fastvec.integrations.skip_thought"
    code = f"import sys, {modules}; print({{'torch', 'transformers'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
