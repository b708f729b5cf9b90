"""The counts of several features' numbers at once, by the rules of `frequent.py`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from beam_jobs.buffers import allocate
from beam_jobs.stats.sketches.arrays import cut_at, end_to_end, starts_of
from beam_jobs.stats.sketches.distinct import BandRegisters, folded
from beam_jobs.stats.sketches.frequent import Counts
from beam_jobs.stats.sketches.kernels import MARK_SHIFT, choose, mark_of
from beam_jobs.stats.sketches.limits import Limits
from beam_jobs.stats.sketches.tallies import Tallies
from tfreader.kernels.memory import inline, kernel


class BandCounts(NamedTuple):
    """The values of feature i ascend from `starts[i]` to `starts[i + 1]`."""

    starts: np.ndarray
    values: np.ndarray
    counts: np.ndarray
    credits: np.ndarray
    errors: np.ndarray
    exact: np.ndarray
    # Of every value that has left. Once entered they have the others too, so `unstack` need not
    # copy them.
    evicted: BandRegisters

    @classmethod
    def of(cls, tallies: Tallies, limits: Sequence[Limits]) -> BandCounts:
        starts, values, counts, _, _ = tallies
        errors, exact = np.zeros(len(limits), np.int64), np.ones(len(limits), bool)
        evicted = BandRegisters(limits[0].registers)
        return _fit(cls(starts, values, counts, counts, errors, exact, evicted), limits)

    @classmethod
    def stack(cls, parts: Sequence[Counts], dtype: Any) -> BandCounts:
        values = [part.keys.view(_key_type(dtype)) for part in parts]
        orders = [np.argsort(own, kind="stable") for own in values]

        def ascending(arrays: Sequence[np.ndarray], dtype: Any) -> np.ndarray:
            return end_to_end([own[at] for own, at in zip(arrays, orders, strict=True)], dtype)

        sketches = {at: own.registers for at, own in enumerate(parts) if own.registers is not None}
        size = min(map(len, sketches.values()), default=0)
        registers = np.zeros((len(parts), size), np.uint8)
        for at, sketch in sketches.items():
            registers[at] = folded(sketch, size)
        return cls(
            starts_of([len(part.keys) for part in parts]),
            ascending(values, dtype),
            ascending([part.counts for part in parts], np.int64),
            ascending([part.credits for part in parts], np.int64),
            np.array([part.error for part in parts], np.int64),
            np.array([part.exact for part in parts]),
            BandRegisters(size, entered=registers.ravel()),
        )

    def unstack(self) -> list[Counts]:
        keys = self._keys()
        columns = (cut_at(each, self.starts) for each in (keys, self.counts, self.credits))
        registers: Any = [None] * len(self.exact)
        if not self.exact.all():
            seen = self.evicted if len(self.evicted.entered) else self._all_seen()
            registers = seen.entered if len(seen.entered) else seen.matrix(len(self.exact))
            registers = registers.reshape(len(self.exact), -1)
        rows = zip(*columns, self.errors.tolist(), self.exact.tolist(), registers, strict=True)
        return [
            Counts(keys, counts, credits, None, error, None if exact else sketch)
            for keys, counts, credits, error, exact, sketch in rows
        ]

    def _keys(self) -> np.ndarray:
        return self.values.astype(_key_type(self.values.dtype), copy=False).view(np.int64)

    def _all_seen(self) -> BandRegisters:
        kept = BandRegisters(self.evicted.size, allocate(len(self.values), np.int64))
        _mark_all(self._keys(), self.starts, kept.size, kept.marks)
        return self.evicted.union(kept, len(self.exact))

    def merge(self, other: BandCounts, limits: Sequence[Limits]) -> BandCounts:
        most = len(self.values) + len(other.values)
        joined = BandCounts(
            np.zeros_like(self.starts),
            allocate(most, self.values.dtype),
            allocate(most, np.int64),
            allocate(most, np.int64),
            self.errors + other.errors,
            self.exact & other.exact,
            self.evicted.union(other.evicted, len(limits)),
        )
        _join(self, other, joined)
        return _fit(joined, limits)


def _key_type(dtype: Any) -> Any:
    return np.float64 if np.dtype(dtype).kind == "f" else np.int64


def _fit(table: BandCounts, limits: Sequence[Limits]) -> BandCounts:
    """Evict what passes the limits."""
    rooms, lengths = np.array([own.values for own in limits]), np.diff(table.starts)
    starts = starts_of(np.minimum(lengths, rooms))
    # Each has a spare place at the end: the kernel writes first, and then decides to move on.
    kept = [
        np.empty(starts[-1] + 1, own.dtype) for own in (table.values, table.counts, table.credits)
    ]
    exact = table.exact & (lengths <= rooms)
    marks = allocate(table.starts[-1] - starts[-1] + 1, np.int64)
    gone = BandRegisters(table.evicted.size or limits[0].registers, marks)
    out = BandCounts(starts, kept[0], kept[1], kept[2], table.errors.copy(), exact, gone)
    _evict(table, out, table.values.dtype.kind == "f", np.empty(lengths.max(), bool))
    evicted = table.evicted.union(gone._replace(marks=marks[:-1]), len(limits))
    values, counts, credits = (own[:-1] for own in kept)
    fitted = BandCounts(starts, values, counts, credits, out.errors, exact, evicted)
    return fitted._replace(evicted=fitted._all_seen()) if len(evicted.entered) else fitted


@kernel
def _join(left: BandCounts, right: BandCounts, out: BandCounts) -> None:
    size = 0
    for feature in range(out.exact.size):
        mine, my_end = left.starts[feature], left.starts[feature + 1]
        theirs, their_end = right.starts[feature], right.starts[feature + 1]
        while mine < my_end and theirs < their_end:
            value = out.values[size] = min(left.values[mine], right.values[theirs])
            in_left, in_right = left.values[mine] == value, right.values[theirs] == value
            out.counts[size] = left.counts[mine] * in_left + right.counts[theirs] * in_right
            out.credits[size] = left.credits[mine] * in_left + right.credits[theirs] * in_right
            mine, theirs, size = mine + in_left, theirs + in_right, size + 1
        side, start, end = (left, mine, my_end) if mine < my_end else (right, theirs, their_end)
        for at in range(start, end):
            out.values[size], out.counts[size] = side.values[at], side.counts[at]
            out.credits[size] = side.credits[at]
            size += 1
        out.starts[feature + 1] = size


@inline
def _mark_of(key: int, feature: int, size: int) -> int:
    return mark_of(key, size) + (feature * size << MARK_SHIFT)


@kernel
def _mark_all(keys: np.ndarray, starts: np.ndarray, size: int, marks: np.ndarray) -> None:
    for feature in range(starts.size - 1):
        for at in range(starts[feature], starts[feature + 1]):
            marks[at] = _mark_of(keys[at], feature, size)


@kernel
def _evict(table: BandCounts, out: BandCounts, floats: bool, keep: np.ndarray) -> None:
    """`out.starts` says how many values stay. The others leave their marks."""
    size, marks, marked = out.evicted.size, out.evicted.marks, 0
    for feature in range(out.exact.size):
        start, end = table.starts[feature], table.starts[feature + 1]
        values, counts = table.values[start:end], table.counts[start:end]
        credits, to, lost = table.credits[start:end], out.starts[feature], 0
        choose(counts, credits, out.starts[feature + 1] - to, keep)
        for at in range(values.size):
            lost = max(lost, credits[at] * (not keep[at]))
        out.errors[feature] += lost
        first = marked
        for at in range(values.size):
            value = out.values[to] = values[at]
            out.counts[to], out.credits[to] = counts[at], max(credits[at] - lost, 0)
            marks[marked] = np.float64(value).view(np.int64) if floats else np.int64(value)
            to, marked = to + keep[at], marked + (not keep[at])
        keys = marks[first:marked]
        for at in range(keys.size):  # in a loop of its own, which can take several at a step
            keys[at] = _mark_of(keys[at], feature, size)
