"""Writes this version's fixtures: PYTHONPATH=tests python -m stored.generate DIRECTORY [PATTERN]

Run it once per format version, and never again for a directory that is committed. PATTERN, a regular
expression, selects the cases by name. version1*/ were written by commit 7873009.
"""

import contextlib
import gzip
import json
import math
import os
import pickle
import re
import sys
import tempfile
from pathlib import Path
from unittest import mock

from stored import cases

import fastvec
from fastvec.models.callbacks import CallbackAny2Vec


class Interrupter(CallbackAny2Vec):
    def __init__(self, remaining_saves):
        self.remaining_saves = remaining_saves

    def on_epoch_end(self, model):
        self.remaining_saves = min(self.remaining_saves, 2)

    def count_save(self):
        self.remaining_saves -= 1
        if not self.remaining_saves:
            raise InterruptedError


def write_objects(directory, pattern):
    """Returns the description of each object, as this version loads it."""
    expected = {}
    builders = cases.SAVED_CASES | cases.PICKLED_CASES
    for name in filter(pattern.search, builders):
        instance, path = builders[name](), directory / f"{name}.pickle"
        path.write_bytes(pickle.dumps(instance, protocol=4))
        expected[path.name] = cases.describe_value(pickle.loads(path.read_bytes()))
        if name in cases.SAVED_CASES:
            instance.save(path := directory / f"{name}.fastvec")
            expected[path.name] = cases.describe_value(fastvec.load(path))
    return expected


def write_stopped_checkpoint(name, path):
    """Interrupts a run after its third round, or after the second save of its second epoch."""
    replace, is_replicated = os.replace, name.startswith("replicas")
    interrupter = Interrupter(3 if is_replicated else math.inf)

    def replace_and_count(source, target):
        replace(source, target)
        interrupter.count_save()

    with mock.patch("os.replace", replace_and_count), contextlib.suppress(InterruptedError):
        cases.train_with_checkpoint(name, path, 0, [] if is_replicated else [interrupter])
        raise AssertionError(f"{name} was not interrupted")


def write_checkpoints(directory, pattern):
    """Returns the results of each finished run."""
    expected = {}
    for name in filter(pattern.search, cases.CHECKPOINT_CASES):
        write_stopped_checkpoint(name, directory / f"{name}_stopped.checkpoint")
        model = cases.train_with_checkpoint(name, path := directory / f"{name}_finished.checkpoint")
        expected[path.name] = cases.describe_run(model)
    return expected


if __name__ == "__main__":
    output_directory = Path(sys.argv[1]).resolve()
    pattern = re.compile("".join(sys.argv[2:]))
    output_directory.mkdir()
    with tempfile.TemporaryDirectory() as working_directory, contextlib.chdir(working_directory):
        cases.write_text_files()
        descriptions = write_objects(output_directory, pattern) | write_checkpoints(output_directory, pattern)
    (output_directory / "expected.json.gz").write_bytes(gzip.compress(json.dumps(descriptions).encode()))
