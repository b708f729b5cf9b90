"""The hash behind `--split-by`. Datasets rely on it, so it never changes.

A key is first put in a form that depends on no type: a number is its sign, its significant digits
and its exponent; a boolean is 1 or 0; a date or a time is its microseconds; every spelling of a
missing value is empty; any other text is its bytes without outer spaces.
"""

import numpy as np
import pyarrow as pa

from beam_jobs.schema import casts
from beam_jobs.schema.cells import read_cell
from beam_jobs.schema.numbers import COMMA, MINUS, POINT, ZERO
from beam_jobs.schema.spelling import BOOL, FLOAT_POINT, MISSING, TIME_DAY
from tfreader.format.schema import FeatureType
from tfreader.kernels.memory import inline, is_valid, kernel, load8, load32, shift_right

HASH_BITS = 62

_BASIS, _PRIME = 0xCBF29CE484222325 - 2**64, 0x100000001B3  # FNV-1a
_MIX1, _MIX2 = 0xBF58476D1CE4E5B9 - 2**64, 0x94D049BB133111EB - 2**64  # SplitMix64


@inline
def _fed(state: int, value: int) -> int:
    return (state ^ value) * _PRIME


@inline
def _ended(state: int, exponent: int, negative: bool) -> int:
    if state == _BASIS:  # zero has no digits, no sign and no exponent
        return _fed(state, np.int64(ZERO))
    return _fed(_fed(state, exponent), np.int64(negative))


@inline
def _of_number(at: int, end: int, mark: int) -> int:
    negative = load8(at) == MINUS or load8(at) == 0xE2
    state, zeros, exponent, fraction = np.int64(_BASIS), 0, 0, False
    while at < end and load8(at) != 69 and load8(at) != 101:  # E or e
        digit = load8(at) - ZERO
        fraction |= load8(at) == mark
        if 0 <= digit <= 9:
            exponent -= fraction
            zeros += digit == 0 and state != _BASIS
            if digit:
                for _ in range(zeros):
                    state = _fed(state, np.int64(ZERO))
                state, zeros = _fed(state, ZERO + digit), 0
        at += 1
    stated, sign = 0, 1
    for position in range(at, end):
        if load8(position) == MINUS:
            sign = -1
        elif ZERO <= load8(position) <= ZERO + 9:
            stated = 10 * stated + load8(position) - ZERO
    return _ended(state, exponent + zeros + sign * stated, negative)


@inline
def _of_integer(value: int) -> int:
    state, rest, exponent, power = np.int64(_BASIS), abs(value), 0, 1
    while rest and rest % 10 == 0:
        rest, exponent = rest // 10, exponent + 1
    while power <= rest // 10:
        power *= 10
    while rest and power:
        state, power = _fed(state, ZERO + rest // power % 10), power // 10
    return _ended(state, exponent, value < 0)


@kernel
def _hash(
    offsets: int, text: int, valid: int, valid_from: int, comma_or_month: bool, hashes: np.ndarray
) -> None:
    for row in range(hashes.size):
        at, end = text + load32(offsets + 4 * row), text + load32(offsets + 4 * row + 4)
        while at < end and (load8(at) == 32 or load8(at) == 9):
            at += 1
        while at < end and (load8(end - 1) == 32 or load8(end - 1) == 9):
            end -= 1
        bits, value = read_cell(at, end, comma_or_month, np.bool_(True))
        state = np.int64(_BASIS)
        if bits & MISSING or not is_valid(valid, valid_from + row):
            pass
        elif bits & FLOAT_POINT << comma_or_month:
            state = _of_number(at, end, np.int64(COMMA if comma_or_month else POINT))
        elif bits & (BOOL | TIME_DAY << comma_or_month):
            state = _of_integer(value)
        else:
            for position in range(at, end):
                state = _fed(state, load8(position))
        state = (state ^ shift_right(state, 30)) * _MIX1
        state = (state ^ shift_right(state, 27)) * _MIX2
        hashes[row] = shift_right(state ^ shift_right(state, 31), 64 - HASH_BITS)


def hash_keys(keys: pa.Array, comma_or_month: bool = False) -> np.ndarray:
    """Of scalars of any type. `comma_or_month` reads decimal commas, or the month first."""
    if casts.declared_scalar(keys.type) in ("date", "timestamp"):
        keys = casts.convert(keys, FeatureType("timestamp"))[0].view(pa.int64())
    elif pa.types.is_temporal(keys.type):
        keys = casts.convert(keys, FeatureType("int64"))[0]
    text = casts.convert(keys, FeatureType("bytes"))[0]
    valid, offsets, data = text.buffers()
    hashes = np.empty(len(text), np.int64)
    if len(text):
        first, bitmap = offsets.address + 4 * text.offset, valid.address if text.null_count else 0
        _hash(first, data.address if data else 0, bitmap, text.offset, comma_or_month, hashes)
    return hashes
