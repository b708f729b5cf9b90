"""Bring a block into scratch memory, check its records, and find the keys in them."""

from typing import Any

import numpy as np

from tfreader.kernels.blocks.work import BLOCK_PADDING, Damaged, Unread, reserve, span
from tfreader.kernels.crc import masked_crc
from tfreader.kernels.examples import FIRST, SECOND, field
from tfreader.kernels.items import fill, get64, put64, read_file
from tfreader.kernels.lookup import find_key
from tfreader.kernels.memory import copy, inline, kernel, load32, load64

MALFORMED = "a record is no tf.train.Example"


@kernel
def _any_entry(at: int, end: int) -> tuple[int, int, int, int, int]:
    """The address and size of an entry's key, the same of its Feature, and the entry's end."""
    tag, at, end = field(at, end)
    key, key_end, feature, feature_end = at, at, at, at
    while at < end and tag:
        inner, start, at = field(at, end)
        if inner == FIRST:
            key, key_end = start, at
        elif inner == SECOND:
            feature, feature_end = start, at
        else:
            tag = 0
    if tag != FIRST:
        raise Damaged(MALFORMED)
    return key, key_end - key, feature, feature_end - feature, end


@inline
def _find_keys(base: int, at: int, end: int, keys: int, found: int) -> int:
    """Note each entry's key number and the span of its Feature in `found`. Returns their count."""
    count = 0
    while at < end:
        tag, entry, at = field(at, end)
        if tag != FIRST:
            raise Damaged(MALFORMED)
        while entry < at:
            # Nearly every entry is 0A n 0A k KEY 12 m FEATURE, with lengths of one byte.
            head = load32(entry)
            length, key, key_size = head >> 8 & 127, entry + 4, head >> 24 & 127
            feature, size = key + key_size + 2, length - key_size - 4
            is_usual = head & 0x80FF80FF == FIRST | FIRST << 16 and entry + 2 + length <= at
            if is_usual and load32(feature - 2) & 0xFFFF == SECOND | size << 8:
                entry += 2 + length
            else:
                key, key_size, feature, size, entry = _any_entry(entry, at)
            put64(found, 2 * count, find_key(keys, key, key_size))
            put64(found, 2 * count + 1, span(feature - base, size))
            count += 1
    return count


@inline
def _framed_size(at: int, end: int) -> int:
    size = load64(at)
    if at + 16 > end:
        raise Damaged("a block has fewer records than the index says")
    if load32(at + 8) & 0xFFFFFFFF != masked_crc(at, np.int64(8)):
        raise Damaged("a record fails its checksum")
    if not 0 <= size <= min(end - at - 16, 2**31 - 1):
        raise Damaged("a record runs past the end of its block")
    return size


@kernel
def load(work: Any, piece: Any, packed: bool, keys: int, key_count: int) -> None:
    """Only the records that hold the piece's rows are read into `work.cells`."""
    base = work.base = reserve(work, piece.size + BLOCK_PADDING)
    if piece.memory:
        copy(base, piece.memory, piece.size)
    elif read_file(piece.path, piece.offset, base, piece.size) != piece.size:
        raise Unread
    low, high, count = (0, 1, 1) if packed else (piece.low, piece.high, piece.rows)
    # An odd number of cache lines, or the cells of all keys would contend for the same few.
    stride = work.stride = 1 if packed else (high - low + 7) & -8 | 8
    size = 8 * stride * (key_count + 1)
    cells = reserve(work, size)
    fill(cells, 0, size)
    cells = work.cells = cells + 8 * stride  # unknown keys share the cells before key 0
    at, end, top = base, base + piece.size, work.top
    for row in range(high):
        start, size = (at, piece.size) if piece.bare else (at + 12, _framed_size(at, end))
        at = end if piece.bare else start + size + 4
        if row >= low:
            if not piece.bare and load32(at - 4) & 0xFFFFFFFF != masked_crc(start, size):
                raise Damaged("a record fails its checksum")
            work.top = top
            found = reserve(work, 8 * size)  # an entry takes 2 bytes or more
            for index in range(_find_keys(base, start, start + size, keys, found)):
                cell = get64(found, 2 * index) * stride + row - low
                put64(cells, cell, get64(found, 2 * index + 1))
    work.top = top
    if high == count and at != end:
        raise Damaged("a block has more records than the index says")
