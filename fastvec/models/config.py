"""The options of Word2Vec, FastText and Doc2Vec."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Generic, Literal, Self, TypeVar

import numpy as np

from fastvec._utils.threads import resolve_workers
from fastvec._utils.validation import ParameterError, validate_choice, validate_float, validate_int
from fastvec.data.reading import Tokenize
from fastvec.io.migrations import State

Value = TypeVar("Value")
ModelType = Literal["Word2Vec", "FastText", "Doc2Vec"]

MAX_VECTOR_SIZE, MAX_NEGATIVE, MAX_WINDOW, MAX_BATCH_WORDS = 100_000, 10_000, 2**62, 2**30
FLAGS = ("sg", "hs", "cbow_mean", "sorted_vocab", "shrink_windows", "exact", "dbow_words")
WORD2VEC_ONLY_OPTIONS = ("loss", "vectors")


class _Default:
    """Marks a parameter's default value, which a preset may replace, unlike an equal value that is passed."""

    value: object


def mark_default(value: Value) -> Value:
    return type("Default", (_Default, type(value)), {"value": value})(value)


def unmark_defaults(options: Mapping[str, object]) -> State:
    return {name: value.value if isinstance(value, _Default) else value for name, value in options.items()}


def find_default_options(options: Mapping[str, object]) -> frozenset[str]:
    return frozenset(name for name, value in options.items() if isinstance(value, _Default))


@dataclass(frozen=True)
class Word2VecConfig:
    """`Word2Vec` documents the options. They are validated on use, so that none can block loading."""

    model_type: ModelType = "Word2Vec"
    # The options that the user has neither passed nor assigned.
    default_options: frozenset[str] = frozenset()

    vector_size: int = 100
    alpha: float = 0.025
    window: int = 5
    min_count: float = 5
    max_vocab_size: int | None = None
    sample: float = 1e-3
    seed: int = 1
    workers: int = -1
    min_alpha: float = 0.0001
    sg: int = 0
    hs: int = 0
    negative: int = 5
    ns_exponent: float = 0.75
    cbow_mean: int = 1
    epochs: int = 5
    null_word: int = 0
    sorted_vocab: int = 1
    batch_words: int = 10_000
    compute_loss: bool = False
    comment: str | None = None
    max_final_vocab: int | None = None
    shrink_windows: bool = True
    exact: bool = False
    loss: str = "sampled"
    vectors: str = "input"
    weight_decay: float = 0.0
    preset: str | None = None
    tokenize: Tokenize | None = "whitespace"  # None stands for a function that was not saved.
    encoding: str = "utf-8"
    errors: str = "strict"
    column: str | None = None
    format: str | None = None
    dbow_words: int = 0
    dm_concat: int = 0
    dm_tag_count: int = 1

    @property
    def uses_outputs(self) -> bool:
        return self.negative > 0 or self.loss == "softmax"

    @property
    def trains_words(self) -> bool:
        """False for PV-DBOW alone."""
        return self.model_type != "Doc2Vec" or not self.sg or bool(self.dbow_words and self.window)

    @property
    def reading_options(self) -> State:
        return {name: getattr(self, name) for name in ("tokenize", "encoding", "errors", "column", "format")}

    def set_options(self, options: State) -> Self:
        """A copy with options that the user has set."""
        return replace(self, default_options=self.default_options.difference(options), **options)

    def override_options(self, **options: float | str | None) -> Self:
        """A copy with the options of one call; None keeps the model's value."""
        provided = {name: value for name, value in options.items() if value is not None}
        return self.set_options(provided) if provided else self

    def apply_preset_options(self, options: State) -> Self:
        """A copy with those of `options` that the user has left to the preset."""
        names = self.default_options.intersection(options) if self.preset else ()
        return replace(self, **{name: options[name] for name in names})

    @cached_property
    def validated(self) -> Self:
        """A copy with normalized values. Raises ParameterError for an invalid option."""
        for name in FLAGS:
            validate_choice(name, getattr(self, name), (0, 1))
        validate_float("min_count", self.min_count)
        limits: State = {
            name: validate_int(name, getattr(self, name))
            for name in ("max_vocab_size", "max_final_vocab")
            if getattr(self, name) is not None
        }
        min_window = 0 if self.model_type == "Doc2Vec" and self.sg else 1
        presets = (None, "best", "fast") if self.model_type == "Word2Vec" else (None, "best")
        config = replace(
            self,
            vector_size=validate_int("vector_size", self.vector_size, 1, MAX_VECTOR_SIZE),
            window=validate_int("window", self.window, min_window, MAX_WINDOW),
            negative=validate_int("negative", self.negative, 0, MAX_NEGATIVE),
            epochs=validate_int("epochs", self.epochs),
            batch_words=validate_int("batch_words", self.batch_words, 1, MAX_BATCH_WORDS),
            workers=resolve_workers(self.workers),
            seed=validate_int("seed", np.random.randint(2**31) if self.seed is None else self.seed, 0),
            alpha=validate_float("alpha", self.alpha, 0),
            min_alpha=validate_float("min_alpha", self.min_alpha, 0),
            sample=validate_float("sample", 0 if self.sample is None else self.sample, 0),
            ns_exponent=validate_float("ns_exponent", self.ns_exponent),
            weight_decay=validate_float("weight_decay", self.weight_decay, 0),
            preset=validate_choice("preset", self.preset, presets),
            vectors=str(validate_choice("vectors", self.vectors, ("input", "sum"))),
            loss=validate_choice("loss", self.loss, ("sampled", "softmax")),
            **limits,
        )
        config._validate_combination()
        return config

    def _validate_combination(self) -> None:
        if self.loss == "softmax" and (self.hs or self.exact):
            raise ParameterError('loss="softmax" cannot be combined with hs or exact', "loss", "hs", "exact")
        if not self.hs and not self.uses_outputs:
            message = "negative=0 with hs=0 leaves no objective to train; set negative above 0, or hs=1"
            raise ParameterError(message, "negative", "hs")
        if self.vectors == "sum" and not self.uses_outputs:
            message = 'vectors="sum" adds the output vectors, and negative=0 trains none'
            raise ParameterError(message, "vectors", "negative")
        if self.dm_concat or self.dm_tag_count != 1:
            raise ParameterError("dm_concat=1 and dm_tag_count are not supported; use dm_mean=1 or dm=0")
        for name in () if self.model_type == "Word2Vec" else WORD2VEC_ONLY_OPTIONS:
            if (value := getattr(self, name)) != getattr(Word2VecConfig, name):
                raise ParameterError(f"{name}={value!r} is for Word2Vec, not {self.model_type}", name)

    def to_state_dict(self, include_code: bool = False) -> State:
        state = {name: getattr(self, name) for name in OPTION_NAMES}
        if callable(self.tokenize) and not include_code:
            state["tokenize"] = None
        return state | {"default_options": sorted(self.default_options)}

    @classmethod
    def from_state_dict(cls, model_type: ModelType, state: State) -> Self:
        options = {name: state[name] for name in OPTION_NAMES if name in state}
        return cls(model_type, frozenset(state.get("default_options", ())), **options)


OPTION_NAMES = tuple(field.name for field in fields(Word2VecConfig))[2:]


class Option(Generic[Value]):
    """A model attribute that reads and replaces the field of the same name in `model._config`."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, model: Any, owner: Any = None) -> Value:
        return getattr((owner if model is None else model)._config, self.name)

    def __set__(self, model: Any, value: Value) -> None:
        model._config = model._config.set_options({self.name: value})
