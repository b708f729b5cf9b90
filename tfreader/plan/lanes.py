"""The read plan: which rows each worker takes. Pure arithmetic, with no TensorFlow.

The seed deals rows to *lanes* once. Each lane supplies an equal part of every global batch, and a
worker owns whole lanes. A lane is a list of *spans*, each a first row and a length. An epoch puts
a lane's spans in a new order and cuts the rows into *windows* of whole steps, mixed within.
"""

from __future__ import annotations

import hashlib
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tfreader.format.text import counted
from tfreader.kernels.alignment import aligned
from tfreader.plan.blocks import Blocks

DEFAULT_LANES = 8
_MOST_THREADS = 16
_WINDOW_BLOCKS = 8
_WINDOW_BYTES = 16 * 2**20


@dataclass(frozen=True)
class Schedule:
    """How an epoch's rows fall into steps, lanes and workers."""

    rows: int
    batch_size: int
    remainder: str
    shuffle: bool
    seed: int
    lanes: int
    worker: int = 0
    workers: int = 1

    def __post_init__(self) -> None:
        if self.batch_size % self.workers:
            raise ValueError(uneven_batch(self.batch_size, self.workers, "worker"))
        if not self.steps:
            raise ValueError(
                f"An epoch would have no steps: {counted(self.rows, 'row')} do not fill a batch of "
                f"{self.batch_size:,}, and the remainder is dropped.\n"
                "Lower batch_size, or pass remainder='keep' or 'pad'."
            )

    @property
    def steps(self) -> int:
        return self.rows // self.batch_size if self.remainder == "drop" else self.padded_steps

    @property
    def padded_steps(self) -> int:
        return -(-self.rows // self.batch_size)

    @property
    def lane_batch(self) -> int:
        return self.batch_size // self.lanes

    @property
    def worker_batch(self) -> int:
        return self.batch_size // self.workers

    @property
    def shares_lane(self) -> bool:
        """Whether all workers follow one lane in stored order, each taking a slice of a batch."""
        return self.lanes < self.workers

    @property
    def own_lanes(self) -> range:
        if self.shares_lane:
            return range(1)
        each = self.lanes // self.workers
        return range(self.worker * each, (self.worker + 1) * each)

    @property
    def has_empty_share(self) -> bool:
        """Whether the last batch has no row for some worker."""
        left = self.rows - (self.padded_steps - 1) * self.batch_size
        if self.shares_lane:
            return left <= self.batch_size - self.worker_batch
        return left < self.workers

    def shrunk(self, replicas: int) -> Schedule:
        """The same batches, without the filler that a batch far larger than the rows would take."""
        if self.remainder != "keep":
            return self
        # Each share of a batch, whether a lane's or a replica's, can still hold all the rows.
        enough = self.rows * math.lcm(self.lanes, self.workers * replicas)
        return replace(self, batch_size=min(self.batch_size, enough))

    def key(self, purpose: str) -> int:
        """62 bits that depend on the seed and the purpose alone."""
        digest = hashlib.sha256(f"{purpose} {self.seed}".encode()).digest()
        return int.from_bytes(digest[:8], "little") >> 2


@dataclass(frozen=True, eq=False)
class Supply:
    """The spans that one source of rows gives to each of a worker's lanes."""

    spans: np.ndarray
    lane_starts: np.ndarray  # into `spans`
    lane_rows: np.ndarray
    share: float  # of the rows that the supplies before it leave


@dataclass(frozen=True, eq=False)
class Plan:
    """One worker's reading. It has one supply, or one a dataset where they are mixed by weight."""

    schedule: Schedule
    blocks: Blocks
    supplies: tuple[Supply, ...]
    window_steps: int

    @property
    def windows(self) -> int:
        """The last window also takes what is left over, so any of its rows may be dropped."""
        return max(1, self.schedule.rows // self.schedule.batch_size // self.window_steps)

    @property
    def lane_rows(self) -> np.ndarray:
        """Rows that each of the worker's lanes gives to an epoch."""
        return np.diff(_lane_bounds(self.schedule.rows, self.schedule))


def uneven_batch(batch_size: int, count: int, noun: str) -> str:
    lower = batch_size // count * count
    nearest = " or ".join(f"{size:,}" for size in (lower, lower + count) if size)
    return (
        f"A batch of {batch_size:,} does not divide among {counted(count, noun)}.\n"
        f"batch_size is the global batch: use {nearest}."
    )


def count_lanes(wanted: int, batch_size: int, workers: int) -> int:
    """As many of the wanted lanes as divide the batch, or else one a worker."""
    lanes = math.gcd(wanted, batch_size)
    return workers if lanes % workers else lanes


def make_plan(schedule: Schedule, blocks: Blocks, weights: Sequence[float] | None = None) -> Plan:
    """`weights` has an entry for each dataset; every dataset has the same number of parts."""
    weights = weights or [1.0]
    each = len(blocks.ranges) // len(weights)
    supplies = []
    for i, weight in enumerate(weights):
        runs = [blocks.runs(part) for part in range(i * each, (i + 1) * each)]
        joined = runs.pop() if each == 1 else np.concatenate(runs)
        if schedule.shuffle:
            _reorder(joined, _dealing_order(len(joined), schedule.key(f"deal {i}")))
        share = weight / sum(weights[i:])
        supplies.append(_deal(joined, schedule, share, short_head=any(blocks.gzip)))
    return Plan(schedule, blocks, tuple(supplies), _window_steps(schedule, blocks))


def _dealing_order(count: int, key: int) -> np.ndarray:
    # NumPy keeps the raw stream of a bit generator stable across releases, but not `permutation`.
    # Each number carries its place in its low bits, which sorts far faster than `argsort` does.
    bits = np.uint64(count.bit_length())
    numbers = np.random.PCG64(key).random_raw(count)
    numbers <<= bits
    numbers |= np.arange(count, dtype=np.uint64)
    numbers.sort()
    numbers &= (np.uint64(1) << bits) - np.uint64(1)
    return numbers.view(np.int64)


def _reorder(runs: np.ndarray, order: np.ndarray) -> None:
    # A column at a time, since millions of runs set the reader's peak of memory.
    for column in runs.T:
        column[:] = column[order]


def _locate(runs: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With the runs laid end to end: the run that holds each row, and where that run starts."""
    ends = np.cumsum(runs[:, 1])
    found = np.searchsorted(ends, rows, "right")
    return found, ends[found] - runs[found, 1]


def _lane_bounds(rows: int, schedule: Schedule) -> np.ndarray:
    own = schedule.own_lanes
    return np.array([rows * lane // schedule.lanes for lane in range(own.start, own.stop + 1)])


def _deal(runs: np.ndarray, schedule: Schedule, share: float, short_head: bool) -> Supply:
    """Lay the runs end to end, and cut them into lanes whose rows differ by at most 1."""
    total = int(runs[:, 1].sum())
    bounds = _lane_bounds(total, schedule)
    cuts = np.array([total * lane // schedule.lanes for lane in range(schedule.lanes + 1)])
    # By lane, its first and last runs: the only ones that it can share with a neighbour.
    edges, origins = _locate(runs, np.column_stack([bounds[:-1], bounds[1:] - 1]))
    counts = (edges[:, 1] + 1 - edges[:, 0]) * (np.diff(bounds) > 0)
    lane_starts = np.cumsum([0, *counts])
    spans = aligned(2 * lane_starts[-1]).reshape(-1, 2)
    for lane in np.flatnonzero(counts):
        first, own = edges[lane, 0], spans[lane_starts[lane] : lane_starts[lane + 1]]
        own[:] = runs[first : first + len(own)]
        for run, origin in zip(edges[lane], origins[lane], strict=True):
            length = runs[run, 1]
            start, stop = max(bounds[lane] - origin, 0), min(bounds[lane + 1] - origin, length)
            if short_head and _head_is_longer(cuts - origin, length):
                start, stop = length - stop, length - start
            own[run - first] = runs[run, 0] + start, stop - start
    return Supply(spans, lane_starts, np.diff(bounds), share)


def _head_is_longer(cuts: np.ndarray, length: int) -> bool:
    # A gzip shard's head is inflated by every lane that has a part of it, so the lane with the
    # smaller part should get the head.
    inside = cuts[(cuts > 0) & (cuts < length)]
    return len(inside) > 0 and inside[0] > length - inside[-1]


def _window_steps(schedule: Schedule, blocks: Blocks) -> int:
    rows, size = int(blocks.row_starts[-1]), int(blocks.byte_starts[-1])
    wanted = _WINDOW_BLOCKS * -(-rows // (len(blocks.row_starts) - 1))
    steps = -(-min(wanted, _WINDOW_BYTES * rows // size) // schedule.lane_batch)
    # In a window of one step, no row could change its batch.
    return max(steps, 2 if schedule.shuffle else 1)


def usable_threads() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_THREADS)
