"""A narrow window finds words with the same syntactic role; a wide one finds words from the same topic.

python examples/window_size.py corpus.txt dog hospital walking
"""

import argparse

from fastvec import Corpus, Word2Vec


def find_neighbours_by_window(
    path: str, words: list[str], epochs: int = 5
) -> dict[int, dict[str, list[str]]]:
    corpus = Corpus(path)  # Read once, for both models.
    results = {}
    for window in (2, 10):
        # Subsampling drops words before windows are formed, which would widen them.
        vectors = Word2Vec(corpus, sg=1, window=window, sample=0, epochs=epochs).wv
        results[window] = {word: [key for key, _ in vectors.most_similar(word, topn=6)] for word in words}
    return results


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("words", nargs="+")
    parser.add_argument("--epochs", type=int, default=5)
    options = parser.parse_args(arguments)
    results = find_neighbours_by_window(options.corpus, options.words, options.epochs)
    for word in options.words:
        for window, neighbours in results.items():
            print(f"{word}, window {window}: {' '.join(neighbours[word])}")


if __name__ == "__main__":
    main()
