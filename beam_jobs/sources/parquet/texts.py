"""Read a flat column of texts that has a dictionary, faster than Arrow does."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from beam_jobs.buffers import allocate
from beam_jobs.sources.parquet import numbers, pages
from tfreader.kernels.memory import address, copy, copy16, kernel, load32

_ENCODINGS = {"PLAIN", "PLAIN_DICTIONARY", "RLE_DICTIONARY", "RLE", "BIT_PACKED"}
_PLAIN_DICTIONARY = (pages.PLAIN, pages.INDICES[0])  # as new and old writers call it
_STEP = 1 << 14  # rows that are located at once
_LEAST_ROWS = _STEP  # fewer are not worth the Python that each chunk takes
_BUFFER_BYTES = 1 << 14
_NULL = -1  # as a size


class Doubt(Exception):
    """The pages are damaged, or are not understood."""


@contextlib.contextmanager
def _doubting() -> Iterator[None]:
    try:
        yield
    except pages.DOUBTS as error:
        raise Doubt(error) from error


class _Texts(NamedTuple):
    """Where some texts lie in a page."""

    content: np.ndarray
    starts: np.ndarray
    sizes: np.ndarray

    def cut(self, start: int, end: int | None = None) -> "_Texts":
        return _Texts(self.content, self.starts[start:end], self.sizes[start:end])


@kernel
def _locate(content: int, end: int, at: int, starts: np.ndarray, sizes: np.ndarray) -> int:
    """Of texts that each follow their length, from `at` on. Returns where they end, or -1."""
    for index in range(starts.size):
        if at + 4 > end:
            return -1
        size = load32(content + at) & 0xFFFFFFFF
        starts[index], sizes[index], at = at + 4, size, at + 4 + size
    return at if at <= end else -1


@kernel
def _choose(
    known: _Texts,
    indices: np.ndarray,
    is_present: np.ndarray,
    starts: np.ndarray,
    sizes: np.ndarray,
) -> bool:
    """Give each present row the next of `indices`. Returns whether all are those of `known`."""
    for index in indices:
        if index >= known.starts.size:
            return False
    taken = 0
    for row in range(is_present.size):
        starts[row], sizes[row] = 0, _NULL
        if is_present[row]:
            starts[row], sizes[row] = known.starts[indices[taken]], known.sizes[indices[taken]]
            taken += 1
    return True


@kernel
def _fill(
    content: int, size: int, starts: np.ndarray, sizes: np.ndarray, offsets: np.ndarray, out: int
) -> None:
    """Copy texts to a padded buffer, from where `offsets[0]` says."""
    end = offsets[0]
    for row in range(starts.size):
        start, length = starts[row], max(sizes[row], 0)
        if length <= 16 and start + 16 <= size:
            copy16(out + end, content + start)
        else:
            copy(out + end, content + start, length)
        end += length
        offsets[row + 1] = end


def _plain(content: np.ndarray, at: int, count: int) -> tuple[_Texts, int]:
    """Also gives where they end."""
    if not 0 <= count <= len(content) // 4:
        raise ValueError("a page is too short for its texts")
    found = _Texts(content, np.empty(count, np.int32), np.empty(count, np.int32))
    if (end := _locate(address(content), len(content), at, found.starts, found.sizes)) < 0:
        raise ValueError("a text runs past its page")
    return found, end


def _presence(levels: numbers.Integers | None, rows: int) -> np.ndarray:
    """Which of the next rows have a value. A required column has no levels."""
    if levels is None:
        return np.ones(rows, bool)
    if (own := levels(rows)).max() > 1:
        raise ValueError("a page has a wrong level")
    return own == 1


def _rows(page: pages.Page, is_optional: bool, dictionary: _Texts) -> Iterator[_Texts]:
    _, defined, values = page.sections(False, is_optional)
    levels = numbers.run_lengths(defined, 1, exact=True) if is_optional else None
    if page.encoding in pages.INDICES:
        next_indices = numbers.run_lengths(values[1:], int(values[:1].sum()), exact=True)
    elif page.encoding != pages.PLAIN:
        raise ValueError("a page has an encoding that the footer does not list")
    at = 0
    for done in range(0, page.entries, _STEP):
        is_present = _presence(levels, min(_STEP, page.entries - done))
        count = int(np.count_nonzero(is_present))
        if page.encoding == pages.PLAIN:  # as a writer goes on once its dictionary is full
            known, at = _plain(values, at, count)
            indices = np.arange(count, dtype=np.uint32)
        else:
            known, indices = dictionary, next_indices(count)
        found = _Texts(known.content, *np.empty((2, len(is_present)), np.int32))
        if not _choose(known, indices, is_present, found.starts, found.sizes):
            raise ValueError("a page has a wrong index")
        yield found


def _column(parts: list[_Texts]) -> pa.Array:
    sizes = np.concatenate([part.sizes for part in parts])
    is_valid, rows = sizes != _NULL, len(sizes)
    nulls = rows - int(np.count_nonzero(is_valid))
    if (size := int(sizes.sum(dtype=np.int64)) + nulls) >= 2**31:
        raise ValueError("a batch has too much text")
    offsets, data, done = allocate(rows + 1, np.int32), allocate(size), 0
    offsets[0] = 0
    for content, starts, own in parts:
        _fill(address(content), len(content), starts, own, offsets[done:], address(data))
        done += len(own)
    valid = pa.py_buffer(np.packbits(is_valid, bitorder="little")) if nulls else None
    buffers = [valid, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), rows, buffers, nulls)


def suits(column: pq.ColumnSchema, chunk: pq.ColumnChunkMetaData) -> bool:
    is_flat = column.path == column.name and not column.max_repetition_level
    return (
        is_flat
        and column.logical_type.type == "STRING"
        and chunk.has_dictionary_page
        and chunk.num_values >= _LEAST_ROWS
        and chunk.compression in pages.CHECKED_CODECS
        and _ENCODINGS.issuperset(chunk.encodings)
    )


class TextReader:
    """Of a column chunk that `suits`. It may raise `Doubt`."""

    @_doubting()
    def __init__(
        self, stream: IO[bytes], column: pq.ColumnSchema, chunk: pq.ColumnChunkMetaData
    ) -> None:
        every = pages.of_chunk(stream, chunk, _BUFFER_BYTES)
        first = next(every, None)
        if (
            first is None
            or first.kind != pages.DICTIONARY
            or first.encoding not in _PLAIN_DICTIONARY
        ):
            raise ValueError("no plain dictionary comes first")
        dictionary, _ = _plain(first.checked().content(), 0, first.entries)
        self.dictionary_sizes, is_optional = dictionary.sizes, column.max_definition_level > 0
        by_page = (_rows(page.checked(), is_optional, dictionary) for page in every)
        self._unread, self._held = itertools.chain.from_iterable(by_page), dictionary.cut(0, 0)

    @_doubting()
    def take(self, count: int) -> pa.Array:
        parts = []
        while count > len(self._held.sizes):
            parts.append(self._held)
            count -= len(self._held.sizes)
            if (following := next(self._unread, None)) is None:
                raise ValueError("a column has too few rows")
            self._held = following
        parts.append(self._held.cut(0, count))
        self._held = self._held.cut(count)
        return _column(parts)
