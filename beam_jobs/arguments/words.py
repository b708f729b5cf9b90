"""From the text of a flag to the argument that a caller in Python would give."""

import csv
import re
from collections.abc import Iterator

from beam_jobs.errors import UsageError
from tfreader.format.text import quoted


def items(text: str) -> list[str]:
    """Commas part items, except within double quotes."""
    try:
        return next(csv.reader([text], skipinitialspace=True)) or [""]
    except csv.Error:
        return [text]


def all_items(texts: list[str]) -> list[str]:
    return [item for text in texts for item in items(text)]


def pairs(texts: list[str], flag: str, form: str) -> Iterator[tuple[str, str]]:
    """`A=B`, or several such with commas between them."""
    for text in texts:
        parts = re.split(r",(?![^\[]*\])", text)
        for part in parts if all("=" in part for part in parts) else [text]:
            # A glob may hold `=`, but no split's name does; a column's name may, but no type.
            left, _, right = part.partition("=") if flag == "--split-from" else part.rpartition("=")
            if not left or not right:
                raise UsageError(f"{flag}: {quoted(part)} will not do.\nWrite {form}.")
            yield left, right


def by_column(texts: list[str], several: bool = True) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for text in texts:
        column, _, rest = text.partition("=") if "=" in text else ("", "", text)
        values.setdefault(column, []).extend(items(rest) if several else [rest])
    return values


def splits(text: str) -> dict[str, str] | list[str]:
    parts = [part.strip() for part in text.split(",")]
    if not any("=" in part for part in parts):
        return parts
    shares = dict(pairs(parts, "--splits", "train=90,val=10"))
    if len(shares) < len(parts):
        raise UsageError(f"--splits: {quoted(text)} names a split twice.\nName each once.")
    return shares


def split_at(text: str) -> dict[str, list[str]]:
    column, _, values = text.rpartition("=")
    if not column or not values:
        raise UsageError(f"--split-at: {quoted(text)} will not do.\nWrite COLUMN=V1,V2.")
    return {column: items(values)}


def split_from(texts: list[str]) -> dict[str, list[str]]:
    globs: dict[str, list[str]] = {}
    for name, pattern in pairs(texts, "--split-from", "NAME=GLOB"):
        globs.setdefault(name, []).append(pattern)
    return globs
