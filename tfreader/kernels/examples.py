"""Compiled loops that read tf.train.Example records, whoever wrote them.

`locate` checks records and notes where each feature's values lie, in a cell for each key and row.
`gather` then copies one key's values into Arrow's buffers.
"""

import numpy as np

from tfreader.kernels.crc import masked_crc
from tfreader.kernels.memory import copy, inline, kernel, load8, store32, store64

# KIND is the tag of the list in a tf.train.Feature.
BYTES, FLOAT, INT = 0x0A, 0x12, 0x1A
# A cell's fields. KIND is a list's tag, ABSENT, or UNSET for a feature without any list.
START, END, KIND, COUNT = range(4)
CELL = 4
ABSENT, UNSET = 0, 1

DONE, MALFORMED, MORE_KEYS = range(3)

FIRST, SECOND = 0x0A, 0x12  # the tags of fields 1 and 2, when they have a length
ONE_INT, ONE_FLOAT = 0x08, 0x0D  # of a number that is not packed


@inline
def varint(at: int, end: int) -> tuple[int, int]:
    """A value and the address after it, which is beyond `end` if there is none."""
    value = shift = 0
    while at < end and shift < 70:
        byte = load8(at)
        value |= (byte & 127) << shift
        at, shift = at + 1, shift + 7
        if byte < 128:
            return value, at
    return value, end + 1


@inline
def field(at: int, end: int) -> tuple[int, int, int]:
    """The tag of the field at `at`, and its content's bounds. The tag is 0 if it is unsound."""
    tag, start = load8(at), at + 1
    value, after = varint(start, end)
    if tag == ONE_FLOAT:
        after = start + 4
    elif tag != ONE_INT:
        start = after
        after = start + value if 0 <= value <= end - start else end + 1
    return (tag, start, after) if after <= end else (0, end, end)


@inline
def _count(kind: int, at: int, end: int) -> int:
    """The values in a list, or -1."""
    count = 0
    while at < end:
        tag, start, at = field(at, end)
        if kind == BYTES and tag == FIRST:
            count += 1
        elif kind == FLOAT and (tag == FIRST or tag == ONE_FLOAT) and (at - start) & 3 == 0:
            count += (at - start) >> 2
        elif kind == INT and (tag == FIRST or tag == ONE_INT):
            while start < at:
                start, count = varint(start, at)[1], count + 1
            if start > at:
                return -1
        else:
            return -1
    return count


@inline
def _same(left: int, right: int, size: int) -> bool:
    difference = 0
    for index in range(size):
        difference |= load8(left + index) ^ load8(right + index)
    return difference == 0


@inline
def _number(at: int, size: int, slots: np.ndarray, ends: np.ndarray, text: int, room: int) -> int:
    """A key's number, which is new if the key is. It is -1 where there is no room for that."""
    mask = len(slots) - 1
    slot = masked_crc(at, size) & mask
    while slots[slot]:
        number = slots[slot] - 1
        low = ends[number + 1]
        if ends[number + 2] - low == size and _same(text + low, at, size):
            return number
        slot = (slot + 1) & mask
    number = ends[0]
    low = ends[number + 1]
    if number + 2 >= len(ends) or low + size > room:
        return -1
    copy(text + low, at, size)
    ends[0], ends[number + 2], slots[slot] = number + 1, low + size, number + 1
    return number


@inline
def _entry(at: int, end: int) -> tuple[int, int, int, int, int]:
    """A key's address and size, then its kind and its list's bounds. The kind is 0 if unsound."""
    key, key_end, kind, low, high = at, at, UNSET, at, at
    while at < end:
        tag, start, at = field(at, end)
        if tag == FIRST:
            key, key_end = start, at
        elif tag != SECOND or kind != UNSET:
            return key, 0, 0, low, high
        elif start < at:
            kind, low, high = field(start, at)
            if high < at or not (kind == BYTES or kind == FLOAT or kind == INT):
                return key, 0, 0, low, high
    return key, key_end - key, kind, low, high


@kernel
def locate(
    data: int,
    offsets: np.ndarray,
    first: int,
    cells: np.ndarray,
    slots: np.ndarray,
    ends: np.ndarray,
    text: int,
    room: int,
) -> tuple[int, int]:
    """Fill `cells` from row `first` on. Returns why it stopped, and at which row.

    Keys lie end to end at `text`. `ends` holds their count, a zero, and the end of each.
    `slots` is a hash table of their numbers, from 1.
    """
    for row in range(first, len(offsets) - 1):
        at, end = data + offsets[row] + 12, data + offsets[row + 1] - 4
        while at < end:
            tag, entry, at = field(at, end)
            if tag != FIRST:
                return MALFORMED, row
            while entry < at:
                tag, start, entry = field(entry, at)
                key, size, kind, low, high = _entry(start, entry)
                count = _count(kind, low, high)
                if tag != FIRST or kind == 0 or count < 0:
                    return MALFORMED, row
                number = _number(key, size, slots, ends, text, room)
                if not 0 <= number < len(cells):
                    return MORE_KEYS, row
                cells[number, row, START], cells[number, row, END] = low - data, high - data
                cells[number, row, KIND], cells[number, row, COUNT] = kind, count
    return DONE, len(offsets) - 1


@kernel
def gather(data: int, cells: np.ndarray, kind: int, slotted: bool, values: int, text: int) -> None:
    """Numbers go to `values`. For strings, it takes where each ends in `text`.

    With `slotted`, a row without a value still takes up the room of one.
    """
    size = np.int64(0)
    for row in range(len(cells)):
        at, end = data + cells[row, START], data + cells[row, END]
        if slotted and cells[row, COUNT] == 0:
            if kind == INT:
                store64(values, np.int64(0))
            else:
                store32(values, size)
            values += 8 if kind == INT else 4
        while at < end:
            _, start, at = field(at, end)
            if kind == BYTES:
                copy(text + size, start, at - start)
                size += at - start
                store32(values, size)
                values += 4
            elif kind == FLOAT:
                copy(values, start, at - start)
                values += at - start
            else:
                while start < at:
                    value, start = varint(start, at)
                    store64(values, value)
                    values += 8
