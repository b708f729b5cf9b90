"""Compiled loops that write a block of rows as one tf.train.Example.

A feature is a bytes_list with two parts for each of its levels: a bitmap of what is missing, and
integers. Those are the lengths of lists, the bits of numbers, or codes for the strings that follow.

A level is described by one row of an int64 matrix, whose fields are named below.
"""

import numpy as np

from beam_jobs.encoding.kernels import delimited_size, put_header
from tfreader.kernels.crc import masked_crc
from tfreader.kernels.memory import (
    copy,
    copy16,
    inline,
    is_valid,
    kernel,
    load8,
    load32,
    load64,
    shift_right,
    store8,
    store16,
    store32,
    store64,
)

STRINGS = 0

# WIDTH is the bytes of a number, or STRINGS. KEY is the encoded key, and is 0 below a feature's
# first level. VALID is a bitmap and VALID_FROM the bit of item 0. ROWS holds, as int64, each row's
# first item, or is 0 for one item a row. VALUES holds numbers, or the int32 offsets of strings in
# TEXT, which may be read up to TEXT_END.
WIDTH, KEY, KEY_SIZE, VALID, VALID_FROM, ROWS, VALUES, TEXT, TEXT_END = range(9)
FIELDS = 9

HEAD = 18  # room before a record's features for its framing and their length
STRING_SCRATCH = 64  # bytes of scratch for each string of a level; a number needs 8

_FIELD_1, _FIELD_2 = np.int64(0x0A), np.int64(0x12)
_MIXER = np.int64(-0x61C8_8646_80B5_83EB)


@inline
def _item(rows: int, row: int) -> int:
    return row if rows == 0 else load64(rows + 8 * row)


@inline
def _text_size(offsets: int, valid: int, valid_from: int, item: int) -> int:
    size = load32(offsets + 4 * item + 4) - load32(offsets + 4 * item)
    return size * is_valid(valid, valid_from + item)


@kernel
def measure(levels: np.ndarray, ends: np.ndarray) -> None:
    """Set `ends[n]` to the size of the first n rows, with 8 bytes an item and all their text."""
    count, fixed = ends.size - 1, 0
    for row in range(count + 1):
        ends[row] = 0
    for index in range(levels.shape[0]):
        rows, values = levels[index, ROWS], levels[index, VALUES]
        valid, valid_from = levels[index, VALID], levels[index, VALID_FROM]
        if rows == 0:
            fixed += 8
        else:
            for row in range(count):
                ends[row + 1] += 8 * (_item(rows, row + 1) - _item(rows, row))
        if levels[index, WIDTH] != STRINGS:
            continue
        if rows == 0:
            for row in range(count):
                ends[row + 1] += _text_size(values, valid, valid_from, row)
            continue
        for row in range(count):
            for item in range(_item(rows, row), _item(rows, row + 1)):
                ends[row + 1] += _text_size(values, valid, valid_from, item)
    for row in range(count):
        ends[row + 1] += ends[row] + fixed


@inline
def _put_missing(at: int, valid: int, first: int, count: int) -> int:
    """Write the bitmap, which is empty where nothing is missing. Gives 0 where all is."""
    size, shift, source = (count + 7) >> 3, first & 7, valid + (first >> 3)
    start, some, others = put_header(at, _FIELD_1, size), 0, 0
    for byte in range(size if valid else 0):
        wanted = min(count - 8 * byte, 8)
        bits = load8(source + byte)
        if shift + wanted > 8:
            bits |= load8(source + byte + 1) << 8
        mask = (1 << wanted) - 1
        missing = ~(bits >> shift) & mask
        store8(start + byte, missing)
        some, others = some | missing, others | (missing ^ mask)
    if some == 0:
        return put_header(at, _FIELD_1, np.int64(0))
    return start + size if others else 0


@inline
def _width(magnitudes: int) -> int:
    return 1 if magnitudes < 2**7 else 2 if magnitudes < 2**15 else 4 if magnitudes < 2**31 else 8


@inline
def _put_integers(at: int, integers: int, count: int, width: int) -> int:
    at = put_header(at, _FIELD_1, count * width)
    if width == 1:
        for item in range(count):
            store8(at + item, load64(integers + 8 * item))
    elif width == 2:
        for item in range(count):
            store16(at + 2 * item, load64(integers + 8 * item))
    elif width == 4:
        for item in range(count):
            store32(at + 4 * item, load64(integers + 8 * item))
    else:
        copy(at, integers, 8 * count)
    return at + count * width


@inline
def _put_numbers(at: int, level: np.ndarray, first: int, count: int, scratch: int) -> int:
    valid, valid_from, values = level[VALID], level[VALID_FROM] + first, level[VALUES]
    if level[WIDTH] == 8:
        copy(scratch, values + 8 * first, 8 * count)
    else:
        for item in range(count):
            store64(scratch + 8 * item, load32(values + 4 * (first + item)))
    for item in range(count if valid else 0):
        store64(scratch + 8 * item, load64(scratch + 8 * item) * is_valid(valid, valid_from + item))
    magnitudes = 0
    for item in range(count):
        value = load64(scratch + 8 * item)
        magnitudes |= value ^ value >> 63
    return _put_integers(at, scratch, count, _width(magnitudes))


@inline
def _hash(start: int, size: int, end: int) -> int:
    """Among strings of one size up to 8 bytes, no two have the same."""
    if size <= 8 and start + 8 <= end:
        return load64(start) & ((1 << 4 * size << 4 * size) - 1)
    state = 0
    if size <= 8:
        for byte in range(size):
            state |= load8(start + byte) << 8 * byte
        return state
    for word in range(start, start + size - 8, 8):
        state = (state ^ load64(word)) * _MIXER
        state ^= shift_right(state, 29)
    return state ^ load64(start + size - 8)


@inline
def _differ(one: int, other: int, size: int) -> bool:
    """For strings of 8 bytes or more."""
    found = load64(one + size - 8) ^ load64(other + size - 8)
    for word in range(0, size - 8, 8):
        found |= load64(one + word) ^ load64(other + word)
    return found != 0


@inline
def _put_string(at: int, start: int, size: int, end: int) -> int:
    if size <= 16 and start + 16 <= end:
        store16(at, 0x0A | size << 8)
        copy16(at + 2, start)
        return at + 2 + size
    at = put_header(at, _FIELD_1, size)
    copy(at, start, size)
    return at + size


@inline
def _put_strings(at: int, level: np.ndarray, first: int, count: int, scratch: int) -> int:
    """Codes and the distinct strings, or where that is no smaller, no codes and every string."""
    valid, valid_from = level[VALID], level[VALID_FROM]
    offsets, text, end = level[VALUES], level[TEXT], level[TEXT_END]
    # An entry is a hash, then a size and an offset in one word. Entry 0 is set to match whatever
    # is sought, so that no branch depends on whether a string is new: that cannot be predicted.
    codes, entries, slots = scratch, scratch + 8 * count, scratch + 24 * count + 16
    bits = 1
    while 1 << bits < 4 * count:
        bits += 1
    for slot in range(1 << bits):
        store32(slots + 4 * slot, 0)
    distinct = repeated = 0
    for item in range(first, first + count):
        offset, size = load32(offsets + 4 * item), _text_size(offsets, valid, valid_from, item)
        key = _hash(text + offset, size, end)
        store64(entries, key)
        store64(entries + 8, size | offset << 32)
        slot = shift_right((key + size) * _MIXER, 64 - bits)
        while True:
            number = load32(slots + 4 * slot)
            entry = entries + 16 * number
            if (load64(entry) ^ key) | (load32(entry + 8) ^ size) == 0 and not (
                size > 8 and _differ(text + load32(entry + 12), text + offset, size)
            ):
                break
            slot = (slot + 1) & ((1 << bits) - 1)
        new = int(number == 0)
        distinct += new
        number += distinct * new
        repeated += (size + 2) * (1 - new)
        store32(slots + 4 * slot, number)
        store64(entries + 16 * number, key)
        store64(entries + 16 * number + 8, size | offset << 32)
        store64(codes + 8 * (item - first), number - 1)
    width = _width(distinct - 1)
    coded = repeated > count * width
    at = _put_integers(at, codes, count * coded, width)
    for item in range(distinct if coded else count):
        entry = entries + 16 + 16 * (item if coded else load64(codes + 8 * item))
        at = _put_string(at, text + load32(entry + 12), load32(entry + 8), end)
    return at


@kernel
def put_features(levels: np.ndarray, low: int, high: int, scratch: int, parts: int, at: int) -> int:
    """Write the features of rows `low` to `high` at `at`, and give their end.

    `parts` is room for any one feature, which waits there until its length is known.
    """
    end, key, key_size, more = parts, 0, 0, False
    for index in range(levels.shape[0]):
        level = levels[index]
        if level[KEY]:
            end, key, key_size, more = parts, level[KEY], level[KEY_SIZE], True
        first = _item(level[ROWS], low)
        count, after = _item(level[ROWS], high) - first, 0
        if more and count:
            after = _put_missing(end, level[VALID], level[VALID_FROM] + first, count)
        more = after != 0
        if more and level[WIDTH] == STRINGS:
            end = _put_strings(after, level, first, count, scratch)
        elif more:
            end = _put_numbers(after, level, first, count, scratch)
        size = end - parts
        if size and (index + 1 == levels.shape[0] or levels[index + 1, KEY]):
            at = put_header(at, _FIELD_1, key_size + delimited_size(delimited_size(size)))
            copy(at, key, key_size)
            at = put_header(at + key_size, _FIELD_2, delimited_size(size))
            at = put_header(at, _FIELD_1, size)
            copy(at, parts, size)
            at += size
    return at


@kernel
def frame(features: int, end: int) -> int:
    """Make a TFRecord of features, in the `HEAD` bytes before and 4 after. Gives its start."""
    size = delimited_size(end - features)
    start = end - size - 12
    store64(start, size)
    store32(start + 8, masked_crc(start, np.int64(8)))
    put_header(start + 12, _FIELD_1, end - features)
    store32(end, masked_crc(start + 12, size))
    return start
