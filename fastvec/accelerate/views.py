"""fastvec's config and weights over the attributes and arrays of a gensim model. The model keeps neither."""

import inspect

import numpy as np
from gensim.models import Doc2Vec, FastText, Word2Vec
from gensim.models import KeyedVectors as GensimVectors

from fastvec._native.kernel.sampling_tables import build_alias_table
from fastvec._utils.threads import get_cpu_count, resolve_workers
from fastvec.accelerate.fallback import UnsupportedError
from fastvec.data.corpus import Corpus
from fastvec.data.documents import TaggedCorpus, Tags, get_tags
from fastvec.data.encoding import EncodedCorpus
from fastvec.models.config import ModelType, Word2VecConfig
from fastvec.models.keyedvectors import FastTextKeyedVectors, KeyedVectors
from fastvec.models.weights import ModelWeights
from fastvec.training.huffman import build_tree_from_paths
from fastvec.training.problem import convert_to_trainable, get_lock_factors
from fastvec.training.sampling import SamplingTables

# Not `batch_words`: gensim never splits a sentence, so programs pass values as small as 4.
NUMERIC_OPTIONS = ("vector_size", "window", "negative", "alpha", "min_alpha")
FLAGS = ("sg", "hs", "cbow_mean", "shrink_windows", "compute_loss", "dbow_words")
# gensim's private methods that neither read the corpus nor train.
PERSISTENCE_METHODS = ("_save_specials", "_load_specials", "_init_post_load")
PRIVATE_METHODS = sorted(
    {
        name
        for model_class in (Word2Vec, FastText, Doc2Vec)
        for name, value in vars(model_class).items()
        if name[0] == "_" and name[-1] != "_" and inspect.isfunction(value)
    }.difference(PERSISTENCE_METHODS)
)


def is_overridden(model: Word2Vec, name: str) -> bool:
    """Whether a subclass, the instance or another library has replaced gensim's method `name`."""
    method = getattr(model, name, None)
    return method is not None and not str(getattr(method, "__module__", "")).startswith("gensim.models.")


def validate_private_methods(model: Word2Vec) -> None:
    """The accelerated methods would bypass a replacement of one of them."""
    for name in PRIVATE_METHODS:
        if is_overridden(model, name):
            raise UnsupportedError(f"{type(model).__name__} overrides {name}")


def get_workers(model: Word2Vec) -> int:
    """gensim's default is 3 on any machine, and threads beyond the cores only add merges."""
    return min(resolve_workers(model.workers), get_cpu_count())


def build_config(model: Word2Vec) -> Word2VecConfig:
    if getattr(model, "dm_concat", 0):
        raise ValueError("dm_concat=1 is not implemented")
    options = {name: getattr(model, name) for name in NUMERIC_OPTIONS}
    options |= {name: bool(getattr(model, name)) for name in FLAGS if hasattr(model, name)}
    model_type: ModelType = (
        "Doc2Vec" if isinstance(model, Doc2Vec) else "FastText" if isinstance(model, FastText) else "Word2Vec"
    )
    return Word2VecConfig(model_type, seed=model.seed or 0, workers=get_workers(model), **options).validated


def _share_matrix(owner: object, name: str, shape: tuple[int, int]) -> np.ndarray:
    """An attribute of `owner`, which is replaced by a copy if it is read-only or of another layout."""
    setattr(owner, name, matrix := convert_to_trainable(name, getattr(owner, name), shape))
    return matrix


def _share_inputs(vectors: GensimVectors, view: KeyedVectors, name: str, shape: tuple[int, int]) -> None:
    setattr(view, name, _share_matrix(vectors, name, shape))
    locks = np.ravel(getattr(vectors, f"{name}_lockf", 1))
    if len(locks) > 1:  # gensim repeats the factors over the rows.
        locks = np.resize(locks, shape[0])
    setattr(view, f"{name}_lockf", get_lock_factors(f"{name}_lockf", locks, shape[0]))


def _build_word_view(config: Word2VecConfig, wv: GensimVectors) -> KeyedVectors:
    size, view = config.vector_size, KeyedVectors(config.vector_size)
    if config.model_type == "FastText":
        view = FastTextKeyedVectors(size, wv.min_n, wv.max_n, wv.bucket)
    view.index_to_key, view.key_to_index = wv.index_to_key, wv.key_to_index
    view.expandos = {"count": wv.expandos["count"]}
    if not isinstance(view, FastTextKeyedVectors):
        _share_inputs(wv, view, "vectors", (len(wv), size))
        return view
    _share_inputs(wv, view, "vectors_vocab", (len(wv), size))
    if view.bucket:
        _share_inputs(wv, view, "vectors_ngrams", (view.bucket, size))
    return view


def _pad_rows(values: np.ndarray, row_count: int) -> np.ndarray:
    """Keys that were added after `build_vocab` get 0."""
    return np.pad(np.asarray(values, np.float64), (0, row_count - len(values)))


def _convert_sampling_tables(model: Word2Vec) -> SamplingTables:
    """From gensim's tables and not from the counts, since programs edit `sample_int` and `cum_table`."""
    wv, row_count = model.wv, len(model.wv)
    keep_probabilities, weights = np.ones(row_count), np.ones(row_count)
    if model.sample:
        keep_probabilities = np.clip(_pad_rows(wv.expandos["sample_int"], row_count) / (2**32 - 1), 0, 1)
    if model.negative:
        weights = _pad_rows(np.diff(np.asarray(model.cum_table, np.float64), prepend=0), row_count)
        if not (weights.min() >= 0 and weights.sum() > 0):
            raise ValueError("cum_table is not a cumulative distribution")
    distribution, options = weights / weights.sum(), (model.sample, model.ns_exponent)
    return SamplingTables(
        wv.expandos["count"], options, keep_probabilities, distribution, build_alias_table(distribution)
    )


class SharedWeights(ModelWeights):
    """The arrays of a gensim model, which the kernel then trains in place."""

    def __init__(self, model: Word2Vec) -> None:
        self.config = config = build_config(model)
        super().__init__(_build_word_view(config, model.wv))
        shape = (len(model.wv), config.vector_size)
        self._tables = _convert_sampling_tables(model)
        if config.negative:
            self.outputs = _share_matrix(model, "syn1neg", shape)
        if config.hs:
            self.nodes, expandos = _share_matrix(model, "syn1", shape), model.wv.expandos
            if len(expandos["code"]) != shape[0]:
                raise ValueError("wv has keys that are not in the Huffman tree")
            self.tree = build_tree_from_paths(expandos["code"], expandos["point"])
        if config.model_type == "Doc2Vec":
            self.dv = KeyedVectors(config.vector_size)
            self.dv.index_to_key = list(range(len(model.dv)))
            _share_inputs(model.dv, self.dv, "vectors", (len(model.dv), config.vector_size))

    def get_sampling_tables(self, config: Word2VecConfig, compare_counts: bool = True) -> SamplingTables:
        return self._tables


def convert_tags_to_rows(corpus: Corpus, dv: GensimVectors) -> TaggedCorpus:
    """The same documents, tagged with their rows of `dv`. As in gensim, unknown tags are skipped."""
    keys, ids, offsets = get_tags(corpus)
    rows = np.array([dv.get_index(key, -1) for key in keys], np.int32)[ids]
    result = TaggedCorpus.from_encoded(EncodedCorpus(corpus.ids, corpus.offsets, corpus.vocabulary))
    result.tags = Tags(range(len(dv)), rows[rows >= 0], np.append(0, np.cumsum(rows >= 0))[offsets])
    return result
