"""Times the analyses against equivalent SciPy and scikit-learn code.

Run as: python -m benchmarks.analysis VECTORS
"""

import argparse
from collections.abc import Callable, Iterator

import numpy as np
from scipy import linalg, stats
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize

from benchmarks.measure import format_timings, measure_best_run, print_table
from fastvec import KeyedVectors, analysis
from fastvec.analysis.lexicon import LANDMARK_COUNT, PENALTIES
from fastvec.analysis.words import find_words
from fastvec.models.loading import load_vectors

# The job, the reference library, and fastvec's and the reference's functions, which return the result.
Case = tuple[str, str, Callable[[], float], Callable[[], float]]


def create_weat_case(
    vectors: KeyedVectors, test: str = "flowers-insects", permutations: int = 100_000
) -> Case:
    lists = [find_words(vectors, words, test).keys for words in analysis.weat_test(test)]

    def run_reference() -> float:
        x, y, a, b = (normalize(vectors[words].astype(np.float64)) for words in lists)
        associations = [(group @ a.T).mean(axis=1) - (group @ b.T).mean(axis=1) for group in (x, y)]
        return stats.permutation_test(
            associations,
            lambda first, second, axis: first.sum(axis) - second.sum(axis),
            n_resamples=permutations,
            alternative="greater",
            rng=1,
        ).pvalue

    job = f"WEAT {test}, {permutations:,} permutations (p)"
    return (
        job,
        "SciPy",
        lambda: analysis.weat(vectors, *lists, permutations=permutations).p_value,
        run_reference,
    )


def create_alignment_case(vectors: KeyedVectors) -> Case:
    rng = np.random.default_rng(1)
    order = rng.permutation(len(vectors))
    noisy = vectors.vectors[order] + rng.normal(0, 0.05, vectors.vectors.shape)
    rotated = noisy @ stats.ortho_group.rvs(vectors.vector_size, random_state=1)
    other = KeyedVectors.from_arrays([vectors.index_to_key[row] for row in order], rotated)

    def run_reference() -> np.ndarray:
        shared = [key for key in other.index_to_key if key in vectors.key_to_index]
        matrices = (
            normalize(group.vectors[[group.key_to_index[key] for key in shared]])
            for group in (other, vectors)
        )
        return other.vectors @ linalg.orthogonal_procrustes(*matrices)[0]

    def compute_error(aligned: np.ndarray) -> float:
        return float(np.abs(aligned[:1000] - vectors.vectors[order[:1000]]).mean())

    job = f"Align {len(vectors):,} words (mean error)"
    return (
        job,
        "SciPy",
        lambda: compute_error(analysis.align(other, vectors).vectors),
        lambda: compute_error(run_reference()),
    )


def create_lexicon_case(vectors: KeyedVectors) -> Case:
    vader = analysis.read_lexicon("vader")

    def run_reference() -> float:
        words = [word for word in vader.words if word in vectors.key_to_index]
        features, scores = normalize(vectors[words]), [vader[word]["score"] for word in words]
        model = make_pipeline(
            Nystroem(gamma=0.5, n_components=LANDMARK_COUNT, random_state=1), RidgeCV(PENALTIES)
        )
        held_out = cross_val_predict(model, features, scores, cv=KFold(5, shuffle=True, random_state=1))
        model.fit(features, scores).predict(normalize(vectors.vectors))
        return np.corrcoef(held_out, scores)[0, 1]

    job = "Extend VADER (held-out Pearson)"
    return (
        job,
        "scikit-learn",
        lambda: analysis.extend_lexicon(vectors, vader).pearson["score"],
        run_reference,
    )


def measure_cases(vectors: KeyedVectors) -> Iterator[list[str]]:
    cases = create_weat_case(vectors), create_alignment_case(vectors), create_lexicon_case(vectors)
    for job, peer, function, reference in cases:
        (seconds, actual), (peer_seconds, expected) = measure_best_run(function), measure_best_run(reference)
        yield [job, peer, *format_timings(seconds, peer_seconds), f"{actual:.3g} and {expected:.3g}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vectors")
    header = ["Job (result)", "Peer", "fastvec, s", "Peer, s", "Speed-up", "Results, fastvec and peer"]
    print_table(header, measure_cases(load_vectors(parser.parse_args().vectors)))


if __name__ == "__main__":
    main()
