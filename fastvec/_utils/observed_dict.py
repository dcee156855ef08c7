"""A dictionary that users may edit, with a cached value that is derived from its contents."""

from collections.abc import Callable
from typing import Any, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


def _add_invalidation(method: Callable[..., object]) -> Callable[..., Any]:
    def call_and_invalidate(self: "ObservedDict", /, *arguments: object, **keywords: object) -> object:
        try:
            return method(self, *arguments, **keywords)
        finally:
            self.derived = None

    return call_and_invalidate


class ObservedDict(dict[Key, Value]):
    """Every mutation resets `derived` to None. Lookups are as fast as in a dict."""

    derived: Any = None

    __setitem__ = _add_invalidation(dict.__setitem__)
    __delitem__ = _add_invalidation(dict.__delitem__)
    __ior__ = _add_invalidation(dict.__ior__)
    clear = _add_invalidation(dict.clear)
    pop = _add_invalidation(dict.pop)
    popitem = _add_invalidation(dict.popitem)
    setdefault = _add_invalidation(dict.setdefault)
    update = _add_invalidation(dict.update)

    def __reduce__(self) -> tuple[type, tuple[dict[Key, Value]]]:
        return ObservedDict, (dict(self),)
