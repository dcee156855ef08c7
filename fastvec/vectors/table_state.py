"""Converts a `VectorTable` to and from saved state, and from the attributes of gensim's `KeyedVectors`."""

import numpy as np

from fastvec._native.text.token_lists import is_inverse
from fastvec.io.migrations import State
from fastvec.vectors.growth import resize_rows
from fastvec.vectors.key_index import KeyIndex, build_key_index, convert_to_list, find_aliases
from fastvec.vectors.storage import Storage
from fastvec.vectors.table import LOCK_NAMES, VectorTable


def encode_table(table: VectorTable, namespace: State, include_code: bool) -> State:
    """The state of a file is validated. That of a pickle or a copy keeps `key_to_index` as it is."""
    with table.lock.mutex:
        keys, expandos = list(table.index.keys), table.index.get_aligned_attributes()
        state = table.refresh_storage().to_state_dict()
        state |= {"keys": keys, "expandos": expandos, "locks": table.get_lock_factors(namespace)}
        if include_code:
            return state | {"key_to_index": dict(table.index.key_to_index)}
        table.validate_shapes(expandos)
        table.storage.validate_arrays()
        if not is_inverse(table.index.key_to_index, keys):
            build_key_index(keys)  # Rejects duplicates.
            state["aliases"] = find_aliases(table.index.key_to_index, keys)
        return state


def decode_table(state: State, storage_type: type[Storage]) -> VectorTable:
    if not isinstance(state["keys"], list):
        raise ValueError(f"keys must be a list, not {type(state['keys']).__name__}")
    index = KeyIndex(state["keys"], state.get("key_to_index"))
    index.add_aliases(state.get("aliases", {}))
    index.attributes = dict(state.get("expandos", {}))
    table = VectorTable(index, storage_type.from_state_dict(state))
    if "key_to_index" not in state or "index_to_key" in state:  # A file of fastvec's, or of gensim's.
        table.storage.validate_arrays()
        table.validate_shapes(index.attributes)
    return table


def convert_gensim_state(state: State) -> State:
    """Returns the state of a file, which `decode_table` validates."""
    fields: State = state | {"keys": convert_to_list(state["index_to_key"])}
    keys, key_to_index = fields["keys"], fields.pop("key_to_index", {})
    if None not in key_to_index and is_inverse(key_to_index, keys):
        fields["key_to_index"] = key_to_index  # Rebuilding it would take as long as parsing the file.
    else:
        fields["aliases"] = find_aliases(key_to_index, keys)
    # gensim's add_vectors does not extend the attributes, and slicing its arrays does not truncate them.
    attributes = dict(state.get("expandos", {})).items()
    fields["expandos"] = {name: resize_rows(np.asarray(values), len(keys)) for name, values in attributes}
    fields["locks"] = {name: state[name] for name in LOCK_NAMES if name in state}
    return fields | {"vectors": np.ascontiguousarray(state["vectors"])}
