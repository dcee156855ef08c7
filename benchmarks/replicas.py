"""Scores training with replicas: python -m benchmarks.replicas CORPUS [--replicas 8 32]

The replicas run one after another in this process, through the code that Ray runs.
"""

import argparse
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

import fastvec
from benchmarks.measure import compute_score, print_table
from fastvec._utils.threads import get_cpu_count
from fastvec.cli.train_options import MODELS
from fastvec.distributed.replica_group import SimulatedReplicaGroup
from fastvec.distributed.rounds import Pace
from fastvec.distributed.sharding import find_sources
from fastvec.models.replicated import train_replicated

BLOCK_LINES = 1000
# For --long: the wiki corpus's vocabulary from COPY_COUNT copies of it, in the rounds of a billion tokens.
COPY_COUNT = 6
LONG_OPTIONS = {"min_count": 5 * COPY_COUNT, "sample": 1e-4}
LONG_PACE = Pace(rounds=3, opening_tokens=12_500_000)


def write_shuffled_copies(source: Path, target: Path) -> None:
    lines = source.read_bytes().splitlines(keepends=True)
    starts = list(range(0, len(lines), BLOCK_LINES)) * COPY_COUNT
    random.Random(1).shuffle(starts)
    with target.open("wb") as stream:
        for start in starts:
            stream.writelines(lines[start : start + BLOCK_LINES])


def score_models(
    path: Path, names: list[str], replica_counts: list[int], is_long: bool
) -> Iterator[list[object]]:
    for name in names:
        class_name, options = MODELS[name]
        model_class, options = getattr(fastvec, class_name), options | (LONG_OPTIONS if is_long else {})
        vectors = model_class(corpus_file=path, **options).wv
        yield [name, 1, "", f"{compute_score(vectors.index_to_key, vectors.vectors):.3f}"]
        for replica_count in replica_counts:
            model, group = model_class(**options), SimulatedReplicaGroup(get_cpu_count())
            train_replicated(
                model, group, find_sources([path]), replica_count, LONG_PACE if is_long else Pace()
            )
            run, score = model.lifecycle_events[-1], compute_score(model.wv.index_to_key, model.wv.vectors)
            yield [name, run["replicas"], run["rounds"], f"{score:.3f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--models", nargs="+", choices=list(MODELS)[:4], default=["skipgram", "cbow"])
    parser.add_argument("--replicas", nargs="+", type=int, default=[8, 32])
    parser.add_argument("--long", action="store_true", help=f"train on {COPY_COUNT} copies, in few rounds")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        source, path = options.corpus, Path(directory, "corpus.fastvec")
        if options.long:
            write_shuffled_copies(options.corpus, source := Path(directory, "copies.txt"))
        fastvec.Corpus(source).save(path)
        rows = score_models(path, options.models, options.replicas, options.long)
        print_table(["Model", "Replicas", "Rounds", "Score"], rows)


if __name__ == "__main__":
    main()
