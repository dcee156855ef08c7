from types import ModuleType

from fastvec import _core as core

__all__ = ["AVAILABLE", "LEVEL", "core", "load_level"]

AVAILABLE: list[str]
LEVEL: str

def load_level(level: str) -> ModuleType: ...
