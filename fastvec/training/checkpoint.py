"""The file from which an interrupted run resumes: its identity, its matrices and its position."""

import hashlib
import json
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from fastvec._utils.signals import DeferredSignals
from fastvec._utils.validation import ParameterError, validate_float
from fastvec.io.atomic import atomic_write, remove_temporary_files
from fastvec.io.migrations import CHECKPOINT_VERSION, State, migrate_checkpoint
from fastvec.io.paths import (
    PathLike,
    expand_path,
    get_compression,
    get_display_name,
    is_url,
    validate_writable,
)
from fastvec.io.serialization import CHECKPOINT_FORMAT, wrap_load_errors
from fastvec.io.streams import open_read
from fastvec.io.tensors import is_tensor_file, read_tensors, write_tensors

DEFAULT_INTERVAL_SECONDS = 300.0
DIGEST_PREFIX = "sha256:"
DIGEST_BLOCK_BYTES = 1 << 26  # Python handles Ctrl-C between blocks.
IDENTITY_LABELS = {
    "corpus": "the corpus",
    "vocabulary": "the vocabulary",
    "tags": "the documents' tags",
    "locks": "the locked rows",
    "initial_weights": "the starting vectors",
    "train_count": "the number of earlier calls of train",
}


@dataclass
class Position:
    """How far a run has come. A step is an epoch, or on Ray a round."""

    step: int = 0
    chunk_losses: np.ndarray = field(default_factory=lambda: np.empty(0))  # of the step's trained chunks
    is_finished: bool = False
    metrics: dict[str, float] = field(default_factory=dict)


@dataclass
class CheckpointData:
    """`identity` holds the JSON values that a resumed call must repeat.

    `choices` holds what fastvec chose for the run, which a resumed call adopts even if a later version
    would choose otherwise: the chunk size and the pace. A preset adopts the options in `identity`.
    """

    identity: State
    choices: State
    history: State
    position: Position
    matrices: dict[str, np.ndarray]
    unchecked: tuple[str, ...] = ()  # The fields of `identity` that an earlier version computed differently.


def compute_digest(*arrays: np.ndarray | None) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(repr(getattr(array, "shape", None)).encode())
        data = np.empty(0, np.uint8) if array is None else array.ravel().view(np.uint8)
        for start in range(0, len(data), DIGEST_BLOCK_BYTES):
            digest.update(data[start : start + DIGEST_BLOCK_BYTES].data)
    return DIGEST_PREFIX + digest.hexdigest()


def _encode_json(value: object) -> str:
    return json.dumps(value, default=lambda scalar: scalar.item())


def read_checkpoint(path: str) -> CheckpointData:
    with open_read(path) as stream, wrap_load_errors(get_display_name(path)):
        arrays, metadata = read_tensors(stream, "r") if is_tensor_file(stream.peek(16)) else ({}, {})
        if metadata.get("format") != CHECKPOINT_FORMAT:
            raise ValueError("it is not a checkpoint, and would be overwritten; name another file")
        state = migrate_checkpoint(metadata, arrays)
        position = Position(chunk_losses=np.array(arrays.pop("chunk_losses")), **state.pop("position"))
        return CheckpointData(position=position, matrices=arrays, **state)


class CheckpointManager:
    """Reads a checkpoint, and saves it at intervals and on signals. `saved` is None for a new run."""

    def __init__(self, path: PathLike, interval: float | None = None) -> None:
        if not isinstance(path, str | os.PathLike):
            raise TypeError(f"checkpoint must be a path, not {type(path).__name__}")
        self.name, self.path = get_display_name(path), os.path.abspath(expand_path(path))
        interval = DEFAULT_INTERVAL_SECONDS if interval is None else interval
        self.interval = validate_float("checkpoint_every", interval, 0)
        if not is_url(path):
            validate_writable(path)
        is_special_file = os.path.exists(self.path) and not os.path.isfile(self.path)
        if path == "-" or is_url(path) or get_compression(path) or is_special_file:
            message = f"checkpoint must be an uncompressed local file, and {self.name} is not"
            raise ParameterError(message, "checkpoint")
        # An empty file, such as mktemp creates, counts as absent.
        self.saved = (
            read_checkpoint(self.path) if os.path.exists(self.path) and os.path.getsize(self.path) else None
        )
        self.choices = self.saved.choices if self.saved else {}
        self.signals = DeferredSignals()
        self._identity: State = {}
        self._last_save_time = time.monotonic()

    def start_run(self, identity: State, choices: State, defaults: State) -> None:
        """Raises if the file belongs to another run. `defaults` stand in for options that it predates."""
        self._identity, self.choices = json.loads(_encode_json(identity)), choices
        if self.saved:
            saved_identity = defaults | self.saved.identity
            for name in self._identity | self.saved.identity:
                if name not in self.saved.unchecked:
                    self._compare_field(name, saved_identity.get(name), self._identity.get(name))
        remove_temporary_files(self.path)
        self._last_save_time = time.monotonic()

    def _compare_field(self, name: str, saved: object, current: object) -> None:
        if saved != current:
            label, is_digest = IDENTITY_LABELS.get(name, name), DIGEST_PREFIX in f"{saved}{current}"
            change = (
                f"a difference in {label}" if is_digest else f"{label} was {saved!r} and is now {current!r}"
            )
            raise ParameterError(
                f"{self.name} is the checkpoint of another run ({change}); "
                "repeat that run's call, name another file, or delete this one to start again",
                name,
            )

    def is_due(self) -> bool:
        return bool(self.signals.pending) or time.monotonic() - self._last_save_time >= self.interval

    def save(self, matrices: Mapping[str, np.ndarray], history: State, position: Position) -> None:
        state = {
            "identity": self._identity,
            "choices": self.choices,
            "history": history,
            "position": {
                "step": position.step,
                "is_finished": position.is_finished,
                "metrics": position.metrics,
            },
        }
        metadata = {"format": CHECKPOINT_FORMAT, "version": CHECKPOINT_VERSION, "state": _encode_json(state)}
        with atomic_write(self.path) as stream:
            write_tensors(stream, {**matrices, "chunk_losses": position.chunk_losses}, metadata)
        self._last_save_time = time.monotonic()
        self.signals.deliver_pending()

    def validate_output(self, output: PathLike) -> None:
        if os.path.realpath(expand_path(output)) == os.path.realpath(self.path):
            raise ValueError(f"{self.name} is both the checkpoint and the output; name two files")

    def remove_file(self) -> None:
        with suppress(FileNotFoundError):
            os.remove(os.path.realpath(self.path))


def open_checkpoint(path: PathLike | None, interval: float | None) -> CheckpointManager | None:
    if path is None and interval is not None:
        raise ParameterError("checkpoint_every needs a checkpoint to save to", "checkpoint_every")
    return None if path is None else CheckpointManager(path, interval)
