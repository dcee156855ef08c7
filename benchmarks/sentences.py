"""Sentence vectors on MR and SUBJ, under one linear classifier: python -m benchmarks.sentences CORPUS

Only tf-idf sees the tasks' sentences before it encodes them. Skip-thought must not: their files are
sorted by class, so a sentence's neighbours would leak its label.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from scipy import sparse

import fastvec
from benchmarks.measure import measure_best_run, print_table
from fastvec import Corpus, KeyedVectors
from fastvec.evaluate import cross_validate, read_labelled
from fastvec.integrations.contextual import ContextualEncoder
from fastvec.integrations.distill import distill
from fastvec.integrations.pooling import embed_texts
from fastvec.integrations.skip_thought import SkipThought

TRANSFORMER = "sentence-transformers/all-MiniLM-L6-v2"
DISTILLED_TOKENS = 1_000_000
SKIP_THOUGHT_TOKENS = 4_000_000
HELD_OUT_LINES = 2000
CANDIDATE_COUNT = 100
PEER_SENTENCES = 500

Encoder = Callable[[Sequence[str]], np.ndarray | sparse.spmatrix]
tokenize_words = partial(Corpus.from_texts, tokenize="words")


def select_lines(corpus: Corpus, line_numbers: range) -> Corpus:
    return Corpus(corpus[number] for number in line_numbers)


def pool_words(vectors: KeyedVectors, texts: Sequence[str]) -> np.ndarray:
    return embed_texts(vectors, tokenize_words(texts))


def encode_words(model: SkipThought, texts: Sequence[str]) -> np.ndarray:
    return model.encode(tokenize_words(texts))


def score_encoder(encode: Encoder, step: int) -> tuple[list[str], float]:
    """Returns the accuracies on every `step`th sentence of MR and SUBJ, and the sentences per second."""
    accuracies, sentence_count, total_seconds = [], 0, 0.0
    for task in map(read_labelled, ("mr", "subj")):
        seconds, features = measure_best_run(partial(encode, task.texts[::step]))
        accuracies.append(f"{cross_validate(features, task.labels[::step]).accuracy:.3f}")
        sentence_count, total_seconds = sentence_count + features.shape[0], total_seconds + seconds
    return accuracies, sentence_count / total_seconds


def compare_methods(corpus: Corpus, step: int) -> Iterator[list[str]]:
    doc2vec, transformer = fastvec.Doc2Vec(corpus, dm=0), ContextualEncoder(TRANSFORMER)
    encoders: dict[str, Encoder] = {
        "tf-idf": fastvec.TfidfVectorizer().fit_transform,
        "Skip-gram, mean": partial(pool_words, fastvec.Word2Vec(corpus, sg=1).wv),
        "Doc2Vec, PV-DBOW": lambda texts: doc2vec.infer_vectors(tokenize_words(texts)),
        "Transformer": lambda texts: transformer.encode(Corpus.from_texts(texts)),
    }
    for name, encode in encoders.items():
        accuracies, speed = score_encoder(encode, step)
        yield [name, *accuracies, f"{speed:,.0f}"]


def score_next_line(encode: Encoder, texts: list[str]) -> float:
    """Returns how often a line is closer to its successor than to CANDIDATE_COUNT - 1 random lines."""
    queries = np.arange(len(texts) - 1)[:, None]
    offsets = np.random.default_rng(1).integers(2, len(texts), (len(queries), CANDIDATE_COUNT - 1))
    vectors = encode(texts)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
    cosines = vectors @ vectors.T
    return float(
        np.mean(cosines.diagonal(1) > cosines[queries, (queries + offsets) % len(texts)].max(axis=1))
    )


def compare_trained_encoders(corpus: Corpus, step: int) -> Iterator[list[str]]:
    words, first_held_out = fastvec.Word2Vec(corpus, sg=1).wv, len(corpus) - HELD_OUT_LINES
    held_out = [" ".join(corpus[number]) for number in range(first_held_out, len(corpus))]
    stop = min(int(np.searchsorted(corpus.offsets, SKIP_THOUGHT_TOKENS // step)), first_held_out)
    train_skip_thought = partial(SkipThought, select_lines(corpus, range(stop)), word_vectors=words)
    encoders: dict[str, Encoder] = {
        "Skip-gram, mean": partial(pool_words, words),
        "Skip-thought, untrained": partial(encode_words, train_skip_thought(epochs=0)),
        "Skip-thought": partial(encode_words, train_skip_thought(epochs=1)),
    }
    for name, encode in encoders.items():
        yield [name, *score_encoder(encode, step)[0], f"{score_next_line(encode, held_out):.3f}"]
    line_numbers = range(0, len(corpus), step * max(1, corpus.token_count // DISTILLED_TOKENS))
    distilled = distill(ContextualEncoder(TRANSFORMER), select_lines(corpus, line_numbers), min_count=1)
    yield ["Distilled, mean", *score_encoder(partial(pool_words, distilled), step)[0], ""]


def compare_with_peer(step: int) -> Iterator[list[str]]:
    from sentence_transformers import SentenceTransformer

    texts = [*read_labelled("mr").texts, *read_labelled("subj").texts]
    texts = texts[:: step * len(texts) // PEER_SENTENCES]
    peer, encoder = SentenceTransformer(TRANSFORMER, device="cpu"), ContextualEncoder(TRANSFORMER)
    expected = peer.encode(texts)  # Unit vectors.
    for name, encode in (
        ("sentence-transformers", peer.encode),
        ("fastvec", lambda texts: encoder.encode(Corpus.from_texts(texts))),
    ):
        seconds, vectors = measure_best_run(partial(encode, texts), 5)
        cosines = np.vecdot(vectors, expected) / np.linalg.norm(vectors, axis=1)
        yield [name, f"{len(texts) / seconds:,.0f}", f"{cosines.min():.4f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--table", choices=["methods", "trained", "peer"], default="methods")
    parser.add_argument("--step", type=int, default=1, help="use one sentence in STEP, for a trial run")
    options = parser.parse_args()
    if options.table == "methods":
        rows = compare_methods(Corpus(options.corpus), options.step)
        print_table(["Method", "MR", "SUBJ", "Sentences per second"], rows)
    elif options.table == "trained":
        rows = compare_trained_encoders(Corpus(options.corpus), options.step)
        print_table(["Method", "MR", "SUBJ", "Next line"], rows)
    else:
        print_table(["Encoder", "Sentences per second", "Minimum cosine"], compare_with_peer(options.step))


if __name__ == "__main__":
    main()
