"""Decides which replicas train which of their chunks between two merges."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fastvec._utils.validation import validate_float, validate_int
from fastvec.training.schedule import Schedule

# Rounds of this many tokens for each replica and word make merging cheap, even on machines of many cores.
TOKENS_PER_WORD = 1_000
# Up to SHORT_RUN_TOKENS, quality needs the most rounds. A longer run recovers more of what a merge loses.
MAX_ROUNDS, MIN_ROUNDS, SHORT_RUN_TOKENS = 30, 3, 400e6
# A long run opens with one replica's round of this fraction, up to about a second's work.
OPENING_FRACTION, MAX_OPENING_TOKENS = 1 / 400, 16_000_000


@dataclass(frozen=True)
class Pace:
    """How often replicas merge. Tokens are counted over all epochs, and None fits a value to the run.

    Parameters
    ----------
    rounds : int, optional
        A round has at most 1 / `rounds` of the tokens.
    growth : float, optional
        A round has at most this fraction of the tokens that precede it.
    joining_tokens : int
        One replica starts, and another joins after each so many tokens, because early deltas conflict most.
    least_tokens : int
        The minimum number of tokens for each replica; a smaller corpus gets fewer replicas.
    most_replicas : int
        The maximum number of replicas. Merging has not been measured beyond the default.
    opening_tokens : int, optional
        `growth` makes no round shorter than this.

    Raises
    ------
    ValueError
        If a count is below 1, or `growth` is negative.
    """

    rounds: int | None = None
    growth: float | None = None
    joining_tokens: int = 1_000_000
    least_tokens: int = 2_500_000
    most_replicas: int = 32
    opening_tokens: int | None = None

    def __post_init__(self) -> None:
        for name in ("joining_tokens", "least_tokens", "most_replicas"):
            validate_int(name, getattr(self, name))
        for name in ("rounds", "opening_tokens"):
            if getattr(self, name) is not None:
                validate_int(name, getattr(self, name))
        if self.growth is not None:
            validate_float("growth", self.growth, 0)


def complete_pace(pace: Pace, defaults: Pace) -> Pace:
    return replace(defaults, **{name: value for name, value in vars(pace).items() if value is not None})


def fit_pace(pace: Pace, token_count: int, replica_count: int, vocabulary_size: int) -> Pace:
    """As many rounds as are cheap, and no fewer than quality needs."""
    cheap_rounds = token_count / (replica_count * vocabulary_size * TOKENS_PER_WORD)
    required_rounds = max(MIN_ROUNDS, MAX_ROUNDS * SHORT_RUN_TOKENS / token_count)
    rounds = round(min(MAX_ROUNDS, max(cheap_rounds, required_rounds)))
    growth = (11 / (pace.rounds or rounds)) ** 1.25  # From 0.3 at MAX_ROUNDS to 5 at MIN_ROUNDS.
    opening = max(1, pace.joining_tokens // 2, min(MAX_OPENING_TOKENS, int(OPENING_FRACTION * token_count)))
    return complete_pace(pace, Pace(rounds, growth, opening_tokens=opening))


@dataclass(frozen=True)
class Round:
    chunk_ranges: dict[int, range]  # by replica: its chunks, numbered through all its epochs
    start_learning_rate: float
    end_learning_rate: float
    token_count: int
    effective_replica_count: float  # as many equal replicas would overlap as much

    @property
    def cumulative_learning_rate(self) -> float:
        return self.token_count * (self.start_learning_rate + self.end_learning_rate) / 2


def get_chunks_per_epoch(schedule: Schedule) -> int:
    return -(-schedule.token_count // schedule.chunk_size)


def plan_rounds(schedules: Sequence[Schedule], pace: Pace) -> list[Round]:
    """Every chunk of every replica is in one round. The learning rate follows their combined progress."""
    assert pace.rounds and pace.opening_tokens and pace.growth is not None, "the pace must be fitted"
    tokens = np.array([schedule.token_count * schedule.epochs for schedule in schedules])
    chunks = np.array([get_chunks_per_epoch(schedule) * schedule.epochs for schedule in schedules])
    chunk_sizes, remaining = tokens / np.maximum(chunks, 1), chunks.copy()
    total, trained, rounds = int(tokens.sum()), 0.0, []
    learning_rates = (schedules[0].start_learning_rate, schedules[0].end_learning_rate)
    while remaining.any():
        size = total / pace.rounds
        if len(schedules) > 1:
            size = min(size, max(pace.opening_tokens, pace.growth * trained))
        active_count = min(np.count_nonzero(remaining), 1 + int(trained // pace.joining_tokens))
        active = np.sort(np.argsort(-remaining / np.maximum(chunks, 1), kind="stable")[:active_count])
        fraction = min(1, size / (remaining[active] @ chunk_sizes[active]))
        counts = np.maximum(1, np.rint(remaining[active] * fraction)).astype(np.int64)
        loads, starts = counts * chunk_sizes[active], (chunks - remaining)[active]
        ranges = dict(zip(active.tolist(), map(range, starts, starts + counts), strict=True))
        load = loads.sum()
        start_rate, end_rate = np.interp([trained, trained + load], [0, total], learning_rates).tolist()
        rounds.append(Round(ranges, start_rate, end_rate, round(load), load**2 / (loads @ loads)))
        remaining[active] -= counts
        trained += load
    return rounds
