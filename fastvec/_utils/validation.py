"""Argument checks whose errors name the parameter."""

import math
import numbers
from collections.abc import Collection
from typing import TypeGuard, TypeVar

Choice = TypeVar("Choice")
REAL_TYPES = (int, float, numbers.Real)  # The concrete types first, because the abstract check is slow.


class ParameterError(ValueError):
    """An invalid argument. `parameters` are the names that `message` mentions, for the command line."""

    def __init__(self, message: str, *parameters: str) -> None:
        super().__init__(message)
        self.parameters = parameters


def _is_finite_number(value: object) -> TypeGuard[float]:
    return type(value) is int or (isinstance(value, REAL_TYPES) and math.isfinite(value))


def validate_int(name: str, value: object, minimum: int = 1, maximum: int | None = None) -> int:
    if (
        not _is_finite_number(value)
        or value % 1
        or value < minimum
        or (maximum is not None and value > maximum)
    ):
        bounds = f"of at least {minimum}" if maximum is None else f"from {minimum} to {maximum:,}"
        raise ParameterError(f"{name} must be an integer {bounds}, not {value!r}", name)
    return int(value)


def validate_float(name: str, value: object, minimum: float = -math.inf, *, above: bool = False) -> float:
    """With `above`, `minimum` is an exclusive bound."""
    if not _is_finite_number(value) or value < minimum or (above and value == minimum):
        bound = "" if minimum == -math.inf else f" {'above' if above else 'of at least'} {minimum:g}"
        raise ParameterError(f"{name} must be a finite number{bound}, not {value!r}", name)
    return float(value)


def validate_choice(name: str, value: Choice, choices: Collection[Choice]) -> Choice:
    if value not in tuple(choices):
        raise ParameterError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}", name)
    return value
