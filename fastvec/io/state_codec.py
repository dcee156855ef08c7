"""A tree of plain values and arrays as JSON plus named arrays. docs/saved-models.md specifies the tags."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fastvec.io.migrations import State
from fastvec.io.tensors import DTYPE_NAMES

MAX_INLINE_FIELDS = 256
SCALARS = {str, int, float, bool, type(None)}
MAX_INLINE_ITEMS = 16  # Longer lists are stored as arrays, which keeps the header short.


class StateEncoder:
    """`describe_object` returns the class name and state of any other object, or raises TypeError."""

    def __init__(self, describe_object: Callable[[object], tuple[str, State]]) -> None:
        self.describe_object = describe_object
        self.arrays: dict[str, np.ndarray] = {}
        self._names: dict[int, str] = {}

    def encode_value(self, value: object, path: str = "") -> object:
        if type(value) in SCALARS:
            return value
        if isinstance(value, np.generic):
            return self.encode_value(value.item(), path)
        if isinstance(value, np.ndarray):
            if value.dtype in DTYPE_NAMES:
                return {"$array": self._add_array(value, path)}
            if value.ndim == 1 and value.dtype.kind in "OU":
                return {"$objects": self.encode_value(value.tolist(), path)}
            raise TypeError(f"cannot save {path}: an array of {value.dtype}")
        if isinstance(value, list):
            return self._encode_list(value, path)
        if isinstance(value, tuple):
            return {"$tuple": self._encode_list(list(value), path)}
        if isinstance(value, set | frozenset):
            return {"$set": self._encode_list(sorted(value, key=repr), path)}
        if isinstance(value, bytes):
            return {"$bytes": value.hex()}
        if isinstance(value, Mapping):
            return self._encode_mapping(value, path)
        try:
            name, state = self.describe_object(value)
        except TypeError as error:
            raise TypeError(f"cannot save {path or 'the object'}: {error}") from None
        return {"$object": [name, self.encode_value(state, path)]}

    def _encode_list(self, values: list[object], path: str) -> object:
        if not set(map(type, values)) <= SCALARS:
            values = [self.encode_value(value, f"{path}.{index}") for index, value in enumerate(values)]
        if len(values) <= MAX_INLINE_ITEMS:
            return values
        text = json.dumps(values, ensure_ascii=False, separators=(",", ":")).encode("utf-8", "surrogatepass")
        tag = "$list" if set(map(type, values)) <= SCALARS else "$nested"
        return {tag: self._add_array(np.frombuffer(text, np.uint8), path)}

    def _encode_mapping(self, mapping: Mapping[object, object], path: str) -> object:
        if len(mapping) <= MAX_INLINE_FIELDS and all(
            type(key) is str and not key.startswith("$") for key in mapping
        ):
            return {
                key: self.encode_value(value, f"{path}.{key}".lstrip(".")) for key, value in mapping.items()
            }
        keys, values = list(mapping), list(mapping.values())
        return {
            "$dict": [self.encode_value(keys, f"{path}.keys"), self.encode_value(values, f"{path}.values")]
        }

    def _add_array(self, array: np.ndarray, path: str) -> str:
        if id(array) not in self._names:  # An array that two attributes share is stored once.
            name = path if path not in self.arrays else f"{path}#{len(self.arrays)}"
            self.arrays[name], self._names[id(array)] = array, name
        return self._names[id(array)]


def decode_state(
    tree: object, arrays: Mapping[str, np.ndarray], build_object: Callable[[str, State], object]
) -> object:
    """The inverse of `StateEncoder.encode_value`. `build_object` takes a class name and a state."""
    unread = set(arrays)

    def read_list(name: str) -> list[object]:
        unread.remove(name)  # Once each, or a small file could expand exponentially.
        return json.loads(str(arrays[name].data, "utf-8", "surrogatepass"))

    decoders: dict[str, Callable[[Any], object]] = {
        "$array": arrays.__getitem__,
        "$list": read_list,
        "$nested": lambda name: decode_node(read_list(name)),
        "$objects": lambda items: np.fromiter(decode_node(items), object),
        "$tuple": lambda items: tuple(decode_node(items)),
        "$set": lambda items: frozenset(decode_node(items)),
        "$bytes": bytes.fromhex,
        "$dict": lambda pair: dict(zip(decode_node(pair[0]), decode_node(pair[1]), strict=True)),
        "$object": lambda pair: build_object(pair[0], decode_node(pair[1])),
    }

    def decode_node(node: object) -> Any:
        if isinstance(node, list):
            return [decode_node(item) for item in node]
        if not isinstance(node, dict):
            return node
        if len(node) == 1 and (tag := next(iter(node))).startswith("$"):
            return decoders[tag](node[tag])
        return {key: decode_node(value) for key, value in node.items()}

    return decode_node(tree)
