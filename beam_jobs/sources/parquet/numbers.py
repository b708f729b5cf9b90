"""Levels, dictionary indices and lengths of texts, from the bytes of a Parquet page.

A few bytes can stand for a billion numbers, so each decoder gives only as many as it is asked for.
Damaged bytes give wrong numbers, and never a read outside the page. Runs that are cut short give
numbers that no level or index can be.
"""

from collections.abc import Callable

import numpy as np

from tfreader.kernels.memory import address, inline, kernel, load64

Integers = Callable[[int], np.ndarray]  # the next so many
STEP = 1 << 18  # the most to ask for at once


@inline
def _byte(data: np.ndarray, at: int) -> int:
    return np.int64(data[at]) if 0 <= at < data.size else 0  # type: ignore[return-value]


@inline
def _bits(data: np.ndarray, bit: int, width: int) -> int:
    word = 0
    for index in range(((bit & 7) + width + 7) >> 3):
        word |= _byte(data, (bit >> 3) + index) << (8 * index)
    return (word >> (bit & 7)) & ((1 << width) - 1)


@kernel
def _varint(data: np.ndarray, at: int) -> tuple[int, int]:
    """The number, and where it ends."""
    value = 0
    for index in range(5):
        byte = _byte(data, at + index)
        value |= (byte & 127) << (7 * index)
        if byte < 128:
            return value, at + index + 1
    return value, at + 5


@kernel
def _runs(
    data: np.ndarray, start: int, width: int, exact: bool, state: np.ndarray, out: np.ndarray
) -> None:
    """`start` is the address of `data`."""
    at, left, bit, packed = state[0], state[1], state[2], state[3]
    done = 0
    while done < out.size and (left or 0 <= at < data.size):
        if not left:
            header, at = _varint(data, at)
            packed, bit = header & 1, 8 * at
            left = 8 * (header >> 1) if packed else header >> 1
            at += (header >> 1) * width if packed else (width + 7) >> 3
        count = min(left, out.size - done)
        end, own = bit + (count if packed else 1) * width, out[done : done + count]
        if end > 8 * data.size or not left or (exact and at > data.size):
            at = -1
            break
        if packed and end + 64 <= 8 * data.size:
            for index in range(count):
                place = bit + index * width
                own[index] = load64(start + (place >> 3)) >> (place & 7) & ((1 << width) - 1)
        elif packed:
            for index in range(count):
                own[index] = _bits(data, bit + index * width, width)
        else:
            value = _bits(data, bit, (width + 7) & -8)
            for index in range(count):
                own[index] = value
        done, left, bit = done + count, left - count, end if packed else bit
    for index in range(done, out.size):
        out[index] = 0xFFFFFFFF if width or exact else 0
    state[0], state[1], state[2], state[3] = at, left, bit, packed


@kernel
def _plain(data: np.ndarray, state: np.ndarray, out: np.ndarray) -> None:
    at = state[0]
    for index in range(out.size):
        length = _bits(data, 8 * at, 32)
        out[index] = length
        at += 4 + length
    state[0] = at


@kernel
def _deltas(data: np.ndarray, block: int, each: int, state: np.ndarray, out: np.ndarray) -> None:
    """A block has so many differences, in miniblocks of `each`. Place -1 is the first value."""
    at, place, value = state[0], state[1], state[2]
    least, widths, width, bit = state[3], state[4], state[5], state[6]
    for index in range(out.size):
        if place == 0:
            zigzag, widths = _varint(data, at)
            least, at = (zigzag >> 1) ^ -(zigzag & 1), widths + block // each
        if place >= 0:
            if place % each == 0:
                width, bit = min(_byte(data, widths + place // each), 32), 8 * at
                at += each * width // 8
            value += least + _bits(data, bit, width)
            bit += width
        out[index] = value
        place = (place + 1) % block
    state[0], state[1], state[2] = at, place, value
    state[3], state[4], state[5], state[6] = least, widths, width, bit


def _decoder(fill: Callable[..., None], *arguments: object) -> Integers:
    def take(count: int) -> np.ndarray:
        out = np.zeros(count, np.uint32)
        fill(*arguments, out)
        return out

    return take


def run_lengths(data: np.ndarray, width: int, exact: bool = False) -> Integers:
    """Numbers of so many bits, in runs that are either repeated or packed.

    Some writers leave out the unused end of the last run. With `exact`, that run counts as damaged.
    """
    if width > 32:
        raise ValueError("numbers are wider than 32 bits")
    return _decoder(_runs, data, address(data), width, exact, np.zeros(4, np.int64))


def plain_lengths(data: np.ndarray) -> Integers:
    """Of texts that each follow their length."""
    return _decoder(_plain, data, np.zeros(1, np.int64))


def _delta_decoder(data: np.ndarray) -> tuple[Integers, int, np.ndarray]:
    """Also how many numbers there are, and the decoder's state, which starts with its offset."""
    block, at = _varint(data, 0)
    miniblocks, at = _varint(data, at)
    count, at = _varint(data, at)
    first, at = _varint(data, at)
    if not 0 < miniblocks <= block:
        raise ValueError("a block of differences has no miniblocks")
    state = np.array([at, -1, first >> 1, 0, 0, 0, 0], np.int64)
    return _decoder(_deltas, data, block, block // miniblocks, state), count, state


def delta_lengths(data: np.ndarray) -> Integers:
    """Of texts whose lengths come first, as differences."""
    return _delta_decoder(data)[0]


def prefixed_lengths(data: np.ndarray) -> Integers:
    """Of texts that each share a prefix with the one before."""
    skip, total, state = _delta_decoder(data)
    for done in range(0, total, STEP):  # only this shows where the suffixes start
        skip(min(STEP, total - done))
    prefixes, suffixes = delta_lengths(data), delta_lengths(data[state[0] :])
    return lambda count: prefixes(count) + suffixes(count)
