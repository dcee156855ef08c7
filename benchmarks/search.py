"""Filtered search against unfiltered search, and search on quantized vectors against gensim.

python -m benchmarks.search [filters] [quantized] [--rows N] [--vectors FILE]
"""

import argparse
from functools import partial

import numpy as np

import fastvec
from benchmarks.measure import format_timings, print_table
from benchmarks.vectors import create_vectors, time_interleaved

QUERY_COUNT, EXCLUSION_COUNT, TOPN = 10_000, 50, 10


def count_reference_matches(kv, query_rows, excluded_rows, indices):
    """Counts the results that equal NumPy's in float64, up to the order of cosines within 1e-6."""
    units, match_count = kv.get_normed_vectors().astype(np.float64), 0
    for start in range(0, len(query_rows), 500):
        batch = slice(start, start + 500)
        cosines = units[query_rows[batch]] @ units.T
        np.put_along_axis(cosines, np.c_[query_rows[batch], excluded_rows[batch]], -np.inf, axis=1)
        expected = np.sort(np.partition(cosines, -TOPN)[:, -TOPN:])[:, ::-1]
        match_count += (abs(np.take_along_axis(cosines, indices[batch], 1) - expected) < 1e-6).all(1).sum()
    return match_count


def measure_filters(row_count, size):
    kv, random = create_vectors(row_count, size), np.random.default_rng(1)
    keys, query_rows = np.array(kv.index_to_key, object), random.integers(row_count, size=QUERY_COUNT)
    search = partial(kv.most_similar_batch, keys[query_rows].tolist(), as_arrays=True)
    exclusions = {
        "random": random.integers(row_count, size=(QUERY_COUNT, EXCLUSION_COUNT)),
        "the nearest": search(topn=EXCLUSION_COUNT)[0],
    }
    # Keys that are read from a log are equal to the table's, but are not the same objects.
    key_lists = ([[f"word{row}" for row in query] for query in rows.tolist()] for rows in exclusions.values())
    searches = [partial(search, exclude=exclude) for exclude in key_lists]
    unfiltered, *times = time_interleaved([search, *searches], 2)
    for (name, rows), run_search, seconds in zip(exclusions.items(), searches, times, strict=True):
        match_count = count_reference_matches(kv, query_rows, rows, run_search()[0])
        milliseconds = f"{unfiltered * 1000:,.0f}", f"{seconds * 1000:,.0f}"
        yield (
            f"{row_count:,} × {size}",
            name,
            *milliseconds,
            f"{seconds / unfiltered:.2f}",
            f"{match_count:,}",
        )


def benchmark_filters(_):
    header = ["Table", "Excluded keys", "Unfiltered, ms", "Filtered, ms", "Ratio", "Results equal to NumPy's"]
    print_table(header, (row for shape in [(12_000, 64), (100_000, 100)] for row in measure_filters(*shape)))


def measure_quantized(kv, name, methods):
    gensim_kv, keys = kv.to_gensim(), kv.index_to_key[:1000]
    expected = kv.most_similar_batch(keys, as_arrays=True)[0]

    def compute_recall(table, queries):
        indices = table.most_similar_batch(queries, exclude=keys, as_arrays=True)[0]
        return f"{(indices[:, :, None] == expected[:, None, :]).sum() / expected.size:.3f}"

    for method in methods:
        table = kv.quantize(method)
        # Alternating would time each side while the other's BLAS threads still spin.
        seconds, gensim_seconds = (
            time_interleaved([partial(side.most_similar, keys[1])], 15)[0] for side in (table, gensim_kv)
        )
        timings = format_timings(seconds * 1000, gensim_seconds * 1000)
        recalls = compute_recall(table, kv[keys]), compute_recall(table, keys)
        yield f"{name}, {len(kv):,} × {kv.vector_size}", method, *timings, *recalls


def benchmark_quantized(options):
    rows = list(measure_quantized(create_vectors(options.rows, 300), "Random", ["float16", "int8"]))
    if options.vectors:
        rows += measure_quantized(fastvec.load(options.vectors).wv, "Trained", ["float16", "int8", "pq"])
    header = ["Table", "Storage", "One query, ms", "gensim, ms", "Speed-up", "Recall, vector", "Recall, key"]
    print_table(header, rows)


def main():
    sections = {"filters": benchmark_filters, "quantized": benchmark_quantized}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=list(sections))
    parser.add_argument(
        "--rows", type=int, default=1_000_000, help="The size of the random table to quantize."
    )
    parser.add_argument("--vectors", help="A file of trained vectors, to measure as well.")
    options = parser.parse_args()
    for name in options.sections:
        sections[name](options)


if __name__ == "__main__":
    main()
