"""The replacements of gensim's methods that select words, and build the tables of their counts."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

import numpy as np
from gensim.models import KeyedVectors, Word2Vec
from gensim.models.fasttext import FastTextKeyedVectors

from fastvec._native.kernel.sampling_tables import build_huffman_tree
from fastvec.data.sampling import compute_keep_probabilities
from fastvec.data.vocabulary import Vocabulary
from fastvec.io.migrations import State
from fastvec.models.config import Word2VecConfig
from fastvec.models.vocabulary import select_words
from fastvec.training.huffman import get_tree_paths
from fastvec.utils import TrimRule


def prepare_vocab(
    original: Callable,
    model: Word2Vec,
    /,
    update: bool = False,
    keep_raw_vocab: bool = False,
    trim_rule: TrimRule | None = None,
    min_count: float | None = None,
    sample: float | None = None,
    dry_run: bool = False,
) -> dict[str, int]:
    """Selects a new vocabulary by its counts. gensim's loop, which takes a second, serves all other calls."""
    call_original = partial(original, model, update, keep_raw_vocab, trim_rule, min_count, sample, dry_run)
    wv, keys, counts = model.wv, list(model.raw_vocab or ()), np.array(list((model.raw_vocab or {}).values()))
    is_new = type(wv) in (KeyedVectors, FastTextKeyedVectors) and not len(wv) and not wv.expandos
    if update or dry_run or trim_rule or model.null_word or not is_new or counts.dtype != np.int64:
        return call_original()
    options: State = {"min_count": min_count or model.min_count, "sample": sample or model.sample}
    try:
        config = Word2VecConfig(max_final_vocab=model.max_final_vocab, sorted_vocab=0, **options).validated
        selection = select_words(Vocabulary(np.empty(0), np.empty(0), counts), config, None, False)
    except (TypeError, ValueError):
        return call_original()

    threshold = selection.effective_min_count
    vars(model).update(options, effective_min_count=max(threshold, 1) if model.max_final_vocab else threshold)
    wv.index_to_key, counts = [keys[index] for index in selection.ids.tolist()], counts[selection.ids]
    wv.key_to_index = dict(zip(wv.index_to_key, range(len(counts)), strict=True))
    thresholds = compute_keep_probabilities(counts, config.sample) * (2**32 - 1)
    wv.expandos.update(count=counts, sample_int=thresholds.astype(np.uint32))
    if not keep_raw_vocab:
        model.raw_vocab = defaultdict(int)
    if model.sorted_vocab:
        wv.sort_by_descending_frequency()
    if model.hs:
        model.create_binary_tree()
    if model.negative:
        model.make_cum_table()
    model.add_lifecycle_event("prepare_vocab", msg=f"kept {len(wv)} of {len(keys)} distinct words")
    return selection.report


def get_counts(model: Word2Vec) -> np.ndarray | None:
    """None unless there are at least two words, and each has a positive count."""
    counts = np.asarray(model.wv.expandos.get("count"))
    return counts if len(model.wv) > 1 and counts.shape == (len(model.wv),) and counts.min() > 0 else None


def make_cum_table(original: Callable, model: Word2Vec, /, domain: int = 2**31 - 1) -> None:
    if (counts := get_counts(model)) is None:
        return original(model, domain)
    cumulative = np.cumsum(counts ** float(model.ns_exponent))
    model.cum_table = np.round(cumulative / cumulative[-1] * domain).astype(np.uint32)


def create_binary_tree(original: Callable, model: Word2Vec, /) -> None:
    if (counts := get_counts(model)) is None:
        return original(model)
    for name, arrays in zip(("code", "point"), get_tree_paths(build_huffman_tree(counts)), strict=True):
        model.wv.expandos[name] = np.fromiter(arrays, object, len(arrays))
