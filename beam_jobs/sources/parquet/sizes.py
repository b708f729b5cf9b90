"""How many bytes the rows of a Parquet row group take once decoded, known before they are.

Dictionaries, runs and shared prefixes make stored sizes no guide. Each column is looked at only as
closely as it must be: in the footer, then in its pages' headers, then at the lengths in a page.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import IO

import numpy as np
import pyarrow.parquet as pq

from beam_jobs.schema.nested import FlatColumn
from beam_jobs.sources.parquet import numbers, pages

# Shared among the columns: what may go unexamined, and what may lie between two marks.
_UNEXAMINED_BYTES, _MARK_BYTES = 32 << 20, 2 << 20
_SMALL_PAGE_BYTES = 4 << 20  # such a page of plain texts counts as even: Arrow holds it anyway
_SHORT_TEXT_BYTES = 128  # in a dictionary of such texts, each counts as the longest
_UNKNOWN_ROW_BYTES = 128 << 10
_READ_BYTES = 4 << 20
_NO_LENGTHS = np.zeros(0, np.uint32)
_EXPANDING = {"PLAIN_DICTIONARY", "RLE_DICTIONARY", "DELTA_BYTE_ARRAY"}

Marks = tuple[Sequence[int] | np.ndarray, Sequence[int] | np.ndarray]  # rows, and bytes before each


@dataclass(frozen=True)
class ByteOffsets:
    """The bytes before each of some rows. The rows between two of them count as even."""

    rows: np.ndarray
    before: np.ndarray

    def fitting(self, start: int, budget: int) -> int:
        """How many rows from `start` on take no more than `budget`, but at least one."""
        limit = np.interp(start, self.rows, self.before) + budget
        return max(int(np.interp(limit, self.before, self.rows)) - start, 1)


def _entry_bytes(column: pq.ColumnSchema) -> int:
    """A value at a feature's width, or a text's offset, and the levels of the lists around it."""
    width = 4 if column.physical_type in ("FLOAT", "BYTE_ARRAY") else max(column.length, 8)
    return width + 4 * column.max_repetition_level


def _text_lengths(page: pages.Page, values: np.ndarray, dictionary: np.ndarray) -> numbers.Integers:
    if page.encoding in pages.INDICES:
        indices = numbers.run_lengths(values[1:], int(values[:1].sum()))
        return lambda count: dictionary[indices(count)]
    decoders = {
        pages.PLAIN: numbers.plain_lengths,
        pages.DELTA_LENGTHS: numbers.delta_lengths,
        pages.DELTA_PREFIXES: numbers.prefixed_lengths,
    }
    return decoders[page.encoding](values)


class _Walk:
    """Goes through the pages of one column chunk, counting rows and bytes."""

    def __init__(
        self, column: pq.ColumnSchema, spacing: int, dictionary: np.ndarray | None
    ) -> None:
        self._spacing, self._entry_bytes = spacing, _entry_bytes(column)
        self._is_text = column.physical_type == "BYTE_ARRAY"
        self._repetition = column.max_repetition_level
        self._definition = column.max_definition_level
        self._dictionary = _NO_LENGTHS if dictionary is None else dictionary  # of its texts
        self._longest = self.rows = self.bytes = 0

    def _even_bytes(self, page: pages.Page) -> int | None:
        """The most that each entry takes, unless that would be far more than most of them do."""
        if not self._is_text:
            return self._entry_bytes
        if page.encoding in pages.INDICES and self._longest <= _SHORT_TEXT_BYTES:
            return self._entry_bytes + self._longest
        return None

    def _flat_bytes(self, page: pages.Page) -> int | None:
        """The most that a page without lists takes, where its header says enough."""
        if each := self._even_bytes(page):
            return each * page.entries
        if page.encoding in (pages.PLAIN, pages.DELTA_LENGTHS) and page.size <= _SMALL_PAGE_BYTES:
            return page.size + self._entry_bytes * page.entries
        return None

    def _steps(self, page: pages.Page) -> Iterator[tuple[np.ndarray, int]]:
        """For some entries at a time: the bytes before each row that starts there, and in all."""
        repeats, defined, values = page.sections(self._repetition > 0, self._definition > 0)
        repetitions = numbers.run_lengths(repeats, self._repetition.bit_length())
        definitions = numbers.run_lengths(defined, self._definition.bit_length())
        each = self._even_bytes(page)
        lengths = None if each else _text_lengths(page, values, self._dictionary)
        for done in range(0, page.entries, numbers.STEP):
            count = min(numbers.STEP, page.entries - done)
            starts = np.flatnonzero(repetitions(count) == 0)
            if lengths is None:
                assert each
                yield starts * each, count * each
                continue
            present = np.flatnonzero(definitions(count) == self._definition)
            sizes = np.full(count, self._entry_bytes, np.int64)
            sizes[present] += lengths(len(present))
            yield (np.cumsum(sizes) - sizes)[starts], int(sizes.sum())

    def _thinned(self, before: np.ndarray) -> np.ndarray:
        """Which rows to mark, so that two marks are neighbours or have little between them."""
        crossings = np.diff(before // self._spacing) > 0
        marked = np.ones(len(before), bool)
        marked[1:-1] = crossings[:-1] | crossings[1:]
        return np.flatnonzero(marked)

    def marks(self, page: pages.Page) -> Iterator[Marks]:
        if page.kind == pages.DICTIONARY:
            if self._is_text and self._dictionary is _NO_LENGTHS:
                count = min(page.entries, page.size // 4)
                self._dictionary = numbers.plain_lengths(page.content())(count)
            self._longest = int(self._dictionary.max(initial=0))
            return
        if not self._repetition and (size := self._flat_bytes(page)):
            yield [self.rows], [self.bytes]
            self.rows, self.bytes = self.rows + page.entries, self.bytes + size
            return
        for before, size in self._steps(page):
            marked = self._thinned(before)
            yield self.rows + marked, self.bytes + before[marked]
            self.rows, self.bytes = self.rows + len(before), self.bytes + size


def column_sizes(
    stream: IO[bytes],
    column: pq.ColumnSchema,
    chunk: pq.ColumnChunkMetaData,
    spacing: int,
    dictionary: np.ndarray | None = None,
) -> ByteOffsets:
    """From the pages of a column chunk, with a mark about every `spacing` bytes.

    `dictionary` has the lengths of the dictionary's texts, where they are known already.
    """
    walk, marks = _Walk(column, spacing, dictionary), list[Marks]()
    for page in pages.of_chunk(stream, chunk, _READ_BYTES):
        marks += walk.marks(page)
        del page  # it may be large, and so may the next
    rows, before = zip(*marks, ([walk.rows], [walk.bytes]), strict=True)
    return ByteOffsets(np.concatenate(rows), np.concatenate(before))


def _most_bytes(column: pq.ColumnSchema, chunk: pq.ColumnChunkMetaData) -> int:
    """Of a whole column chunk, by the footer alone."""
    entries = chunk.num_values * _entry_bytes(column)
    if column.physical_type != "BYTE_ARRAY":
        return entries
    copies = chunk.num_values if _EXPANDING.intersection(chunk.encodings) else 1
    return entries + copies * chunk.total_uncompressed_size


def group_sizes(
    stream: IO[bytes],
    metadata: pq.FileMetaData,
    group: int,
    leaves: dict[int, FlatColumn],
    dictionaries: Mapping[int, np.ndarray],
) -> ByteOffsets:
    """Of the columns at the positions of `leaves`, together."""
    chunks, schema = metadata.row_group(group), metadata.schema
    row_bytes, varying = 1, {}
    for position, leaf in leaves.items():
        column = schema.column(position)
        row_bytes += _entry_bytes(column) * math.prod(leaf.shape)  # even where it is null
        if column.physical_type == "BYTE_ARRAY" or (column.max_repetition_level and not leaf.shape):
            varying[position] = column
    found = []
    for position, column in varying.items():
        chunk = chunks.column(position)
        if _most_bytes(column, chunk) <= _UNEXAMINED_BYTES // len(varying):
            continue
        try:
            spacing = _MARK_BYTES // len(varying)
            found.append(column_sizes(stream, column, chunk, spacing, dictionaries.get(position)))
        except pages.DOUBTS:
            # Whether the pages are damaged is for Arrow to say. It gets a few rows at a time.
            row_bytes += _UNKNOWN_ROW_BYTES
    rows = np.unique(np.concatenate([[0, chunks.num_rows], *(each.rows for each in found)]))
    before = rows * float(row_bytes)
    for each in found:
        before += np.interp(rows, each.rows, each.before)
    return ByteOffsets(rows.astype(float), before)
