"""What the summary says of the files: what was guessed of them, and how they differ."""

import itertools
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from beam_jobs.folder.names import writer_of
from beam_jobs.schema.column_notes import capped
from beam_jobs.sources.csv.dialect import CsvFormat
from beam_jobs.sources.csv.options import CsvOptions
from beam_jobs.sources.parquet.row_groups import ParquetFile
from beam_jobs.sources.pieces import Targets
from beam_jobs.sources.probe import CsvFile, EmptyFile, Table
from tfreader.format.text import byte_size, counted, listed, printable, quoted

_MOST_NAMED = 5
_LONE_READER_BYTES = 2_000_000_000
_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "pipes", "\x01": "Ctrl-A"}
_ENCODINGS = {"cp1252": "Windows-1252"}
_SPLIT_WORD = re.compile(r"(?<![a-z])(train|test|val|valid|validation|eval|dev)(?![a-z])")


def _files(names: Sequence[str]) -> str:
    more = f" and {counted(len(names) - 1, 'more file')}" if len(names) > 1 else ""
    return printable(names[0]) + more


def _grouped(pairs: Iterable[tuple[str, str]]) -> Iterator[str]:
    """From a remark on each file, one for each group of files."""
    groups: dict[str, list[str]] = {}
    for name, remark in pairs:
        if remark:
            groups.setdefault(remark, []).append(name)
    return capped((f"{_files(names)}: {text}" for text, names in groups.items()), "group")


def _guesses(found: CsvFormat, options: CsvOptions) -> str:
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


def _header(file: CsvFile, options: CsvOptions) -> str:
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


def _title(file: CsvFile, long: bool) -> str:
    """So many lines that they could be a table of their own are worth a warning."""
    if not file.title or (file.table.line > 5) != long:
        return ""
    lines = counted(file.table.line - 1, "line")
    return f"passed over {lines} above the table. Pass --skip-rows to choose how many, or 0."


def _lacking(files: Sequence[tuple[Table, Targets]], features: Sequence[str]) -> Iterator[str]:
    remarks, wanted = {}, set(features)
    for targets in {targets for _, targets in files}:
        present = wanted.intersection([*targets.columns, *targets.partitions])
        if count := len(wanted) - len(present):
            # Naming them all would cost files times columns.
            lacking = (quoted(name) for name in features if name not in present)
            names = listed(itertools.islice(lacking, _MOST_NAMED))
            more = f" and {count - _MOST_NAMED:,} more" if count > _MOST_NAMED else ""
            remarks[targets] = f"no column {names}{more}: missing in those rows."
    return _grouped((file.source.name, remarks.get(targets, "")) for file, targets in files)


def file_notes(
    files: Sequence[tuple[Table, Targets]],
    empty: Sequence[EmptyFile],
    features: Sequence[str],
    options: CsvOptions,
) -> Iterator[str]:
    texts = [file for file, _ in files if isinstance(file, CsvFile)]
    yield from _grouped((file.source.name, _guesses(file.format, options)) for file in texts)
    yield from _grouped((file.source.name, _title(file, long=False)) for file in texts)
    yield from _lacking(files, features)
    yield from _grouped((file.source.name, "empty.") for file in empty if not file.skipped)


def _merged_splits(files: Sequence[Table]) -> Iterator[str]:
    names = [file.source.name for file in files if not file.source.split]
    shared = posixpath.commonprefix(names).rfind("/") + 1
    found: dict[str, str] = {}
    for name in names:
        if words := _SPLIT_WORD.findall(name[shared:].lower()):
            found.setdefault(words[-1], name)
    if "train" in found and len(found) > 1:
        other = next(word for word in found if word != "train")
        yield (
            f"The rows of {printable(found['train'])} and {printable(found[other])} are mixed "
            f"together. Pass --split-from train=GLOB --split-from {other}=GLOB to keep them apart."
        )


def _unrelated(files: Sequence[tuple[Table, Targets]]) -> Iterator[str]:
    first: Mapping[Targets, Table] = {targets: file for file, targets in reversed(files)}
    reference = files[0][1].kept.keys()
    for targets, file in first.items():
        if reference and targets.kept and reference.isdisjoint(targets.kept):
            yield (
                f"{printable(file.source.name)} shares no column with "
                f"{printable(files[0][0].source.name)}. If it is another table, leave it out; if "
                "not, pass --rename."
            )
            return


def _alone(file: CsvFile) -> str:
    if file.is_seekable or len(file.extent) < _LONE_READER_BYTES:
        return ""
    return (
        f"over {byte_size(_LONE_READER_BYTES)} that only one worker can read, since it cannot be "
        "cut. Store it as several files, or as plain UTF-8, to read it in parallel."
    )


def _own_shard(file: Table) -> str:
    if not writer_of("/".join(file.source.file.path.split("/")[-2:])):
        return ""
    return (
        "tfshards wrote this, and it is read as any Examples are: a float64, bool, date or "
        "timestamp becomes the int64 that encodes it. Ingest the first sources to keep the types."
    )


def _pandas_index(file: Table, targets: Targets) -> str:
    if not isinstance(file, ParquetFile):
        return ""
    if file.format.unstored:
        return (
            f"pandas kept the index {listed(map(quoted, file.format.unstored))} only as a range, "
            "so it is no column. Write the file with index=True to have it."
        )
    if "__index_level_0__" in targets.columns:
        return "'__index_level_0__' is pandas' index. Pass --exclude if it only numbers the rows."
    return ""


def file_warnings(
    files: Sequence[tuple[Table, Targets]], empty: Sequence[EmptyFile], options: CsvOptions
) -> Iterator[str]:
    texts = [file for file, _ in files if isinstance(file, CsvFile)]
    yield from _grouped((file.source.name, _header(file, options)) for file in texts)
    yield from _grouped((file.source.name, _own_shard(file)) for file, _ in files)
    yield from _grouped((file.source.name, _title(file, long=True)) for file in texts)
    yield from _grouped((file.source.name, _pandas_index(file, kept)) for file, kept in files)
    yield from _merged_splits([file for file, _ in files])
    yield from _unrelated(files)
    yield from _grouped((file.source.name, _alone(file)) for file in texts)
    passed = "passed over, since not named like a table."
    yield from _grouped((file.source.name, passed) for file in empty if file.skipped)
