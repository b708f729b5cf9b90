"""What the summary says of the columns: how each was read, and what was reconciled."""

import functools
import operator
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from beam_jobs.schema import spelling
from beam_jobs.schema.amounts import is_amount
from beam_jobs.schema.cells import reading_bit
from beam_jobs.schema.evidence import Evidence, Tally
from beam_jobs.schema.inference import DECIMAL_MARK, MOMENTS, NUMBERS, TEXTS, Reading
from beam_jobs.schema.naming import Rule
from tfreader.format.text import counted, listed, printable, quoted

_MOST_OF_A_KIND = 5
_KINDS = {"bool": "booleans", "int64": "integers", "float32": "numbers", "timestamp": "dates"}


def _total(tallies: Iterable[Tally]) -> Tally | None:
    tallies = list(tallies)
    return functools.reduce(operator.add, tallies) if tallies else None


@dataclass(frozen=True)
class Subject:
    name: str
    reading: Reading
    evidence: Evidence
    pinned: bool

    @property
    def scalar(self) -> str:
        return self.reading.type.scalar

    def cells(self, having: int = -1, lacking: int = spelling.MISSING) -> Tally | None:
        """Text cells with any of some bits, or all of them, and with none of others."""
        return _total(
            tally
            for (_, bits), tally in self.evidence.text.items()
            if (having == -1 or bits & having) and not bits & lacking
        )

    def odd_ones(self, scalar: str) -> Tally | None:
        """The values that are not `scalar`, where at least half are under some reading."""
        every = self.cells()
        # Without a comma in sight, 21.625 is no integer with a thousands separator.
        both = scalar in MOMENTS or self.cells(spelling.HAS_COMMA)
        bits = (reading_bit(scalar, each) for each in ((False, True) if both else (False,)))
        odd = [self.cells(lacking=bit | spelling.MISSING) for bit in bits]
        if every is None or not all(odd):
            return None
        fewest = min(filter(None, odd), key=lambda tally: tally.count)
        return fewest if 2 * fewest.count <= every.count else None

    def doubtful(self, scalar: str, trait: int) -> Tally | None:
        """Cells that two readings fit, in the files that show no habit if there are such."""
        both = reading_bit(scalar, False) | reading_bit(scalar, True)
        found = [
            (habits.first if scalar in MOMENTS else habits.decimal, tally)
            for (habits, bits), tally in self.evidence.text.items()
            if bits & both == both and bits & trait
        ]
        return _total(t for habit, t in found if not habit) or _total(t for _, t in found)

    def flag(self, flag: str, value: str) -> str:
        return f"{flag} {printable(shlex.quote(f'{self.name}={value}'))}"

    def __str__(self) -> str:
        return f"Column {quoted(self.name)}"


def _stray_text(column: Subject) -> str:
    if column.scalar not in TEXTS or column.pinned or column.reading.unsettled:
        return ""
    text = column.cells(lacking=spelling.READINGS | spelling.MISSING)
    if text and is_amount(text.value):
        return (
            f"{column} is kept as text because of {text}. "
            f"Pass {column.flag('--type', 'float32')} to read such amounts as plain numbers."
        )
    odd = {scalar: found for scalar in _KINDS if (found := column.odd_ones(scalar))}
    if not odd:
        return ""
    scalar = min(odd, key=lambda scalar: odd[scalar].count)
    first = odd[scalar]
    if first.value.strip().lstrip("+-").isdigit():  # such as 00420: text is what keeps it whole
        return ""
    return (
        f"{column} is mostly {_KINDS[scalar]}, but is kept as text because of {first}"
        f"{f' and {first.count - 1:,} more' if first.count > 1 else ''}. Pass "
        f"{column.flag('--type', scalar)} with --max-bad-rows to set such rows aside, or "
        f"{column.flag('--null-values', first.value)} to make that value missing."
    )


def _ambiguous(column: Subject) -> str:
    if column.reading.unsettled == DECIMAL_MARK:
        marked = spelling.HAS_POINT | spelling.HAS_COMMA
        return (
            f"{column} is kept as text: {column.doubtful('float32', marked)} "
            "can be read with either decimal mark. Pass --decimal . or --decimal , to say which."
        )
    if column.reading.unsettled:
        return (
            f"{column} is kept as text: {column.doubtful('timestamp', spelling.ORDERED)} can be "
            "read with the day or the month first. "
            "Pass --date-format '%d/%m/%Y' or the like to say which."
        )
    short, every = column.cells(spelling.SHORT_YEAR), column.cells()
    if column.scalar in TEXTS and short and every and 2 * short.count > every.count:
        return (
            f"{column} is kept as text: {short} has no century. "
            "Pass --date-format '%d/%m/%y' or the like to read it as a date."
        )
    return ""


def _digits(column: Subject) -> str:
    long = column.evidence.losses.get("integers")
    if long and (column.scalar == "float32" or (column.scalar == "float64" and column.pinned)):
        return (
            f"{column}: no float keeps all the digits of {counted(long.count, 'value')}, such as "
            f"{long}. Pass {column.flag('--type', 'int64')}, or string, to keep them."
        )
    lost = column.evidence.losses.get("digits")
    if not lost or column.scalar != "float32":
        return ""
    wider = str(column.reading.type).replace("float32", "float64")
    return (
        f"{column}: float32 changes the whole digits of {counted(lost.count, 'value')}, such as "
        f"{lost}. Pass {column.flag('--type', wider)} to keep them."
    )


def _nanoseconds(column: Subject) -> str:
    typed, text = column.evidence.losses.get("nanoseconds"), column.cells(spelling.NANOSECONDS)
    lost = _total(filter(None, [typed, text]))
    if not lost or column.scalar in TEXTS:
        return ""
    return (
        f"{column}: times are kept to the microsecond, which cuts {counted(lost.count, 'value')} "
        f"short, such as {lost}. Pass {column.flag('--type', 'string')} to keep them."
    )


def _sources(column: Subject) -> str:
    """Where the files declare different types."""
    filled = {str(found): tally for found, tally in column.evidence.typed.items() if tally.count}
    if filled and (text := column.cells()):
        filled["untyped"] = text
    if len(filled) < 2 or column.pinned:
        return ""
    first = sorted(filled.items(), key=lambda item: (item[1].place, item[0]))
    found = listed((f"{kind} in {printable(tally.place.source)}" for kind, tally in first), 3)
    return f"{column} is written as {column.reading.type}: it is {found}."


def _widened(column: Subject) -> str:
    narrower = {"float32": "int64", "timestamp": "date", "string": "int64"}.get(column.scalar)
    odd = column.odd_ones(narrower) if narrower and not column.pinned else None
    if not odd or (column.scalar == "string" and _stray_text(column)):
        return ""
    return f"{column} is {column.scalar}, not {narrower}, because of {odd}."


def _null_words_kept(column: Subject) -> str:
    words = column.cells(spelling.NULL_WORD, 0) if column.scalar in TEXTS else None
    if not words or not words.value.strip():
        return ""
    everywhere = f"--null-values {printable(shlex.quote(words.value))}"
    return (
        f"{column} is text, so {words} stays text. Pass {everywhere}, or "
        f"{column.flag('--null-values', words.value)}, to make it missing."
    )


def _each(columns: list[Subject], say: Callable[[Subject], str]) -> Iterator[str]:
    return capped(filter(None, map(say, columns)), "column")


def subjects(
    finals: Mapping[str, Reading], evidence: Mapping[str, Evidence], rules: Mapping[str, Rule]
) -> list[Subject]:
    return [Subject(n, final, evidence[n], bool(rules[n].type)) for n, final in finals.items()]


def column_warnings(columns: list[Subject]) -> Iterator[str]:
    yield from _each([column for column in columns if column.scalar in TEXTS], _sources)
    for say in (_stray_text, _ambiguous, _digits, _nanoseconds):
        yield from _each(columns, say)


def column_notes(columns: list[Subject]) -> Iterator[str]:
    typed = [column for column in columns if column.scalar not in TEXTS]
    yield from _each(typed, _sources)
    yield from _each(columns, _widened)
    yield from _each(columns, _null_words_kept)

    def read(scalars: tuple[str, ...], comma_or_month: bool) -> list[Subject]:
        return [
            c
            for c in typed
            if c.scalar in scalars and comma_or_month in c.reading.comma_or_month.values()
        ]

    worded = [column for column in typed if column.cells(spelling.NULL_WORD, 0)]
    words = _total(filter(None, (column.cells(spelling.NULL_WORD, 0) for column in worded)))
    summaries = {
        "Read decimal commas": read(NUMBERS, True),
        "Read thousands separators": [c for c in typed if c.cells(spelling.GROUPED)],
        "Read dates with the day first": read(MOMENTS, False),
        "Read dates with the month first": read(MOMENTS, True),
        f"Read {quoted(words.value) if words else ''} and the like as missing": worded,
        "Found no value": [column for column in typed if column.scalar == "null"],
    }
    for text, some in summaries.items():
        if some:
            yield f"{text} in {listed(quoted(column.name) for column in some)}."


def capped(texts: Iterable[str], what: str) -> Iterator[str]:
    texts = list(texts)
    yield from texts[:_MOST_OF_A_KIND]
    if len(texts) > _MOST_OF_A_KIND:
        yield f"The same is true of {counted(len(texts) - _MOST_OF_A_KIND, 'more ' + what)}."
