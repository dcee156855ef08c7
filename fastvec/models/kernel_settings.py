"""What each model asks of the kernel: its objective, its negative pool, and its initial weights."""

from dataclasses import replace

import numpy as np

from fastvec._utils.aligned_arrays import allocate_aligned
from fastvec.models.config import Word2VecConfig
from fastvec.training.problem import KernelConfig
from fastvec.vectors.initialization import prep_vectors

SMALL_VOCABULARY = 5_000
FULL_SCALE_COUNT = 20


def build_kernel_config(config: Word2VecConfig, vocabulary_size: int) -> KernelConfig:
    kernel_config = KernelConfig(
        skip_gram=bool(config.sg) and config.trains_words,
        bag_of_words=not config.sg,
        dbow=bool(config.sg) and config.model_type == "Doc2Vec",
        window=max(1, config.window),
        shrink_windows=bool(config.shrink_windows),
        negative=config.negative,
        cbow_mean=bool(config.cbow_mean),
        exact=bool(config.exact),
        compute_loss=bool(config.compute_loss),
    )
    if not config.trains_words:
        # In PV-DBOW one input meets all of a document's negatives, so reusing them would repeat its updates.
        return replace(kernel_config, pool_fraction=1 / 2, refresh_fraction=1)
    # The rows of a small vocabulary change too fast for a moving average.
    has_control_variate = not config.exact and vocabulary_size >= SMALL_VOCABULARY
    kernel_config = replace(kernel_config, control_variate=has_control_variate)
    if config.sg:
        # Half this pool is a fifth faster, and costs up to .01 of score.
        return replace(kernel_config, pool_fraction=1 / 2, refresh_fraction=1 / 4)
    if vocabulary_size < SMALL_VOCABULARY:
        # Shared negatives would blur its vectors, and new ones are in the cache.
        return replace(kernel_config, min_pool_size=4 * config.negative, refresh_fraction=1)
    if config.model_type == "FastText":
        # Its steps take adjacent centre words, whose correlated updates need a larger pool.
        return replace(kernel_config, min_pool_size=7, pool_fraction=3 / 5)
    return replace(kernel_config, min_pool_size=3, pool_fraction=3 / 5, refresh_fraction=2 / 3)


def _compute_row_scales(config: Word2VecConfig, counts: np.ndarray, multiplier: float) -> np.ndarray:
    """A column of factors on word2vec's initial vectors, for the same norm at any `vector_size`.

    A rare word has too few updates to overwrite a large initial vector, so its factor grows with its count.
    """
    scales = multiplier * config.vector_size**0.5 * np.minimum(1, counts / FULL_SCALE_COUNT)
    return np.maximum(1, scales).astype(np.float32)[:, None]


def get_input_scale(config: Word2VecConfig, counts: np.ndarray) -> np.ndarray | None:
    """Factors on word2vec's initial inputs, which skip-gram is slow to leave. That costs .005 of score."""
    is_plain_skip_gram = config.model_type == "Word2Vec" and config.sg and not config.hs
    if not is_plain_skip_gram or config.vectors != "input" or len(counts) < SMALL_VOCABULARY:
        return None
    return _compute_row_scales(config, counts, 0.8)


def create_output_weights(config: Word2VecConfig, counts: np.ndarray) -> np.ndarray:
    """From word2vec's zeros no gradient reaches the inputs at first, which costs CBOW .01 of score.

    In PV-DBOW only the tags move the outputs, once an epoch. A small vocabulary would keep a random
    initialization as noise.
    """
    shape = (len(counts), config.vector_size)
    if config.trains_words and (config.sg or len(counts) < SMALL_VOCABULARY):
        return allocate_aligned(shape)
    outputs = prep_vectors(shape, seed=config.seed + 2)
    outputs *= _compute_row_scales(config, counts, 1) if config.trains_words else config.vector_size**0.5
    return outputs
