from collections.abc import Iterable
from mmap import mmap
from typing import Any

class Global:
    path: str

class Call:
    function: object
    arguments: tuple[Any, ...]
    state: Any
    items: dict[object, object]

def are_scalars(items: Iterable[object]) -> bool: ...

class Parser:
    def __init__(self, data: bytes | mmap) -> None: ...
    def parse(self) -> object: ...
