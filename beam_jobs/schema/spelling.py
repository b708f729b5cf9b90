"""How a text cell can be read, as bits. The kernels set them, and inference weighs them."""

from dataclasses import dataclass

# Readings. A cell such as `12` or `2026-01-31` fits both of a pair.
INT_POINT, INT_COMMA = 1 << 0, 1 << 1  # by the decimal mark; the other mark groups thousands
FLOAT_POINT, FLOAT_COMMA = 1 << 2, 1 << 3
DATE_DAY, DATE_MONTH = 1 << 4, 1 << 5  # by which comes first
TIME_DAY, TIME_MONTH = 1 << 6, 1 << 7
BOOL = 1 << 8

NUMBER = INT_POINT | INT_COMMA | FLOAT_POINT | FLOAT_COMMA
MOMENT = DATE_DAY | DATE_MONTH | TIME_DAY | TIME_MONTH
READINGS = NUMBER | MOMENT | BOOL

# Traits.
EMPTY = 1 << 9
NULL_WORD = 1 << 10  # NA and the like: missing, unless the column is text
HAS_POINT = 1 << 11
HAS_COMMA = 1 << 12
GROUPED = 1 << 13  # has thousands separators and no other reading
UNTIDY = 1 << 14  # a number that Arrow's parser does not take as it stands
ORDERED = 1 << 15  # a date whose reading depends on the order of day and month
WEAK = 1 << 16  # `NO` and `inf` alone do not make a column boolean or numeric
NANOSECONDS = 1 << 17
SHORT_YEAR = 1 << 18  # looks like a date, but its century is unknown

MISSING = EMPTY | NULL_WORD

NULL_WORDS = (
    *("na", "n/a", "#na", "#n/a", "<na>", "null", "none", "nan", "-nan", "nat", "\\n"),
    *("?", "-", "--"),
)


@dataclass(frozen=True, order=True)
class Habits:
    """What the start of a file shows of its writer. They settle cells that fit two readings."""

    decimal: str = ""  # ".", "," or unknown
    first: str = ""  # "day", "month" or unknown
    decimal_given: bool = False  # by the user: the other reading is then out
    semicolons: bool = False  # between cells, where 1.234 is as likely a thousand
