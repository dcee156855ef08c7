"""Truncated, bit-flipped and spliced files load or raise: no crash, hang or huge allocation."""

import io
import os
import random
import tracemalloc

import pytest

import fastvec
from fastvec import KeyedVectors
from fastvec.io.facebook import Arguments, FacebookModel, write_facebook

ROUNDS = int(os.environ.get("FASTVEC_FUZZ_ROUNDS", 150))


def corrupt_bytes(data, rng):
    data, offset, source = bytearray(data), rng.randrange(len(data)), rng.randrange(len(data))
    match rng.randrange(5):
        case 0:
            del data[offset:]
        case 1:
            data[offset] ^= 1 << rng.randrange(8)
        case 2:
            data[offset:offset] = data[source : source + rng.randrange(1, 40)]
        case 3:
            del data[offset : offset + rng.randrange(1, 9)]
        case 4:
            data[offset : offset + 4] = rng.choice(
                [b"\xff\xff\xff\x7f", b"\xff" * 4, b"9999", rng.randbytes(4)]
            )
    return bytes(data)


def save_facebook(vectors, path):
    arguments = Arguments(6, 5, 5, 1, 5, 1, 2, 2, vectors.bucket, vectors.min_n, vectors.max_n, 100, 1e-4)
    parts = vectors.expandos["count"], 26, vectors.vectors_vocab, vectors.vectors_ngrams, None
    write_facebook(path, FacebookModel(arguments, vectors.index_to_key, *parts))


# A name, the suffix of the file to corrupt, and how to write it.
WRITERS = {
    "text": ("", lambda kv, _, path: kv.save_word2vec_format(path)),
    "glove": ("", lambda kv, _, path: kv.save_word2vec_format(path, write_header=False)),
    "binary": ("", lambda kv, _, path: kv.save_word2vec_format(path, binary=True)),
    "text.gz": ("", lambda kv, _, path: kv.save_word2vec_format(path)),
    "fastvec": ("", lambda kv, _, path: kv.save(path)),
    "fastvec-mapped": ("", lambda _, subwords, path: subwords.save(path)),
    "facebook": ("", lambda _, subwords, path: save_facebook(subwords, path)),
    "gensim": ("", lambda kv, _, path: kv.to_gensim().save(path)),
    "gensim-subwords": ("", lambda _, subwords, path: subwords.to_gensim().save(path)),
    "gensim-mapped": (".vectors.npy", lambda kv, _, path: kv.to_gensim().save(path, sep_limit=0)),
    "gensim.gz": (".vectors.npz", lambda kv, _, path: kv.to_gensim().save(path, sep_limit=0)),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", WRITERS)
def test_corrupt_file_loads_or_raises(kv, subwords, tmp_path, name):
    if name.startswith("gensim"):
        pytest.importorskip("gensim")
    (suffix, write), rng = WRITERS[name], random.Random(name)
    small = KeyedVectors.from_arrays(kv.index_to_key[:20], kv.vectors[:20, :3], range(20))
    write(small, subwords, path := str(tmp_path / name))
    target, error_count = tmp_path / (name + suffix), 0
    original = target.read_bytes()
    fastvec.load(path)
    tracemalloc.start()
    try:
        for index in range(ROUNDS):
            target.unlink()
            target.write_bytes(data := corrupt_bytes(original, rng))
            source = io.BytesIO(data) if index % 2 and name.isalpha() else path
            try:
                loaded = fastvec.load(source, mmap="r" if "mapped" in name else None)
            except (ValueError, OSError) as error:
                assert name in str(error) or "the file" in str(error)
                error_count += 1
            else:
                assert loaded.vectors.shape == (len(loaded), loaded.vector_size)
                assert len(loaded.most_similar_batch(loaded.index_to_key[:2])) == min(len(loaded), 2)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()
    assert error_count > ROUNDS // 4
