"""Columns of numbers and short texts as a single binary column, with a *tuple* for each row.

A tuple's *head* has a byte for each column: 0 for a null, or else one more than the value's size.
The values follow, and a number lacks its leading zero bytes. That saves about a third of Arrow's
bytes, and a shuffle moves a row in one piece.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from beam_jobs.buffers import allocate, offsets_of
from beam_jobs.encoding.wire import start_of
from tfreader.kernels.memory import (
    address,
    copy_padded,
    inline,
    is_valid,
    kernel,
    leading_zeros,
    load8,
    load32,
    load64,
    shift_right,
    store8,
    store32,
    store64,
    warm,
    warm_rows,
)

_TEXT = 0  # in place of a number's width
_WIDTHS = {
    **dict.fromkeys((pa.string(), pa.binary()), _TEXT),
    **dict.fromkeys((pa.float32(), pa.date32()), 4),
    **dict.fromkeys((pa.int64(), pa.float64(), pa.timestamp("us")), 8),
}
_LONGEST_TEXT = 254
_TILE = 256  # rows whose values are moved together: whole words of a bitmap

# A column is described by one row of an int64 matrix. VALUES holds numbers, or the int32 offsets of
# texts in TEXT, which may be read up to TEXT_END. VALID is a bitmap, and VALID_FROM row 0's bit.
WIDTH, VALUES, TEXT, TEXT_END, VALID, VALID_FROM = range(6)
# And a tuple by where it starts, where it ends, and how far the memory after it may be read.
START, END, LIMIT = range(3)


@inline
def _copy_text(to: int, source: int, size: int, source_end: int) -> None:
    """It may write up to 16 bytes too many."""
    if source + size + 16 <= source_end:
        copy_padded(to, source, size)
    else:
        for part in range(size):
            store8(to + part, load8(source + part))


@kernel
def _join(columns: np.ndarray, offsets: np.ndarray, out: int) -> None:
    rows, count, at = offsets.size - 1, columns.shape[0], out
    offsets[0] = 0
    for row in range(rows):
        if row % _TILE == 0:
            high = min(row + _TILE, rows)
            for column in columns:
                warm_rows(column[VALUES], column[WIDTH] or 4, column[TEXT], row, high)
        head, at = at, at + count
        for index in range(count):
            width, values = columns[index, WIDTH], columns[index, VALUES]
            valid = int(is_valid(columns[index, VALID], columns[index, VALID_FROM] + row))
            if width == _TEXT:
                start = load32(values + 4 * row)
                size = load32(values + 4 * row + 4) - start
                _copy_text(at, columns[index, TEXT] + start, size, columns[index, TEXT_END])
            else:
                word = load64(values + 8 * row) if width == 8 else load32(values + 4 * row)
                size = min((71 - leading_zeros(word)) >> 3, width)
                store64(at, word)
            store8(head + index, (size + 1) * valid)
            at += size * valid
        offsets[row + 1] = at - out


@kernel
def _count(starts: np.ndarray, totals: np.ndarray, nulls: np.ndarray) -> None:
    """Add up the heads in `totals`, and count their zeros in `nulls`."""
    for top in range(0, starts.size, _TILE):
        for head in starts[top : top + _TILE]:
            warm(head, totals.size)
        for head in starts[top : top + _TILE]:
            for index in range(totals.size):
                totals[index] += load8(head + index)
                nulls[index] += load8(head + index) == 0


@inline
def _split_column(
    width: int, column: np.ndarray, index: int, spans: np.ndarray, cursors: np.ndarray, top: int
) -> None:
    """Take the next value from each of these tuples, which are the rows from `top` on."""
    values, text = column[VALUES], column[TEXT]
    filled = load32(values + 4 * top) if width == _TEXT else 0
    for low in range(0, spans.shape[0], 64):
        own, sources, bits = spans[low : low + 64], cursors[low:], 0
        for at in range(own.shape[0]):
            mark, source, row = load8(own[at, START] + index), sources[at], top + low + at
            size = max(mark - 1, 0)
            bits, sources[at] = bits | int(mark > 0) << at, source + size
            if width == _TEXT:
                _copy_text(text + filled, source, size, own[at, LIMIT])
                filled += size
                store32(values + 4 * row + 4, filled)
                continue
            # With 8 columns or more, the word that ends with the value starts within the tuple.
            half = 32 - 4 * size  # two shifts, as one of 64 bits is undefined
            word = shift_right(shift_right(load64(source + size - 8), half), half)
            if width == 8:
                store64(values + 8 * row, word)
            else:
                store32(values + 4 * row, word)
        store64(column[VALID] + ((top + low) >> 3), bits)


@kernel
def _split(every: np.ndarray, columns: np.ndarray, cursors: np.ndarray) -> None:
    for top in range(0, every.shape[0], _TILE):
        spans = every[top : top + _TILE]
        for at in range(spans.shape[0]):
            warm(spans[at, START] & -64, spans[at, END] - (spans[at, START] & -64))
            cursors[at] = spans[at, START] + columns.shape[0]
        for index in range(columns.shape[0]):
            # With the width as a constant, each call is compiled to a tight loop of its own.
            if columns[index, WIDTH] == _TEXT:
                _split_column(np.int64(_TEXT), columns[index], index, spans, cursors, top)
            elif columns[index, WIDTH] == 8:
                _split_column(np.int64(8), columns[index], index, spans, cursors, top)
            else:
                _split_column(np.int64(4), columns[index], index, spans, cursors, top)


def fits(column: pa.Array) -> bool:
    """Whether a column that has rows can be part of tuples."""
    width = _WIDTHS.get(column.type)
    if width == _TEXT:
        return np.diff(offsets_of(column)).max() <= _LONGEST_TEXT
    return width is not None


def _describe(column: pa.Array) -> tuple[int, ...]:
    width, (valid, values, *rest) = _WIDTHS[column.type], column.buffers()
    text = rest[0] if rest else None
    return (
        width,
        start_of(values, (width or 4) * column.offset),
        start_of(text),
        start_of(text, len(text or b"")),
        start_of(valid) if column.null_count else 0,
        column.offset,
    )


def joined(columns: Sequence[pa.Array]) -> pa.Array:
    """Of at least 8 columns that each `fits`."""
    assert len(columns) >= 8
    rows = len(columns[0])
    most = rows * len(columns) + sum(column.nbytes for column in columns)
    assert most < 2**31
    offsets, data = allocate(rows + 1, np.int32), allocate(most)
    _join(np.array(list(map(_describe, columns)), np.int64), offsets, address(data))
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data[: offsets[-1]])]
    return pa.Array.from_buffers(pa.binary(), rows, buffers)


def _buffers(kind: pa.DataType, rows: int, text_bytes: int) -> list[pa.Buffer]:
    """For the kernel to fill."""
    arrays = [allocate(-(-rows // 8))]
    if _WIDTHS[kind] == _TEXT:
        offsets = allocate(rows + 1, np.int32)
        offsets[0] = 0
        arrays += offsets, allocate(text_bytes)
    else:
        arrays.append(allocate(rows * _WIDTHS[kind]))
    return list(map(pa.py_buffer, arrays))


def _spans(tuples: pa.Array) -> np.ndarray:
    bounds = offsets_of(tuples).astype(np.int64) + start_of(tuples.buffers()[2])
    return np.column_stack([bounds[:-1], bounds[1:], np.full(len(tuples), bounds[-1])])


def split(
    parts: Sequence[pa.Array], types: Sequence[pa.DataType], order: np.ndarray | None
) -> list[pa.Array]:
    """The columns of all their rows, permuted by `order` if there is one."""
    spans = np.concatenate(list(map(_spans, parts)))
    rows, (totals, nulls) = len(spans), np.zeros((2, len(types)), np.int64)
    _count(spans[:, START].copy(), totals, nulls)
    if order is not None:
        assert len(order) == rows
        spans = spans.take(order, axis=0)
    sizes = (totals - rows + nulls).tolist()
    buffers = [_buffers(kind, rows, size) for kind, size in zip(types, sizes, strict=True)]
    described = [
        (_WIDTHS[kind], own[1].address, own[-1].address, 0, own[0].address, 0)
        for kind, own in zip(types, buffers, strict=True)
    ]
    _split(spans, np.array(described, np.int64), np.empty(_TILE, np.int64))
    return [
        pa.Array.from_buffers(kind, rows, own if missing else [None, *own[1:]], missing)
        for kind, own, missing in zip(types, buffers, nulls.tolist(), strict=True)
    ]


def bytes_as_column(column: pa.Array) -> int:
    """Of a column that `fits`, once it has been split again."""
    width, rows = _WIDTHS[column.type], len(column)
    text = int(offsets_of(column)[-1] - offsets_of(column)[0]) if width == _TEXT else 0
    return rows * (width or 4) + text + bool(column.null_count) * -(-rows // 8)
