"""What the summary says of a CSV file."""

from __future__ import annotations

from typing import TYPE_CHECKING

from beam_jobs.sources.csv.dialect import CsvFormat
from beam_jobs.sources.csv.options import CsvOptions
from beam_jobs.sources.table import LateNote
from tfreader.format.text import byte_size, counted, listed, quoted

if TYPE_CHECKING:
    from beam_jobs.sources.csv.file import CsvFile

LATE_WESTERN = LateNote("{files}: guessed Windows-1252.")
TOTALS = LateNote(
    "The last row of {files} looks like a total, and is kept as a row. "
    "Remove it if it only sums up the others.",
    is_warning=True,
)
_LONE_READER_BYTES = 2_000_000_000
_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "pipes", "\x01": "Ctrl-A"}
_ENCODINGS = {"cp1252": "Windows-1252"}


def guesses(found: CsvFormat, options: CsvOptions) -> str:
    dialect, guesses = found.dialect, []
    if not options.delimiter and len(found.names) == 1:
        guesses.append("one column")
    elif not options.delimiter:
        name = _DELIMITERS.get(dialect.delimiter, quoted(dialect.delimiter))
        guesses.append(f"{name}{' and spaces' if dialect.spaced else ''} between cells")
    if not options.quote and (dialect.backslash or not dialect.quote):
        guesses.append("backslashes before quotes" if dialect.quote else "quotes as plain text")
    if not options.encoding and found.encoding:
        guesses.append(_ENCODINGS.get(found.encoding, found.encoding.upper()))
    if options.header is None and found.header == "sure":
        guesses.append("a header")
    elif options.header is None and found.header == "likely":
        names = listed(map(quoted, found.names), 3)
        guesses.append(f"that the first row, {names}, is a header (if not, pass --header no)")
    return f"guessed {', '.join(guesses)}." if guesses else ""


def header(file: CsvFile, options: CsvOptions) -> str:
    if file.format.header == "borrowed":
        return (
            "no header, so the columns take the names of the other files. "
            "Pass --header yes if the first row is one."
        )
    if file.format.header == "none" and not options.names and options.header is None:
        return (
            "the first row is data, so the names were made up: column_0, column_1, …. "
            "Pass --names to choose them, or --header yes."
        )
    return ""


def title(file: CsvFile, long: bool) -> str:
    """So many lines that they could be a table of their own are worth a warning."""
    if not file.title or (file.table.line > 5) != long:
        return ""
    lines = counted(file.table.line - 1, "line")
    return f"passed over {lines} above the table. Pass --skip-rows to choose how many, or 0."


def alone(file: CsvFile) -> str:
    if file.is_seekable or len(file.extent) < _LONE_READER_BYTES:
        return ""
    return (
        f"over {byte_size(_LONE_READER_BYTES)} that only one worker can read, since it cannot be "
        "cut. Store it as several files, or as plain UTF-8, to read it in parallel."
    )
