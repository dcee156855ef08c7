"""Loads a Hugging Face checkpoint: its network, its tokenizer and its sentence pooling mode."""

import json
import os
import re
import warnings
from pathlib import Path

from fastvec._utils.imports import import_extra
from fastvec.integrations.torch_cpu import Module

POOLING_MODES = ("mean", "cls", "lasttoken")


def load_pretrained(model: str | os.PathLike[str], precision: str) -> tuple[Module, Module]:
    """Returns the tokenizer and the encoder network."""
    dtype = getattr(import_extra("torch", "transformers"), precision)
    transformers, name = import_extra("transformers", "transformers"), os.fspath(model)
    if not os.path.isdir(name) and (not isinstance(model, str) or os.path.exists(name)):
        raise NotADirectoryError(f"{name} is not a directory; model must be one, or a Hugging Face name")
    # Unlike network.to(dtype), this keeps buffers such as the rotary frequencies in float32.
    network, report = transformers.AutoModel.from_pretrained(
        name, trust_remote_code=False, dtype=dtype, output_loading_info=True
    )
    is_seq2seq = hasattr(network, "encoder") and hasattr(network, "decoder")
    unused_module = "decoder." if is_seq2seq else "pooler."
    if missing := [key for key in report["missing_keys"] if not key.startswith(unused_module)]:
        raise ValueError(
            f"{name} lacks {len(missing):,} weights of {type(network).__name__}, such as {min(missing)!r}, "
            "which would be random; its weight names must match the model_type in config.json"
        )
    tokenizer_error = ValueError(f"{name} has no usable tokenizer; add one with tokenizer.save_pretrained")
    try:
        # split_special_tokens: "[SEP]" in a corpus is ordinary text.
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            name, trust_remote_code=False, split_special_tokens=True
        )
    except TypeError as error:  # How transformers 4 fails without tokenizer files.
        raise tokenizer_error from error
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise tokenizer_error
    return tokenizer, network.encoder if is_seq2seq else network


def read_pooling_mode(name: str) -> str:
    """The mode that a sentence-transformers model declares; "mean" for any other model."""
    fetch_file = import_extra("transformers.utils", "transformers").cached_file
    try:
        modules = json.loads(Path(fetch_file(name, "modules.json")).read_bytes())
    except OSError as error:
        if isinstance(error.__cause__, FileNotFoundError):  # Offline, so the file may exist.
            warnings.warn(f'cannot fetch modules.json of {name}; assuming pooling="mean"', stacklevel=2)
        return "mean"
    steps: list[str] = []
    for module in modules:
        if (kind := module["type"].rpartition(".")[2]) == "Pooling":
            config = json.loads(Path(fetch_file(name, f"{module['path']}/config.json")).read_bytes())
            # Older versions of sentence-transformers write flags, such as "pooling_mode_cls_token": true.
            flags = [key for key, value in config.items() if key.startswith("pooling_mode_") and value]
            modes = config.get("pooling_mode") or [re.sub("pooling_mode_|_tokens?$", "", f) for f in flags]
            steps += [modes] if isinstance(modes, str) else modes
        elif kind not in ("Transformer", "Normalize"):
            steps.append(kind)
    if len(steps) != 1 or steps[0] not in POOLING_MODES:
        raise ValueError(
            f"{name} computes sentence vectors with the steps {steps}, which encode does not implement; "
            f"use sentence-transformers, or pool the hidden states with pooling= one of {POOLING_MODES}"
        )
    return steps[0]
