"""Sparse word vectors: the positive pointwise mutual information of each word with every context word."""

from dataclasses import KW_ONLY, InitVar, dataclass, field
from typing import TYPE_CHECKING, Self

import numpy as np

from fastvec.counts.words import read_words, validate_vocabulary_limits
from fastvec.data.corpus import CorpusFile, Sentences
from fastvec.io.migrations import State
from fastvec.io.serialization import Serializable
from fastvec.models.keyedvectors import KeyedVectors
from fastvec.models.option_state import create_with_options, get_options, validate_type
from fastvec.models.sparse_vectors import SparseKeyedVectors

if TYPE_CHECKING:
    from fastvec.counts.cooccurrence import CooccurrenceCounter

WEIGHTING_OPTIONS = ("window", "sample", "window_weighting", "alpha", "add_k", "shift", "memory")
SAVED_OPTIONS = (*WEIGHTING_OPTIONS, "min_count", "max_final_vocab", "seed", "workers")


def validate_options(options: State) -> "CooccurrenceCounter":
    """Returns the counter for `options`, which holds SAVED_OPTIONS."""
    # Deferred, so that loading a saved model does not import Numba.
    from fastvec.counts.cooccurrence import CooccurrenceCounter
    from fastvec.counts.ppmi import validate_smoothing

    validate_smoothing(options["alpha"], options["add_k"], options["shift"])
    validate_vocabulary_limits(options["min_count"], options["max_final_vocab"])
    counting = {name: options[name] for name in ("window", "sample", "seed", "workers", "memory")}
    return CooccurrenceCounter(weighting=options["window_weighting"], sides="both", **counting)


@dataclass(eq=False, repr=False)
class PPMI(Serializable):
    """Sparse word vectors of positive pointwise mutual information.

    Parameters
    ----------
    sentences : iterable of token lists or Corpus, optional
        The text.
    corpus_file : path or list of paths, optional
        Text with one sentence per line, or records, instead of `sentences`.
    column, format : str, optional
        The field and the format of the records in `corpus_file`; see `Corpus`.
    window : int, default 2
        The maximum distance between a word and a context.
    min_count : int, default 5
        Words with a lower total count are removed.
    max_final_vocab : int, optional
        The maximum number of words.
    sample : float, default 0
        word2vec's threshold for subsampling frequent words; 0 disables it.
    window_weighting : {"flat", "harmonic", "word2vec"}, default "flat"
        A pair at distance d counts 1, 1 / d or (window + 1 - d) / window, respectively.
    alpha : float, default 0.75
        Context distribution smoothing: P(c) is proportional to count(c) ** alpha.
    add_k : float, default 0
        A pseudocount for every pair.
    shift : float, default 1
        Its base-2 logarithm is subtracted from the PMI.
    seed : int, default 1
        The seed of the subsampling.
    workers : int, optional
        The number of threads; all cores by default.
    memory : int, optional
        The budget in bytes for counting, 4 GiB by default.

    Attributes
    ----------
    wv : SparseKeyedVectors
        `wv.vectors` is a float32 CSR array. Its columns are the words in the initial order of
        `wv.index_to_key`; reordering `wv` moves only the rows.

    Raises
    ------
    ValueError
        If an option is invalid, or no word is selected.
    """

    sentences: InitVar[Sentences | None] = None
    corpus_file: InitVar["CorpusFile | None"] = None
    _: KW_ONLY
    column: InitVar[str | None] = None
    format: InitVar[str | None] = None
    window: int = 2
    min_count: int = 5
    max_final_vocab: int | None = None
    sample: float = 0
    window_weighting: str = "flat"
    alpha: float = 0.75
    add_k: float = 0
    shift: float = 1
    seed: int = 1
    workers: int | None = None
    memory: int | None = None
    wv: KeyedVectors = field(init=False)

    def __post_init__(
        self,
        sentences: Sentences | None,
        corpus_file: "CorpusFile | None",
        column: str | None,
        format: str | None,
    ) -> None:
        from fastvec.counts.ppmi import ppmi

        counter = validate_options(get_options(self, SAVED_OPTIONS))
        self.workers, self.memory = counter.workers, counter.memory
        limits = self.min_count, self.max_final_vocab
        corpus, words = read_words(sentences, corpus_file, *limits, self.workers, column, format)
        counts = counter.build_matrix(corpus, words, np.float32)  # Summed in float64, then rounded once.
        weights = ppmi(counts, self.alpha, self.add_k, self.shift, workers=self.workers, memory=self.memory)
        self.wv = SparseKeyedVectors.from_arrays(words.keys, weights, words.counts)
        self.wv.text_options = corpus.text_options

    def __str__(self) -> str:
        return f"{type(self).__name__}<vocab={len(self.wv)}, vector_size={self.wv.vector_size}>"

    def to_state_dict(self, include_code: bool = False) -> State:
        """Return the fields `options` and `wv`; see `Serializable.to_state_dict`."""
        return {"options": get_options(self, SAVED_OPTIONS), "wv": validate_type("wv", self.wv, KeyedVectors)}

    @classmethod
    def from_state_dict(cls, state: State) -> Self:
        """Restore a model from the result of `to_state_dict`; see `Serializable.from_state_dict`."""
        model = create_with_options(cls, state["options"], SAVED_OPTIONS)
        model.wv = validate_type("wv", state["wv"], KeyedVectors)
        return model
