"""Learning and applying phrases, against gensim: python -m benchmarks.phrases CORPUS"""

import argparse

from benchmarks.measure import measure_best_run, print_table
from benchmarks.reading import HEADER, compare_runs, compute_digest, read_token_lists


def run_fastvec(path: str, as_lists: bool) -> tuple[float, str]:
    from fastvec import Corpus, Phrases

    sentences = read_token_lists(path) if as_lists else None

    def learn_and_apply() -> tuple[dict[str, float], int]:
        source = Corpus(path) if sentences is None else sentences
        frozen = Phrases(source).freeze()
        joined = frozen[source]
        return frozen.phrasegrams, joined.token_count if sentences is None else sum(map(len, joined))

    seconds, (scores, tokens) = measure_best_run(learn_and_apply, 0)
    return seconds, compute_digest((sorted(scores.items()), tokens))


def run_gensim(path: str, as_lists: bool) -> tuple[float, str]:
    from gensim.models.phrases import Phrases
    from gensim.models.word2vec import LineSentence

    source = read_token_lists(path) if as_lists else LineSentence(path, max_sentence_length=2**62)

    def learn_and_apply() -> tuple[dict[str, float], int]:
        frozen = Phrases(source).freeze()
        return frozen.phrasegrams, sum(map(len, frozen[source]))

    seconds, (scores, tokens) = measure_best_run(learn_and_apply, 0)
    return seconds, compute_digest((sorted(scores.items()), tokens))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--lists", action="store_true", help="read and produce token lists")
    options = parser.parse_args()
    label = "Token lists" if options.lists else "Text file"
    print_table(HEADER, [compare_runs(label, run_fastvec, run_gensim, options.corpus, options.lists)])


if __name__ == "__main__":
    main()
