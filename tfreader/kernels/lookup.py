"""A fixed table from strings or integers to their places in a list: keys, and vocabularies.

A slot is two int64: a *word*, then the value's size and its place plus 1. An integer's word is
itself, and so is that of a string of up to 8 bytes. Only longer strings are compared.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfreader.kernels.alignment import aligned
from tfreader.kernels.items import get64, prefetch, put64
from tfreader.kernels.memory import PADDING, address, inline, kernel, load64, shift_right

# A table starts with these.
_MASK, _TEXT, _ENDS, _HEADER = 0, 1, 2, 8
_FACTOR = 0x9E3779B97F4A7C15 - 2**64


@inline
def _first_bytes(at: int, size: int) -> int:
    """Up to 8 of them. It reads 8 in any case."""
    return load64(at) & ~(-1 << 4 * min(size, 8) << 4 * min(size, 8))


@inline
def _word(at: int, size: int) -> int:
    word = _first_bytes(at, size)
    for done in range(8, size, 8):
        word = (word ^ shift_right(word, 29)) * _FACTOR ^ _first_bytes(at + done, size - done)
    return word


@inline
def _is_same(table: int, place: int, at: int, size: int) -> bool:
    known, difference = get64(table, _TEXT) + get64(get64(table, _ENDS), place), 0
    for done in range(0, size, 8):
        left = size - done
        difference |= _first_bytes(known + done, left) ^ _first_bytes(at + done, left)
    return difference == 0


@inline
def _place(entry: int) -> int:
    return (entry & 0xFFFFFFFF) - 1


@inline
def _home(table: int, word: int) -> int:
    """The first of four slots in one cache line."""
    return shift_right((word ^ shift_right(word, 32)) * _FACTOR, 32) & get64(table, _MASK) & -4


@inline
def _slot(table: int, word: int, at: int, size: int) -> int:
    """The index of the value's slot, or else of the free one that it would take."""
    number = _home(table, word)
    while True:
        slot = _HEADER + 2 * number
        entry = get64(table, slot + 1)
        fits = get64(table, slot) == word and entry >> 32 == size
        if entry == 0 or (fits and (size <= 8 or _is_same(table, _place(entry), at, size))):
            return slot
        number = (number + 1) & get64(table, _MASK)


@inline
def _find(table: int, word: int, at: int, size: int) -> int:
    """With no branch on whether the value is known, which the processor could not guess."""
    first, found, entry = _HEADER + 2 * _home(table, word), 0, 0
    for slot in range(first, first + 8, 2):
        entry = get64(table, slot + 1)
        fits = (get64(table, slot) == word) & (entry >> 32 == size)
        found |= entry & -np.int64(fits)
    if ((entry & -np.int64(found == 0)) | np.int64(size > 8)) != 0:
        found = get64(table, _slot(table, word, at, size) + 1)
    return _place(found)


@inline
def find_text(table: int, at: int, size: int) -> int:
    """Its place, or -1. The text must be followed by padding."""
    return _find(table, _word(at, size), at, size)


@inline
def expect_text(table: int, at: int, size: int) -> None:
    prefetch(table + 8 * _HEADER + 16 * _home(table, _word(at, size)))


@inline
def find_key(table: int, at: int, size: int) -> int:
    """`find_text` for a sparse table, where the first slot nearly always answers."""
    return _place(get64(table, _slot(table, _word(at, size), at, size) + 1))


@inline
def find_integer(table: int, value: int) -> int:
    return _find(table, value, np.int64(0), np.int64(8))


@kernel
def _insert_all(table: int, count: int) -> None:
    text, ends = get64(table, _TEXT), get64(table, _ENDS)
    for place in range(count):
        at, size = text + get64(ends, place), get64(ends, place + 1) - get64(ends, place)
        word = _word(at, size)
        slot = _slot(table, word, at, size)
        if get64(table, slot + 1) == 0:
            put64(table, slot, word)
            put64(table, slot + 1, size << 32 | place + 1)


def joined(values: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
    """Strings or bytes end to end, with padding, and the offsets of their ends after a 0."""
    try:
        text = "".join(values).encode("ascii")  # so that no large vocabulary is copied one by one
    except (TypeError, UnicodeEncodeError):
        values = [value.encode() if isinstance(value, str) else value for value in values]
        text = b"".join(values)
    ends = np.zeros(len(values) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, values), np.int64, len(values)), out=ends[1:])
    return np.frombuffer(text + bytes(PADDING), np.uint8), ends


class Lookup:
    """Holds a table's memory. Kernels take its `address`."""

    def __init__(self, values: Sequence[Any], sparse: bool = False) -> None:
        if values and not isinstance(values[0], str | bytes):
            self._text, self._ends = np.array(values, np.int64), 8 * np.arange(len(values) + 1)
        else:
            self._text, self._ends = joined(values)
        slots = max(1 << ((32 if sparse else 2) * len(values)).bit_length(), 4)
        self._table = aligned(_HEADER + 2 * slots)
        self._table[[_MASK, _TEXT, _ENDS]] = slots - 1, address(self._text), address(self._ends)
        self.address = address(self._table)
        _insert_all(self.address, len(values))
