from collections.abc import Iterable, Iterator
from typing import TypeVar

import numpy as np

from fastvec._native.text.word_table import Spans

Key = TypeVar("Key")

class TokenListEncoder(Iterator[Spans]):
    def __init__(self, sentences: Iterable[object]) -> None: ...
    def __next__(self) -> Spans: ...

def join_lines(data: np.ndarray, offsets: np.ndarray) -> bytes: ...
def decode_sentences(keys: list[Key], ids: np.ndarray, offsets: np.ndarray) -> Iterator[list[Key]]: ...
