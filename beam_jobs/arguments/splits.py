"""The split rule, from `splits`, `split_by`, `split_at` and `into`."""

import itertools
import math
import re
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import pyarrow as pa

from beam_jobs.arguments.values import Arguments, mapping, texts, wrong
from beam_jobs.errors import UsageError
from beam_jobs.folder.options import SplitRule
from beam_jobs.schema import spelling
from beam_jobs.schema.cells import Cells
from tfreader.format.text import counted

_NAME = re.compile(r"[^\W_][\w-]{0,49}")  # it names a folder
_DEFAULT_NAMES = ("train", "val", "test")


def checked_names(names: Iterable[str], argument: str) -> tuple[str, ...]:
    names = tuple(names)
    for name in names:
        if not _NAME.fullmatch(name):
            raise wrong(argument, name, "A split's name has up to 50 letters, digits, - and _.")
    if len({name.casefold() for name in names}) < len(names):
        raise wrong(argument, ",".join(names), "Give each split a name of its own.")
    return names


def share(name: str, value: Any) -> Fraction:
    try:
        weight = Fraction(str(value).removesuffix("%"))
    except (ValueError, ZeroDivisionError):
        weight = Fraction(0)
    if weight <= 0:
        raise wrong("splits", f"{name}={value}", "Give shares above 0, as in train=90,val=10.")
    return weight


def _threshold(text: str) -> tuple[int | float, bool]:
    """A value, and whether it is a moment."""
    for parse in (int, float):
        try:
            if math.isfinite(value := parse(text)):
                return value, False
        except (ValueError, OverflowError):
            continue
    cells = Cells.read(pa.array([text]))
    moments, misfits = cells.convert("timestamp", False)
    if misfits is not None or moments.null_count or cells.kinds[0][0] & spelling.ORDERED:
        raise wrong("split_at", text, "Give numbers, or dates such as 2026-01-31.")
    return moments[0].value, True


def _by_thresholds(arguments: Arguments, names: tuple[str, ...]) -> SplitRule:
    at = mapping(arguments, "split_at", '{"day": ["2026-01-01", "2026-02-01"]}')
    if len(at) != 1 or not all(at) or [] in at.values():
        raise wrong("split_at", at, "Give one column and its thresholds.")
    ((column, values),) = at.items()
    thresholds, dated = zip(*map(_threshold, texts(values)), strict=True)
    if len(set(dated)) > 1 or any(a >= b for a, b in itertools.pairwise(thresholds)):
        raise wrong("split_at", ",".join(texts(values)), "Give numbers, or dates, in rising order.")
    names = names or _DEFAULT_NAMES[: len(thresholds) + 1]
    if len(names) != len(thresholds) + 1:
        raise UsageError(
            f"--split-at: {counted(len(thresholds), 'threshold')} make {len(thresholds) + 1} "
            "splits.\nName just as many in order, as in --splits train,val,test."
        )
    return SplitRule(names, (), column, thresholds, dated[0])


def split_rule(arguments: Arguments) -> SplitRule:
    splits = arguments.get("splits", {})
    names = checked_names(splits if isinstance(splits, dict) else texts(splits), "splits")
    if "split_at" in arguments and "split_by" in arguments:
        raise UsageError("--split-at and --split-by each choose a row's split.\nGive one of them.")
    if "split_at" in arguments:
        return _by_thresholds(arguments, names)
    if not isinstance(splits, dict) and len(names) != 1:
        raise wrong("splits", ",".join(names), "Give each split a share, as in train=90,val=10.")
    shares = splits if isinstance(splits, dict) else {names[0]: 1}
    column = str(arguments.get("split_by", ""))
    if "split_by" in arguments and (len(names) < 2 or not column):
        raise UsageError("--split-by needs a column, and splits.\nAdd --splits train=90,val=10.")
    weights = tuple(itertools.starmap(share, shares.items()))
    return SplitRule(names, weights, column) if names else SplitRule()
