"""Compiled loops that write framed tf.train.Example records, a column at a time.

A record, with n for a varint length:

    length(8) crc(4)  0A n  ENTRY...  crc(4)
    ENTRY = 0A n  0A n key  12 n  KIND n  VALUES
    VALUES = 0A n packed numbers, or (0A n bytes)... for strings; nothing for an empty list

A column is described by one row of an int64 matrix, whose fields are named below.
"""

import numpy as np

from tfreader.kernels.crc import masked_crc
from tfreader.kernels.examples import BYTES, FLOAT, INT
from tfreader.kernels.memory import (
    copy,
    copy_padded,
    count_ones,
    inline,
    is_valid,
    kernel,
    leading_zeros,
    load8,
    load32,
    load64,
    shift_right,
    store8,
    store16,
    store32,
    store64,
    trailing_zeros,
    valid_bits,
    warm_rows,
)

# KEY is the encoded key. VALID is a bitmap and VALID_FROM the bit of row 0. ROWS holds the int32
# offsets of each row's values, or is 0 for one value a row. VALUES holds numbers, or the int32
# offsets of strings in TEXT, which may be read up to TEXT_END.
KIND, KEY, KEY_SIZE, VALID, VALID_FROM, ROWS, VALUES, TEXT, TEXT_END = range(9)
FIELDS = 9
UINT8 = 0  # a KIND of lists whose items take one byte each, and are written as INT

# An entry whose key and value are shorter than this has only one-byte lengths.
_SHORT = 116
_MEASURED_ROWS = 1 << 14  # whose sizes stay in the cache
_BITS = 32  # of a bitmap, read at once
_HIGH_BITS = 0x8080808080808080 - 2**64  # of a word's bytes
_TWO_BYTES = 1 << 14  # a varint below this has one or two
# Rows encoded together, so that their records stay in the cache. Those of a wide table are long.
_TILE, _WIDE_TILE, _WIDE = 128, 8, 256


@inline
def _varint_size(value: int) -> int:
    return ((63 - leading_zeros(value | 1)) * 9 + 73) >> 6


@inline
def delimited_size(size: int) -> int:
    return 1 + _varint_size(size) + size


@inline
def _put_varint(at: int, value: int) -> int:
    while value & -128:
        store8(at, value | 128)
        value = shift_right(value, 7)
        at += 1
    store8(at, value)
    return at + 1


@inline
def _put_item(at: int, value: int) -> int:
    """A varint, and perhaps a byte after it. No branch could predict the lengths of pixels."""
    if not 0 <= value < _TWO_BYTES:
        return _put_varint(at, value)
    is_long = int(value > 127)
    store16(at, value & 0x7F | is_long << 7 | (value << 1) & 0x7F00)
    return at + 1 + is_long


@inline
def _put_bytes(at: int, values: int, first: int, last: int) -> int:
    """Varints, and perhaps a byte after them. From 128 on, a value is itself and then a 1."""
    for item in range(first, last):
        value = load8(values + item)
        store16(at, value | 0x100)
        at += 1 + (value >> 7)
    return at


@inline
def put_header(at: int, tag: int, size: int) -> int:
    store8(at, tag)
    return _put_varint(at + 1, size)


@inline
def _span(rows: int, row: int) -> tuple[int, int]:
    if rows == 0:
        return row, row + 1
    return load32(rows + 4 * row), load32(rows + 4 * row + 4)


@inline
def _payload_size(kind: int, values: int, first: int, last: int) -> int:
    if kind == FLOAT:
        return 4 * (last - first)
    if kind == UINT8:
        long_ones, words_end = 0, last - (last - first) % 8
        for item in range(first, words_end, 8):
            long_ones += count_ones(load64(values + item) & _HIGH_BITS)
        for item in range(words_end, last):
            long_ones += load8(values + item) >> 7
        return last - first + long_ones
    if kind == INT:
        bits = long_ones = 0
        for item in range(first, last):
            bits |= load64(values + 8 * item)
            long_ones += load64(values + 8 * item) > 127
        if 0 <= bits < _TWO_BYTES:
            return last - first + long_ones
    size = 0
    for item in range(first, last):
        if kind == INT:
            size += _varint_size(load64(values + 8 * item))
        else:
            size += delimited_size(load32(values + 4 * item + 4) - load32(values + 4 * item))
    return size


@inline
def _list_size(kind: int, payload: int) -> int:
    return payload if kind == BYTES or payload == 0 else delimited_size(payload)


@inline
def _entry_size(key_size: int, list_size: int) -> int:
    return key_size + delimited_size(delimited_size(list_size))


@inline
def _framed_entry_size(key_size: int, list_size: int) -> int:
    size = key_size + list_size + 6
    return size if size <= 129 else delimited_size(_entry_size(key_size, list_size))


@inline
def _measure_column(columns: np.ndarray, index: int, low: int, sizes: np.ndarray) -> None:
    """Add its entries to the `sizes` of the rows from `low` on."""
    kind, key_size, rows = columns[index, KIND], columns[index, KEY_SIZE], columns[index, ROWS]
    valid, valid_from = columns[index, VALID], columns[index, VALID_FROM]
    values = columns[index, VALUES]
    for first in range(0, sizes.size, _BITS):
        own, row = sizes[first : first + _BITS], low + first
        present = valid_bits(valid, valid_from + row, own.size)
        # A loop for each kind, which the compiler can make of vector instructions.
        if rows != 0:
            for at in range(own.size):
                payload = _payload_size(kind, values, *_span(rows, row + at))
                size = _framed_entry_size(key_size, _list_size(kind, payload))
                own[at] += size * (present >> at & 1)
        elif kind == BYTES:
            for at in range(own.size):
                length = load32(values + 4 * (row + at) + 4) - load32(values + 4 * (row + at))
                size = _framed_entry_size(key_size, delimited_size(length))
                own[at] += size * (present >> at & 1)
        elif kind == INT:
            for at in range(own.size):
                size = _framed_entry_size(
                    key_size, 2 + _varint_size(load64(values + 8 * (row + at)))
                )
                own[at] += size * (present >> at & 1)
        else:
            for at in range(own.size):
                own[at] += _framed_entry_size(key_size, np.int64(6)) * (present >> at & 1)


@kernel
def measure(columns: np.ndarray, sizes: np.ndarray) -> None:
    """Set `sizes` to the bytes of each row's entries."""
    for row in range(sizes.size):
        sizes[row] = 0
    for low in range(0, sizes.size, _MEASURED_ROWS):
        for index in range(columns.shape[0]):
            _measure_column(columns, index, low, sizes[low : low + _MEASURED_ROWS])


@inline
def _put_entry(at: int, columns: np.ndarray, index: int, row: int) -> int:
    kind, key_size, values = columns[index, KIND], columns[index, KEY_SIZE], columns[index, VALUES]
    first, last = _span(columns[index, ROWS], row)
    payload = _payload_size(kind, values, first, last)
    list_size = _list_size(kind, payload)
    at = put_header(at, np.int64(0x0A), _entry_size(key_size, list_size))
    copy(at, columns[index, KEY], key_size)
    at = put_header(at + key_size, np.int64(0x12), delimited_size(list_size))
    at = put_header(at, INT if kind == UINT8 else kind, list_size)
    if kind != BYTES and payload != 0:
        at = put_header(at, np.int64(0x0A), payload)
    if kind == FLOAT:
        copy(at, values + 4 * first, payload)
        return at + payload
    if kind == UINT8:
        return _put_bytes(at, values, first, last)
    for item in range(first, last):
        if kind == INT:
            at = _put_item(at, load64(values + 8 * item))
        else:
            start = load32(values + 4 * item)
            size = load32(values + 4 * item + 4) - start
            at = put_header(at, np.int64(0x0A), size)
            copy(at, columns[index, TEXT] + start, size)
            at += size
    return at


@inline
def _put_short_entries(
    kind: int, columns: np.ndarray, index: int, cursors: int, low: int, high: int
) -> int:
    """Append entries of one value to the rows from `low` on. Returns the first that is not short.

    They are moved 16 bytes at a time. What spills past a row's last entry lands on framing, which
    is written afterwards.
    """
    key, key_size = columns[index, KEY], columns[index, KEY_SIZE]
    valid, valid_from = columns[index, VALID], columns[index, VALID_FROM]
    values, text, text_end = columns[index, VALUES], columns[index, TEXT], columns[index, TEXT_END]
    for first in range(low, high, _BITS):
        present = valid_bits(valid, valid_from + first, min(high - first, _BITS))
        while present:
            row, present = first + trailing_zeros(present), present & (present - 1)
            if kind == BYTES:
                value = text + load32(values + 4 * row)
                size = text + load32(values + 4 * row + 4) - value
            elif kind == INT:
                value = load64(values + 8 * row)
                size = _varint_size(value)
            else:
                value, size = load32(values + 4 * row), 4
            if key_size + size >= _SHORT or (kind == BYTES and value + size + 16 > text_end):
                return row
            at = load64(cursors + 8 * row)
            store16(at, 0x0A | (key_size + size + 6) << 8)
            copy_padded(at + 2, key, key_size)
            at += 2 + key_size
            # 12 n+4 KIND n+2 0A n
            store64(at, (0x0A02000412 | kind << 16) + size * 0x010001000100)
            at += 6
            if kind == BYTES:
                copy_padded(at, value, size)
            elif kind == FLOAT:
                store32(at, value)
            elif size <= 4:
                # Without a loop, whose length the processor could not predict.
                spread = value & 0x7F | (value << 1) & 0x7F00 | (value << 2) & 0x7F0000
                spread |= (value << 3) & 0x7F000000
                store32(at, spread | 0x808080 >> (32 - 8 * size))
            else:
                _put_varint(at, value)
            store64(cursors + 8 * row, at + size)
    return high


@inline
def _put_column(columns: np.ndarray, index: int, cursors: int, row: int, high: int) -> None:
    """Append a column's entries to the rows from `row` to `high`."""
    kind, is_scalar = columns[index, KIND], columns[index, ROWS] == 0
    while row < high:
        # With the kind as a constant, each call is compiled to a tight loop of its own.
        if is_scalar and kind == BYTES:
            row = _put_short_entries(np.int64(BYTES), columns, index, cursors, row, high)
        elif is_scalar and kind == INT:
            row = _put_short_entries(np.int64(INT), columns, index, cursors, row, high)
        elif is_scalar:
            row = _put_short_entries(np.int64(FLOAT), columns, index, cursors, row, high)
        if row < high and is_valid(columns[index, VALID], columns[index, VALID_FROM] + row):
            store64(cursors + 8 * row, _put_entry(load64(cursors + 8 * row), columns, index, row))
        row += 1


@kernel
def locate(sizes: np.ndarray, offsets: np.ndarray) -> None:
    """Set `offsets`, which is one longer than `sizes`, to where each framed record starts."""
    offsets[0] = 0
    for row in range(sizes.size):
        offsets[row + 1] = offsets[row] + 16 + delimited_size(sizes[row])


@kernel
def write(
    columns: np.ndarray,
    sizes: np.ndarray,
    offsets: np.ndarray,
    cursors: int,
    low: int,
    high: int,
    out: int,
) -> None:
    """Write the records of rows `low` to `high` at `out`. `cursors` is scratch, 8 bytes a row."""
    base = out - offsets[low]
    tile = _WIDE_TILE if columns.shape[0] > _WIDE else _TILE
    for column in columns:  # the processor cannot foresee reads that take a little of each
        if column[ROWS] == 0:
            warm_rows(column[VALUES], 8 if column[KIND] == INT else 4, column[TEXT], low, high)
    for first in range(low, high, tile):
        last = min(first + tile, high)
        for row in range(first, last):
            store64(cursors + 8 * row, base + offsets[row + 1] - 4 - sizes[row])
        for index in range(columns.shape[0]):
            _put_column(columns, index, cursors, first, last)
        for row in range(first, last):
            at, size = base + offsets[row], offsets[row + 1] - offsets[row] - 16
            store64(at, size)
            store32(at + 8, masked_crc(at, np.int64(8)))
            put_header(at + 12, np.int64(0x0A), sizes[row])
            store32(at + 12 + size, masked_crc(at + 12, size))
