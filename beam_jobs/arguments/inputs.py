"""What to read and how, from the arguments about sources, columns and CSV."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import replace

from beam_jobs import storage
from beam_jobs.arguments.splits import checked_names
from beam_jobs.arguments.values import (
    Arguments,
    choice,
    mapping,
    path,
    size,
    switch,
    texts,
    whole,
    wrong,
)
from beam_jobs.errors import UsageError
from beam_jobs.scan.options import PIECE_BYTES, Inputs
from beam_jobs.schema.date_format import rewrites
from beam_jobs.schema.options import MAX_COLUMNS, ColumnOptions, Pin
from beam_jobs.schema.schema_file import parse_schema
from beam_jobs.sources.csv.options import CsvOptions
from tfreader.format.schema import FeatureType
from tfreader.format.text import printable, quoted

_DELIMITERS = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}
_DELIMITERS["none"] = "\x1f"  # ASCII's own separator, which no text holds
_RANGE = re.compile(r"(.*?)(\d{1,9})\.\.\1(\d{1,9})")


def _delimiter(arguments: Arguments) -> str | None:
    if "delimiter" not in arguments:
        return None
    text = str(arguments["delimiter"])
    text = _DELIMITERS.get(text.lower(), text)
    if escape := re.fullmatch(r"\\x([0-7][0-9a-fA-F])", text):
        text = chr(int(escape[1], 16))
    if not re.fullmatch(r'[^\0\r\n"\x80-\U0010ffff] ?', text):
        raise wrong(
            "delimiter", text, "Give one ASCII character, 'tab', or a code such as '\\x01'."
        )
    return text


def _encoding(arguments: Arguments) -> str | None:
    if "encoding" not in arguments:
        return None
    try:
        b"a".decode(str(arguments["encoding"]), "replace")  # refuses codecs that give no text
    except (LookupError, ValueError):
        remedy = "Give one of Python's names, such as utf-8, cp1252 or shift_jis."
        raise wrong("encoding", arguments["encoding"], remedy) from None
    return codecs.lookup(arguments["encoding"]).name.removesuffix("-sig")


def _names(arguments: Arguments) -> Iterator[str]:
    for name in texts(arguments.get("names", [])):
        found = _RANGE.fullmatch(name)
        if not found:
            yield name
        elif 0 <= int(found[3]) - int(found[2]) < MAX_COLUMNS:
            numbers = range(int(found[2]), int(found[3]) + 1)
            yield from (f"{found[1]}{number:0{len(found[2])}}" for number in numbers)
        else:
            raise wrong("names", name, "Give a rising range such as I1..I13.")


def _csv(arguments: Arguments) -> CsvOptions:
    return CsvOptions(
        delimiter=_delimiter(arguments),
        quote=choice(arguments, "quote", ("double", "single", "backslash", "none")),
        encoding=_encoding(arguments),
        header=switch(arguments, "header"),
        names=tuple(_names(arguments)),
        skip_rows=whole(arguments, "skip_rows", 0),
        decimal=choice(arguments, "decimal", (".", ",")),
        pad_short_rows=choice(arguments, "short_rows", ("reject", "pad")) == "pad",
        keep_empty_rows=choice(arguments, "empty_rows", ("skip", "keep")) == "keep",
    )


def _per_column(arguments: Arguments, name: str) -> tuple[tuple[str, str], ...]:
    """From values for every column, or a dict of them by column."""
    values = arguments.get(name, [])
    by_column = values if isinstance(values, dict) else {"": values}
    return tuple((column, text) for column, some in by_column.items() for text in texts(some))


def _types(arguments: Arguments) -> Iterator[tuple[str, FeatureType]]:
    for column, text in mapping(arguments, "types", '{"zip": "string"}').items():
        try:
            found = FeatureType.parse(str(text))
            if found.scalar == "null" or 0 in found.shape:
                raise ValueError("a feature of that type can hold no value")
        except ValueError as error:
            raise UsageError(f"--type: {quoted(column)}: {printable(str(error))}.") from None
        yield column, found


def read_pins(location: str) -> tuple[Pin, ...]:
    try:
        return parse_schema(storage.read(location), location)
    except (FileNotFoundError, IsADirectoryError):
        raise UsageError(f"--schema: {printable(location)} is no file.") from None


def appended_pins(existing: tuple[Pin, ...], asked: tuple[Pin, ...]) -> tuple[Pin, ...]:
    pins = {pin.name: pin for pin in existing}
    for pin in asked:
        was = pins[pin.name].type if pin.name in pins else None
        if was and pin.type not in (None, was):
            raise UsageError(
                f"--schema: {quoted(pin.name)} is {was} in the dataset, and an append keeps that.\n"
                "Write a new dataset with --overwrite to change it."
            )
        pins[pin.name] = replace(pin, type=was or pin.type)
    return tuple(pins.values())


def column_options(arguments: Arguments) -> ColumnOptions:
    date_formats = _per_column(arguments, "date_format")
    for _, text in date_formats:
        try:
            rewrites(text)
        except ValueError as error:
            raise UsageError(f"--date-format: {error}.") from None
    renames = {
        old: str(new).strip() for old, new in mapping(arguments, "rename", '{"old": "new"}').items()
    }
    if not all(renames.values()):
        raise UsageError("--rename: a new name is empty.\nWrite OLD=NEW.")
    return ColumnOptions(
        columns=texts(arguments.get("columns", [])),
        exclude=texts(arguments.get("exclude", [])),
        rename=tuple(renames.items()),
        types=tuple(_types(arguments)),
        null_values=_per_column(arguments, "null_values"),
        date_formats=date_formats,
        pins=read_pins(path(arguments["schema"], "--schema")) if "schema" in arguments else (),
    )


def inputs(arguments: Arguments) -> Inputs:
    by_split = mapping(arguments, "split_from", '{"test": "data/test-*.csv"}')
    checked_names(by_split, "split_from")
    patterns = tuple(path(text, "SOURCE") for text in texts(arguments.get("inputs", [])))
    split_from = tuple(
        (name, path(text, "--split-from"))
        for name, some in by_split.items()
        for text in texts(some)
    )
    if not patterns and not split_from:
        raise UsageError("There is nothing to read.\nGive a file, a folder or a glob.")
    piece_size = size(arguments, "piece_size") or PIECE_BYTES
    csv, columns = _csv(arguments), column_options(arguments)
    ruled = any(name in arguments for name in ("splits", "split_at", "into"))
    return Inputs(patterns, split_from, csv, columns, piece_size, folder_splits=not ruled)
