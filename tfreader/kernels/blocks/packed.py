"""A feature's levels, from a record that holds a block. docs/format.md describes its parts."""

from typing import Any

import numpy as np

from tfreader.kernels.blocks.examples import MISFIT, read_values
from tfreader.kernels.blocks.work import MOST_NULLS, Damaged, offset_of, reserve, span
from tfreader.kernels.examples import BYTES, FIRST, FLOAT, INT, field
from tfreader.kernels.items import fill, get8, get16, get32, get64, put64
from tfreader.kernels.memory import inline, kernel, load32

_ONES = 0x0101010101010101


@inline
def _part(at: int, end: int) -> tuple[int, int]:
    """The bounds of the part at `at`."""
    head = load32(at)
    start = at + 2
    stop = start + (head >> 8 & 127)
    if head & 0x80FF != FIRST or stop > end:
        tag, start, stop = field(at, end)
        if at >= end or tag != FIRST:
            raise Damaged(MISFIT)
    return start, stop


@inline
def _valid(work: Any, bitmap: int, size: int, total: int, low: int, high: int) -> int:
    """A byte for each of items `low` to `high`, from a bitmap of the missing ones."""
    first = low >> 3
    octets = ((high + 7) >> 3) - first
    valid = reserve(work, 8 * octets)
    if size == 0:
        fill(valid, 1, 8 * octets)
    elif 8 * size < total:
        raise Damaged(MISFIT)
    for index in range(octets if size else 0):
        bits = ~get8(bitmap + first, index) & 255
        put64(valid, index, ((bits & 127) * 0x0002040810204081 | (bits & 128) << 49) & _ONES)
    return valid + (low & 7)


@kernel
def _integers(work: Any, at: int, size: int, total: int, low: int, high: int) -> int:
    """Items `low` to `high` of a part with so many in `total`, as int64."""
    width, count = size // total, high - low
    if width * total != size or not (width == 1 or width == 2 or width == 4 or width == 8):
        raise Damaged(MISFIT)
    data, at = reserve(work, 8 * count), at + width * low
    if width == 1:
        for index in range(count):
            put64(data, index, get8(at, index))
    elif width == 2:
        for index in range(count):
            put64(data, index, get16(at, index))
    elif width == 4:
        for index in range(count):
            put64(data, index, get32(at, index))
    else:
        for index in range(count):
            put64(data, index, get64(at, index))
    return data


@inline
def _are_below(data: int, count: int, limit: int) -> bool:
    """And none is negative."""
    signs = 0
    for index in range(count):
        signs |= get64(data, index) | (limit - 1 - get64(data, index))
    return signs >= 0


@inline
def _sum(data: int, low: int, high: int) -> int:
    total = 0
    for index in range(low, high):
        total += get64(data, index)
    return total


@kernel
def _spans(work: Any, at: int, end: int) -> tuple[int, int]:
    """Those of all the remaining parts, and their number."""
    base, table, count = work.base, reserve(work, 4 * (end - at)), 0  # a part has 2 bytes or more
    while at < end:
        # Strings tend to be of one size, and guessing so spares the wait for each length.
        start, stop = _part(at, end)
        head, step = load32(at) & 0xFFFF, stop - at
        put64(table, count, span(start - base, stop - start))
        at, count = stop, count + 1
        while step < 130 and head < 0x8000 and at + step <= end and load32(at) & 0xFFFF == head:
            put64(table, count, span(at + 2 - base, step - 2))
            at, count = at + step, count + 1
    return table, count


@inline
def check_rows(work: Any, rows: int) -> None:
    found = reserve(work, 8)
    count = read_values(work.base, get64(work.cells, 0), np.int64(INT), found, np.int64(1))
    if count != 1 or get64(found, 0) != rows:
        raise Damaged("a record does not hold the rows that the index says")


@kernel
def column(work: Any, stored: Any, piece: Any, levels: np.ndarray) -> None:
    cell = get64(work.cells, stored.key)
    at = work.base + offset_of(cell)
    end = at + (cell >> 32)
    if at < end:
        tag, at, stop = field(at, end)
        if tag != BYTES or stop != end:
            raise Damaged(MISFIT)
    total, low, high = piece.rows, piece.low, piece.high
    for depth in range(stored.levels + 1):
        level, count = levels[depth], high - low
        level.count, level.table = count, 0
        if total > (end - at if at < end else MOST_NULLS):  # a stored item takes a byte or more
            raise Damaged(MISFIT)
        if at == end or total == 0:  # no item is present from here on
            level.data = level.valid = reserve(work, 9 * count)
            level.valid += 8 * count
            fill(level.data, 0, 9 * count)
            total = low = high = 0
            continue
        bitmap, at = _part(at, end)
        level.valid = _valid(work, bitmap, at - bitmap, total, low, high)
        start, at = _part(at, end)
        size = at - start
        if depth < stored.levels:
            lengths = _integers(work, start, size, total, np.int64(0), total)
            if not _are_below(lengths, total, 2**31):
                raise Damaged(MISFIT)
            level.data, before = lengths + 8 * low, _sum(lengths, 0, low)
            total, low, high = _sum(lengths, 0, total), before, before + _sum(lengths, low, high)
        elif stored.kind != BYTES:
            if at < end or (stored.kind == FLOAT and size > 4 * total):
                raise Damaged(MISFIT)
            level.data = _integers(work, start, size, total, low, high)
        elif size:
            level.data = _integers(work, start, size, total, low, high)
            level.table, level.table_count = _spans(work, at, end)
            if not _are_below(level.data, count, level.table_count):
                raise Damaged(MISFIT)
        else:
            spans, found = _spans(work, at, end)
            if found != total:
                raise Damaged(MISFIT)
            level.data = spans + 8 * low
