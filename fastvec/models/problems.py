"""From a config, weights and a corpus to the problem that the kernel trains."""

import numpy as np

from fastvec.data.corpus import Corpus
from fastvec.data.documents import get_tags
from fastvec.models.config import Word2VecConfig
from fastvec.models.keyedvectors import FastTextKeyedVectors, KeyedVectors
from fastvec.models.summed_vectors import SummedVectors
from fastvec.models.tags import add_tags, count_tags, lookup_tag_rows
from fastvec.models.weights import ModelWeights
from fastvec.training.problem import (
    InputLayer,
    KernelConfig,
    TrainableMatrix,
    TrainingProblem,
    convert_to_trainable,
    get_lock_factors,
)


def _get_locks(vectors: KeyedVectors, name: str, row_count: int, frozen: bool) -> np.ndarray | None:
    name += "_lockf"
    return None if frozen else get_lock_factors(name, getattr(vectors, name, 1), row_count)


def _get_input_matrix(vectors: KeyedVectors, name: str, vector_size: int, frozen: bool) -> TrainableMatrix:
    """An attribute of `vectors`, which is replaced if it needs conversion, and its `_lockf` factors."""
    if vectors.quantization:
        raise ValueError("a model cannot compute with quantized vectors; assign it their dequantize()")
    shape = len(vectors), vector_size
    values = convert_to_trainable(name, getattr(vectors, name), shape, writable=not frozen)
    if values is not getattr(vectors, name):
        setattr(vectors, name, values)
    return TrainableMatrix(values, _get_locks(vectors, name, len(vectors), frozen))


def _get_subword_inputs(wv: FastTextKeyedVectors, words: TrainableMatrix, frozen: bool) -> InputLayer:
    """Buckets that have no row yet, such as those of added words, get a row of zeros."""
    (offsets, buckets), vector_size = wv.compute_ngram_rows(), words.values.shape[1]
    with wv._table.lock.mutex:
        table = wv._storage.get_ngram_table(vector_size)
        if (rows := table.lookup_rows(buckets)).min(initial=0) < 0:
            table = table.add_buckets(buckets[rows < 0])
            rows = table.lookup_rows(buckets)
        values = convert_to_trainable("vectors_ngrams", table.values, table.values.shape, writable=not frozen)
        wv._storage.set_ngrams(values, table.buckets)
    locks = _get_locks(wv, "vectors_ngrams", wv.bucket, frozen)
    if locks is not None and table.buckets is not None:
        locks = locks[table.buckets]
    return InputLayer(words, TrainableMatrix(values, locks), offsets, rows)


def has_replaced_ngrams(weights: ModelWeights, problem: TrainingProblem) -> bool:
    """Whether `vectors_ngrams` was expanded or assigned, as by another thread, since `build_problem`."""
    subwords, wv = problem.word_inputs.component_weights, weights.wv
    table = wv._storage.ngrams if isinstance(wv, FastTextKeyedVectors) else None
    return subwords is not None and table is not None and table.values is not subwords.values


def _get_word_inputs(config: Word2VecConfig, weights: ModelWeights, frozen: bool) -> InputLayer:
    if config.model_type != "FastText":
        return InputLayer(_get_input_matrix(weights.wv, "vectors", config.vector_size, frozen))
    if not isinstance(wv := weights.wv, FastTextKeyedVectors):
        raise ValueError(f"wv must be a FastTextKeyedVectors, not {type(wv).__name__}")
    words = _get_input_matrix(wv, "vectors_vocab", config.vector_size, frozen)
    return _get_subword_inputs(wv, words, frozen) if wv.bucket else InputLayer(words)


def _separate_inputs(weights: ModelWeights, vectors: TrainableMatrix, outputs: np.ndarray) -> TrainableMatrix:
    """W, where `vectors` is W + C."""
    if weights.summed is None or weights.summed.inputs.shape != vectors.values.shape:
        weights.summed = SummedVectors(vectors.values, outputs)
    else:
        weights.summed.apply_edits(vectors.values, outputs)
    weights.summed.lock_rows(vectors.values, vectors.lock_factors)
    return TrainableMatrix(weights.summed.inputs, vectors.lock_factors)


def get_document_inputs(config: Word2VecConfig, weights: ModelWeights, corpus: Corpus) -> InputLayer:
    """Tags that `build_vocab` has not seen get their vectors here, so that no document is skipped."""
    if (dv := weights.dv) is None:
        return InputLayer()
    tags = get_tags(corpus)
    rows = lookup_tag_rows(dv, tags.keys)
    if (rows < 0).any():
        add_tags(dv, count_tags(corpus), update_counts=False)
        weights.initialize_new_tags(config)
        rows = lookup_tag_rows(dv, tags.keys)
    matrix = _get_input_matrix(dv, "vectors", config.vector_size, frozen=False)
    return InputLayer(None, matrix, tags.offsets, rows[tags.ids])


def _is_tree_outdated(weights: ModelWeights) -> bool:
    """Whether keys were added to `wv`, or removed, since the Huffman tree was built."""
    tree = weights.tree
    return weights.nodes is not None and (tree is None or len(tree) != 2 * len(weights.wv) - 1)


def validate_tree_size(weights: ModelWeights) -> None:
    """For callers that do not train, since rebuilding the tree resets `syn1` to zero."""
    if _is_tree_outdated(weights):
        raise RuntimeError("the keys of wv have changed since syn1 was trained with hs=1; call train first")


def build_problem(
    config: Word2VecConfig,
    kernel_config: KernelConfig,
    weights: ModelWeights,
    corpus: Corpus,
    token_table: np.ndarray,
    document_inputs: InputLayer,
) -> TrainingProblem:
    """With vectors="sum", call this inside `weights.open_run`."""
    shape, frozen = (len(weights.wv), config.vector_size), kernel_config.frozen
    word_inputs = _get_word_inputs(config, weights, frozen)
    outputs = nodes = negative_table = None
    if kernel_config.negative > 0 or config.loss == "softmax":
        values = convert_to_trainable("syn1neg", weights.outputs, shape, writable=not frozen)
        weights.outputs, outputs = values, TrainableMatrix(values)
        negative_table = weights.get_sampling_tables(config, compare_counts=False).negative_table
        if config.vectors == "sum":
            assert word_inputs.item_weights is not None
            word_inputs = InputLayer(_separate_inputs(weights, word_inputs.item_weights, values))
    if config.hs:
        if frozen:
            validate_tree_size(weights)
        elif _is_tree_outdated(weights):
            weights.update_tree(config)
        weights.nodes = values = convert_to_trainable("syn1", weights.nodes, shape, writable=not frozen)
        nodes = TrainableMatrix(values)
    return TrainingProblem(
        vector_size=config.vector_size,
        vocabulary_size=len(weights.wv),
        config=kernel_config,
        ids=corpus.ids,
        offsets=corpus.offsets,
        token_table=token_table,
        word_inputs=word_inputs,
        document_inputs=document_inputs,
        output_weights=outputs,
        negative_table=negative_table,
        node_weights=nodes,
        tree=weights.tree,
    )
