"""Open each source just far enough to know its format and its columns."""

import contextlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import IO

from beam_jobs import storage
from beam_jobs.errors import JobError
from beam_jobs.schema.options import MAX_COLUMNS
from beam_jobs.sources import compression, tfrecords
from beam_jobs.sources.csv import charset
from beam_jobs.sources.csv.dialect import MAX_RECORD_BYTES, CsvFormat
from beam_jobs.sources.csv.options import CsvOptions
from beam_jobs.sources.csv.sniff import Start, sniff
from beam_jobs.sources.listing import Source, is_hidden, is_no_table, partitions_of
from beam_jobs.sources.parquet import row_groups
from beam_jobs.sources.parquet.row_groups import ParquetFile
from beam_jobs.sources.tfrecords import ExampleFile
from beam_jobs.storage.lines import Lines, Readable, ends_line
from tfreader.format.text import byte_size, printable
from tfreader.kernels.records import starts_a_record

_SAMPLE_BYTES = 128 << 10
_SAMPLE_LINES = 20  # wanted even of a wide table, as far as these bytes allow:
_WIDE_SAMPLE_BYTES = 4 << 20

_OTHER_FORMATS = {
    "JSON": rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:',
    "XML or HTML": rb"\s*<(\?xml|!(?i:doctype)|html)",
    "Avro": rb"Obj\x01",
    "Arrow IPC": rb"ARROW1\x00",
    "an Excel workbook": rb"\xd0\xcf\x11\xe0",
    "a tar archive": rb"(?s).{257}ustar[ \x00]",
    "a compressed copy of a Parquet file": rb"PAR1\x15",
    "a Git LFS pointer": rb"version https://git-lfs",
}
_CONTROL_BYTES = bytes([0, *range(2, 8)]) + bytes(range(14, 26)) + b"\x1c\x1d\x1e"


@dataclass(frozen=True)
class CsvFile:
    source: Source
    codec: str
    format: CsvFormat
    table: Start
    rows: Start
    title: str
    extent: range  # of its bytes as stored, which for a member is within the zip file

    @property
    def is_seekable(self) -> bool:
        return not self.codec and charset.is_bytewise(self.format.encoding)


@dataclass(frozen=True)
class EmptyFile:
    source: Source
    skipped: bool = False  # a member of a zip file that is no table


Table = CsvFile | ParquetFile | ExampleFile
Probed = Table | EmptyFile


def _refuse(source: Source, problem: str, remedy: str) -> JobError:
    return JobError(f"{printable(source.name)}: {problem}.\n{remedy}")


@contextlib.contextmanager
def open_text(stream: IO[bytes], source: Source, codec: str, encoding: str) -> Iterator[Readable]:
    """A source from its start, in a bytewise encoding."""
    stream.seek(0)
    with compression.inflated(stream, codec, source.name, source.member) as content:
        yield content if charset.is_bytewise(encoding) else charset.Transcoded(content, encoding)


def _check_is_text(source: Source, text: bytes, options: CsvOptions) -> None:
    start = text[:4096].removeprefix(b"\xef\xbb\xbf")
    kind = next((name for name, magic in _OTHER_FORMATS.items() if re.match(magic, start)), "")
    controls = len(start) - len(start.translate(None, _CONTROL_BYTES))
    if not kind and controls > max(len(start) // 25, 3):
        kind = "binary data"
    if kind and not options.delimiter:
        remedy = "Convert it or leave it out. If it is CSV, pass --delimiter."
        raise _refuse(source, f"this is {kind}, not CSV, Parquet or TFRecord", remedy)


def _encoding(source: Source, head: bytes, options: CsvOptions) -> str:
    guessed = charset.guess(head)
    if options.encoding and not guessed.startswith(options.encoding + "-"):
        return options.encoding
    if guessed == charset.WESTERN:
        _check_is_text(source, head, options)
        charset.check_western(source.name, charset.census(head)[1], charset.clustered(head))
    return guessed


def _sample(
    stream: IO[bytes], source: Source, codec: str, encoding: str, size: int
) -> tuple[bytes, bool]:
    """A source's first lines, and whether they are all of it."""
    with open_text(stream, source, codec, encoding) as content:
        lines = Lines(content)
        return lines.take(size, MAX_RECORD_BYTES), lines.exhausted


def _probe_csv(
    stream: IO[bytes], source: Source, codec: str, extent: range, options: CsvOptions
) -> Probed:
    size = _SAMPLE_BYTES
    text, whole = _sample(stream, source, codec, "", size)
    encoding = _encoding(source, text, options)
    if not charset.is_bytewise(encoding):
        text, whole = _sample(stream, source, codec, encoding, size)
    _check_is_text(source, text, options)
    while True:
        if not whole and not ends_line(text):
            limit = byte_size(MAX_RECORD_BYTES)
            raise _refuse(
                source, f"a line is longer than {limit}, the limit", "Check that it is CSV."
            )
        few = not whole and size < _WIDE_SAMPLE_BYTES and text.count(b"\n") < _SAMPLE_LINES
        lines = text if ends_line(text) else text + b"\n"
        bytewise = encoding if charset.is_bytewise(encoding) else charset.UTF8
        found = None if few else sniff(lines, whole, bytewise, options)
        if found or whole or size >= MAX_RECORD_BYTES:
            break
        size *= 4
        text, whole = _sample(stream, source, codec, encoding, size)
    if found is None:
        if (
            options.quote == "none"
            or sniff(lines, whole, bytewise, replace(options, quote="none")) is None
        ):
            if whole:
                return EmptyFile(source)
            raise _refuse(source, f"its first {byte_size(size)} are blank", "Check that it is CSV.")
        remedy = "Close it, or pass --quote none if quotes are plain text here."
        raise _refuse(source, "a quote in the first row never closes", remedy)
    csv_format = replace(found.format, encoding=encoding)
    return CsvFile(source, codec, csv_format, found.table, found.rows, found.title, extent)


def _probe_members(stream: IO[bytes], source: Source, options: CsvOptions) -> Iterator[Probed]:
    members = compression.zip_members(stream, source.name)
    for entry in sorted(members, key=lambda entry: entry.filename):
        name, start = entry.filename, entry.header_offset
        member = replace(source, member=name, partitions=source.partitions + partitions_of(name))
        if is_hidden(name):
            continue
        if is_no_table(name):
            yield EmptyFile(member, skipped=True)
        else:
            yield _probe_csv(
                stream, member, "zip", range(start, start + entry.compress_size), options
            )


def probe(
    source: Source, options: CsvOptions, check: Callable[[], None] = lambda: None
) -> list[Probed]:
    """What a file holds: one table, or several if it is a zip file. `check` may raise to stop."""
    if source.file.size == 0:
        return [EmptyFile(source)]
    with storage.store(source.file.path).open(source.file) as stream:
        head = stream.read(16)
        # A record's length can look like the start of a compressed file.
        codec = "" if starts_a_record(head) else compression.detect(head)
        found: list[Probed]
        if codec == "zip":
            found = list(_probe_members(stream, source, options))
        elif not codec and row_groups.is_parquet(head, source.name):
            found = [row_groups.read_footer(stream, source)]
        elif tfrecords.holds_records(stream, source, codec):
            found = [tfrecords.census(stream, source, codec, lambda *_: check())]
        else:
            found = [_probe_csv(stream, source, codec, range(source.file.size), options)]
    for each in found:
        if not isinstance(each, EmptyFile) and len(each.format.names) > MAX_COLUMNS:
            problem = f"it has {len(each.format.names):,} columns, and the limit is {MAX_COLUMNS:,}"
            raise _refuse(each.source, problem, "Store long vectors as Parquet lists.")
    return found
