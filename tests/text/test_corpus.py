import bz2
import copy
import gzip
import http.server
import io
import lzma
import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
import threading
import unicodedata
from functools import partial

import numpy as np
import pandas as pd
import pytest

import fastvec
from fastvec import Corpus
from fastvec._native.text.token_lists import decode_sentences
from fastvec.cli.reading import read_corpus
from fastvec.data import chunks, reading, spillable_array
from fastvec.data.corpus import as_corpus
from fastvec.data.sources import LineSentence, Text8Corpus
from fastvec.data.stdlib_prose import read_stdlib_sentences
from fastvec.data.vocabulary import Vocabulary
from fastvec.io.atomic import atomic_write

TEXT = "the cat sat\nthe café\n"
SENTENCES = [["the", "cat", "sat"], ["the", "café"]]


@pytest.fixture
def path(tmp_path):
    (tmp_path / "a.txt").write_text(TEXT, "utf-8")
    return tmp_path / "a.txt"


def test_attributes_and_indexing(path):
    corpus = Corpus(path)
    assert (corpus.ids.tolist(), corpus.offsets.tolist()) == ([0, 1, 2, 0, 3], [0, 3, 5])
    assert (corpus.ids.dtype, corpus.offsets.dtype) == (np.int32, np.int64)
    assert (len(corpus), corpus.token_count, corpus.names, corpus[-1]) == (2, 5, None, SENTENCES[1])


@pytest.mark.parametrize("extension", [".gz", ".bz2", ".xz", ".zst"])
def test_compressed_file_is_read(tmp_path, extension):
    with atomic_write(tmp_path / f"a{extension}") as stream:
        stream.write(TEXT.encode())
    assert list(Corpus(tmp_path / f"a{extension}")) == SENTENCES


@pytest.mark.parametrize(("extension", "module"), [(".gz", gzip), (".bz2", bz2), (".xz", lzma)])
def test_truncated_compressed_file_error_names_file(tmp_path, extension, module):
    (tmp_path / f"a{extension}").write_bytes(module.compress(TEXT.encode())[:-9])
    with pytest.raises(OSError, match=f"a{extension}.* (cut off|truncated)"):
        Corpus(tmp_path / f"a{extension}")


def test_all_source_types_give_equal_fingerprint(path, monkeypatch):
    text = "\ufeffthe\xa0cat sat\r\n\ufeffthe café"
    path.write_bytes(text.encode())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    sources = [path, str(path), [path], path.parent, "-", LineSentence(path), list(LineSentence(path))]
    sources += [
        LineSentence(io.StringIO(text)),
        LineSentence(io.BytesIO(text.encode())),
        Text8Corpus(path, 3),
    ]
    sources += [list(Text8Corpus(path, 3)), map(iter, SENTENCES), map(tuple, SENTENCES), pd.Series(SENTENCES)]
    sources += [map(np.array, SENTENCES), Corpus(SENTENCES), Corpus.from_texts(text.split("\n"))]
    assert {Corpus(source).fingerprint() for source in sources} == {Corpus(SENTENCES).fingerprint()}
    assert Corpus([sum(SENTENCES, [])]).fingerprint() != Corpus(SENTENCES).fingerprint()


def test_directory_is_read_in_sorted_order_without_hidden_files(path):
    (path.parent / "more").mkdir()
    (path.parent / "more" / "a.txt").write_text("last")
    (path.parent / "empty.txt").write_text("")
    (path.parent / ".DS_Store").write_bytes(b"\xff")
    corpus = Corpus(path.parent, documents="files")
    assert (corpus.names, list(corpus)) == (
        ["a.txt", "empty.txt", "more/a.txt"],
        [TEXT.split(), [], ["last"]],
    )
    same_names = [str(path), str(path.parent / "more" / "a.txt")]
    assert Corpus(same_names, documents="files").names == same_names


def test_symlinked_directories_are_read_once(path, tmp_path_factory):
    directory = tmp_path_factory.mktemp("links")
    (directory / "texts").symlink_to(path.parent)
    (directory / "loop").symlink_to(directory)
    assert list(Corpus(directory)) == SENTENCES


def test_words_rule_keeps_combining_marks():
    text = "Don't STOP—हिन्दी, cafe\u0301 می\u200cرود x2 ΟΔΟΣ! \u0301"
    expected = ["don", "t", "stop", "हिन्दी", "caf\xe9", "می\u200cرود", "x2", "οδος"]
    assert Corpus.from_texts([text], "words")[0] == expected


@pytest.mark.parametrize("word", ["Zoë", "한국어", "がっこう", "Việt"])
def test_words_rule_normalizes_to_nfc(word):
    assert Corpus.from_texts([unicodedata.normalize("NFD", word)], "words")[0] == [word.lower()]


def test_tokenization_matches_python_for_all_code_points():
    characters = [chr(code) for code in [*range(0x20000), *range(0x20000, 0x110000, 97)]]
    text = " ".join(f"A{character}b" for character in characters)
    assert Corpus.from_texts([text])[0] == text.split()
    for version in (text, text.replace("Σ", "").replace("İ", "")):
        assert Corpus.from_texts([version], "sklearn")[0] == re.findall(r"\b\w\w+\b", version.lower())


def test_integer_tokens_round_trip():
    tokens = [10, "10", -1, 2**63 - 1, 2**64, "", np.int8(10)]
    assert list(Corpus([tokens])) == [tokens]
    assert Corpus([tokens]).ids.tolist() == [0, 1, 2, 3, 4, 5, 0]
    walks = np.random.default_rng(0).integers(0, 40, (3, 70_000))
    for dtype in (np.int64, np.uint8, np.uint64):
        assert list(Corpus(walks.astype(dtype)[:, ::-1])) == walks[:, ::-1].tolist()


def test_ids_of_long_line_are_independent_of_worker_count(tmp_path):
    tokens = [f"w{rank}" for rank in np.random.default_rng(0).zipf(1.1, 700_000).tolist()]
    (tmp_path / "line").write_text(" ".join(tokens))
    corpus = Corpus([tokens], workers=2)
    assert list(corpus) == [tokens]
    assert corpus.vocabulary.keys() == list(dict.fromkeys(tokens))
    for workers in (1, 2, 3):
        from_file = Corpus(tmp_path / "line", workers=workers)
        assert from_file.fingerprint() == corpus.fingerprint()
        assert np.array_equal(from_file.vocabulary.counts, np.bincount(corpus.ids))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"sentences": ["the cat sat", "a dog ran"]}, TypeError, r"sentence 0 is a string.*split\(\)"),
        ({"sentences": iter([["a"], "b c"])}, TypeError, "sentence 1 is a string"),
        ({"sentences": "the cat"}, TypeError, "is a string"),
        ({"sentences": __file__}, TypeError, "corpus_file="),
        ({"sentences": [["a"], np.nan]}, TypeError, "sentence 1 is nan"),
        ({"sentences": [["a"], ["b", None]]}, TypeError, "sentence 1 contains None"),
        ({"sentences": np.zeros((2, 2))}, TypeError, "sentence 0 contains 0.0"),
        ({"sentences": pd.DataFrame({"tokens": SENTENCES})}, ValueError, "column= with one of: 'tokens'"),
        ({"sentences": {("a", "b"): 1}}, TypeError, "sentences is a dict"),
        ({"sentences": [{"text": "a b"}]}, TypeError, "sentence 0 is {'text'"),
        ({}, TypeError, "either"),
        ({"sentences": SENTENCES, "corpus_file": "a"}, TypeError, "not both"),
        ({"corpus_file": SENTENCES}, TypeError, "corpus_file must be a path"),
        ({"corpus_file": "texts.tar.gz"}, ValueError, "unpack it"),
        ({"corpus_file": "missing.txt"}, FileNotFoundError, "missing.txt"),
        ({"corpus_file": __file__, "tokenize": "word"}, ValueError, "tokenize must be"),
        ({"corpus_file": __file__, "encoding": "utf-9"}, ValueError, "utf-9"),
        ({"corpus_file": __file__, "errors": "skip"}, ValueError, "skip"),
        ({"corpus_file": __file__, "workers": 0}, ValueError, "workers"),
        ({"sentences": SENTENCES, "tokenize": "words"}, ValueError, "tokenize= applies to text"),
        ({"sentences": Corpus(SENTENCES), "encoding": "cp1252"}, ValueError, "encoding= applies to text"),
    ],
)
def test_invalid_input_error_names_cause(arguments, error, message):
    with pytest.raises(error, match=message):
        as_corpus(**arguments)


def test_iterator_exception_propagates_with_sentence_index():
    def generate_sentences():
        yield from [["a"] * 1000] * 1500
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError, match="sentence 1500"):
        Corpus(generate_sentences(), workers=2)


def test_subclass_overriding_iter_is_iterated(path):
    class UppercaseSentences(LineSentence):
        def __iter__(self):
            return ([token.upper() for token in sentence] for sentence in super().__iter__())

    assert Corpus(UppercaseSentences(path))[0] == ["THE", "CAT", "SAT"]


def test_encoding_option_decodes_and_mismatch_raises(path):
    path.write_bytes(TEXT.encode("cp1252"))
    assert list(Corpus(path, encoding="cp1252")) == SENTENCES
    for encoding in ("utf-8", "ascii"):
        with pytest.raises(ValueError, match=f"a.txt, line 2: byte 0xe9 is not valid {encoding}"):
            Corpus(path, encoding=encoding)


def test_token_length_limit_is_enforced(path):
    path.write_bytes(b"a\n" + b"x" * 2**24 + b" b")
    assert Corpus(path).token_count == 3
    for extra in (1, 2**21):
        path.write_bytes(b"a\n" + b"x" * (2**24 + extra) + b" b")
        with pytest.raises(ValueError, match="line 2: a token is longer than 16 MiB"):
            Corpus(path)
    with pytest.raises(ValueError, match="sentence 0 has a token longer"):
        Corpus([["x" * (2**24 + 1)]])


@pytest.mark.parametrize(
    ("modify", "message"), [(lambda path: os.truncate(path, 5), "a.txt changed"), (os.remove, "Deleted")]
)
def test_file_modified_during_reading_raises(path, monkeypatch, modify, message):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 12)
    with pytest.raises(OSError, match=message):
        Corpus(path, tokenize=lambda line: modify(path) or line.split())


def test_large_corpus_spills_to_anonymous_file(tmp_path, monkeypatch):
    monkeypatch.setattr(spillable_array, "MEMORY_BYTES", 100)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    corpus = Corpus(SENTENCES * 100)
    assert type(corpus.ids.base.obj).__name__ == "mmap"
    assert list(corpus) == SENTENCES * 100
    assert not list(tmp_path.iterdir())


def test_offsets_exceed_32_bits(tmp_path):
    ids = np.memmap(tmp_path / "sparse", np.int32, "w+", shape=2**32 + 5)
    os.remove(tmp_path / "sparse")
    ids[-3:] = [1, 0, 1]
    offsets, vocabulary = (
        np.array([0, 2**32 + 2, 2**32 + 5]),
        Vocabulary.from_counts({"a": 2**32 + 3, "b": 2}),
    )
    assert Corpus.from_encoded((ids, offsets, vocabulary))[1] == ["b", "a", "b"]
    assert list(decode_sentences(["a", "b"], ids, offsets[1:])) == [["b", "a", "b"]]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_full_disk_error_names_tmpdir(monkeypatch):
    monkeypatch.setattr(spillable_array, "MEMORY_BYTES", 100)
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda buffering: io.FileIO("/dev/full", "w"))
    with pytest.raises(OSError, match="No space left.*TMPDIR"):
        Corpus(SENTENCES * 100)


def test_sigint_interrupts_reading_stdin():
    script = "from fastvec import Corpus; Corpus('-', workers=2)"
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdin.write(b"a b c\n" * 1_500_000)
        process.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in process.communicate(timeout=60)[1]


def test_save_copy_and_pickle_round_trip(path, tmp_path):
    corpus = Corpus(path, documents="files")
    corpus.save(tmp_path / "saved")
    copies = [fastvec.load(tmp_path / "saved"), Corpus.load(tmp_path / "saved", mmap="r")]
    copies += [
        read_corpus([str(tmp_path / "saved")]),
        copy.deepcopy(corpus),
        pickle.loads(pickle.dumps(corpus)),
    ]
    for other in copies:
        assert (list(other), other.names) == ([TEXT.split()], ["a.txt"])
        assert other.vocabulary.counts.tolist() == [2, 1, 1, 1]
    Corpus([]).save(tmp_path / "empty")
    assert list(Corpus.load(tmp_path / "empty")) == []


@pytest.mark.parametrize(
    ("ids", "offsets"), [([2], [0, 1]), ([-1], [0, 1]), ([0.5], [0, 1]), ([0], [0, 2]), ([0], [0, 2, 1])]
)
def test_from_ids_rejects_out_of_range_values(ids, offsets):
    with pytest.raises(ValueError, match="ids|offsets"):
        Corpus.from_ids(ids, offsets, Vocabulary.from_counts({"a": 1, "b": 1}))


def test_stdlib_sentences_have_enough_tokens():
    vocabulary = Corpus(read_stdlib_sentences()).vocabulary
    assert vocabulary.counts.sum() > 200_000
    assert vocabulary.keys_of(vocabulary.select()[:1]) == ["the"]


def test_binary_file_in_directory_raises(tmp_path):
    (tmp_path / "vectors.bin").write_bytes(b"1 1\nword \0\0\x80\xbf")
    with pytest.raises(ValueError, match="vectors.bin is not utf-8 text.*binary"):
        Corpus(tmp_path)


def test_from_texts_rejects_mapping():
    texts = {"text": ["a b"]}
    with pytest.raises(TypeError, match="texts is a dict"):
        Corpus.from_texts(texts)
    assert list(Corpus.from_texts(texts["text"])) == [["a", "b"]]


@pytest.mark.parametrize("text", ["the cat sat\n", "кошка сидела на коврике\n", "ਬਿੱਲੀ ਬੈਠੀ ਸੀ\n"])
@pytest.mark.parametrize("file_encoding", ["utf-16-le", "utf-16-be", "utf-32-le"])
def test_utf16_without_bom_raises_naming_encoding(path, text, file_encoding):
    path.write_bytes((text * 1000).encode(file_encoding))
    for options in ({}, {"errors": "ignore"}, {"encoding": "latin-1"}, {"encoding": "utf-16"}):
        with pytest.raises(ValueError, match="a.txt.*encoding="):
            Corpus(path, **options)
    with pytest.raises(ValueError, match="encoding="):
        list(LineSentence(path))
    assert list(Corpus(path, encoding=file_encoding)) == [text.split()] * 1000


def test_stray_nul_is_part_of_token(path):
    path.write_text("a\0b\n" + TEXT, "utf-8")
    assert list(Corpus(path)) == [["a\0b"], *SENTENCES]


def test_decode_error_names_file_among_small_files(tmp_path):
    for name, data in {"a": b"x\ny\n", "b": b"x\n\xff", "c": b"z"}.items():
        (tmp_path / f"{name}.txt").write_bytes(data)
    with pytest.raises(UnicodeError, match="b.txt, line 2"):
        Corpus(tmp_path)
    assert list(Corpus(tmp_path, documents="files", errors="ignore")) == [["x", "y"], ["x"], ["z"]]


def test_error_in_parallel_decompression_propagates(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MIN_GROUP_BYTES", 1)
    for index in range(8):
        (tmp_path / f"{index}.gz").write_bytes(gzip.compress(TEXT.encode())[: -9 if index == 5 else None])
    with pytest.raises(OSError, match="5.gz"):
        Corpus(tmp_path, workers=3)


@pytest.mark.parametrize(
    "changes", [{"names": ["one"]}, {"ids": np.int32([9] * 5)}, {"offsets": np.int64([0, 2])}]
)
def test_save_rejects_inconsistent_corpus(tmp_path, changes):
    corpus = Corpus(SENTENCES)
    vars(corpus).update(changes)
    with pytest.raises(ValueError, match=next(iter(changes))):
        corpus.save(tmp_path / "corpus")
    assert not list(tmp_path.iterdir())


def test_file_url_is_read_as_local_path(path):
    assert list(Corpus(path.as_uri())) == list(Corpus(path.parent.as_uri())) == SENTENCES


def test_url_credentials_are_absent_from_names_and_errors(path):
    (path.parent / "invalid.txt").write_bytes(b"\xff")
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=path.parent)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"127.0.0.1:{server.server_port}"
        url = f"http://user:SECRET@{address}/{{}}?signature=SECRET/x".format
        try:
            assert Corpus(url("a.txt"), documents="files").names == ["a.txt"]
            assert Corpus([url("a.txt")] * 2, documents="files").names == [f"http://{address}/a.txt"] * 2
            for name in ("invalid.txt", "missing.txt", "texts.zip"):
                with pytest.raises((ValueError, OSError), match=name) as raised:
                    Corpus(url(name))
                assert "SECRET" not in str(raised.value)
        finally:
            server.shutdown()
