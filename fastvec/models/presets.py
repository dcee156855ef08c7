"""Options that are chosen from the data: see docs/training.md and docs/benchmarks/presets.md."""

import logging
from typing import NamedTuple, Protocol

import numpy as np

from fastvec.io.migrations import State
from fastvec.models.config import Word2VecConfig
from fastvec.models.weights import ModelWeights

logger = logging.getLogger("fastvec")


class PresetOptions(Protocol):
    """A `Word2VecConfig`, or a count model, which holds its own options."""

    @property
    def preset(self) -> str | None: ...

    @property
    def default_options(self) -> frozenset[str]: ...


class Tuning(NamedTuple):
    """Options for a long-tailed corpus of TUNING_TOKEN_COUNT tokens."""

    epochs: float
    min_epochs: int
    max_epochs: int
    sample: float
    min_sample_count: int  # Subsampling keeps every token of a word up to this count.
    alpha: float
    window: int
    max_window: int
    negative: int
    ns_exponent: float
    weight_decay: float


TUNING_TOKEN_COUNT = 16e6
TUNINGS = {  # by model, preset and sg
    ("Word2Vec", "best", 0): Tuning(15, 3, 25, 1e-4, 500, 0.08, 5, 5, 7, 0.4, 3.0),
    ("Word2Vec", "best", 1): Tuning(16, 3, 20, 1e-4, 500, 0.03, 5, 5, 5, 0.5, 4.0),
    ("Word2Vec", "fast", 0): Tuning(3, 2, 6, 3e-5, 300, 0.1, 5, 5, 3, 0.5, 3.0),
    ("Word2Vec", "fast", 1): Tuning(3, 2, 5, 1e-4, 500, 0.07, 5, 5, 5, 0.5, 2.0),
    ("FastText", "best", 0): Tuning(9, 5, 20, 1e-4, 100, 0.1, 5, 10, 5, 0.5, 1.0),
    ("FastText", "best", 1): Tuning(9, 5, 20, 1e-4, 100, 0.05, 4, 8, 5, 0.5, 2.5),
}
# By sg. A document is seen once an epoch in any corpus, so these do not depend on its size.
DOC2VEC_OPTIONS: tuple[State, State] = (
    {"epochs": 20, "alpha": 0.035, "window": 10, "ns_exponent": 0.4, "weight_decay": 6.0},
    {"epochs": 20, "alpha": 0.035, "window": 10, "ns_exponent": 0.5, "weight_decay": 4.0, "dbow_words": 1},
)
# A Tuning applies fully if a tenth of the words have at most RARE_COUNT occurrences. From
# SATURATED_COUNTS[sg] on, the plain defaults fit every word, and more training only memorizes pairs.
RARE_COUNT, SATURATED_COUNTS = 5, (70, 40)
# Word2Vec's, by sg, at DECAY_TAIL_WEIGHTS. Frequent words need a stronger prior against memorization, except
# in CBOW at word2vec's defaults, which underfits.
DECAY_TAIL_WEIGHTS, WEIGHT_DECAYS = (0, 0.3), ((0, 20), (20, 20))
# By sg. Skip-gram's objective is symmetric in W and C, so they correlate more on any data.
MIN_SUM_CORRELATIONS, CORRELATION_ROW_COUNT = (0.4, 0.65), 10_000
# Options that are not interpolated apply up to this tail count. A wide window applies up to
# WIDE_WINDOW_COUNT, which text meets, since it blurs the neighbourhoods of random walks.
LONG_TAIL_COUNT, WIDE_WINDOW_COUNT = 20, 2


def _compute_tail_count(counts: np.ndarray) -> int:
    """The 10th percentile of `counts`, which include the words below `min_count`."""
    return int(np.sort(counts[counts > 0])[np.count_nonzero(counts) // 10])


def _choose_word_options(config: Word2VecConfig, counts: np.ndarray) -> State:
    assert config.preset
    sg, token_count, tail_count = int(config.sg), counts.sum(), _compute_tail_count(counts)
    tuning = TUNINGS[config.model_type, config.preset, sg]
    tail_weight = np.interp(np.log(tail_count), np.log([RARE_COUNT, SATURATED_COUNTS[sg]]), [1, 0])

    def interpolate_option(name: str, tuned: float) -> float:
        saturated = getattr(Word2VecConfig, name)
        return float(f"{saturated * (tuned / saturated) ** tail_weight:.2g}")

    # A smaller corpus needs more epochs, a wider window and less subsampling.
    scale = (TUNING_TOKEN_COUNT / token_count) ** 0.3
    epochs = np.clip(tuning.epochs * scale, tuning.min_epochs, tuning.max_epochs)
    window = np.clip(tuning.window * scale, tuning.window, tuning.max_window)
    sample = np.clip(tuning.min_sample_count / token_count, tuning.sample, Word2VecConfig.sample)
    decays = WEIGHT_DECAYS[sg] if config.model_type == "Word2Vec" else (0, tuning.weight_decay)
    weight_decay = np.interp(tail_weight, [*DECAY_TAIL_WEIGHTS, 1], [*decays, tuning.weight_decay])
    return {
        "epochs": round(interpolate_option("epochs", epochs)),
        "sample": interpolate_option("sample", sample),
        "alpha": interpolate_option("alpha", tuning.alpha),
        "window": round(window) if tail_count <= WIDE_WINDOW_COUNT else Word2VecConfig.window,
        "negative": round(interpolate_option("negative", tuning.negative)),
        "ns_exponent": interpolate_option("ns_exponent", tuning.ns_exponent),
        "weight_decay": round(float(weight_decay), 1),
        "vectors": "sum" if config.uses_outputs else "input",
    }


def resolve_preset(config: Word2VecConfig, counts: np.ndarray) -> Word2VecConfig:
    """A copy of `config` with the preset's values for the options that the user has not set."""
    if not config.preset or not counts.any():
        return config
    is_long_tailed = _compute_tail_count(counts) <= LONG_TAIL_COUNT
    if config.model_type == "Doc2Vec":
        config = config.apply_preset_options({"sg": 1})
        is_tuned = config.sg or is_long_tailed  # Without rare words, PV-DM's tags would overfit.
        return config.apply_preset_options(DOC2VEC_OPTIONS[int(config.sg)] if is_tuned else {})
    config = config.apply_preset_options({"sg": int(is_long_tailed)})
    return config.apply_preset_options(_choose_word_options(config, counts))


def apply_count_preset(
    model: PresetOptions, tuned_options: State, max_tail_count: int, counts: np.ndarray
) -> None:
    """Gives GloVe or SVD those of `tuned_options` that the user has not set, up to `max_tail_count`."""
    if not model.preset or not counts.any():
        return
    if _compute_tail_count(counts) <= max_tail_count:
        options = tuned_options | {"sample": float(f"{max(1e-4, 100 / counts.sum()):.2g}")}
        vars(model).update({name: options[name] for name in model.default_options})
    logger.info(describe_choices(model))


def describe_choices(options: PresetOptions) -> str:
    choices = {name: getattr(options, name) for name in options.default_options}
    if "sg" in choices and getattr(options, "model_type", None) == "Doc2Vec":
        choices["dm"] = 1 - choices.pop("sg")
    text = ", ".join(f"{name}={choices[name]!r}" for name in sorted(choices))
    return f"preset {options.preset!r} chose {text or 'no option'}"


def compute_correlation(weights: ModelWeights) -> float:
    """The correlation of W and C over the most frequent words, where `wv` is W + C."""
    assert weights.outputs is not None
    rows = np.argsort(-weights.get_counts(), kind="stable")[:CORRELATION_ROW_COUNT]
    outputs = weights.outputs[rows]
    inputs, outputs = (
        matrix - matrix.mean(axis=0) for matrix in (weights.wv.vectors[rows] - outputs, outputs)
    )
    return float((inputs * outputs).sum() / (np.sqrt((inputs**2).sum()) * np.sqrt((outputs**2).sum()) or 1))


def select_vectors(config: Word2VecConfig, weights: ModelWeights) -> Word2VecConfig:
    """After the first training, replaces the preset's W + C with W unless W and C are correlated.

    Where similar words co-occur, C is a second estimate of W, and the sum has less noise. Where they
    do not, as with the states of a process, C opposes W, and the sum cancels what they have learned.
    """
    is_undecided = config.preset and config.vectors == "sum" and "vectors" in config.default_options
    if is_undecided and np.all(np.equal(getattr(weights.wv, "vectors_lockf", 1), 1)):
        correlation = compute_correlation(weights)
        if correlation < MIN_SUM_CORRELATIONS[bool(config.sg)]:
            weights.subtract_outputs()
            config = config.apply_preset_options({"vectors": "input"})
        logger.info("W and C have correlation %.2f: preset keeps vectors=%r", correlation, config.vectors)
    return config
