"""Converts the state that earlier versions saved to the current format."""

import json
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from fastvec._native.text.ngrams import index_buckets
from fastvec._utils.imports import CLASS_IMPORTERS

# Values come from files, so each `from_state_dict` validates them.
State: TypeAlias = dict[str, Any]
Migration: TypeAlias = Callable[[State], State]

FORMAT_VERSION, CHECKPOINT_VERSION = 3, "3"
# A pickle without a version holds the instance's attributes.
ATTRIBUTES_VERSION = 0

# Modules that no longer exist, but that pickles name: {old module: {old name: "module" or "module:name"}}.
MOVED_NAMES: dict[str, dict[str, str]] = {
    "fastvec.data.collocations": {"PhraseCounts": "fastvec.phrases.counting"},
    "fastvec.evaluate.gensim_api": {"Correlation": "fastvec.vectors.gensim_evaluation"},
    "fastvec.models.brown": {"BrownCorpus": "fastvec.data.brown"},
    "fastvec.models.documents": dict.fromkeys(
        ["TaggedBrownCorpus", "TaggedDocument", "TaggedLineDocument"], "fastvec.data.documents"
    ),
    "fastvec.models.subword_vectors": {"FastTextKeyedVectors": "fastvec.models.keyedvectors"},
    "fastvec.models.phrase_joiner": {"PhrasedSentences": "fastvec.phrases.joining"},
    "fastvec.models.phrase_scores": {
        "npmi_scorer": "fastvec.phrases.scoring",
        "original_scorer": "fastvec.phrases.scoring",
        "scorer_left_behind": "fastvec.phrases.scoring:raise_missing_scorer",
    },
    "fastvec.models.watched": {"WatchedDict": "fastvec._utils.observed_dict:ObservedDict"},
    "fastvec.training.rounds": {"Pace": "fastvec.distributed.rounds"},
}

# By class name and source version. Each returns the state of the next version.
_MIGRATIONS: dict[tuple[str, int], Migration] = {}


def register_migration(version: int, *class_names: str) -> Callable[[Migration], Migration]:
    def register(migration: Migration) -> Migration:
        _MIGRATIONS.update({(name, version): migration for name in class_names})
        return migration

    return register


def migrate_state(class_name: str, state: State, version: int) -> State:
    """The current state of `class_name`. Nested objects are already instances of the current classes."""
    if version > FORMAT_VERSION:
        raise ValueError(f"it has format version {version}; upgrade fastvec to read it")
    for source_version in range(version, FORMAT_VERSION):
        if migration := _MIGRATIONS.get((class_name, source_version)):
            state = migration(state)
    return state


def _pop_fields(state: State, names: str) -> State:
    """Removes and returns those of the space-separated `names` that `state` has."""
    return {name: state.pop(name) for name in names.split() if name in state}


def _register_attributes(class_name: str, names: str) -> None:
    """For a class whose version-1 state has these attributes under their own names."""
    register_migration(ATTRIBUTES_VERSION, class_name)(partial(_pop_fields, names=names))


# Corpora and phrases.

V1_PHRASE_OPTIONS = "min_count threshold delimiter connector_words scoring workers "
_register_attributes("Corpus", "ids offsets vocabulary names")
_register_attributes("Vocabulary", "text starts counts")


@register_migration(0, "Phrases")
def _migrate_phrases_attributes(attributes: State) -> State:
    _pop_fields(attributes, "_frozen _tokens_joined")
    state = _pop_fields(attributes, V1_PHRASE_OPTIONS + "max_vocab_size progress_per corpus_word_count")
    return state | {"vocab": attributes.pop("vocab").counter.get_view()}


@register_migration(0, "FrozenPhrases")
def _migrate_frozen_phrases_attributes(attributes: State) -> State:
    attributes.pop("_tokens_joined", None)
    readings = attributes.pop("_readings").items()
    rows = [[phrase, *words, score] for phrase, scores in readings for words, score in scores.items()]
    return _pop_fields(attributes, V1_PHRASE_OPTIONS + "phrasegrams") | {"readings": rows}


@register_migration(1, "FrozenPhrases")
def _rename_phrase_readings(state: State) -> State:
    return state | {"segmentations": state["readings"]}


# KeyedVectors.

KEYED_VECTORS_CLASSES = ("KeyedVectors", "FastTextKeyedVectors", "SparseKeyedVectors")
LOCK_ATTRIBUTES = "vectors_lockf vectors_vocab_lockf vectors_ngrams_lockf "
SUBWORD_ATTRIBUTES = "min_n max_n bucket vectors_vocab vectors_ngrams"


@register_migration(0, *KEYED_VECTORS_CLASSES)
def _migrate_keyed_vectors_attributes(attributes: State) -> State:
    _pop_fields(attributes, "norms _scale _spare _integer_check _buckets_word vector_size next_index")
    vectors = attributes.pop("_vectors")
    if hasattr(vectors, "tocsr"):
        vectors = {name: getattr(vectors.tocsr(), name) for name in ("data", "indices", "indptr", "shape")}
    subword_names = SUBWORD_ATTRIBUTES if "vectors_vocab" in attributes else ""
    return {
        "keys": attributes.pop("index_to_key"),
        "key_to_index": attributes.pop("key_to_index"),
        "vectors": vectors,
        "expandos": attributes.pop("expandos"),
        "attributes": _pop_fields(attributes, LOCK_ATTRIBUTES + subword_names),
    }


@register_migration(1, *KEYED_VECTORS_CLASSES)
def _extract_keyed_vectors_fields(state: State) -> State:
    """Version 1 stored the lock factors and the subword fields among the user's attributes."""
    attributes = dict(state["attributes"])
    subword_fields = _pop_fields(attributes, SUBWORD_ATTRIBUTES if "vectors_vocab" in attributes else "")
    locks = _pop_fields(attributes, LOCK_ATTRIBUTES)
    return state | subword_fields | {"locks": locks, "attributes": attributes}


# Count models, TfidfVectorizer, SkipThought and TextPooler.

V1_COUNT_OPTIONS = "window min_count max_final_vocab sample alpha seed workers memory "
V1_GLOVE_OPTIONS = V1_COUNT_OPTIONS + "vector_size epochs x_max exponent "
V1_PPMI_OPTIONS = V1_COUNT_OPTIONS + "window_weighting add_k shift "
V1_SVD_OPTIONS = V1_PPMI_OPTIONS + "vector_size weighting power scheme "
V1_TFIDF_OPTIONS = """strip_accents lowercase preprocessor tokenizer analyzer stop_words token_pattern
ngram_range max_df min_df max_features vocabulary binary dtype norm use_idf smooth_idf sublinear_tf scheme
workers"""

_register_attributes("GloVe", V1_GLOVE_OPTIONS + "wv epoch_losses _parameters")
_register_attributes("PPMI", V1_PPMI_OPTIONS + "wv")
_register_attributes("SVD", V1_SVD_OPTIONS + "wv singular_values dv idf _terms")


@register_migration(1, "PPMI", "SVD")
def _migrate_ppmi_or_svd_state(state: State) -> State:
    return {"options": _pop_fields(state, V1_SVD_OPTIONS), "term_basis": state.pop("_terms", None), **state}


@register_migration(1, "GloVe")
def _migrate_glove_state(state: State) -> State:
    """Version 1 stored the kernel's padded array, and in `wv` the row of each key in that array."""
    packed, rows = state.pop("_parameters"), state["wv"].expandos.pop("parameter_row", None)
    if rows is not None and len(rows) == packed.shape[1] and (rows[1:] < rows[:-1]).any():
        packed = packed[:, rows]
    weights: State = {}
    sums = packed[:, :, packed.shape[2] // 2 :]
    for side, name in enumerate(("word", "context")):
        vector = side, slice(None), slice(2, state["vector_size"] + 2)
        weights |= {f"{name}_vectors": packed[vector], f"{name}_biases": packed[side, :, side]}
        weights |= {f"{name}_vector_adagrad": sums[vector], f"{name}_bias_adagrad": sums[side, :, side]}
    return {"options": _pop_fields(state, V1_GLOVE_OPTIONS), "weights": weights, **state}


@register_migration(0, "TfidfVectorizer")
def _migrate_tfidf_attributes(attributes: State) -> State:
    """`vocabulary_` and `idf_` are public and assignable, so they are set like the user's attributes."""
    return {"options": _pop_fields(attributes, V1_TFIDF_OPTIONS)}


@register_migration(0, "SkipThought")
def _migrate_skip_thought_attributes(attributes: State) -> State:
    options = _pop_fields(attributes, "vector_size epochs alpha batch_size workers seed")
    return {"options": options, **_pop_fields(attributes, "wv gru_weights losses")}


@register_migration(0, "TextPooler")
def _migrate_pooler_attributes(attributes: State) -> State:
    names = "weighting tokenize pre_normalize post_normalize smoothing components workers"
    state, weights = {"options": _pop_fields(attributes, names)}, attributes.pop("weights")
    if state["options"]["tokenize"] == "words":
        state["options"]["tokenize"] = "words-v1"
    state |= _pop_fields(attributes, "wv unseen_weight common_directions")
    keys = None if weights is None else list(weights)
    return state | {"keys": keys, "weights": np.fromiter((weights or {}).values(), float)}


# Word2Vec, FastText and Doc2Vec.

PREDICTIVE_MODELS = ("Word2Vec", "FastText", "Doc2Vec")
V1_OPTIONS = """vector_size alpha window min_count max_vocab_size sample seed workers min_alpha sg hs negative
ns_exponent cbow_mean epochs null_word sorted_vocab batch_words compute_loss comment max_final_vocab
shrink_windows exact loss vectors weight_decay preset dbow_words dm_concat dm_tag_count """
V1_HISTORY = """corpus_count corpus_total_words effective_min_count train_count total_train_time
running_training_loss min_alpha_yet_reached epoch_losses lifecycle_events """
V1_WEIGHTS = {"wv": "wv", "dv": "dv", "syn1neg": "outputs", "syn1": "nodes", "_tree": "tree"}
V1_FIELDS = {"_scanned": "raw_vocabulary", "_scanned_tags": "tag_counts", "_table_domain": "cum_table_domain"}
V1_OTHER_ATTRIBUTES = "_reading _open_to_preset _unfinished_start _first_sum trim_rule hashfxn "
V1_MODEL_ATTRIBUTES = V1_OPTIONS + V1_HISTORY + V1_OTHER_ATTRIBUTES + " ".join(V1_WEIGHTS | V1_FIELDS)
register_migration(0, *PREDICTIVE_MODELS)(partial(_pop_fields, names=V1_MODEL_ATTRIBUTES))


@register_migration(1, *PREDICTIVE_MODELS)
def _group_model_attributes(attributes: State) -> State:
    known = _pop_fields(attributes, V1_MODEL_ATTRIBUTES)
    config = _pop_fields(known, V1_OPTIONS) | dict(known.get("_reading", {}))
    if config.get("tokenize") == "words":
        config["tokenize"] = "words-v1"
    if config.get("tokenize", "whitespace") != "whitespace":  # The default was also recorded for token lists.
        known["wv"].text_options = CLASS_IMPORTERS["TextOptions"]()(config["tokenize"])
    return {new: known[old] for old, new in V1_FIELDS.items() if old in known} | {
        "config": config | {"default_options": known.get("_open_to_preset", ())},
        "weights": {new: known.get(old) for old, new in V1_WEIGHTS.items()},
        "history": _pop_fields(known, V1_HISTORY)
        | {"interrupted_run_digest": known.get("_unfinished_start")},
        "attributes": attributes,
    }


# Checkpoints.

V2_PACE_FIELDS = ("rounds", "growth", "joining_tokens", "least_tokens", "most_replicas", "opening_tokens")
V2_IDENTITY_FIELDS = {
    "the corpus": "corpus",
    "the vocabulary": "vocabulary",
    "the documents' tags": "tags",
    "the locked rows": "locks",
    "the number of earlier calls of train": "train_count",
}


def migrate_checkpoint(metadata: Mapping[str, str], arrays: dict[str, np.ndarray]) -> State:
    """The current state of a checkpoint. Renames the entries of `arrays` in place."""
    if metadata["version"] == CHECKPOINT_VERSION:
        return json.loads(metadata["state"])
    if metadata["version"] not in ("1", "2"):
        raise ValueError(f"it is a checkpoint of version {metadata['version']}; upgrade fastvec to resume it")
    old_identity, progress = json.loads(metadata["identity"]), json.loads(metadata["progress"])
    identity = {"weight_decay": 0.0} | {
        V2_IDENTITY_FIELDS.get(name, name): value
        for name, value in old_identity.items()
        if value is not None and name not in ("the kernel's plan", "the pace", "the starting vectors")
    }
    choices: State = {}
    is_stored = {
        "inputs": True,
        "subwords": identity.get("bucket"),
        "documents": "dbow_words" in identity,
        "outputs": identity["negative"] or identity["loss"] == "softmax",
        "nodes": identity["hs"],
        "chunk_losses": "the pace" not in old_identity,
    }
    for index, name in enumerate(filter(is_stored.get, is_stored)):
        arrays[name] = arrays.pop(str(index))
    if pace := old_identity.get("the pace"):
        # In version 1 the opening round had half of joining_tokens.
        pace = dict(zip(V2_PACE_FIELDS, [*pace, max(1, pace[2] // 2)], strict=False))
        identity["pace"] = choices["pace"] = pace
        arrays["chunk_losses"], losses = np.empty(0), progress["losses"] if identity["compute_loss"] else []
        history = {"epoch_losses": losses, "running_training_loss": sum(losses)}
        history["total_train_time"] = progress["seconds"]
        metrics = {name: progress[name] for name in ("kernel_seconds", "sent_bytes", "merged_bytes")}
        position = {"step": progress["rounds"], "metrics": metrics}
    else:
        choices["chunk_size"], history = old_identity["the kernel's plan"][0], progress
        position = {"step": progress.pop("epoch"), "is_finished": progress.pop("finished")}
        if position["is_finished"] and identity["vectors"] == "sum":  # It holds W + C.
            arrays["inputs"] = arrays["inputs"] - arrays["outputs"]
    state = {"identity": identity, "choices": choices, "history": history, "position": position}
    return state | {"unchecked": ("initial_weights",)}  # Later versions initialize the weights differently.


def migrate_checkpoint_subwords(
    matrices: dict[str, np.ndarray], buckets: np.ndarray, bucket_count: int
) -> tuple[str, ...]:
    """Orders the n-gram rows by first use in `buckets`. Returns the identity fields that this changes."""
    if "subwords" not in matrices:
        return ()
    rows, matrix = index_buckets(buckets)[0], matrices.pop("subwords")
    if len(matrix) == len(rows):  # Replicas stored only the used buckets, in ascending order.
        matrices["ngrams"] = matrix[rows.argsort().argsort()]
    elif len(matrix) == bucket_count:
        matrices["ngrams"] = matrix[rows]
    return ("locks", "initial_weights")


def migrate_checkpoint_documents(
    matrices: dict[str, np.ndarray], tags: Sequence[Hashable]
) -> tuple[str, ...]:
    """Up to version 2, gaps between integer tags had rows. Returns the identity fields that this changes."""
    indices = {tag for tag in tags if type(tag) is int and tag >= 0}
    other_rows = range(end := max(indices, default=-1) + 1, end + len(tags) - len(indices))
    if end == len(indices) or len(matrices.get("documents", ())) != other_rows.stop:
        return ()
    next_rows = iter(other_rows)
    rows = [tag if tag in indices else next(next_rows) for tag in tags]
    matrices["documents"] = matrices["documents"][rows]
    return ("tags",)
