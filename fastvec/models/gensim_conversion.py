"""A predictive model's state from the attributes of gensim's model, and the reverse."""

import copy
from typing import Any

import numpy as np

from fastvec.data.vocabulary import Vocabulary
from fastvec.io.migrations import State
from fastvec.models.config import Word2VecConfig
from fastvec.models.problems import validate_tree_size
from fastvec.models.weights import ModelWeights
from fastvec.training.history import TrainingHistory
from fastvec.training.huffman import build_tree_from_paths, get_tree_paths

# What gensim's models hold under the same names.
SHARED_OPTIONS = (
    "vector_size", "window", "shrink_windows", "min_count", "max_vocab_size", "max_final_vocab", "null_word",
    "sorted_vocab", "alpha", "min_alpha", "epochs", "sample", "seed", "workers", "batch_words", "sg", "hs",
    "negative", "ns_exponent", "cbow_mean", "compute_loss", "comment", "dbow_words", "dm_concat",
    "dm_tag_count",
)  # fmt: skip
SHARED_HISTORY = (
    "corpus_count", "corpus_total_words", "effective_min_count", "train_count", "total_train_time",
    "running_training_loss", "min_alpha_yet_reached", "lifecycle_events",
)  # fmt: skip
WEIGHT_NAMES = {"wv": "wv", "dv": "dv", "syn1neg": "outputs", "syn1": "nodes"}


def convert_gensim_attributes(attributes: State) -> State:
    provided = {name: value for name, value in attributes.items() if value is not None}
    config = {name: provided[name] for name in SHARED_OPTIONS if name in provided}
    config |= {name: int(bool(config[name])) for name in ("sg", "hs", "cbow_mean") if name in config}
    config["workers"] = config["workers"] if config["workers"] > 0 else -1
    weights = {name: provided.get(gensim_name) for gensim_name, name in WEIGHT_NAMES.items()}
    expandos = provided["wv"].expandos
    expandos.pop("sample_int", None)
    codes, points = expandos.pop("code", None), expandos.pop("point", None)
    if codes is not None:  # Keys that were added after the tree was built have no path.
        word_count = sum(isinstance(code, np.ndarray) for code in codes)
        weights["tree"] = build_tree_from_paths(codes[:word_count], points[:word_count])
    history = {name: provided[name] for name in SHARED_HISTORY if name in provided}
    raw_vocabulary = Vocabulary.from_counts(provided["raw_vocab"]) if provided.get("raw_vocab") else None
    return {"config": config, "weights": weights, "history": history, "raw_vocabulary": raw_vocabulary}


def build_gensim_model(config: Word2VecConfig, weights: ModelWeights, history: TrainingHistory) -> Any:
    import gensim.models

    if config.loss == "softmax":
        raise ValueError('gensim has no loss="softmax"; use model.wv.to_gensim()')
    if config.hs:
        validate_tree_size(weights)
    model = getattr(gensim.models, config.model_type)()
    attributes = {name: getattr(config, name) for name in SHARED_OPTIONS if hasattr(model, name)}
    attributes |= {name: getattr(history, name) for name in SHARED_HISTORY}
    matrices = {"syn1neg": weights.outputs, "syn1": weights.nodes}
    attributes |= {name: matrix for name, matrix in matrices.items() if matrix is not None}
    vars(model).update(copy.deepcopy(attributes), layer1_size=config.vector_size)
    for name, vectors in (("wv", weights.wv), ("dv", weights.dv)):
        if vectors is not None:
            setattr(model, name, vectors.to_gensim())
            vars(getattr(model, name)).setdefault("vectors_lockf", np.ones(1, np.float32))
    if len(weights.wv):
        keep_probabilities = weights.get_sampling_tables(config).keep_probabilities
        model.wv.expandos["sample_int"] = (keep_probabilities * (2**32 - 1)).astype(np.uint32)
        model.make_cum_table()
    if weights.tree is not None:
        for name, arrays in zip(("code", "point"), get_tree_paths(weights.tree), strict=True):
            model.wv.expandos[name] = np.fromiter(arrays, object, len(arrays))
    return model
