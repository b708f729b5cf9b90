"""Checks of single arguments. Each error names the flag, which is spelt like the argument."""

import datetime
import numbers
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any

from beam_jobs import storage
from beam_jobs.errors import UsageError
from beam_jobs.folder.options import BadRowLimit
from tfreader.format.text import printable, quoted, suggestion

Values = Mapping[str, Any]  # checked and typed, by name, without those that were not given

_SIZE = re.compile(r"(\d+(?:\.\d+)?) *(?:([kmgt])(i?))?b?", re.IGNORECASE)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def wrong(name: str, value: object, remedy: str) -> UsageError:
    return UsageError(f"{flag(name)}: {quoted(str(value))} will not do.\n{remedy}")


def plain(value: Any) -> Any:
    """An argument as JSON holds it."""
    if isinstance(value, Mapping):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, str | bool) or value is None:
        return value
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=str)
    return list(map(plain, value)) if isinstance(value, Iterable) else str(value)


def texts(value: Any) -> tuple[str, ...]:
    """One value or several."""
    return tuple(map(str, value if isinstance(value, list) else [value]))


def as_given(name: str, value: Any) -> Any:
    return value


def whole(name: str, value: Any, least: int) -> int:
    if type(value) is not int or value < least:
        raise wrong(name, value, f"Give a whole number, {least} or more.")
    return value


def choice(name: str, value: Any, choices: Sequence[str]) -> str:
    if value not in choices:
        raise wrong(name, value, suggestion(str(value), choices))
    return value


def switch(name: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise wrong(name, value, "Give True or False.")
    return value


def size(name: str, value: Any) -> int:
    """Bytes, or text such as `256MB` or `1GiB`."""
    if found := _SIZE.fullmatch(str(value).strip()):
        power = " kmgt".index((found[2] or " ").lower())
        if count := int(Fraction(found[1]) * (1024 if found[3] else 1000) ** power):
            return count
    raise wrong(name, value, "Give a size such as 256MB.")


def bad_row_limit(name: str, value: Any) -> BadRowLimit:
    text = str(value).strip()
    if re.fullmatch(r"\d+", text, re.ASCII):
        return BadRowLimit(int(text))
    if re.fullmatch(r"(\d+\.?\d*|\.\d+) *%", text) and (percent := Fraction(text[:-1])) <= 100:
        return BadRowLimit(None, percent) if percent else BadRowLimit()
    raise wrong(name, text, "Give a number of rows, or a share such as 0.1%.")


def mapping(name: str, value: Any, example: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise wrong(name, value, f"Give a dict such as {example}.")
    return value


def function(name: str, value: Any) -> Any:
    if not callable(value):
        raise UsageError(f"{name}: {quoted(repr(value))} will not do.\nGive a function.")
    return value


def path(value: str, name: str) -> str:
    if not isinstance(value, str) or not value or "\0" in value:
        raise UsageError(f"{name}: {quoted(str(value))} is no path.")
    return storage.store(value).absolute(value)


def sources(name: str, value: Any) -> tuple[str, ...]:
    return tuple(path(text, "SOURCE") for text in texts(value))


def folder(name: str, value: Any) -> str:
    folder = path(value, flag(name))
    try:
        folder.encode()
    except UnicodeEncodeError:  # Beam could not carry its name
        raise UsageError(
            f"{flag(name)}: the path {printable(folder)} is not UTF-8.\nChoose another folder."
        ) from None
    return folder
