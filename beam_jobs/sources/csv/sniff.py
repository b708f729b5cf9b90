"""Guess how a CSV file is written from its first lines."""

import re
from dataclasses import dataclass, replace

import numpy as np

from beam_jobs.schema import spelling
from beam_jobs.schema.spelling import Habits
from beam_jobs.sources.csv import charset, header
from beam_jobs.sources.csv.dialect import CsvFormat, Dialect
from beam_jobs.sources.csv.grid import count_lines
from beam_jobs.sources.csv.options import CsvOptions
from beam_jobs.sources.csv.sample import Sample

_DELIMITERS = "\x01\t,;|"  # in the order that breaks ties
_QUOTES = {"double": '"', "backslash": '"', "single": "'", "none": ""}
_LINE = rb"[^\r\n]*(?:\r\n?|\n)"
_SEP_LINE = re.compile(rb'"?sep=([!-~\t])"?[ ,;]*(?:\r\n?|\n)', re.IGNORECASE)


@dataclass(frozen=True)
class Start:
    """A place in the text from which rows can be read."""

    offset: int
    line: int


@dataclass(frozen=True)
class Sniffed:
    format: CsvFormat
    table: Start  # of the header, or of the rows if there is none
    rows: Start
    title: str  # the first line that was passed over on a guess


def _is_spaced(sample: Sample) -> bool:
    """Whether a space follows every delimiter that an unquoted value follows."""
    records = sample.records[sample.regular][-20:]
    spans = sample.cells_of(records[len(records) > 1 :], sample.width)[:, 1:].reshape(-1, 2)
    starts, text = spans[spans[:, 0] < spans[:, 1], 0], sample.grid.text
    quoted = text[starts - 1] == sample.dialect.codes()[1]
    spaced = text[starts - 1 - quoted] == ord(" ")
    return bool(spaced.any() and (spaced | quoted).all())


def _divide(text: bytes, whole: bool, delimiter: str, options: CsvOptions) -> Sample:
    """The sample under the spacing and quoting that suit a delimiter best."""
    quote = options.quote or "double"
    dialect = Dialect(delimiter[0], _QUOTES[quote], quote == "backslash", len(delimiter) > 1)
    best = Sample(text, dialect, whole)
    if not options.delimiter and delimiter in ",;|" and delimiter.encode() + b" " in text:
        spaced = Sample(text, replace(dialect, spaced=True), whole)
        best = spaced if _is_spaced(spaced) else best
    if options.quote or not best.faults:
        return best
    others = [replace(best.dialect, backslash=True)] if b'\\"' in text else []
    if delimiter in "\x01\t|" and b'"' in text:  # such files often have no quoting at all
        others.append(replace(best.dialect, quote=""))
    for other in others:
        sample = Sample(text, other, whole)
        best = sample if sample.faults < best.faults else best
    return best


def _typed_share(sample: Sample) -> float:
    bits = sample.bits(sample.records[sample.regular][:20], sample.width, lenient=False)
    return float((bits & spelling.READINGS != 0).mean()) if bits.size else 0.0


def _is_table(sample: Sample) -> bool:
    """Otherwise the delimiter is only punctuation, in a file of one column."""
    if sample.width == 1:
        return False
    return sample.widths[0] > 1 or sample.grid.widths[header.locate(sample)[0]] > 1


def _choose(text: bytes, whole: bool, delimiter: str | None, options: CsvOptions) -> Sample:
    if delimiter:
        return _divide(text, whole, delimiter, options)
    present = [each for each in _DELIMITERS if each.encode() in text]
    samples = [_divide(text, whole, each, options) for each in present]
    if tables := list(filter(_is_table, samples)):
        best = max(sample.regularity for sample in tables)
        tied = [sample for sample in tables if sample.regularity == best]
        return max(tied, key=lambda s: (_typed_share(s), s.width)) if tied[1:] else tied[0]
    if "," in present and ";" not in present:
        # A header over numbers with decimal commas.
        sample = _divide(text, whole, ";", options)
        body = sample.body(sample.records[0], 1) if sample.records.size else sample.records
        values = sample.bits(body, 1, lenient=False)
        unquoted = b'"' not in text
        if unquoted and (values & (spelling.NUMBER | spelling.MISSING) != 0).all():
            return sample
    return _divide(text, whole, ",", options)


def _habits(
    fitting: np.ndarray, spellings: np.ndarray, dialect: Dialect, options: CsvOptions
) -> Habits:
    """Only columns without any plain text count."""
    has_comma = spellings & spelling.HAS_COMMA != 0
    numbers = fitting & (spelling.FLOAT_POINT | spelling.FLOAT_COMMA)
    points = bool((numbers == spelling.FLOAT_POINT).any())
    commas = bool(((numbers == spelling.FLOAT_COMMA) & has_comma).any())
    if dialect.delimiter == ",":
        decimal = "" if commas else "."
    else:
        decimal = "" if points == commas else "." if points else ","
    orders = set((fitting & (spelling.TIME_DAY | spelling.TIME_MONTH)).tolist())
    day, month = spelling.TIME_DAY in orders, spelling.TIME_MONTH in orders
    first = "" if day == month else "day" if day else "month"
    return Habits(
        options.decimal or decimal, first, bool(options.decimal), dialect.delimiter == ";"
    )


def _skipped(text: bytes, options: CsvOptions) -> tuple[int, str | None]:
    """Where the text to be sniffed starts, and its delimiter if that is stated."""
    offset = 3 if text.startswith(b"\xef\xbb\xbf") else 0
    if options.skip_rows:
        lines = re.compile(b"(?>%b){0,%d}" % (_LINE, options.skip_rows)).match(text, offset)
        offset = lines.end() if lines else offset
    if stated := _SEP_LINE.match(text, offset):
        return stated.end(), options.delimiter or stated[1].decode()
    return offset, options.delimiter


def _verdict(sample: Sample, options: CsvOptions) -> tuple[int, str]:
    first = int(sample.records[0])
    if options.header is False:
        return first, "none"
    record, verdict = (
        header.locate(sample) if options.skip_rows is None else (first, header.judge(sample, first))
    )
    if options.header:
        return record, "sure"
    if options.names and verdict == "likely":
        cells = [c.strip().decode(errors="replace").casefold() for c in sample.cells(record)]
        return record, "sure" if cells == [name.casefold() for name in options.names] else "none"
    return record, verdict


def _has_row_names(sample: Sample, record: int) -> bool:
    """R's write.table quotes the header and a name for each row, and gives those names no cell."""
    rows = sample.records[sample.records > record]
    longer = sample.grid.widths[rows] == sample.grid.widths[record] + 1
    starts = sample.grid.starts[np.append(record, rows)].tolist()
    return (
        len(rows) > 1 and bool(longer.all()) and all(sample.text[at] == ord('"') for at in starts)
    )


def sniff(text: bytes, whole: bool, encoding: str, options: CsvOptions) -> Sniffed | None:
    """`text` is a file's first lines. Returns None if they hold no whole record."""
    offset, delimiter = _skipped(text, options)
    sample = _choose(text[offset:], whole, delimiter, options)
    if not sample.records.size:
        return None
    record, verdict = _verdict(sample, options)
    grid, width = sample.grid, int(sample.grid.widths[record])

    def decoded(cell: bytes) -> str:
        return charset.to_utf8(cell, encoding).decode(errors="replace")

    def start(record: int) -> Start:
        at = offset + int(grid.starts[record])
        return Start(at, 1 + count_lines(text, 0, at))

    headed = verdict != "none"
    if not headed:
        width = sample.width if not options.names else len(options.names)
    body = sample.body(record - (not headed), width)
    longer = body[grid.widths[body] > width]
    extra_cell = 2 * len(longer) > len(body) and bool(grid.last_cell_is_empty(longer).all())
    names = tuple(map(decoded, sample.cells(record))) if headed else ("",) * width
    if headed and not extra_cell and _has_row_names(sample, record):
        names = ("", *names)
    csv_format = CsvFormat(
        dialect=sample.dialect,
        names=names,
        header=verdict,
        encoding=encoding,
        habits=_habits(*sample.readings(body, len(names)), sample.dialect, options),
        header_line=charset.to_utf8(sample.line(record), encoding) if verdict == "sure" else b"",
        extra_cell=extra_cell,
    )
    title = decoded(sample.line(sample.records[0])) if record != sample.records[0] else ""
    table = start(record) if headed or title else start(0)
    return Sniffed(csv_format, table, start(record + 1) if headed else table, title)
