"""Whatever a source yields, as batches of columns, and batches as chunks of bounded size."""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from beam_jobs.errors import JobError
from beam_jobs.objects import sizes
from beam_jobs.objects.columns import Column, collision, concatenated, feature_name, from_arrow
from beam_jobs.objects.elements import Columns, gather, snapshot
from beam_jobs.objects.kinds import Kind, Unfit
from beam_jobs.schema.chunk import CHUNK_CELLS, CHUNK_ROWS
from beam_jobs.schema.evidence import Place
from tfreader.format.element import Leaf
from tfreader.format.text import printable, quoted

BATCH_BYTES, BATCH_ROWS = 4 << 20, 1 << 16
CHUNK_BYTES = 32 << 20
_ELEMENTS = 1 << 12  # rows with keys of their own would make more cells than bytes


@dataclass(frozen=True)
class RowBatch:
    start: Place  # of its first row
    count: int
    columns: Columns
    shards: np.ndarray | None = None  # of each row, where the user chooses

    @functools.cached_property
    def memory(self) -> int:
        return sum(column.memory for column in self.columns.values())

    def slice(self, low: int, high: int) -> RowBatch:
        columns = {p: replace(c, array=c.array[low:high]) for p, c in self.columns.items()}
        shards = None if self.shards is None else self.shards[low:high]
        return RowBatch(self.start.shifted(low), min(high, self.count) - low, columns, shards)


def refusal(error: Unfit, start: Place, count: int) -> JobError:
    more = f" to {start.position + count - 1:,}" if count > 1 else ""
    return JobError(f"{start}{more}: {printable(error.problem)}.", f"{error.remedy}.")


@contextlib.contextmanager
def located(start: Place, count: int) -> Iterator[None]:
    try:
        yield
    except Unfit as error:
        raise refusal(error, start, count) from None


def as_written(value: Any, limit: int = 60) -> str:
    """For a message: only text and paths get quotes."""
    if isinstance(value, str | os.PathLike):
        return quoted(str(value), limit)
    text = str(value)
    return printable(text if len(text) <= limit else text[:limit] + "…")


def is_table(value: Any) -> bool:
    """Arrow's tables and batches, and any DataFrame that can become one."""
    return hasattr(type(value), "__arrow_c_stream__") and hasattr(type(value), "columns")


def _named(pairs: Iterable[tuple[str, Column]]) -> Columns:
    columns: Columns = {}
    for name, column in pairs:
        if columns.setdefault(Leaf.plain(name).path, column) is not column:
            raise collision(name, (), ())
    return columns


def _arrow_columns(table: pa.Table) -> Iterator[tuple[str, Column]]:
    for name, column in zip(table.column_names, table.columns, strict=True):
        yield from from_arrow(name, column.combine_chunks())


def _pandas_columns(table: Any) -> Iterator[tuple[str, Column]]:
    for label, series in table.items():
        levels = label if isinstance(label, tuple) else (label,)
        name = ".".join(filter(None, map(str, levels)))
        if series.dtype != object:
            try:
                table = pa.table({name: pa.array(series)})
            except (pa.ArrowException, TypeError):
                problem = f"column {quoted(name)} is {series.dtype}, which no feature can hold"
                raise Unfit(problem, "Convert it or leave it out") from None
            yield from _arrow_columns(table)
            continue
        # Arrow would refuse mixed types, and arrays of several dimensions.
        cells = series.to_numpy(object, copy=True, na_value=None).tolist()
        for path, column in gather(snapshot(cells)[0], Leaf.plain(name).path, True).items():
            yield feature_name(path), column


def _with_index(frame: Any) -> Any:
    """pandas' index as columns, unless it only numbers the rows or repeats a column."""
    index = frame.index
    if index.name is None and index.inferred_type == "integer":
        return frame
    kept = [level for level, name in enumerate(index.names) if name is None or name not in frame]
    if not kept:
        return frame
    # pandas would take a level's number for its name, where the names are numbers.
    named = frame.rename_axis(index=[None if n is None else str(n) for n in index.names])
    return named.reset_index(kept, allow_duplicates=True)


def table_batches(table: Any, start: Place) -> Iterator[RowBatch]:
    """A large table is converted a slice at a time."""
    if hasattr(type(table), "iloc"):
        table = _with_index(table)
        rows, convert, measure = table.iloc, _pandas_columns, sizes.of_frame
    else:
        table = rows = pa.table(table)
        convert, measure = _arrow_columns, sizes.of_table
    for first in range(0, len(table), BATCH_ROWS):
        for low, high in sizes.slices(measure(rows[first : first + BATCH_ROWS]), BATCH_BYTES):
            part, at = rows[first + low : first + high], start.shifted(first + low)
            with located(at, len(part)):
                batch = RowBatch(at, len(part), _named(convert(part)))
            yield batch


def _spread(function: Callable[..., Any], element: Any) -> Any:
    return function(*element) if isinstance(element, tuple) else function(element)


@dataclass(frozen=True)
class Chooser:
    """The user's `shard_func`, with a check of what it returns."""

    function: Callable[[Any], Any]
    shards: int

    @classmethod
    def of(cls, function: Callable[..., Any], shards: int) -> Chooser:
        """A function that needs several arguments gets a tuple's items, as in tf.data."""
        try:
            inspect.signature(function).bind(None)
        except TypeError:
            return cls(functools.partial(_spread, function), shards)
        except ValueError:  # a builtin with no signature
            pass
        return cls(function, shards)

    def _wrong(self, result: Any, place: Place) -> JobError:
        return JobError(
            f"{place}: shard_func returned {as_written(result)}.",
            f"With shards={self.shards}, it must return a whole number from 0 to "
            f"{self.shards - 1}.",
        )

    def of_row(self, result: Any, start: Place, row: int) -> int:
        if type(result) is not int:
            array = np.asarray(result)
            if array.size != 1 or array.dtype.kind not in "iub":
                raise self._wrong(result, start.shifted(row))
            result = int(array.item())
        if not 0 <= result < self.shards:
            raise self._wrong(result, start.shifted(row))
        return result

    def of_table(self, table: Any, start: Place) -> np.ndarray:
        """One number for the whole table, or one for each row."""
        result = self.function(table)
        array = np.asarray(result)
        if array.shape != (len(table),):
            return np.full(len(table), self.of_row(result, start, 0))
        sound = (array >= 0) & (array < self.shards) if array.dtype.kind in "iub" else False
        if len(array) and not np.all(sound):
            row = int(np.argmin(sound))
            raise self._wrong(array[row], start.shifted(row))
        return array.astype(np.int64)


class Batcher:
    """Takes elements one at a time. `add` and `flush` return the batches that are complete."""

    def __init__(self, source: str, chooser: Chooser | None = None) -> None:
        self._start, self._chooser = Place(source, 1, "row"), chooser
        self._rows: list[Any] = []
        self._shards: list[int] = []
        self._bytes = 0
        self._first_none: Place | None = None
        self._has_fields = False

    def _check_none(self, has_fields: bool) -> None:
        """Among bare values None is a missing one. Among records it would be an invented row."""
        self._has_fields |= has_fields
        if self._first_none and self._has_fields:
            raise JobError(
                f"{self._first_none}: it is None, and other rows have fields.",
                "Leave it out, or give a row whose values are None.",
            )

    def add(self, element: Any) -> Iterable[RowBatch]:
        if type(element) is not dict and is_table(element):
            self._check_none(True)
            return self._add_table(element)
        try:
            copy, size = snapshot(element)
        except Unfit as error:
            raise refusal(error, self._start.shifted(len(self._rows)), 1) from None
        if copy is None:
            self._first_none = self._first_none or self._start.shifted(len(self._rows))
        if copy is None or not self._has_fields:
            self._check_none(isinstance(copy, dict | tuple))
        if chooser := self._chooser:
            result = chooser.function(element)
            self._shards.append(chooser.of_row(result, self._start, len(self._rows)))
        self._rows.append(copy)
        self._bytes += size
        return self.flush() if self._bytes >= BATCH_BYTES or len(self._rows) >= _ELEMENTS else ()

    def _add_table(self, table: Any) -> Iterator[RowBatch]:
        yield from self.flush()
        shards = self._chooser.of_table(table, self._start) if self._chooser else None
        done = 0
        for batch in table_batches(table, self._start):
            yield batch if shards is None else replace(batch, shards=shards[done:][: batch.count])
            done += batch.count
        self._start = self._start.shifted(done)

    def flush(self) -> list[RowBatch]:
        start, rows, shards = self._start, self._rows, self._shards
        if not rows:
            return []
        self._start, self._rows, self._shards, self._bytes = start.shifted(len(rows)), [], [], 0
        with located(start, len(rows)):
            return [RowBatch(start, len(rows), gather(rows), np.array(shards) if shards else None)]


def batched(elements: Iterable[Any], source: str, chooser: Chooser | None) -> Iterator[RowBatch]:
    batcher = Batcher(source, chooser)
    for element in elements:
        yield from batcher.add(element)
    yield from batcher.flush()


def _joined(batches: Sequence[RowBatch]) -> RowBatch:
    start, count = batches[0].start, sum(batch.count for batch in batches)
    gaps = [Column(pa.nulls(batch.count), Kind()) for batch in batches]
    with located(start, count):
        columns = {
            path: concatenated(
                path, [b.columns.get(path, gap) for b, gap in zip(batches, gaps, strict=True)]
            )
            for path in dict.fromkeys(path for batch in batches for path in batch.columns)
        }
    shards = [batch.shards for batch in batches if batch.shards is not None]
    return RowBatch(start, count, columns, np.concatenate(shards) if shards else None)


class Chunker:
    """Joins small batches and cuts large ones. `add` and `flush` give the complete chunks."""

    def __init__(self) -> None:
        self._held: list[RowBatch] = []
        self._paths: set[object] = set()
        self._rows = self._bytes = 0

    def add(self, batch: RowBatch) -> Iterator[RowBatch]:
        step = max(batch.count * CHUNK_BYTES // max(2 * batch.memory, 1), 1)
        for low in range(0, batch.count, step):
            part = batch if step >= batch.count else batch.slice(low, low + step)
            self._held.append(part)
            self._paths.update(part.columns)
            self._rows, self._bytes = self._rows + part.count, self._bytes + part.memory
            cells = self._rows * len(self._paths)
            if self._bytes >= CHUNK_BYTES or self._rows >= CHUNK_ROWS or cells >= CHUNK_CELLS:
                yield from self.flush()

    def flush(self) -> list[RowBatch]:
        held, self._held, self._paths, self._rows, self._bytes = self._held, [], set(), 0, 0
        return [_joined(held)] if held else []


def chunks(batches: Iterable[RowBatch]) -> Iterator[RowBatch]:
    chunker = Chunker()
    for batch in batches:
        yield from chunker.add(batch)
    yield from chunker.flush()
