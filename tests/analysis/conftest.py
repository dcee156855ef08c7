import numpy as np
import pytest

from fastvec import KeyedVectors

# Each entry is a synset: its words, and its pointers as (symbol, target synset, word numbers).
NOUNS = [
    (["vehicle"], []),
    (["car", "auto", "motor_car", "Ford"], [("@", 0, "0000")]),
    (["joy", "delight"], [("!", 3, "0101")]),
    (["sorrow", "grief"], [("!", 2, "0101")]),
    (["road", "street"], []),
    (["house", "home"], []),
    (["color", "colour"], []),
]


@pytest.fixture
def vectors():
    """300 random words, w0 to w299, with varying norms."""
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(300, 12)) * rng.uniform(0.5, 3, (300, 1))
    return KeyedVectors.from_arrays([f"w{n}" for n in range(300)], matrix.astype(np.float32))


@pytest.fixture
def wordnet_directory(tmp_path, monkeypatch):
    """A minimal database in Debian's layout, in which a synset's offset is 200 times its index."""
    pytest.importorskip("nltk")
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    directory = tmp_path / "wordnet"
    directory.mkdir()
    for part in ("noun", "verb", "adj", "adv"):
        for name in (f"data.{part}", f"index.{part}", f"{part}.exc"):
            (directory / name).touch()
    data, index = [], []
    for synset_index, (words, pointers) in enumerate(NOUNS):
        lemmas = " ".join(f"{word} 0" for word in words)
        links = "".join(f" {symbol} {200 * target:08} n {ends}" for symbol, target, ends in pointers)
        line = f"{200 * synset_index:08} 03 n {len(words):02x} {lemmas} {len(pointers):03}{links} | a gloss"
        data.append(line.ljust(199) + "\n")
        index += [f"{word.lower()} n 1 0 1 0 {200 * synset_index:08}\n" for word in words]
    (directory / "data.noun").write_bytes("".join(data).encode())
    (directory / "index.noun").write_text("".join(index))
    return directory
