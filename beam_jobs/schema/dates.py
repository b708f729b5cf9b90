"""Kernels that read dates and timestamps from text."""

import numpy as np

from beam_jobs.schema.numbers import COMMA, MINUS, PLUS, POINT, ZERO, is_digit
from beam_jobs.schema.spelling import (
    DATE_DAY,
    DATE_MONTH,
    NANOSECONDS,
    ORDERED,
    SHORT_YEAR,
    TIME_DAY,
    TIME_MONTH,
)
from tfreader.kernels.memory import inline, kernel, load8

DAY = 86_400_000_000  # microseconds
_SPACE, _SLASH, _COLON = b" /:"
_NO_DATE = -(1 << 40)


def word(text: str) -> int:
    """Up to 8 lower-case bytes as the integer that `folded` gives."""
    return int.from_bytes(text.encode(), "big")


_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_MONTH_WORDS = np.array([(word(m[:3]), word(m[:4]), word(m[-8:])) for m in _MONTHS], np.int64)
_AM, _PM, _Z, _UTC, _GMT = map(word, ("am", "pm", "z", "utc", "gmt"))


@inline
def folded(at: int, end: int) -> int:
    """The last 8 bytes of some text in lower case, as an integer."""
    value = 0
    for position in range(at, end):
        byte = load8(position)
        value = value << 8 | (byte | 32 if 65 <= byte <= 90 else byte)
    return value


@inline
def _peek(at: int, end: int) -> int:
    return load8(at) if at < end else 0


@kernel
def _digits(at: int, end: int) -> tuple[int, int]:
    """The value and the length of a run of digits."""
    value = count = 0
    while count < 18 and is_digit(at + count, end):
        value = value * 10 + load8(at + count) - ZERO
        count += 1
    return value, count


@kernel
def _letters(at: int, end: int) -> tuple[int, int]:
    """The folded value and the length of a run of letters."""
    count = 0
    while count < 10 and 97 <= _peek(at + count, end) | 32 <= 122:
        count += 1
    return folded(at, at + count), count


@kernel
def _field(at: int, end: int) -> tuple[int, int, int]:
    """A number and its digits, or a month's number and -1; then where it ends."""
    value, count = _digits(at, end)
    if count:
        return value, count, at + count
    value, count = _letters(at, end)
    for month in range(12):
        for form in range(3):
            if value == _MONTH_WORDS[month, form]:
                return month + 1, -1, at + count
    return 0, 0, at


@kernel
def _days(year: int, month: int, day: int) -> int:
    """Days since 1970 in the Gregorian calendar."""
    leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    length = 28 + leap if month == 2 else 30 + (month + month // 8) % 2
    if year < 1 or not 1 <= month <= 12 or not 1 <= day <= length:
        return _NO_DATE
    # Counting years from March puts the leap day last.
    year -= month <= 2
    into_year = (153 * ((month + 9) % 12) + 2) // 5 + day - 1
    return year * 365 + year // 4 - year // 100 + year // 400 + into_year - 719_468


@kernel
def _offset(at: int, end: int) -> tuple[bool, int]:
    """Whether the rest of a cell is a time zone or nothing, and its minutes east of UTC."""
    letters, count = _letters(at, end)
    if count and letters != _Z and letters != _UTC and letters != _GMT:
        return False, 0
    at += count
    if at == end:
        return True, 0
    sign = load8(at)
    hours, count = _digits(at + 1, end)
    at, minutes = at + 1 + count, 0
    if count == 4:
        hours, minutes, count = hours // 100, hours % 100, 2
    elif count == 2 and _peek(at, end) == _COLON:
        minutes, count = _digits(at + 1, end)
        at += 1 + count
    fits = (sign == PLUS or sign == MINUS) and count == 2 and at == end
    return fits and hours < 24 and minutes < 60, (hours * 60 + minutes) * (
        1 if sign == PLUS else -1
    )


@kernel
def _time(at: int, end: int) -> tuple[bool, int, bool]:
    """Whether text is a time of day, its microseconds in UTC, and whether it was finer."""
    hour, count = _digits(at, end)
    at += count
    if not 1 <= count <= 2 or _peek(at, end) != _COLON:
        return False, 0, False
    minute, count = _digits(at + 1, end)
    at, second, micros, finer = at + 1 + count, 0, 0, False
    if count == 2 and _peek(at, end) == _COLON:
        second, count = _digits(at + 1, end)
        at += 1 + count
        if (_peek(at, end) == POINT or _peek(at, end) == COMMA) and is_digit(at + 1, end):
            at, scale = at + 1, 100_000
            while is_digit(at, end):
                micros += (load8(at) - ZERO) * scale
                finer = finer or (scale == 0 and load8(at) != ZERO)
                at, scale = at + 1, scale // 10
    at += _peek(at, end) == _SPACE
    letters, size = _letters(at, end)
    if letters == _AM or letters == _PM:
        hour = hour % 12 + 12 * (letters == _PM) if 1 <= hour <= 12 else 24
        at += size + (_peek(at + size, end) == _SPACE)
    zoned, east = _offset(at, end)
    fits = zoned and count == 2 and hour < 24 and minute < 60 and second < 60
    return fits, ((hour * 60 + minute - east) * 60 + second) * 1_000_000 + micros, finer


@kernel
def read_moment(at: int, end: int, day_first: bool) -> tuple[int, int]:
    """The bits of a trimmed cell as a date or a timestamp, and its microseconds since 1970."""
    a, a_size, at = _field(at, end)
    separator = _peek(at, end)
    if a_size == 0 or not (MINUS <= separator <= _SLASH or separator == _SPACE):
        return 0, 0
    b, b_size, at = _field(at + 1, end)
    at += separator == _SPACE and _peek(at, end) == COMMA
    if b_size == 0 or b_size > 2 or _peek(at, end) != separator:
        return 0, 0
    c, c_size, at = _field(at + 1, end)
    named = a_size < 0 or b_size < 0
    if c_size <= 0 or (a_size < 0 and b_size < 0) or (separator == _SPACE and not named):
        return 0, 0

    bits = 0
    if a_size == 4 and c_size <= 2:
        by_day = by_month = _days(a, b, c)
    elif a_size > 2 or c_size != 4:
        ends = at == end or _peek(at, end) == _SPACE
        return SHORT_YEAR * (a_size <= 2 and c_size == 2 and separator != POINT and ends), 0
    elif a_size < 0:
        by_day = by_month = _days(c, a, b)
    elif b_size < 0 or separator == POINT:  # no country puts the month first with points
        by_day = by_month = _days(c, b, a)
    else:
        by_day, by_month, bits = _days(c, b, a), _days(c, a, b), ORDERED * (a != b)
    if by_day == _NO_DATE and by_month == _NO_DATE:
        return 0, 0

    micros, timed = 0, at < end
    if timed:
        at += load8(at) == COMMA
        if _peek(at, end) != _SPACE and _peek(at, end) != 84:  # T
            return 0, 0
        fits, micros, finer = _time(at + 1, end)
        if not fits:
            return 0, 0
        bits |= NANOSECONDS * finer
    if by_day != _NO_DATE:
        bits |= TIME_DAY | DATE_DAY * (not timed)
    if by_month != _NO_DATE:
        bits |= TIME_MONTH | DATE_MONTH * (not timed)
    return bits, (by_day if day_first else by_month) * DAY + micros
