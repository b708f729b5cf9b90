"""How a CSV file is written."""

from dataclasses import dataclass

from beam_jobs.schema.spelling import Habits

MAX_RECORD_BYTES = 128 << 20


@dataclass(frozen=True)
class Dialect:
    """How text divides into records and cells."""

    delimiter: str = ","
    quote: str = '"'  # "" where quotes are plain text
    backslash: bool = False  # `\"` is a quote within quotes, as Spark writes it
    spaced: bool = False  # spaces after a delimiter are no part of the cell

    def codes(self) -> tuple[int, int, int, bool]:
        """The delimiter, the quote and the escape as the kernels take them; -1 for none."""
        quote = ord(self.quote) if self.quote else -1
        return ord(self.delimiter), quote, ord("\\") if self.backslash else quote, self.spaced


@dataclass(frozen=True)
class CsvFormat:
    """Everything that sniffing found. Files with equal formats can be parsed as one."""

    dialect: Dialect
    names: tuple[str, ...]  # as in the file; empty strings where it has no header
    header: str  # "sure", "likely" or "none"
    encoding: str  # "" while nothing but ASCII has been seen
    habits: Habits
    header_line: bytes = b""  # to be skipped where it recurs, as in files joined by `cat`
    extra_cell: bool = False  # rows end in a delimiter that the header lacks
