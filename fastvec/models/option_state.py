"""Saves and restores the options of a model that is a dataclass."""

from collections.abc import Collection
from typing import TypeVar

from fastvec.io.migrations import State
from fastvec.models.config import find_default_options, unmark_defaults

Model = TypeVar("Model")
Value = TypeVar("Value")


def get_options(model: object, names: Collection[str]) -> State:
    return {name: getattr(model, name) for name in names}


def record_default_options(model: object) -> None:
    """Replaces the marked defaults with plain values, and records their names in `default_options`."""
    vars(model).update(unmark_defaults(vars(model)), default_options=find_default_options(vars(model)))


def create_with_options(cls: type[Model], options: State, names: Collection[str]) -> Model:
    """An instance that bypasses `__init__`. An absent option gets its default, the class attribute."""
    if unknown := options.keys() - names:
        raise ValueError(f"{cls.__name__} has no option {min(unknown)!r} in this version of fastvec")
    model = cls.__new__(cls)
    vars(model).update(unmark_defaults(get_options(cls, names)) | options)
    return model


def validate_type(name: str, value: object, expected: type[Value]) -> Value:
    if not isinstance(value, expected):
        raise ValueError(f"{name} is a {type(value).__name__}; expected {expected.__name__}")
    return value
