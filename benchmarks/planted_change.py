"""Swaps pairs of words in the second half of a corpus, and reports how they rank as changed words.

Run as: python -m benchmarks.planted_change CORPUS
"""

import argparse

import numpy as np

from benchmarks.measure import print_table
from fastvec import Corpus, analysis
from fastvec.data.vocabulary import Vocabulary

# One pair is drawn at random from each range of frequency ranks.
RANK_RANGES = ((100, 300), (300, 1000), (1000, 3000), (3000, 10_000))
TOP_COUNT = 10


def split_corpus(corpus: Corpus, swaps: list[np.ndarray]) -> dict[str, Corpus]:
    keys, middle = corpus.vocabulary.keys(), len(corpus) // 2
    swapped = np.arange(len(keys))
    for pair in swaps:
        swapped[pair] = pair[::-1]

    def create_corpus(ids: np.ndarray, offsets: np.ndarray) -> Corpus:
        counts = dict(zip(keys, np.bincount(ids, minlength=len(keys)).tolist(), strict=True))
        return Corpus.from_ids(ids, offsets - offsets[0], Vocabulary.from_counts(counts))

    boundary = corpus.offsets[middle]
    return {
        "first": create_corpus(corpus.ids[:boundary], corpus.offsets[: middle + 1]),
        "second": create_corpus(swapped[corpus.ids[boundary:]], corpus.offsets[middle:]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sg", type=int, default=0)
    arguments = parser.parse_args()

    corpus, rng = Corpus(arguments.corpus), np.random.default_rng(arguments.seed)
    by_frequency = corpus.vocabulary.select()
    swaps = [rng.choice(by_frequency[low:high], 2, replace=False) for low, high in RANK_RANGES]
    periods, controls = analysis.train_periods(
        split_corpus(corpus, swaps), min_count=20, sg=arguments.sg, seed=arguments.seed
    )
    corrected = analysis.semantic_change(periods, topn=None, neighbours=0)
    rankings = {
        "By distance": sorted(corrected, key=lambda change: -change.distance),
        "Corrected for frequency": corrected,
        "Corrected, with a control": analysis.semantic_change(
            periods, controls=controls, topn=None, neighbours=0
        ),
    }

    pairs = [corpus.vocabulary.keys_of(pair) for pair in swaps]
    planted = {word for pair in pairs for word in pair}
    rows = []
    for name, ranking in rankings.items():
        order = [change.word for change in ranking]
        # The other planted pairs are excluded, so that they do not affect the ranks of this one.
        ranks = sorted(
            rank
            for pair in pairs
            for rank, word in enumerate((word for word in order if word in pair or word not in planted), 1)
            if word in pair
        )
        top_count = sum(rank <= TOP_COUNT for rank in ranks)
        rows.append([name, f"{top_count} of {len(planted)}", f"{ranks[-1]:,} of {len(order):,}"])
    print_table(["Ranking", f"Swapped words in the top {TOP_COUNT}", "Worst rank"], rows)


if __name__ == "__main__":
    main()
