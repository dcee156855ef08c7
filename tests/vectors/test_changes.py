"""Changes of rows keep keys, attributes, lock factors and norms aligned, also across threads and files."""

import copy
import gc
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastvec
from fastvec import KeyedVectors
from fastvec.vectors import key_index


class RecordingListener:
    def __init__(self):
        self.calls = []

    def remap_rows(self, source_rows):
        self.calls.append(source_rows.tolist())


@pytest.fixture
def frequent_thread_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(interval)


def select_keys(kv, rows):
    """The usual procedure for shrinking gensim's vectors, which leaves `expandos` unchanged."""
    kv.vectors, kv.index_to_key = kv.vectors[rows], [kv.index_to_key[row] for row in rows]
    kv.key_to_index = {key: row for row, key in enumerate(kv.index_to_key)}


def test_sorting_is_stable_and_moves_every_per_row_array():
    kv = KeyedVectors.from_arrays("abcde", np.arange(10).reshape(5, 2), [1, 7, 1, 7, 9])
    kv.key_to_index["alias"], kv.vectors_lockf = 2, np.float32([0, 1, 2, 3])
    kv._add_row_listener(listener := RecordingListener())
    kv.fill_norms()
    kv.sort_by_descending_frequency()
    assert kv.index_to_key == list("ebdac") and listener.calls == [[4, 1, 3, 0, 2]]
    assert kv.vectors[:, 0].tolist() == [8, 2, 6, 0, 4] and kv["alias"].tolist() == [4, 5]
    assert kv.expandos["count"].tolist() == [9, 7, 7, 1, 1] and kv.vectors_lockf.tolist() == [1, 1, 3, 0, 2]
    assert kv.most_similar(kv["a"], topn=1) == [("a", pytest.approx(1))]


def test_sorting_subword_vectors_moves_the_word_rows(subwords):
    words = list(subwords.index_to_key)
    expected, buckets = subwords[words], subwords.buckets_word[0]
    subwords.expandos["count"] = np.arange(5)
    subwords.sort_by_descending_frequency()
    subwords.adjust_vectors()
    assert subwords.index_to_key == words[::-1] and np.array_equal(subwords[words], expected)
    assert np.array_equal(subwords.buckets_word[-1], buckets)


def test_listeners_are_weak_not_copied_and_not_called_for_appends(kv):
    kv._add_row_listener(listener := RecordingListener())
    kv["new"] = np.ones(12)
    for duplicate in (copy.copy(kv), copy.deepcopy(kv), pickle.loads(pickle.dumps(kv))):
        duplicate.sort_by_descending_frequency()
    calls = listener.calls
    del listener
    gc.collect()
    kv.sort_by_descending_frequency()
    assert calls == []


def test_removing_rows_drops_their_aliases(kv):
    kv.key_to_index |= {"monarch": 0, "lady": 3}
    kv._select_rows(np.array([3, 1]))
    assert kv.key_to_index == {"woman": 0, "queen": 1, "lady": 0}
    assert kv.expandos["count"].tolist() == [297, 299]


def test_new_rows_are_unlocked_and_have_zero_attributes(kv):
    kv.vectors_lockf = np.zeros(300, np.float32)
    kv[["x", "y"]] = np.ones((2, 12))
    assert kv.vectors_lockf[299:].tolist() == [0, 1, 1] and kv.expandos["count"][299:].tolist() == [1, 0, 0]


def test_shallow_copies_append_independently(kv):
    kv["first"] = np.ones(12)  # The matrix now has unused capacity.
    duplicate = copy.copy(kv)
    kv["left"], duplicate["right"] = np.full(12, 2), np.full(12, 3)
    assert (kv["left"][0], duplicate["right"][0], "right" in kv) == (2, 3, False)


def test_a_failed_addition_changes_nothing(subwords):
    keys, subwords.vectors_ngrams = list(subwords.index_to_key), np.ones((2, 6))
    with pytest.raises(ValueError, match="vectors_ngrams"):
        subwords["new"] = np.ones(6)
    with pytest.raises(ValueError, match="None"):
        subwords[["new", None]] = np.ones((2, 6))
    assert subwords.index_to_key == list(subwords.key_to_index) == keys


def test_adding_and_indexing_in_a_loop_does_linear_work(monkeypatch):
    scanned_counts, buffer_sizes, pattern = [], set(), key_index.DIGITS_OR_MARKER

    class CountingPattern:
        def fullmatch(self, key):
            scanned_counts.append(1)
            return pattern.fullmatch(key)

    monkeypatch.setattr(key_index, "DIGITS_OR_MARKER", CountingPattern())
    kv = KeyedVectors(2)
    for number in range(1000):  # No such key ends a scan early.
        assert kv[kv.add_vector(f"<{number}>", [number, 0])][0] == number
        buffer_sizes.add(len(kv.vectors.base))
    assert len(scanned_counts) == 1000 and len(buffer_sizes) < 40


def test_concurrent_additions_keep_each_key_with_its_vector(frequent_thread_switches):
    kv = KeyedVectors(3, count=100)

    def add_keys(start):
        for number in range(start, start + 500):
            kv.add_vector(f"a{number}", np.full(3, number, np.float32))
            kv.add_vectors([f"b{number}"], [[number] * 3], {"count": [number]})
            assert kv[f"a{number}"][0] == number

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(add_keys, [0, 500, 1000]))
    assert kv.vectors[:, 0].tolist() == [int(key[1:]) for key in kv.index_to_key] and len(kv) == 3000
    assert all(kv.get_vecattr(f"b{number}", "count") == number for number in range(1500))


def test_queries_see_one_state_while_rows_change(kv, frequent_thread_switches):
    king, is_done = kv["king"].copy(), threading.Event()

    def change_rows():
        random = np.random.default_rng(0)
        while not is_done.is_set():
            kv["queen"] = king * random.choice([0.01, 100])
            kv[f"new{len(kv)}"] = -king
            kv.expandos["count"] = random.permutation(len(kv))
            kv.sort_by_descending_frequency()

    with ThreadPoolExecutor(1) as pool:
        kv["queen"] = king
        writer = pool.submit(change_rows)
        try:
            for _ in range(200):
                assert kv.most_similar("king", topn=1) == [("queen", pytest.approx(1, abs=1e-5))]
                assert np.array_equal(kv["king"], king) and np.array_equal(kv[["king"]][0], king)
        finally:
            is_done.set()
        writer.result()


def test_norms_are_not_cached_during_updates(kv):
    kv.most_similar("king")
    with kv._track_updates():
        for factor in (100, 0.01):
            kv.vectors[1] = kv["king"] * factor
            assert kv.most_similar("king")[0] == ("queen", pytest.approx(1, abs=1e-5))
        with pytest.raises(RuntimeError, match="epoch"):
            kv["new"] = np.ones(12)
    assert kv.norms is None and not kv._table.compute_vectors and "new" not in kv


def test_derived_vectors_are_current_inside_and_lazy_afterwards(kv):
    weights, calls = kv.vectors.copy(), []

    def compute_vectors():
        calls.append(1)
        return weights * 2

    with kv._track_updates(compute_vectors), kv._track_updates(compute_vectors):
        for value in (1, 2):
            weights[0] = value
            assert kv["king"][0] == kv.vectors[0, 0] == copy.copy(kv)["king"][0] == 2 * value
    weights[0] = 3
    calls.clear()
    assert (len(kv), kv.get_vecattr("king", "count"), "king" in kv) == (300, 300, True)
    assert kv._table.compute_vectors
    assert not calls
    kv["queen"] = np.ones(12)
    assert (kv["king"][0], kv["queen"][0], len(calls), bool(kv._table.compute_vectors)) == (6, 1, 1, False)


def test_subword_vectors_are_recomposed_after_updates(subwords):
    subwords.vectors_ngrams = np.zeros((50, 6), np.float32)
    with subwords._track_updates():
        subwords.vectors_vocab[:], subwords.vectors_ngrams[:] = 1, 1
        np.testing.assert_allclose(subwords["night"], 1)
        subwords.vectors_vocab[:], subwords.vectors_ngrams[:] = 2, 2
    subwords.vectors_ngrams = None  # Freeing it must not affect the pending recomputation.
    assert bool(subwords._table.compute_vectors)
    np.testing.assert_allclose(subwords.vectors, 2)


@pytest.mark.parametrize("rows", [range(100), [7, 250, 3]])
def test_a_subset_of_keys_is_saved_with_its_own_counts(kv, rows, tmp_path):
    kv.vectors_lockf = np.arange(300.0)
    select_keys(kv, rows)
    kv.save(tmp_path / "v")
    loaded = fastvec.load(tmp_path / "v")
    assert loaded.expandos["count"].tolist() == [300 - row for row in rows]
    assert loaded.vectors_lockf.tolist() == list(rows) and np.array_equal(loaded.vectors, kv.vectors)


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda kv: kv.index_to_key.pop(), "vectors has shape"),
        (lambda kv: kv.expandos.update(count=np.ones(301)), "'count' has shape"),
        (lambda kv: kv.index_to_key.__setitem__(1, "king"), "more than once"),
        (lambda kv: setattr(kv, "vectors", kv.vectors.astype(int)), "floating-point"),
    ],
)
def test_save_rejects_what_load_would_and_keeps_the_earlier_file(kv, corrupt, message, tmp_path):
    kv.save(tmp_path / "v")
    corrupt(kv)
    with pytest.raises(ValueError, match=message):
        kv.save(tmp_path / "v")
    assert len(fastvec.load(tmp_path / "v")) == 300
    assert pickle.loads(pickle.dumps(kv)).index_to_key == kv.index_to_key


@pytest.mark.parametrize("binary", [False, True])
def test_the_header_follows_the_width_of_the_matrix(kv, binary, tmp_path):
    kv.vectors = kv.vectors[:, :4]
    kv.save_word2vec_format(tmp_path / "v", binary=binary)
    assert kv.vector_size == 4 and np.array_equal(fastvec.load(tmp_path / "v").vectors, kv.vectors)


def test_vectors_and_vocabulary_file_are_replaced_together(kv, tmp_path):
    (tmp_path / "v").write_text("earlier")
    with pytest.raises(OSError):
        kv.save_word2vec_format(tmp_path / "v", tmp_path / "absent" / "counts")
    assert (tmp_path / "v").read_text() == "earlier"


def test_the_projector_omits_reserved_rows(tmp_path):
    kv = KeyedVectors(2, count=3)
    kv.add_vector("a", [1, 2])
    kv.save_projector_format(tmp_path / "v.tsv")
    assert (tmp_path / "v.labels.tsv").read_text() == "a\n"
    assert np.loadtxt(tmp_path / "v.tsv").tolist() == [1, 2]


def test_gensim_attributes_and_aliases_survive_added_and_reserved_rows(gensim, tmp_path):
    original = gensim.models.KeyedVectors(2)
    original.add_vectors(["a", "b"], np.eye(2))
    original.set_vecattr("b", "count", 5)
    original["<pad>"] = np.zeros(2)
    reserved = gensim.models.KeyedVectors(2, count=3)
    reserved.add_vector("a", np.ones(2))
    reserved.key_to_index["alias"] = 0
    original.save(str(tmp_path / "added"))
    reserved.save(str(tmp_path / "reserved"))
    assert fastvec.load(tmp_path / "added").expandos["count"].tolist() == [0, 5, 0]
    loaded = fastvec.load(tmp_path / "reserved")
    assert loaded["alias"].tolist() == [1, 1] and loaded.add_vector("b", [0, 1]) == 1


@pytest.mark.parametrize("known_fraction", [0, 0.5, 1])
def test_weighted_mean_of_several_batches_matches_numpy(known_fraction):
    rng = np.random.default_rng(0)
    matrix, weights = rng.normal(size=(700, 40)), rng.normal(size=700)
    keys, is_known = np.arange(700).astype(str), rng.random(700) < known_fraction
    table = KeyedVectors.from_arrays(keys[is_known], matrix[is_known])
    units, factors = matrix / np.linalg.norm(matrix, axis=1)[:, None], weights * is_known
    expected = factors @ units / (np.abs(factors).sum() or 1)
    np.testing.assert_allclose(table.get_mean_vector(keys.tolist(), weights), expected, atol=1e-6)
