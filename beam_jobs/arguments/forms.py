"""The forms that an option's value can take. `--help` loads them, so Arrow is imported late."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from beam_jobs.arguments import inputs, splits, values, words


@dataclass(frozen=True)
class Form:
    check: Callable[[str, Any], Any]  # from an option's name and its argument to the typed value
    metavar: str = ""
    from_text: Callable[[Any], Any] = lambda text: text  # from what argparse gives to the argument
    # For the manifest: one spelling, so that the command and the function write the same bytes.
    recorded: Callable[[str, Any], Any] = values.as_given
    parsing: Mapping[str, Any] = field(default_factory=dict)  # for argparse
    is_json: bool = True  # false for an object of the caller's, which is passed on as it is


def text(metavar: str) -> Form:
    return Form(values.as_given, metavar)


def whole(least: int) -> Form:
    return Form(partial(values.whole, least=least), "N", parsing={"type": int})


def choice(*choices: str) -> Form:
    return Form(partial(values.choice, choices=choices), parsing={"choices": choices})


def _dict_of(check: Callable[[str, Any], Any], flag: str, metavar: str) -> Form:
    return repeated(check, metavar, lambda texts: dict(words.pairs(texts, flag, metavar)))


repeated = partial(Form, parsing={"action": "append"})

ON = Form(values.switch, parsing={"action": "store_true"})
OFF = Form(values.switch, parsing={"action": "store_false"})
YES_NO = Form(values.switch, "", lambda text: text == "yes", parsing={"choices": ("yes", "no")})
SIZE = Form(values.size, "SIZE", recorded=values.size)
FOLDER = Form(values.folder, "DIR")
SOURCES = Form(values.sources)
FUNCTION = Form(values.function, is_json=False)
OBJECT = Form(values.as_given, is_json=False)

SPLIT = Form(splits.one_split, "SPLIT")
SHARES = Form(splits.shares, "NAME=SHARE,…", words.splits, splits.recorded_shares)
THRESHOLDS = Form(splits.thresholds, "COLUMN=V1,V2", words.split_at, inputs.by_column)
SPLIT_SOURCES = repeated(splits.sources_by_split, "NAME=GLOB", words.split_from)

COLUMNS = repeated(
    lambda _, value: values.texts(value),
    "A,B,…",
    words.all_items,
    lambda _, v: list(values.texts(v)),
)
RENAMES = _dict_of(inputs.renames, "--rename", "OLD=NEW")
TYPES = _dict_of(inputs.types, "--type", "COLUMN=TYPE")
SCHEMA = Form(inputs.pins, "FILE")

DELIMITER = Form(inputs.delimiter, "CHAR")
ENCODING = Form(inputs.encoding, "NAME")
HEADER_NAMES = Form(inputs.header_names, "A,B,…", words.items)
DECIMAL_MARK = Form(partial(values.choice, choices=(".", ",")), "MARK")
NULLS = repeated(inputs.column_pairs, "[COLUMN=]V,…", words.by_column, inputs.by_column)
DATE_FORMATS = repeated(
    inputs.date_formats,
    "[COLUMN=]FORMAT",
    partial(words.by_column, several=False),
    inputs.by_column,
)
