"""The replacements of gensim's methods that initialize weights, and compose FastText's vectors."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from gensim.models import Word2Vec
from gensim.models.fasttext import FastTextKeyedVectors

from fastvec._native.text.ngrams import compose_vectors, hash_words
from fastvec.accelerate import views
from fastvec.accelerate.fallback import decline_on_error
from fastvec.accelerate.vocabulary import get_counts
from fastvec.data.subwords import validate_ngrams
from fastvec.models.kernel_settings import create_output_weights, get_input_scale
from fastvec.vectors.initialization import prep_vectors


def initialize_weights(original: Callable, model: Word2Vec, /) -> None:
    """Starts where fastvec's own models do. Doing so in `train` would overwrite the program's assignments."""
    views.validate_private_methods(model)
    with decline_on_error():
        config = views.build_config(model)
    first_new_row = len(model.wv.vectors)
    if isinstance(wv := model.wv, FastTextKeyedVectors) and wv.vectors_ngrams is None:
        # gensim keeps a matrix of the right shape. This one has gensim's values, from all cores.
        wv.vectors_ngrams = prep_vectors((wv.bucket, wv.vector_size), seed=config.seed + 1)
    original(model)
    if (counts := get_counts(model)) is None:
        return
    if (scale := get_input_scale(config, counts)) is not None and first_new_row < len(counts):
        model.wv.vectors[first_new_row:] *= scale[first_new_row:]
    if config.negative:
        model.syn1neg = create_output_weights(config, counts)


def compute_buckets(original: Callable, wv: FastTextKeyedVectors, /) -> None:
    with decline_on_error():
        # Not `compute_ngram_rows`, which gives "</s>" no n-grams, unlike gensim.
        words = [f"<{key}>".encode() for key in wv.index_to_key]
        offsets, buckets = hash_words(words, *validate_ngrams(wv.min_n, wv.max_n, wv.bucket))
    buckets = buckets.view(np.uint32)
    wv.buckets_word = [buckets[start:stop] for start, stop in pairwise(offsets.tolist())]


def compose_word_vectors(original: Callable, wv: FastTextKeyedVectors, /) -> None:
    matrices = wv.vectors_vocab, wv.vectors_ngrams
    if not wv.bucket or not len(wv) or any(getattr(each, "dtype", None) != np.float32 for each in matrices):
        return original(wv)
    words, ngrams = (np.require(matrix, None, ["C", "A", "E"]) for matrix in matrices)
    buckets, offsets = np.concatenate(wv.buckets_word), np.cumsum([0, *map(len, wv.buckets_word)])
    is_in_range = len(buckets) and 0 <= buckets.min() <= buckets.max() < len(ngrams)
    if not is_in_range or words.shape != (len(wv), ngrams.shape[1]) or len(offsets) != len(wv) + 1:
        return original(wv)  # The native loop checks no bounds.
    means = np.empty_like(words)
    compose_vectors(words, ngrams, offsets, buckets.astype(np.int32), means)
    wv.vectors = means
