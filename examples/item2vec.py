"""Next-item recommendation as in item2vec (Barkan and Koenigstein, 2016): sessions are the sentences.

python examples/item2vec.py ../shared/data/sessions/Beauty.txt.xz

Each line of the file is a user id and that user's items, oldest first. Each user's last item is held out from
both recommenders, which rank all items that the user has not seen.
"""

import argparse
from collections import Counter
from itertools import chain, islice

from smart_open import open as open_file

from fastvec import Word2Vec


def recommend_popular(histories: list[list[str]], topn: int) -> list[list[str]]:
    ranking = [item for item, _ in Counter(chain.from_iterable(histories)).most_common()]
    return [
        list(islice((item for item in ranking if item not in seen), topn)) for seen in map(set, histories)
    ]


def recommend_similar(histories: list[list[str]], topn: int, workers: int) -> list[list[str]]:
    """Recommends the neighbours of each user's latest item."""
    vectors = Word2Vec(histories, vector_size=64, min_count=1, preset="best", workers=workers).wv
    latest_items = [history[-1] for history in histories]
    results = vectors.most_similar_batch(latest_items, topn=topn, exclude=histories)
    return [[item for item, _ in neighbours] for neighbours in results]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sessions")
    parser.add_argument("--topn", type=int, default=10)
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args(arguments)

    with open_file(options.sessions, encoding="utf-8") as lines:
        sessions = [items for line in lines if len(items := line.split()[1:]) > 1]
    if not sessions:
        parser.error("no line has a user id and at least two items")
    histories, held_out = [items[:-1] for items in sessions], [items[-1] for items in sessions]
    recommendations = {
        "popularity": recommend_popular(histories, options.topn),
        "item2vec": recommend_similar(histories, options.topn, options.workers),
    }
    # A held-out item that occurs in no history counts as a miss.
    print(f"Hit rate at {options.topn}, over {len(sessions):,} users")
    for name, results in recommendations.items():
        hit_count = sum(item in items for item, items in zip(held_out, results, strict=True))
        print(f"{name:<12}{hit_count / len(sessions):.2%}")


if __name__ == "__main__":
    main()
