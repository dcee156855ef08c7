"""Assigns token ids on many threads, with the same result as on one.

Work proceeds in rounds. During a round the table is read-only: workers look tokens up in it and
store the previous round, while the calling thread reads the next. Between rounds the calling thread
inserts the missing tokens, in order.
"""

import itertools
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import NamedTuple, TypeAlias

import numpy as np

from fastvec._native.text.word_table import Spans, WordTable
from fastvec._utils.progress import track_progress
from fastvec.data.chunks import batch_by_size
from fastvec.data.key_counter import KeyCounter
from fastvec.data.spillable_array import SpillableArray
from fastvec.data.vocabulary import Vocabulary

# Yields a function that receives the number of bytes done.
Progress: TypeAlias = AbstractContextManager[Callable[[int], None]]

ROUND_BYTES_PER_WORKER = 1 << 19
MIN_JOB_BYTES = 1024
# The calling thread cannot supply more workers than this, and each needs buffers.
MAX_WORKERS = 16
TYPICAL_TOKEN_BYTES = 8
ID_BATCH_SIZE = 1 << 18


class Job(NamedTuple):
    create_spans: Callable[[], Spans]
    size: int  # Approximate bytes of text.


class EncodedCorpus(NamedTuple):
    ids: np.ndarray
    offsets: np.ndarray
    vocabulary: Vocabulary


def wrap_spans(spans: Spans) -> Job:
    return Job(lambda: spans, TYPICAL_TOKEN_BYTES * (len(spans.ids) + len(spans.sentence_ends)))


def assign_ids(
    table: WordTable,
    jobs: Iterable[Job],
    workers: int,
    consumers: Sequence[Callable[[Spans], None]],
    progress: Progress | None = None,
) -> None:
    """Adds the jobs' tokens to `table`. Each consumer receives all spans in order, one call at a time."""

    def lookup_job(job: Job) -> Spans:
        spans = job.create_spans()
        table.lookup_spans(spans)
        return spans

    def run_serially(batch: list[Job]) -> None:
        for spans in map(lookup_job, batch):
            table.add_spans(spans)
            for consume in consumers:
                consume(spans)

    def split_rounds(worker_count: int) -> Iterable[list[Job]]:
        round_bytes = worker_count * ROUND_BYTES_PER_WORKER
        return batch_by_size(jobs, lambda job: max(job.size, MIN_JOB_BYTES), round_bytes)

    # The first round inserts most of its tokens, which threads cannot speed up. Short input ends with it.
    jobs, workers = iter(jobs), min(workers, MAX_WORKERS)
    run_serially(next(iter(split_rounds(2)), []))
    if (next_job := next(jobs, None)) is None:
        return
    jobs = itertools.chain([next_job], jobs)

    progress = progress or track_progress("Reading", None, "bytes")
    with progress as report_progress, ThreadPoolExecutor(workers) as pool:
        lookups: Iterable[Spans] = []
        consumptions: Iterable[object] = []
        for batch in itertools.chain(split_rounds(workers), [[]]):
            if workers == 1:
                run_serially(batch)
            else:
                completed = list(lookups)
                for spans in completed:
                    table.add_spans(spans)
                list(consumptions)
                consumptions = pool.map(list, [map(consume, completed) for consume in consumers])
                del completed  # A worker then frees the buffers.
                lookups = pool.map(lookup_job, batch)
            report_progress(sum(job.size for job in batch))
        list(consumptions)


def encode_jobs(
    jobs: Iterable[Job], workers: int, progress: Progress | None = None, capacity: int | None = None
) -> EncodedCorpus:
    """The last job must end a sentence. More than `capacity` ids or offsets are spilled to disk."""
    counter = KeyCounter()
    with SpillableArray(np.int32, capacity) as ids, SpillableArray(np.int64, capacity) as offsets:

        def store_spans(spans: Spans) -> None:
            offsets.extend(spans.sentence_ends + ids.size)
            ids.extend(spans.ids)

        offsets.extend(np.zeros(1, np.int64))
        assign_ids(counter.table, jobs, workers, [store_spans, counter.count_spans], progress)
        return EncodedCorpus(ids.to_array(), offsets.to_array(), counter.release_vocabulary())


def concatenate_corpora(parts: Iterable[EncodedCorpus]) -> EncodedCorpus:
    """The result of encoding the text of all `parts` in sequence."""
    counter = KeyCounter()
    with SpillableArray(np.int32) as ids, SpillableArray(np.int64) as offsets:
        offsets.extend(np.zeros(1, np.int64))
        for part in parts:
            new_ids = counter.add_vocabulary(part.vocabulary)
            offsets.extend(part.offsets[1:] + ids.size)
            for start in range(0, len(part.ids), ID_BATCH_SIZE):
                ids.extend(new_ids.take(part.ids[start : start + ID_BATCH_SIZE], mode="clip"))
        return EncodedCorpus(ids.to_array(), offsets.to_array(), counter.release_vocabulary())
