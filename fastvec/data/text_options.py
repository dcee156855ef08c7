"""How strings became tokens. It is recorded on a corpus and on the vectors that are trained on it."""

import pickle
from dataclasses import dataclass
from typing import Any, NoReturn, Self

import numpy as np

from fastvec._native.text.word_table import WordTable, decode_keys
from fastvec._utils.validation import ParameterError
from fastvec.data.chunks import Chunk, to_bytes, tokenize_chunks
from fastvec.data.reading import Tokenize, validate_tokenize
from fastvec.io.migrations import State
from fastvec.io.serialization import Serializable, get_serialized_name


def _raise_missing_tokenizer(text: str) -> NoReturn:
    message = "the training text was tokenized by a function, which was not saved; set tokenize"
    raise ParameterError(message, "tokenize")


@dataclass(frozen=True)
class TextOptions(Serializable):
    """The steps that convert a string to tokens.

    Parameters
    ----------
    tokenize : str, callable or None, default "whitespace"
        The tokenizer, as for `Corpus`. None stands for a function that was not saved: `save` stores no
        function, and `pickle` stores no lambda or local function.
    phrases : tuple of FrozenPhrases, default ()
        The phrase models that are applied to the tokens, in order.

    Raises
    ------
    ValueError
        If `tokenize` is an unknown name.
    TypeError
        If an item of `phrases` is not a `FrozenPhrases`.
    """

    tokenize: Tokenize | None = "whitespace"
    phrases: tuple[Any, ...] = ()  # FrozenPhrases is defined in a higher layer.

    def __post_init__(self) -> None:
        if self.tokenize is not None:
            validate_tokenize(self.tokenize)
        if any(get_serialized_name(type(model)) != "FrozenPhrases" for model in self.phrases):
            raise TypeError("phrases must be a tuple of FrozenPhrases; see Phrases.freeze")

    def resolve_tokenizer(self) -> Tokenize:
        """Returns `tokenize`, or if it is None, a function that raises ValueError at the first string."""
        return _raise_missing_tokenizer if self.tokenize is None else self.tokenize

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def to_state_dict(self, include_code: bool = False) -> State:
        is_stored = isinstance(self.tokenize, str) or (include_code and _is_picklable(self.tokenize))
        return {"tokenize": self.tokenize if is_stored else None, "phrases": list(self.phrases)}

    @classmethod
    def from_state_dict(cls, state: State) -> Self:
        return cls(state["tokenize"], tuple(state.get("phrases", ())))


def split_string(text: str, tokenize: str) -> list[str]:
    """Equals `Corpus.from_texts([text], tokenize)[0]`, without the fixed cost of a Corpus."""
    chunk, table = Chunk(to_bytes(text.replace("\n", " ") + "\n"), "the texts", 1, None), WordTable()
    table.add_spans(spans := tokenize_chunks([chunk], tokenize, "lf"))
    return decode_keys(*table.get_arrays(), spans.ids.astype(np.int64))  # type: ignore[return-value]


def _is_picklable(value: object) -> bool:
    try:
        pickle.dumps(value)
    except (pickle.PicklingError, AttributeError, TypeError):
        return False
    return True


def validate_text_options(value: object) -> TextOptions | None:
    if value is not None and not isinstance(value, TextOptions):
        raise TypeError(f"text_options must be a TextOptions or None, not {type(value).__name__}")
    return value
