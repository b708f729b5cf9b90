"""Rows in another order. Arrow's `take` is several times slower on strings and on nulls."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from beam_jobs.buffers import allocate, offsets_of
from tfreader.kernels.memory import (
    address,
    copy,
    copy16,
    inline,
    kernel,
    load8,
    load32,
    load64,
    store32,
    store64,
    warm,
)

_CACHE_BYTES = 8 << 20


@inline
def _warm_if_small(at: int, size: int) -> None:
    if size <= _CACHE_BYTES:
        warm(at, size)


@kernel
def _take_bits(bits: int, first: int, order: np.ndarray, out: int) -> None:
    for low in range(0, order.size, 64):
        word = 0
        for row in range(low, min(low + 64, order.size)):
            at = first + order[row]
            word |= (load8(bits + (at >> 3)) >> (at & 7) & 1) << (row - low)
        store64(out + (low >> 3), word)


@kernel
def _take_numbers(values: int, width: int, order: np.ndarray, out: int) -> None:
    _warm_if_small(values, width * order.size)
    if width == 8:
        for row in range(order.size):
            store64(out + 8 * row, load64(values + 8 * order[row]))
    else:
        for row in range(order.size):
            store32(out + 4 * row, load32(values + 4 * order[row]))


@kernel
def _take_texts(
    offsets: int,
    text: int,
    text_size: int,
    order: np.ndarray,
    starts: int,
    out_offsets: int,
    out: int,
) -> None:
    """Two passes, so that the processor can have many loads of each under way at once."""
    end = 0
    store32(out_offsets, 0)
    _warm_if_small(offsets, 4 * order.size)
    for row in range(order.size):
        at = offsets + 4 * order[row]
        store32(starts + 4 * row, load32(at))
        end += load32(at + 4) - load32(at)
        store32(out_offsets + 4 * row + 4, end)
    _warm_if_small(text + load32(offsets), end)
    for row in range(order.size):
        start, to = load32(starts + 4 * row), load32(out_offsets + 4 * row)
        size = load32(out_offsets + 4 * row + 4) - to
        if size <= 16 and start + 16 <= text_size:
            copy16(out + to, text + start)
        else:
            copy(out + to, text + start, size)


def _permuted(column: pa.Array, order: np.ndarray) -> pa.Array:
    kind, rows = column.type, len(order)
    is_text = pa.types.is_string(kind) or pa.types.is_binary(kind)
    is_wide = pa.types.is_primitive(kind) and kind.id != pa.null().id and kind.bit_width >= 32
    if not (is_text or is_wide):
        return column.take(order)
    valid, values, *rest = column.buffers()
    bitmap = None
    if column.null_count:
        bitmap = allocate(-(-rows // 8))
        _take_bits(valid.address, column.offset, order, address(bitmap))
    if is_text:
        bounds, text = offsets_of(column), rest[0]
        taken = [allocate(rows + 1, np.int32), allocate(bounds[-1] - bounds[0])]
        span = (text.address, text.size) if text else (0, 0)
        starts = allocate(rows, np.int32)
        _take_texts(address(bounds), *span, order, address(starts), *map(address, taken))
    else:
        width = kind.bit_width // 8
        taken = [allocate(rows * width)]
        _take_numbers(values.address + width * column.offset, width, order, address(taken[0]))
    buffers = [None if bitmap is None else pa.py_buffer(bitmap), *map(pa.py_buffer, taken)]
    return pa.Array.from_buffers(kind, rows, buffers, column.null_count)


def arranged(parts: Sequence[pa.Array], order: np.ndarray | None) -> pa.Array:
    """As one column. `order` holds each row's number once, or is None to keep them as they are."""
    column = pa.concat_arrays(parts) if len(parts) > 1 else parts[0]
    if order is None:
        return column
    assert len(order) == len(column)
    return _permuted(column, order.astype(np.int32, copy=False))


def permute(rows: pa.Table | pa.RecordBatch, order: np.ndarray | None) -> pa.RecordBatch:
    """As one batch. Each column is `arranged` in turn, while it is in the cache."""
    order = None if order is None else order.astype(np.int32, copy=False)
    parts = (own.chunks if isinstance(own, pa.ChunkedArray) else [own] for own in rows.columns)
    return pa.RecordBatch.from_arrays([arranged(own, order) for own in parts], schema=rows.schema)
