"""Kernels that find the records and cells of CSV text whose delimiter is one byte.

They follow Python's `csv` module: a quote opens a quoted cell only at the cell's start, and LF,
CRLF and CR all end a line. Arrow's reader cannot serve here: it gives no line for a bad row after
a quoted newline, cannot pad short rows or skip spaces before a quote, and loses the LF of a quoted
CRLF at the edge of its blocks.
"""

import numpy as np

from tfreader.kernels.memory import (
    copy,
    copy16,
    count_ones,
    find16,
    inline,
    kernel,
    load8,
    load32,
    load64,
    matches64,
    minus_one,
    store8,
    store32,
    trailing_zeros,
    warm,
)

LF, CR, SPACE, TAB, DOS_END = b"\n\r \t\x1a"

# The flags that `tokenize` sets on a record. Those after the first are faults.
BLANK, STRAY_QUOTE, STRAY_BACKSLASH = 1, 2, 3

_TILE = 256  # rows whose cells are moved together: whole words of a bitmap


@inline
def find(at: int, end: int, first: int, second: int, third: int) -> int:
    """The address of the first of three byte values, or `end`. It reads nothing past `end`."""
    while at + 16 <= end:
        step = find16(at, first, second, third)
        at += step
        if step < 16:
            return at
    while at < end and load8(at) != first and load8(at) != second and load8(at) != third:
        at += 1
    return at


@kernel
def count(start: int, size: int, delimiter: int) -> tuple[int, int]:
    """The line ends and the delimiters in some text, inside quotes or not."""
    at, end, lines, delimiters = start, start + size, 0, 0
    while at + 64 < end:
        lone_crs = matches64(at, np.int64(CR)) & ~matches64(at + 1, np.int64(LF))
        lines += count_ones(matches64(at, np.int64(LF)) | lone_crs)
        delimiters += count_ones(matches64(at, delimiter))
        at += 64
    while at < end:
        byte, after = load8(at), load8(at + 1) if at + 1 < end else -1
        lines += byte == LF or (byte == CR and after != LF)
        delimiters += byte == delimiter
        at += 1
    return lines, delimiters


@inline
def is_escape(at: int, end: int, quote: int, escape: int) -> bool:
    """Within quotes: whether this byte makes the next one plain text."""
    after = load8(at + 1) if at + 1 < end else -1
    return after == quote or (load8(at) == escape and after == escape)


@kernel
def walk(
    start: int, size: int, quoted: bool, delimiter: int, quote: int, escape: int, spaced: bool
) -> tuple[bool, int, int, int]:
    """Follow the quotes through whole lines, from inside them or from the start of a record.

    Returns whether the text ends inside quotes; the offsets after its first and its last whole
    record, or 0; and the offset at which quotes last opened, or -1.
    """
    at, end, first, last, opened = start, start + size, 0, 0, -1
    while at < end:
        if quoted:
            at = find(at, end, quote, escape, quote)
            if at < end and is_escape(at, end, quote, escape):
                at += 1
            elif at < end and load8(at) == quote:
                quoted = False
        else:
            at = find(at, end, quote, np.int64(LF), np.int64(CR))
            if at == end:
                break
            if load8(at) != quote:
                at += load8(at) == CR and at + 1 < end and load8(at + 1) == LF
                last = at + 1 - start
                first = first or last
            else:
                before = at - 1
                while spaced and before >= start and load8(before) == SPACE:
                    before -= 1
                byte = load8(before) if before >= start else LF
                if byte == delimiter or byte == LF or byte == CR:
                    quoted, opened = True, at - start
        at += 1
    return quoted, first, last, opened


@inline
def _unquote(at: int, end: int, quote: int, escape: int) -> tuple[int, int]:
    """Undo escapes in place. Returns where the content now ends, and what follows the quotes."""
    written = at
    while True:
        found = find(at, end, quote, escape, quote)
        if written != at:
            for step in range(found - at):
                store8(written + step, load8(at + step))
        written, at = written + found - at, found
        if at >= end:
            return written, end - 1
        if is_escape(at, end, quote, escape):
            at += 1
        elif load8(at) == quote:
            return written, at + 1
        store8(written, load8(at))
        written, at = written + 1, at + 1


@inline
def _cell_end(at: int, delimiter: int) -> int:
    while True:
        step = find16(at, delimiter, np.int64(LF), np.int64(CR))
        at += step
        if step < 16:
            return at


@inline
def _plain_cells(
    text: int, at: int, delimiter: int, quote: int, cells: int, cell: int
) -> tuple[int, int]:
    """Take the cells that end before the next quote or line end, 64 bytes at a time.

    Returns where the cell after them starts, and its number.
    """
    block = at
    while True:
        stops = matches64(block, np.int64(LF)) | matches64(block, np.int64(CR))
        stops |= matches64(block, quote)
        ends = matches64(block, delimiter) & minus_one(stops) & ~stops
        while ends:
            stop = block + trailing_zeros(ends)
            store32(cells + 8 * cell, at - text)
            store32(cells + 8 * cell + 4, stop - text)
            at, cell, ends = stop + 1, cell + 1, ends & minus_one(ends)
        if stops:
            return at, cell
        block += 64


@inline
def is_blank(text: int, cells: int, first: int, last: int) -> bool:
    for cell in range(first, last):
        for at in range(text + load32(cells + 8 * cell), text + load32(cells + 8 * cell + 4)):
            if load8(at) != SPACE and load8(at) != TAB and load8(at) != DOS_END:
                return False
    return True


@kernel
def tokenize(
    text: int,
    size: int,
    delimiter: int,
    quote: int,
    escape: int,
    spaced: bool,
    cells: int,
    starts: np.ndarray,
    firsts: np.ndarray,
    flags: np.ndarray,
) -> int:
    """Divide padded text that ends with a line end. Returns the number of records.

    `cells` receives two int32 a cell: the offsets of its content. For each record, and once more
    for the end, `starts` receives its offset and `firsts` the number of its first cell.
    """
    at, end, record, cell = text, text + size, 0, 0
    while at < end:
        starts[record], firsts[record] = at - text, cell
        flag, any_quotes = 0, False
        while True:
            while spaced and load8(at) == SPACE:
                at += 1
            if not spaced and load8(at) != quote:
                at, cell = _plain_cells(text, at, delimiter, quote, cells, cell)
            if load8(at) == quote:
                begin, any_quotes = at + 1, True
                stop, at = _unquote(begin, end, quote, escape)
                while load8(at) == SPACE:
                    at += 1
                closed, at = at, _cell_end(at, delimiter)
                flag |= STRAY_QUOTE * (at != closed)
            else:
                begin = at
                stop = at = _cell_end(at, delimiter)
            store32(cells + 8 * cell, begin - text)
            store32(cells + 8 * cell + 4, stop - text)
            cell, at = cell + 1, at + 1
            if load8(at - 1) != delimiter:
                break
        at += load8(at - 1) == CR and at < end and load8(at) == LF
        # `""` alone is how a missing value is written in a file of one column.
        lone = any_quotes and cell == firsts[record] + 1
        if flag == 0 and not lone and is_blank(text, cells, np.int64(firsts[record]), cell):
            flag = BLANK
        flags[record] = flag
        record += 1
    starts[record], firsts[record] = size, cell
    return record


@inline
def _span(cells: int, cell: int) -> tuple[int, int]:
    """Where a cell's content starts, and its size."""
    both = load64(cells + 8 * cell)
    return both & 0xFFFFFFFF, (both >> 32) - (both & 0xFFFFFFFF)


@kernel
def measure_columns(cells: int, firsts: np.ndarray, widths: np.ndarray, sizes: np.ndarray) -> None:
    """Add the bytes of each of the first columns to `sizes`."""
    for row in range(firsts.size):
        for column in range(min(widths[row], sizes.size)):
            sizes[column] += _span(cells, firsts[row] + column)[1]


@kernel
def gather_columns(
    text: int,
    cells: int,
    starts: np.ndarray,
    firsts: np.ndarray,
    widths: np.ndarray,
    columns: np.ndarray,
    offsets: np.ndarray,
    targets: np.ndarray,
    filled: np.ndarray,
) -> None:
    """Copy the cells of `columns` to their padded buffers at `targets`.

    Each gets a row of `offsets` and of the bits of `filled`. A short record has empty cells.
    """
    for index in range(columns.size):
        offsets[index, 0] = 0
    for top in range(0, firsts.size, _TILE):
        last = min(top + _TILE, firsts.size - 1)
        warm(cells + 8 * firsts[top], 8 * (firsts[last] - firsts[top]))
        warm(text + starts[top], starts[last] - starts[top])
        for index in range(columns.size):
            column, target, end = columns[index], targets[index], np.int64(offsets[index, top])
            for low in range(top, min(top + _TILE, firsts.size), 64):
                ends, own, bits = offsets[index, low + 1 :], firsts[low : low + 64], 0
                own_widths = widths[low:]
                for row in range(own.size):
                    start = size = 0
                    if column < own_widths[row]:
                        start, size = _span(cells, own[row] + column)
                    if size <= 16:
                        copy16(target + end, text + start)
                    else:
                        copy(target + end, text + start, size)
                    end, bits = end + size, bits | int(size > 0) << row
                    ends[row] = end
                filled[index, low // 64] = bits
