"""Vector files and queries, against gensim.

python -m benchmarks.vectors [text] [binary] [saved] [queries] [subwords] [small] [--rows N] [--size D]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import fastvec
from benchmarks.measure import format_timings, measure_best_seconds, print_table, run_isolated


def create_vectors(rows, size):
    """Random values need all their significant digits in text, as trained ones do."""
    values = np.random.default_rng(0).standard_normal((rows, size), np.float32)
    values *= 0.2
    return fastvec.KeyedVectors.from_arrays([f"word{row}" for row in range(rows)], values, range(rows, 0, -1))


def format_row(job, seconds, gensim_seconds, check=""):
    return [job, *format_timings(seconds, gensim_seconds), check]


def time_save(save, path, repeats):
    """Writes a new file each time, because replacing one makes ext4 wait for the disk."""
    times = []
    for _ in range(repeats):
        Path(path).unlink(missing_ok=True)
        start = time.perf_counter()
        save(path)
        times.append(time.perf_counter() - start)
    return min(times)


def benchmark_word2vec_format(kv, directory, binary):
    gensim_kv, path, kind = kv.to_gensim(), f"{directory}/vectors", "binary" if binary else "text"
    repeats = {kv: 3, gensim_kv: 3 if binary else 1}
    saves = {
        table: time_save(partial(table.save_word2vec_format, binary=binary), path, repeats[table])
        for table in (gensim_kv, kv)
    }
    loads = {
        table: measure_best_seconds(
            partial(type(table).load_word2vec_format, path, binary=binary), repeats[table]
        )
        for table in (gensim_kv, kv)
    }
    is_exact = fastvec.load(path).vectors.tobytes() == kv.vectors.tobytes()
    yield format_row(f"Save {kind}", saves[kv], saves[gensim_kv], f"bit-exact round trip: {is_exact}")
    peak = run_isolated(count_keys, path).peak_bytes / kv.vectors.nbytes
    yield format_row(f"Load {kind}", loads[kv], loads[gensim_kv], f"process peak {peak:.2f}× the matrix")


def time_interleaved(functions, rounds):
    """The best time of each function. Interleaving spreads changes of machine speed over all of them."""
    return np.min(
        [[measure_best_seconds(function, 2) for function in functions] for _ in range(rounds)], axis=0
    )


def benchmark_load(kv, directory):
    path, gensim_kv = f"{directory}/vectors", kv.to_gensim()
    kv.save(path)
    gensim_kv.save(f"{path}.kv")
    os.sync()  # Otherwise writeback would overlap the loads.
    for name, file, mmap in [
        (".fastvec", path, None),
        (".fastvec with mmap", path, "r"),
        ("gensim's .kv", f"{path}.kv", None),
    ]:
        loads = partial(fastvec.load, file, mmap=mmap), partial(type(gensim_kv).load, f"{path}.kv", mmap=mmap)
        result = loads[0]()
        is_same = result.key_to_index == kv.key_to_index and np.array_equal(result.vectors, kv.vectors)
        yield format_row(f"Load {name}", *time_interleaved(loads, 6), f"identical: {is_same}")


def count_keys(path):
    return len(fastvec.load(path))


def benchmark_queries(kv, _):
    gensim_kv, words, result = kv.to_gensim(), kv.index_to_key[:1000], {}
    batch = measure_best_seconds(lambda: result.update(fastvec=kv.most_similar_batch(words)), 3)
    loop = measure_best_seconds(
        lambda: result.update(gensim=[gensim_kv.most_similar(word) for word in words]), 1
    )
    agree = np.mean([dict(a).keys() == dict(b).keys() for a, b in zip(*result.values(), strict=True)])
    yield format_row("1,000 queries, batched", batch, loop, f"same ten neighbours: {agree:.1%}")
    single = time_interleaved([partial(table.most_similar, "word1") for table in (kv, gensim_kv)], 50)
    yield format_row("One query", *single, f"reads {kv.vectors.nbytes / single[0] / 1e9:.0f} GB a second")


def benchmark_subwords(kv, directory):
    from gensim.models.fasttext import load_facebook_vectors

    from fastvec.io.facebook import Arguments, FacebookModel, write_facebook
    from fastvec.models.keyedvectors import FastTextKeyedVectors

    subword_kv, path = FastTextKeyedVectors(100, 3, 6, 2_000_000), f"{directory}/model.bin"
    subword_kv.index_to_key, subword_kv.key_to_index = kv.index_to_key, kv.key_to_index
    subword_kv.resize_vectors()
    gensim_kv = subword_kv.to_gensim()
    times = (
        measure_best_seconds(subword_kv.adjust_vectors, 3),
        measure_best_seconds(gensim_kv.adjust_vectors, 1),
    )
    yield format_row(
        "adjust_vectors",
        *times,
        f"largest difference {abs(subword_kv.vectors - gensim_kv.vectors).max():.0e}",
    )
    arguments = Arguments(100, 5, 5, 5, 5, 1, 2, 2, subword_kv.bucket, 3, 6, 100, 1e-4)
    fields = kv.expandos["count"], 10**9, subword_kv.vectors_vocab, subword_kv.vectors_ngrams, None
    write_facebook(path, FacebookModel(arguments, subword_kv.index_to_key, *fields))
    del subword_kv, gensim_kv, fields
    times = (
        measure_best_seconds(partial(fastvec.load, path), 3),
        measure_best_seconds(partial(load_facebook_vectors, path), 1),
    )
    yield format_row("Load a fastText .bin", *times)


def benchmark_startup(_, directory):
    kv, path = create_vectors(1000, 100), f"{directory}/small.txt"
    kv.save_word2vec_format(path)
    program = (
        f"from gensim.models import KeyedVectors as K; K.load_word2vec_format({path!r}).most_similar('word1')"
    )
    commands = [sys.executable, "-m", "fastvec", "similar", path, "word1"], [sys.executable, "-c", program]
    times = [
        measure_best_seconds(partial(subprocess.run, command, check=True, capture_output=True), 3)
        for command in commands
    ]
    yield format_row("Start, load 1,000 × 100 as text, one query", *times)


SECTIONS = {
    "text": partial(benchmark_word2vec_format, binary=False),
    "binary": partial(benchmark_word2vec_format, binary=True),
    "saved": benchmark_load,
    "queries": benchmark_queries,
    "subwords": benchmark_subwords,
    "small": benchmark_startup,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=list(SECTIONS))
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--size", type=int, default=300)
    options = parser.parse_args()
    kv, rows = create_vectors(options.rows, options.size), []
    for name in options.sections:
        with tempfile.TemporaryDirectory() as directory:
            rows += SECTIONS[name](kv, directory)
    print_table(["Job", "fastvec, s", "gensim, s", "Speed-up", "Check"], rows)


if __name__ == "__main__":
    main()
