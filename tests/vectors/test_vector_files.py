import gzip
import io
import resource
import struct
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastvec
from fastvec import KeyedVectors
from fastvec.models.loading import save

load = KeyedVectors.load_word2vec_format
CLEAN = b"2 2\na 0.5 -1.0\nb 2.0 3e-2\n"


def load_bytes(data, **options):
    return load(io.BytesIO(data), **options)


def save_bytes(kv, **options):
    stream = io.BytesIO()
    kv.save_word2vec_format(stream, **options)
    return stream.getvalue()


def pack_record(key, *values):
    return key + b" " + struct.pack(f"<{len(values)}f", *values)


@pytest.mark.parametrize("compression", ["", ".gz", ".bz2", ".xz", ".zst"])
@pytest.mark.parametrize(
    "extension", [".txt", ".vec", ".bin", ".emb", ".glove", ".fastvec", ".csv", ".parquet"]
)
def test_save_and_load_round_trip(kv, assert_equal_tables, tmp_path, extension, compression):
    path = tmp_path / f"v{extension}{compression}"
    save(kv, path)
    assert_equal_tables(fastvec.load(path), kv)
    assert_equal_tables(
        fastvec.load(path, limit=7), KeyedVectors.from_arrays(kv.index_to_key[:7], kv.vectors[:7])
    )
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("options", [{}, {"write_header": False}, {"binary": True}])
def test_arbitrary_float32_round_trips_across_blocks(assert_equal_tables, tmp_path, options):
    bits = np.random.default_rng(1).integers(0, 2**32, 900_000, np.uint32)
    bits[:1530] = (
        np.arange(255, dtype=np.uint32)[:, None] << 23 | [0, 1, 2, 0x7FFFFF, 0x7FFFFE, 1 << 31]
    ).ravel()
    values = np.nan_to_num(bits.view(np.float32)).reshape(-1, 9)
    kv = KeyedVectors.from_arrays([f"{row}x" * (1 + row % 40) for row in range(len(values))], values)
    kv.save_word2vec_format(tmp_path / "v", **options)
    assert_equal_tables(load(tmp_path / "v"), kv)
    assert_equal_tables(load_bytes((tmp_path / "v").read_bytes()), kv)


@given(st.lists(st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=1, max_size=30))
def test_python_parses_written_numbers_exactly(values):
    text = save_bytes(KeyedVectors.from_arrays(["a"], [values]))
    assert np.float32([float(field) for field in text.split()[3:]]).tolist() == values


@given(
    st.lists(st.floats(-1e38, 1e38), min_size=2, max_size=9),
    st.sampled_from(["r", ".6f", ".25f", "+.3E", "g"]),
)
def test_parser_agrees_with_python_float(values, style):
    fields = [repr(value) if style == "r" else format(value, style) for value in values]
    vector = load_bytes(f"a {' '.join(fields)}".encode())["a"]
    assert vector.tolist() == np.float32([float(field) for field in fields]).tolist()


@pytest.mark.parametrize("binary", [False, True])
def test_output_is_byte_identical_to_gensim(kv, assert_equal_tables, gensim, tmp_path, binary):
    kv.expandos["count"] = np.random.default_rng(2).integers(1, 9, 300)
    for name, vectors in (("fastvec", kv), ("gensim", kv.to_gensim())):
        vectors.save_word2vec_format(str(tmp_path / name), str(tmp_path / f"{name}.vocab"), binary=binary)
    for suffix in ("", ".vocab"):
        assert (tmp_path / f"fastvec{suffix}").read_bytes() == (tmp_path / f"gensim{suffix}").read_bytes()
    loaded = load(tmp_path / "fastvec", tmp_path / "fastvec.vocab")
    assert_equal_tables(
        loaded, gensim.models.KeyedVectors.load_word2vec_format(tmp_path / "fastvec", binary=binary)
    )
    assert loaded.get_vecattr("a\xa0b", "count") == kv.get_vecattr("a\xa0b", "count")


def test_spacy_loads_text_output(kv, tmp_path):
    spacy = pytest.importorskip("spacy")
    from spacy.training.initialize import convert_vectors

    kv["new york"] = np.ones(12)
    kv.save_word2vec_format(tmp_path / "v.txt.gz")
    pipeline = spacy.blank("xx")
    convert_vectors(pipeline, tmp_path / "v.txt.gz", truncate=0, prune=-1)
    assert np.array_equal([pipeline.vocab.get_vector(key) for key in kv.index_to_key], kv.vectors)


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbf" + CLEAN,
        CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.replace(b"\n", b" \n\n"),
        CLEAN.replace(b" ", b"\t"),
        CLEAN.replace(b" ", b"   "),
        b"\n" + CLEAN.rstrip(),
        CLEAN[4:],
        CLEAN + b"<unk> 1.0 1.0\n",
        b"2 2\n" + pack_record(b"a", 0.5, -1) + b"\n" + pack_record(b"b", 2, 0.03) + b"\n",
    ],
)
def test_variants_load_like_the_clean_file(assert_equal_tables, data):
    assert_equal_tables(load_bytes(data), KeyedVectors.from_arrays("ab", [[0.5, -1], [2, 0.03]]))


def test_glove_keys_may_contain_spaces():
    keys = ["route 66", ". . .", "at a@b.c", "\x85", "1999", "the", "of"]
    kv = load_bytes("".join(f"{key} {row}.5 1.0\n" for row, key in enumerate(keys)).encode())
    assert kv.index_to_key == keys
    assert kv.vectors[:, 0].tolist() == [row + 0.5 for row in range(7)]


@given(st.lists(st.text(" \t\n\r1.aé\xa0", max_size=4), min_size=1, max_size=3, unique=True), st.booleans())
def test_key_round_trips_or_is_named_in_error(keys, binary):
    kv = KeyedVectors.from_arrays(keys, np.full((len(keys), 3), 0.5))
    try:
        data = save_bytes(kv, binary=binary)
    except ValueError as error:
        assert any(repr(key) in str(error) for key in keys)
    else:
        assert load_bytes(data).index_to_key == keys


def test_key_with_space_is_valid_in_text_and_rejected_in_binary(kv):
    kv["new york"] = np.ones(12)
    assert "new york" in load_bytes(save_bytes(kv))
    with pytest.raises(ValueError, match="'new york'"):
        save_bytes(kv, binary=True)


@pytest.mark.parametrize("row", [pack_record, lambda key, *values: key + b" %r %r\n" % values])
def test_truncated_and_duplicate_keys_load_with_one_warning(row):
    data = (
        b"4 2\n"
        + row(b"a", 1.0, 2.0)
        + row(b"a", 3.0, 4.0)
        + row(b"b\xe6\x97", 5.0, 6.0)
        + row(b"c", 7.0, 8.0)
    )
    with pytest.warns(UserWarning, match=r"1 key.* 1 row") as caught:
        kv = load_bytes(data)
    assert len(caught) == 1
    assert (kv.index_to_key, kv.vectors[:, 0].tolist()) == (["a", "b\ufffd", "c"], [1, 5, 7])


def test_encoding_option_decodes_keys():
    data = "1 2\nétat 0.5 1.0\n".encode("latin-1")
    assert load_bytes(data, encoding="latin-1").index_to_key == ["état"]
    with pytest.raises(UnicodeDecodeError, match="row 1.*encoding"):
        load_bytes(data)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (CLEAN, {"binary": True}, "is text"),
        (b"1 2\n" + pack_record(b"a", 0.5, 1), {"binary": False}, "is binary"),
        (b"3 2\na 0.5 1.0\nb 0.5\nc 0.5 1.0\n", {}, "line 3.*2 numbers"),
        (b"a 0.5\nb 0.5 1.0\nc 0.5 1.0\n", {}, "line 1"),
        (b"1 2\na 0.5 1.0 2.0\n", {}, "line 2.*has 3 numbers"),
        (b"1 2\na 0,5 1,0\n", {}, "line 2.*'1,0'"),
        (b"1 2\na nan 1.0\n", {}, "line 2.*finite"),
        (b"1 2\na 1e39 1.0\n", {}, "line 2.*too large"),
        (b"1 2\n" + pack_record(b"a", np.nan, 1), {}, "byte 4.*NaN"),
        (b"2 2\n" + pack_record(b"a", 0.5, 1) + b"b \0\0", {}, "truncated at byte 14"),
        (b"1000000000000 2\na 0.5 1.0\n", {}, "truncated at line 3"),
        (b"1000000000000 2\n" + pack_record(b"a", 0.5, 1), {}, "truncated at byte 26"),
        (b"1 1000000000000\na 0.5\n", {}, "line 1"),
        (b"1 2\na 0.5 1.0\nb 0.5 1.0\n", {}, "continues at line 3"),
        (b"My vectors\n" + CLEAN, {}, "line 2"),
        (CLEAN, {"no_header": True}, "line 1"),
        (b"the cat sat\non the mat\n", {}, "not a vector file"),
        (b"", {}, "empty"),
        (b"2 2\n" + CLEAN[4:].replace(b"\n", b"\r"), {}, "carriage return"),
        (CLEAN.replace(b"\n", b"\r"), {}, "line 1"),
        (b"a\tb\t0.5\t1.0\n", {}, "more columns"),
        (gzip.compress(CLEAN, mtime=0), {}, "gzip"),
        (CLEAN.decode().encode("utf-16"), {}, "UTF-16"),
        (CLEAN, {"limit": -1}, "limit"),
        (b"a 1e9 1.0\n", {"datatype": np.float16}, "too large"),
    ],
)
def test_invalid_file_raises_with_bounded_memory(tmp_path, data, options, message):
    (tmp_path / "v").write_bytes(data)
    for source in (tmp_path / "v", io.BytesIO(data)):
        tracemalloc.start()
        try:
            with pytest.raises(ValueError, match=message):
                load(source, **options)
            assert tracemalloc.get_traced_memory()[1] < 50e6
        finally:
            tracemalloc.stop()


def test_float64_round_trips_at_full_precision():
    kv = load_bytes(b"a 0.1234567890123456 1.0\n\nb c 2.0 3.0\nd 1.0 1.0", datatype=np.float64)
    assert load_bytes(save_bytes(kv), datatype=np.float64)[["a", "b c"]].tolist() == [
        [0.1234567890123456, 1],
        [2, 3],
    ]


def test_truncated_archive_error_names_the_file(kv, tmp_path):
    path = tmp_path / "v.txt.gz"
    path.write_bytes(gzip.compress(save_bytes(kv))[:-500])
    with pytest.raises(OSError, match="v.txt.gz is truncated"):
        fastvec.load(path)


def test_append_with_prefix_and_failed_write_preserves_file(kv, tmp_path):
    path = tmp_path / "v.txt"
    kv.save_word2vec_format(path, total_vec=302)
    tags = KeyedVectors.from_arrays([0, 1], np.ones((2, 12)), [1, 5])
    tags.save_word2vec_format(path, write_header=False, prefix="*dt_", append=True)
    original = path.read_bytes()
    assert load(path).index_to_key[-3:] == ["w291", "*dt_0", "*dt_1"]
    kv.vectors[-1, 0] = np.nan
    for append in (False, True):
        with pytest.raises(ValueError, match="'w291' contains NaN"):
            kv.save_word2vec_format(path, append=append)
        assert path.read_bytes() == original and list(tmp_path.iterdir()) == [path]


def test_intersect_replaces_and_locks_shared_keys(kv):
    other = KeyedVectors.from_arrays(["elsewhere", "man"], np.full((2, 12), 2))
    kv.intersect_word2vec_format(io.BytesIO(save_bytes(other, binary=True)), lockf=0.25)
    assert len(kv) == 300 and kv["man"].tolist() == [2] * 12
    assert kv.vectors_lockf[:4].tolist() == [1, 1, 0.25, 1]


def test_tsv_extension_writes_projector_pair(kv, tmp_path):
    save(kv, tmp_path / "v.tsv")
    assert np.array_equal(np.loadtxt(tmp_path / "v.tsv", np.float32, delimiter="\t"), kv.vectors)
    assert (tmp_path / "v.labels.tsv").read_text("utf-8").split("\n") == [*kv.index_to_key, ""]
    with pytest.raises(ValueError, match="projector"):
        fastvec.load(tmp_path / "v.tsv")
    kv[" "] = np.ones(12)
    with pytest.raises(ValueError, match="' '"):
        save(kv, tmp_path / "v.tsv")


def test_failed_projector_write_preserves_both_files(kv, tmp_path):
    KeyedVectors.from_arrays(["a"], [[1, 2]]).save_projector_format(tmp_path / "v.tsv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    # The vectors fit in the limit, and the labels do not.
    large_labels = KeyedVectors.from_arrays([f"{row}" * 100 for row in range(40)], np.ones((40, 2)))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError):
            large_labels.save_projector_format(tmp_path / "v.tsv")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("values", [[0.5, 1], [1e-5, 1e7]])
def test_key_ending_in_an_integer_round_trips(assert_equal_tables, values):
    kv = KeyedVectors.from_arrays(["Apollo 13", "Apollo 11", "moon"], [values] * 3)
    assert_equal_tables(load_bytes(save_bytes(kv)), kv)
    with pytest.raises(ValueError, match="'Apollo 13'"):  # The width would be ambiguous.
        save_bytes(kv, write_header=False)


def test_tab_ends_a_key_that_ends_in_a_number():
    assert load_bytes(b"Apollo 11\t0.5\t1.0\nApollo 13\t0.25\t2.0\n").index_to_key == [
        "Apollo 11",
        "Apollo 13",
    ]


@pytest.mark.parametrize("size", [8, 50, 300])
@pytest.mark.parametrize("key", [" ", "  ", "new york", "new abc", " a", "a ", "a b c", "é \t日本"])
def test_binary_key_with_space_is_never_misread(key, size):
    rng = np.random.default_rng(size)
    for trial in range(40):
        keys, index = ["a", "b", "c", "d"], trial % 4
        keys[index], line_end = key, b"\n" * (trial % 3 == 0)
        rows = zip(keys, rng.normal(0, 10.0 ** rng.integers(-2, 2), (4, size)), strict=True)
        data = b"4 %d\n" % size + b"".join(pack_record(k.encode(), *row) + line_end for k, row in rows)
        with pytest.raises(ValueError, match=f"row {index + 1} has the key"):
            load_bytes(data, limit=index + 1)


@pytest.mark.parametrize("size", [1, 2, 50])
@pytest.mark.parametrize("scale", [1e-15, 1e-3, 1, 1e15])
def test_valid_binary_file_is_not_reported_as_misaligned(assert_equal_tables, size, scale):
    matrix = np.random.default_rng(0).normal(0, scale, (20_000, size))
    kv = KeyedVectors.from_arrays([f"{row}" for row in range(20_000)], matrix)
    assert_equal_tables(load_bytes(save_bytes(kv, binary=True)), kv)


def test_floret_model_is_identified():
    arguments = struct.pack("<14id", 8, 5, 5, 1, 5, 1, 2, 2, 100, 3, 6, 2, 2, 100, 1e-4)
    data = struct.pack("<2i", 793712314, 12) + arguments + struct.pack("<3i2q", 5, 5, 0, 99, -1)
    with pytest.raises(ValueError, match="floret"):
        fastvec.load(io.BytesIO(data))


def test_key_type_converts_node_ids():
    data = b"2 1\n7 0.5\n0 1.5\n"
    assert fastvec.load(io.BytesIO(data), key_type=int)[7].tolist() == [0.5]
    for invalid, message in ((b"x", "'x'"), (b"07", "7")):
        with pytest.raises(ValueError, match=message):
            fastvec.load(io.BytesIO(data.replace(b"\n0 ", b"\n%b " % invalid)), key_type=int)
