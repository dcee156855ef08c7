"""Training on several machines."""

import warnings
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, TypeVar

from fastvec._utils.validation import validate_int
from fastvec.data.corpus import extract_paths
from fastvec.data.reading import ReadingOptions
from fastvec.distributed.ray_session import connect_to_ray
from fastvec.distributed.rounds import Pace
from fastvec.distributed.sharding import find_sources
from fastvec.io.paths import PathLike
from fastvec.models.fasttext import FastText
from fastvec.models.fitting import validate_checkpoint_path
from fastvec.models.replicated import train_replicated, validate_replicable
from fastvec.models.word2vec import Word2Vec
from fastvec.training.checkpoint import open_checkpoint

__all__ = ["Pace", "train_on_ray"]

Model = TypeVar("Model", bound=Word2Vec)
# Each is a process with the whole model. A few on one core let a laptop test a cluster's options.
MAX_REPLICAS_PER_CORE = 4


def train_on_ray(
    model_class: type[Model],
    corpus_file: PathLike | Sequence[PathLike],
    *,
    address: str | None = None,
    replicas: int | None = None,
    pace: Pace | None = None,
    documents: str = "lines",
    column: str | None = None,
    format: str | None = None,
    checkpoint: PathLike | None = None,
    checkpoint_every: float | None = None,
    **options: Any,
) -> Model:
    """Train `model_class(corpus_file=corpus_file, **options)` with replicas on a Ray cluster.

    Parameters
    ----------
    model_class : type
        Word2Vec or FastText.
    corpus_file : path or list of paths
        Files of text or records, directories or saved corpora, at the same paths on every node.
    address : str, optional
        HOST:PORT or "auto". By default the program's connection to Ray is used, or a local Ray is started.
    replicas : int, optional
        The number of learners; by default one for each node.
    pace : Pace, optional
        How often the replicas merge.
    documents : {"lines", "files"}
        What a sentence is.
    column, format : str, optional
        As for `Corpus`. Each record is read by exactly one replica.
    checkpoint, checkpoint_every : optional
        As for `Word2Vec`. The driver writes the file.
    **options
        The model's options, except `callbacks`, `hs`, `loss="softmax"` and `weight_decay`.

    Returns
    -------
    Word2Vec or FastText

    Raises
    ------
    ValueError
        If an option is invalid or unsupported on Ray.
    ConnectionError
        If no cluster answers at `address`.
    ChildProcessError
        If replicas are lost repeatedly.
    """
    if model_class not in (Word2Vec, FastText):
        raise TypeError(f"model_class must be the class Word2Vec or FastText, not {model_class!r}")
    if (paths := extract_paths(corpus_file)) is None:
        raise TypeError("corpus_file must be a path or a list of paths, since each replica reads its shard")
    for name in options.keys() & {"sentences", "callbacks"}:
        raise ValueError(f"{name} cannot be used on Ray")
    if not isinstance(pace := pace or Pace(), Pace):
        raise TypeError(f"pace must be a Pace, not {type(pace).__name__}")
    replicas = None if replicas is None else validate_int("replicas", replicas)
    model = model_class(**options)
    validate_replicable(model._config)
    reading = ReadingOptions(**model._config.reading_options)
    reading = replace(reading, documents=documents, column=column, format=format)
    sources = find_sources(paths, reading)
    manager = open_checkpoint(checkpoint, checkpoint_every)
    validate_checkpoint_path(manager, paths)

    from fastvec.distributed.ray_group import RayReplicaGroup, get_cores_by_node

    workers = None if options.get("workers") in (None, -1) else model.workers
    with connect_to_ray(address), closing(RayReplicaGroup(workers)) as group:
        cores_by_node = get_cores_by_node()
        replicas, cores = replicas or len(cores_by_node), sum(cores_by_node.values())
        limit = min(pace.most_replicas, MAX_REPLICAS_PER_CORE * cores)
        if replicas > limit:
            reason = "that is Pace.most_replicas" if limit == pace.most_replicas else f"Ray has {cores} cores"
            warnings.warn(f"using {limit} of {replicas} replicas: {reason}", stacklevel=2)
        train_replicated(model, group, sources, min(replicas, limit), pace, manager, reading)
    return model
