"""The .fastvec format, and `save` and `load`."""

import copy
import io
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastvec
from fastvec import KeyedVectors, Phrases
from fastvec.models.fasttext import FastTextKeyedVectors


class LabelledVectors(KeyedVectors):
    def __init__(self, label):
        super().__init__(2)
        self.label = label


def assert_same_vectors(actual, expected):
    assert actual.index_to_key == expected.index_to_key
    assert actual.key_to_index == expected.key_to_index
    assert actual.vectors.tobytes() == expected.vectors.tobytes()


def test_version_1_file_loads():
    kv = fastvec.load(Path(__file__).parent / "fixtures" / "version1.fastvec")
    assert kv.index_to_key == ["naïve", "new york", *range(20)]
    assert kv.vectors.tolist() == np.arange(44).reshape(22, 2).tolist()
    assert kv.get_vecattr("naïve", "count") == 2**40


def test_safetensors_library_reads_saved_file(kv, tmp_path):
    safetensors = pytest.importorskip("safetensors")
    kv.save(tmp_path / "v")
    with safetensors.safe_open(tmp_path / "v", "np") as file:
        assert file.metadata()["version"] == "3"
        assert np.array_equal(file.get_tensor("vectors"), kv.vectors)
        assert json.loads(file.get_tensor("keys").tobytes()) == kv.index_to_key


def test_all_key_and_attribute_types_round_trip(tmp_path):
    keys = ["1", 1, (1, "a"), b"raw", "\ud800", "a\nb\0", np.str_("s"), np.int64(7), 2**70, *range(10, 30)]
    kv = KeyedVectors.from_arrays(keys, np.ones((len(keys), 2)))
    kv.set_vecattr(1, "part", "noun")
    kv.set_vecattr(1, "code", np.array([1, 0], np.uint8))
    kv.notes = {"$array": float("inf"), 3: {"x"}}
    kv.save(tmp_path / "v")
    for loaded in (KeyedVectors.load(tmp_path / "v"), pickle.loads(pickle.dumps(kv)), copy.deepcopy(kv)):
        assert_same_vectors(loaded, kv)
        assert (loaded.get_vecattr(1, "part"), loaded.get_vecattr(1, "code").tolist()) == ("noun", [1, 0])
        assert loaded.notes == kv.notes
    kv.callback = print
    with pytest.raises(TypeError, match="callback"):
        kv.save(tmp_path / "v")


def test_user_attributes_of_other_classes_are_saved_or_reported(tmp_path):
    phrases = Phrases([["a", "b"]])
    phrases.notes, phrases.callback = {"run": 3}, print
    with pytest.warns(UserWarning, match="cannot save callback"):
        phrases.save(tmp_path / "p")
    assert fastvec.load(tmp_path / "p").notes == {"run": 3}


@pytest.mark.parametrize("library", ["fastvec", "gensim"])
def test_aliases_round_trip(library, gensim, tmp_path):
    vectors = KeyedVectors.from_arrays(["color", "grey"], np.eye(2))
    vectors.key_to_index |= {"colour": 0, "gray": np.int64(1)}
    (vectors if library == "fastvec" else vectors.to_gensim()).save(path := str(tmp_path / "saved"))
    loaded = KeyedVectors.load(path)
    assert loaded.key_to_index == {"color": 0, "grey": 1, "colour": 0, "gray": 1}
    assert loaded.index_to_key == ["color", "grey"] and loaded["gray"].tolist() == [0, 1]
    assert loaded.add_vector("red", [1, 1]) == 2


def test_subclass_round_trips(tmp_path):
    kv = LabelledVectors("mine")
    kv["a"] = [1, 2]
    kv.save(tmp_path / "v")
    loaded = LabelledVectors.load(tmp_path / "v")
    assert (type(loaded), loaded.label, loaded["a"].tolist()) == (LabelledVectors, "mine", [1, 2])
    assert type(fastvec.load(tmp_path / "v")) is KeyedVectors


def test_mmap_modes(kv, tmp_path):
    path = tmp_path / "v"
    kv.save(path)
    mapped = KeyedVectors.load(path, mmap="r")
    assert not mapped.vectors.flags.writeable and mapped.vectors.flags.aligned
    assert mapped.most_similar("king") == kv.most_similar("king")
    mapped.save(path)  # Replaces the file that it maps.
    mapped["king"] = np.ones(12)
    mapped.set_vecattr("king", "count", 1)
    KeyedVectors.load(path, mmap="c").vectors[:] = 0
    assert_same_vectors(KeyedVectors.load(path), kv)
    KeyedVectors.load(path, mmap="r+").vectors[0] = 5
    assert KeyedVectors.load(path)["king"][0] == 5


@pytest.mark.parametrize("name", ["v", "v.gz", "v.bz2", "v.xz", "v.zst", "a:b.GZ"])
def test_arrays_are_read_in_chunks(kv, subwords, name, tmp_path, monkeypatch):
    monkeypatch.setattr("fastvec.io.arrays.BYTES_PER_CALL", 1000)
    monkeypatch.chdir(tmp_path)
    for vectors in (kv, subwords):
        vectors.save(name)
        assert_same_vectors(loaded := fastvec.load(name), vectors)
    assert np.array_equal(loaded.vectors_ngrams, subwords.vectors_ngrams)


def test_errors_name_the_cause(kv, tmp_path):
    kv.save(tmp_path / "v.gz")
    kv.save(stream := io.BytesIO())
    kv.save_word2vec_format(tmp_path / "v.txt")
    newer = stream.getvalue().replace(b'"version":"3"', b'"version":"4"')
    for call, message in [
        (lambda: KeyedVectors.load(tmp_path / "v.gz", mmap="r"), "uncompressed"),
        (lambda: KeyedVectors.load(tmp_path / "v.txt"), "fastvec.load"),
        (lambda: fastvec.load(tmp_path / "v.txt", mmap="r"), "convert"),
        (lambda: FastTextKeyedVectors.load(tmp_path / "v.gz"), "holds a KeyedVectors"),
        (lambda: fastvec.load(io.BytesIO(newer)), "upgrade"),
        (lambda: fastvec.load(io.BytesIO(stream.getvalue()[:-1])), "truncated"),
        (lambda: kv.load, "KeyedVectors.load"),
        (lambda: kv.save(tmp_path / "absent" / "v"), "directory does not exist"),
        (lambda: kv.save(tmp_path), "Is a directory"),
    ]:
        with pytest.raises((ValueError, OSError, AttributeError), match=message):
            call()


def test_new_process_imports_only_the_classes_that_a_file_names():
    pytest.importorskip("torch")
    program = """if True:
        import sys, pathlib, fastvec
        assert "numpy" not in sys.modules
        paths = sorted(pathlib.Path(sys.argv[1]).glob("*.fastvec"))
        for path in paths:
            if path.name.startswith(("word2vec", "fasttext", "doc2vec", "vectors", "corpus", "phrases")):
                fastvec.load(path)
        assert not {"numba", "torch", "sklearn"} & sys.modules.keys()
        print(len({type(fastvec.load(path)) for path in paths}))
    """
    command = [sys.executable, "-c", program, Path(__file__).parents[1] / "stored" / "version1"]
    assert subprocess.check_output(command, text=True) == "15\n"
