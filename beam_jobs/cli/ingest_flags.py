"""The flags of `tfshards ingest`, and how their text becomes the arguments of a job."""

import argparse
import csv
import re
from collections.abc import Callable, Iterator
from typing import Any

from beam_jobs.cli.parser import Parser
from beam_jobs.errors import UsageError
from tfreader.format.manifest import COMPRESSIONS, LAYOUTS
from tfreader.format.text import quoted
from tfreader.format.vocabulary import DEFAULT_VOCAB_MIN_COUNT, DEFAULT_VOCAB_SIZE

_NOT_ARGUMENTS = ("dry_run", "beam_flags", "more_flags")


class _PassOn(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, option: str | None = None) -> None:
        words: list[Any] = (
            [f"{option}={values}"] if isinstance(values, str) else [option, *(values or ())]
        )
        namespace.beam_flags = [*namespace.beam_flags, *words]


def _add_beam_flags(parser: Parser) -> None:
    from beam_jobs.runners.flags import beam_flags

    own = set(parser.flags())
    for flag, nargs in beam_flags().items():
        if flag not in own:
            parser.add_argument(
                flag, action=_PassOn, nargs=nargs, dest="beam_flags", help=argparse.SUPPRESS
            )


def add_vocabulary_flags(add: Callable[..., object]) -> None:
    add("--vocab-size", metavar="N", type=int, help=f"(default: {DEFAULT_VOCAB_SIZE})")
    add("--vocab-min-count", metavar="N", type=int, help=f"(default: {DEFAULT_VOCAB_MIN_COUNT})")


def add_running_flags(parser: argparse.ArgumentParser) -> Callable[..., object]:
    """Returns the way to add more flags to their group."""
    parser.set_defaults(beam_flags=[], more_flags=_add_beam_flags)
    add = parser.add_argument_group("running", "Every Beam pipeline option works too.").add_argument
    add("--local-workers", metavar="N", type=int, help="(default: all cores)")
    add("--runner", metavar="NAME", help="DirectRunner (default), DataflowRunner, …")
    return add


def add_output_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("output").add_argument
    add("-o", "--output", metavar="DIR", required=True, help="a local folder or gs://BUCKET/PATH")
    add("--shards", metavar="N", type=int, help="shards in the largest split")
    add("--shard-size", metavar="SIZE", help="about how large a shard is (default: up to 256MB)")
    add(
        "--compression",
        choices=COMPRESSIONS,
        help="of shards, or of packed records (default: none)",
    )
    add(
        "--layout",
        choices=LAYOUTS,
        help="examples (default): a record a row, for any tool. "
        "packed: smaller, and faster to read with tfreader",
    )
    add("--overwrite", action="store_true", help="replace a dataset that is there")
    add("--append", action="store_true", help="add the sources that the dataset has not seen")
    add("--into", metavar="SPLIT", help="with --append: put every new row in this split")
    add_vocabulary_flags(add)

    add = parser.add_argument_group("order and splits").add_argument
    add("--seed", type=int, metavar="N", help="of the shuffle and of splits by ratio (default: 0)")
    add("--no-shuffle", dest="shuffle", action="store_const", const=False, help="keep source order")
    add("--splits", metavar="NAME=SHARE,…", help="such as train=80,val=10,test=10 (default: train)")
    add("--split-by", metavar="COLUMN", help="keep rows with the same value in one split")
    add("--split-at", metavar="COLUMN=V1,V2", help="split where a date or a number reaches these")
    add("--split-from", metavar="NAME=GLOB", action="append", help="put these files in this split")


def _add_input_flags(parser: argparse.ArgumentParser) -> None:
    about = "Columns go by their names after renaming, or by globs. Each flag may be repeated."
    add = parser.add_argument_group("columns", about).add_argument
    add("--columns", metavar="A,B,…", action="append", help="keep only these, in this order")
    add("--exclude", metavar="A,B,…", action="append", help="leave these out")
    add(
        "--rename", metavar="OLD=NEW", action="append", help="several old names may share a new one"
    )
    add(
        "--type",
        metavar="COLUMN=TYPE",
        action="append",
        dest="types",
        help="int64, float32, float64, bool, string, bytes, date, timestamp, list<T> or T[N]",
    )
    add("--schema", metavar="FILE", help="pin names and types to a dataset's schema.json")

    add = parser.add_argument_group("CSV", "These are guessed for each file.").add_argument
    add("--delimiter", metavar="CHAR", help="one character, tab, or none for one column")
    add("--quote", choices=("double", "single", "backslash", "none"), help="how cells are quoted")
    add("--encoding", metavar="NAME", help="such as utf-8, cp1252 or shift_jis")
    add("--header", choices=("yes", "no"), help="whether the first row holds names")
    add("--names", metavar="A,B,…", help="the columns' names; I1..I13 is a range")
    add("--skip-rows", metavar="N", type=int, help="lines above the table")
    add("--decimal", metavar="MARK", help="a point or a comma")
    add("--date-format", metavar="[COLUMN=]FORMAT", action="append", help="such as %%d/%%m/%%Y")
    add("--null-values", metavar="[COLUMN=]V,…", action="append", help="more ways to be missing")
    add("--short-rows", choices=("reject", "pad"), help="rows with too few cells (default: reject)")
    add("--empty-rows", choices=("skip", "keep"), help="rows of empty cells (default: skip)")

    add = parser.add_argument_group("faults").add_argument
    add("--max-bad-rows", metavar="N|P%", help="set aside up to so many bad rows (default: 0)")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s SOURCE... -o DIR [options]"
    parser.add_argument("inputs", metavar="SOURCE", nargs="*", help="files, folders or globs")
    add_output_flags(parser)
    _add_input_flags(parser)
    add = add_running_flags(parser)
    add("--piece-size", metavar="SIZE", help="how much of a source one task reads (default: 32MB)")
    add("--staging-dir", metavar="DIR", help="for temporary files (default: in the output)")
    add("--dry-run", action="store_true", help="show what the job would write, and write nothing")
    add("--detach", action="store_true", help="on Dataflow: start the job and do not wait for it")


def _items(text: str) -> list[str]:
    """Commas part items, except within double quotes."""
    try:
        return next(csv.reader([text], skipinitialspace=True)) or [""]
    except csv.Error:
        return [text]


def _pairs(texts: list[str], flag: str, form: str) -> Iterator[tuple[str, str]]:
    """`A=B`, or several such with commas between them."""
    for text in texts:
        parts = re.split(r",(?![^\[]*\])", text)
        for part in parts if all("=" in part for part in parts) else [text]:
            # A glob may hold `=`, but no split's name does; a column's name may, but no type.
            left, _, right = part.partition("=") if flag == "--split-from" else part.rpartition("=")
            if not left or not right:
                raise UsageError(f"{flag}: {quoted(part)} will not do.\nWrite {form}.")
            yield left, right


def _by_column(texts: list[str], several: bool) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for text in texts:
        column, _, rest = text.partition("=") if "=" in text else ("", "", text)
        values.setdefault(column, []).extend(_items(rest) if several else [rest])
    return values


def _splits(text: str) -> dict[str, str] | list[str]:
    parts = [part.strip() for part in text.split(",")]
    if not any("=" in part for part in parts):
        return parts
    shares = dict(_pairs(parts, "--splits", "train=90,val=10"))
    if len(shares) < len(parts):
        raise UsageError(f"--splits: {quoted(text)} names a split twice.\nName each once.")
    return shares


def _split_at(text: str) -> dict[str, list[str]]:
    column, _, values = text.rpartition("=")
    if not column or not values:
        raise UsageError(f"--split-at: {quoted(text)} will not do.\nWrite COLUMN=V1,V2.")
    return {column: _items(values)}


def _split_from(texts: list[str]) -> dict[str, list[str]]:
    globs: dict[str, list[str]] = {}
    for name, pattern in _pairs(texts, "--split-from", "NAME=GLOB"):
        globs.setdefault(name, []).append(pattern)
    return globs


_CONVERSIONS: dict[str, Any] = {
    "splits": _splits,
    "split_at": _split_at,
    "split_from": _split_from,
    "columns": lambda texts: [item for text in texts for item in _items(text)],
    "exclude": lambda texts: [item for text in texts for item in _items(text)],
    "rename": lambda texts: dict(_pairs(texts, "--rename", "OLD=NEW")),
    "types": lambda texts: dict(_pairs(texts, "--type", "COLUMN=TYPE")),
    "header": lambda text: text == "yes",
    "names": _items,
    "date_format": lambda texts: _by_column(texts, several=False),
    "null_values": lambda texts: _by_column(texts, several=True),
}


def job_arguments(args: argparse.Namespace) -> dict[str, Any]:
    """As `beam_jobs.ingest` takes them."""
    return {
        name: _CONVERSIONS[name](value) if name in _CONVERSIONS else value
        for name, value in vars(args).items()
        if value is not None and name not in _NOT_ARGUMENTS
    }
