"""Scores several models on the same benchmarks."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import cast

from fastvec.data.reading import Tokenize
from fastvec.evaluate.analogies import Analogies, read_analogies
from fastvec.evaluate.labelled import LabelledTexts, read_labelled
from fastvec.evaluate.pairs import WordPairs, read_pairs
from fastvec.evaluate.scores import Benchmark, Score, Settings
from fastvec.io.datasets import DATASETS, fetch
from fastvec.models.keyedvectors import KeyedVectors
from fastvec.models.loading import HasVectors
from fastvec.vectors.word_matching import has_subwords

Reader = Callable[..., WordPairs | Analogies | LabelledTexts]
READERS: dict[str, Reader] = {"pairs": read_pairs, "analogies": read_analogies, "labelled": read_labelled}
STANDARD_SETS = tuple(name for name, dataset in DATASETS.items() if dataset.kind in READERS)
DEFAULT_SETS = ("ws353", "simlex", "men", "rare", "google")


def standard_set(name: str) -> WordPairs | Analogies | LabelledTexts:
    """Read a standard benchmark, downloading it on first use.

    Parameters
    ----------
    name : str
        Such as "ws353", "google" or "mr". `fastvec evaluate --list` prints all names.

    Returns
    -------
    WordPairs, Analogies or LabelledTexts

    Raises
    ------
    ValueError
        If `name` is unknown.
    OSError
        If the files are missing and cannot be downloaded.
    """
    if name not in STANDARD_SETS:
        raise ValueError(
            f"no standard benchmark is named {name!r}; the names are {', '.join(STANDARD_SETS)}. For a file, "
            "use read_pairs, read_analogies, read_choices or read_labelled"
        )
    dataset = DATASETS[name]
    return replace(READERS[dataset.kind](fetch(name), encoding=dataset.encoding), name=name)


def compare(
    models: HasVectors | Mapping[str, HasVectors],
    benchmarks: str | Benchmark | Iterable[str | Benchmark] = DEFAULT_SETS,
    *,
    case_sensitive: bool = False,
    restrict_vocab: int | None = 300_000,
    unseen: bool = False,
    resamples: int = 1000,
    folds: int = 10,
    weighting: str = "mean",
    tokenize: Tokenize = "whitespace",
    seed: int = 1,
    workers: int | None = None,
) -> list[Score]:
    """Score one or more models on the benchmark items that all of them know.

    Parameters
    ----------
    models : model, KeyedVectors, or mapping of str to these
        A single model is named "model".
    benchmarks : str, benchmark, or iterable of these
        Names of standard sets, or results of `read_pairs`, `read_analogies`, `read_choices` and
        `read_labelled`. By default, ws353, simlex, men, rare and google.
    case_sensitive : bool, default False
        If false, a word matches the earliest key that differs only in case. Labelled texts match exactly.
    restrict_vocab : int or None, default 300000
        Only this many first keys count as known or as answers. Labelled texts use all keys.
    unseen : bool, default False
        Whether subword models compose unknown words in word pairs and multiple choice.
    resamples : int, default 1000
        The number of bootstrap resamples for word pairs; 0 omits the interval.
    folds : int, default 10
        The number of cross-validation folds for labelled texts.
    weighting : {"mean", "tfidf", "sif"}, default "mean"
        How labelled texts are pooled.
    tokenize : str or callable, default "whitespace"
        How labelled texts are tokenized, as in `TextPooler`.
    seed : int, default 1
        The seed of the resamples and the folds.
    workers : int, optional
        The number of threads. By default, all cores.

    Returns
    -------
    list of Score
        Ordered by benchmark, section, measure and model.

    Raises
    ------
    TypeError
        If `models` has no vectors.
    ValueError
        If an option is invalid, or `unseen` is set and no model has subwords.
    """
    named = models if isinstance(models, Mapping) else {"model": models}
    vectors = {name: cast(KeyedVectors, getattr(model, "wv", model)) for name, model in named.items()}
    if not vectors or not all(hasattr(model, "index_to_key") for model in vectors.values()):
        raise TypeError("models must be a model, a KeyedVectors, or a dict of them by name")
    if unseen and not any(map(has_subwords, vectors.values())):
        raise ValueError("unseen words can be composed only by a subword model, such as FastText")
    settings = Settings(
        case_sensitive, restrict_vocab, unseen, resamples, folds, weighting, tokenize, seed, workers
    )
    if isinstance(benchmarks, str) or not isinstance(benchmarks, Iterable):
        benchmarks = [benchmarks]
    loaded = [item if hasattr(item, "score") else standard_set(str(item)) for item in benchmarks]
    return [score for benchmark in loaded for score in benchmark.score(vectors, settings)]
