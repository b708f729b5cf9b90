"""What to write and where, from the arguments that every way of writing a dataset takes."""

import importlib.util
import re
from fractions import Fraction
from typing import Any

from beam_jobs.arguments.splits import checked_names, share, split_rule
from beam_jobs.arguments.values import (
    Arguments,
    choice,
    flag,
    path,
    size,
    switch,
    texts,
    whole,
    wrong,
)
from beam_jobs.errors import UsageError
from beam_jobs.folder.options import BadRowLimit, Destination, SplitRule, WriteSettings
from tfreader.format.manifest import COMPRESSIONS, LAYOUTS, Manifest
from tfreader.format.text import printable

# A dataset keeps these for its appends. How one file is spelt says nothing of the next, so the
# CSV options are not among them.
_INHERITED = (
    *("splits", "split_by", "split_at", "seed", "shard_size", "vocab_size", "vocab_min_count"),
    *("columns", "exclude", "rename", "types", "null_values", "date_format"),
)


def _folder(arguments: Arguments, name: str) -> str:
    folder = path(arguments.get(name, ""), flag(name))
    try:
        folder.encode()
    except UnicodeEncodeError:  # Beam could not carry its name
        raise UsageError(
            f"{flag(name)}: the path {printable(folder)} is not UTF-8.\nChoose another folder."
        ) from None
    return folder


def destination(arguments: Arguments) -> Destination:
    if importlib.util.find_spec("fcntl") is None:  # a commit takes a POSIX file lock
        raise UsageError("Jobs need Linux or macOS: on Windows, run tfshards in WSL.")
    overwrite, append = (bool(switch(arguments, name)) for name in ("overwrite", "append"))
    if overwrite and append:
        raise UsageError("--overwrite replaces a dataset, and --append adds to it.\nGive one.")
    if "into" in arguments and not append:
        raise UsageError("--into names the split that an append adds to.\nPass --append too.")
    staging = _folder(arguments, "staging_dir") if "staging_dir" in arguments else ""
    return Destination(_folder(arguments, "output"), staging, overwrite, append)


def _shares(rule: SplitRule) -> object:
    shares = {
        name: w / sum(rule.weights) for name, w in zip(rule.names, rule.weights, strict=False)
    }
    return shares or rule.names, rule.column, rule.thresholds


def inherited(arguments: Arguments, old: Manifest) -> Arguments:
    """The arguments of an append, with those that the dataset was made with."""
    if old.adopted:
        raise UsageError(
            "This dataset was adopted, so it takes no append.\n"
            "Adopt the old and the new files with --overwrite, or ingest them all elsewhere."
        )
    formats = {"compression": old.compression, "layout": old.layout, "shuffle": old.shuffled}
    kept = {name: old.options[name] for name in _INHERITED if name in old.options}
    keeps = "An append keeps the dataset's own choice of"
    remedy = "Leave that out, or write the dataset again with --overwrite."
    for name, was in formats.items():
        if arguments.get(name, was) != was:
            own = ("on" if was else "off") if isinstance(was, bool) else was
            raise UsageError(f"{keeps} {flag(name)}, which is {own}.\n{remedy}")
    if _shares(split_rule({**kept, **arguments})) != _shares(split_rule(kept)):
        raise UsageError(
            f"{keeps} the split rule.\n{remedy} Pass --into SPLIT to add to one split."
        )
    if "shards" in arguments:
        kept.pop("shard_size", None)
    return {**kept, **arguments, **formats}


def _limit(arguments: Arguments) -> BadRowLimit:
    text = str(arguments.get("max_bad_rows", 0)).strip()
    if re.fullmatch(r"\d+", text, re.ASCII):
        return BadRowLimit(int(text))
    if re.fullmatch(r"(\d+\.?\d*|\.\d+) *%", text) and (percent := Fraction(text[:-1])) <= 100:
        return BadRowLimit(None, percent) if percent else BadRowLimit()
    raise wrong("max_bad_rows", text, "Give a number of rows, or a share such as 0.1%.")


def _spelt(name: str, value: Any) -> Any:
    """One spelling of an argument, so that the command and the function write the same bytes."""
    if name == "splits" and isinstance(value, dict):
        shares = {split: share(split, each) for split, each in value.items()}
        return {split: int(each) if each % 1 == 0 else str(each) for split, each in shares.items()}
    if name in ("split_at", "null_values", "date_format"):
        by_column = value if isinstance(value, dict) else {"": value}
        return {column: list(texts(some)) for column, some in by_column.items()}
    return list(texts(value)) if name in ("splits", "columns", "exclude") else value


def settings(arguments: Arguments) -> WriteSettings:
    if "shards" in arguments and "shard_size" in arguments:
        raise UsageError("--shards and --shard-size each set the shards' size.\nGive one of them.")
    rule = split_rule(arguments)
    if "into" in arguments:
        rule = SplitRule(checked_names([str(arguments["into"])], "into"))
    chosen = {
        "shards": whole(arguments, "shards", 1),
        "shard_size": size(arguments, "shard_size"),
        "compression": choice(arguments, "compression", COMPRESSIONS),
        "layout": choice(arguments, "layout", LAYOUTS),
        "seed": whole(arguments, "seed", 0),
        "shuffle": switch(arguments, "shuffle"),
        "vocab_size": whole(arguments, "vocab_size", 1),
        "vocab_min_count": whole(arguments, "vocab_min_count", 1),
    }
    stated: dict = {name: value for name, value in chosen.items() if value is not None}
    settled = {"seed": 0, **arguments, **stated}
    recorded = {name: _spelt(name, settled[name]) for name in _INHERITED if name in settled}
    return WriteSettings(rule, max_bad_rows=_limit(arguments), recorded=recorded, **stated)
