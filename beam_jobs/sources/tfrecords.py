"""TFRecord files of tf.train.Example. With no header, each is read once to learn its keys."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import IO, TypeVar

import numpy as np
import pyarrow as pa

from beam_jobs import storage
from beam_jobs.encoding.parse import SCALARS, ExampleParser, Parsed, ParseError
from beam_jobs.errors import JobError
from beam_jobs.schema.casts import as_text
from beam_jobs.schema.nested import FlatColumn
from beam_jobs.sources.compression import inflated
from beam_jobs.sources.listing import Source
from beam_jobs.storage.store import changed
from tfreader.format.packed import ROWS_KEY
from tfreader.format.schema import WIRE_KINDS, FeatureType
from tfreader.format.text import printable
from tfreader.kernels.records import FramingError, read_records, starts_a_record

T = TypeVar("T")

_SPLIT_FOLDER = re.compile(r"Split-([^\W_][\w-]{0,49})")
_NO_LENGTH = 2**31 - 1


@dataclass(frozen=True)
class Key:
    """What some records hold under one key. Adding is associative and commutative."""

    filled: frozenset[str] = frozenset()  # the scalars of its lists that have values
    empty: frozenset[str] = frozenset()  # and of those that have none
    shortest: int = _NO_LENGTH  # of the former
    longest: int = 0

    def __add__(self, other: Key) -> Key:
        return Key(
            self.filled | other.filled,
            self.empty | other.empty,
            min(self.shortest, other.shortest),
            max(self.longest, other.longest),
        )

    @property
    def type(self) -> FeatureType:
        scalar = min(self.filled, default="null")
        if self.longest <= 1:
            return FeatureType(scalar)
        fixed = self.shortest == self.longest
        return FeatureType(scalar, shape=(self.longest,)) if fixed else FeatureType(scalar, 1)


def mixture(scalars: Iterable[str]) -> str:
    kinds = sorted(WIRE_KINDS[scalar] for scalar in scalars)
    return f"is {kinds[0]} in some records and {kinds[1]} in others" if len(kinds) > 1 else ""


@dataclass(frozen=True)
class ExampleFormat:
    names: tuple[str, ...]  # sorted, since writers keep no order
    keys: tuple[Key, ...]

    @functools.cached_property
    def leaves(self) -> tuple[FlatColumn, ...]:
        pairs = zip(self.names, self.keys, strict=True)
        return tuple(FlatColumn(name, key.type.shape, mixture(key.filled)) for name, key in pairs)


@dataclass(frozen=True)
class ExampleFile:
    source: Source
    format: ExampleFormat
    groups: tuple[tuple[int, int], ...]  # runs of records that can be read alone: rows and bytes
    codec: str


def holds_records(stream: IO[bytes], source: Source, codec: str) -> bool:
    stream.seek(0)
    with inflated(stream, codec, source.name) as content:
        return starts_a_record(content.read(12))


@contextlib.contextmanager
def faults_reported(source: Source) -> Iterator[None]:
    name = printable(source.name)
    try:
        yield
    except FramingError as error:
        raise JobError(
            f"{name}: this TFRecord file is damaged: {error}.\n"
            "Fetch or write it again, or leave it out."
        ) from None
    except ParseError as error:
        raise JobError(
            f"{name}: {error}.\nOnly plain Examples can be read. Parse other records yourself, "
            "and pass them to beam_jobs.save."
        ) from None


def _packed(source: Source) -> JobError:
    return JobError(
        f"{printable(source.name)}: this is a shard of a packed dataset, where a record holds "
        "many rows.\nRead the dataset with tfreader, or ingest its sources with another --layout."
    )


def _keys(parsed: Parsed) -> Iterator[Key]:
    kinds, counts = parsed.kinds.astype(np.uint8), np.ascontiguousarray(parsed.counts)
    filled = counts > 0
    seen = [
        {scalar: ((kinds == tag) & rows).any(axis=1) for tag, scalar in SCALARS.items()}
        for rows in (filled, ~filled)
    ]
    lengths = np.where(filled, counts, _NO_LENGTH).min(axis=1), counts.max(axis=1)
    for number in range(len(counts)):
        scalars = (frozenset(s for s, found in each.items() if found[number]) for each in seen)
        yield Key(next(scalars), next(scalars), int(lengths[0][number]), int(lengths[1][number]))


def census(
    stream: IO[bytes], source: Source, codec: str, look: Callable[[ExampleParser, Parsed], None]
) -> ExampleFile:
    """Check every record of a file. `look` sees them too, and may raise to stop."""
    parser, keys, groups = ExampleParser(), dict[str, Key](), []
    stream.seek(0)
    with faults_reported(source), inflated(stream, codec, source.name) as content:
        for records in read_records(content):
            groups.append((len(records), int(records.offsets[-1])))
            for parsed in parser.parse(records):
                if ROWS_KEY in parser.numbers:
                    raise _packed(source)
                look(parser, parsed)
                for name, key in zip(parser.numbers, _keys(parsed), strict=True):
                    keys[name] = keys.get(name, key) + key
    if codec and groups:
        groups = [(sum(rows for rows, _ in groups), sum(size for _, size in groups))]
    names = tuple(sorted(keys))
    return ExampleFile(source, ExampleFormat(names, tuple(map(keys.pop, names))), (*groups,), codec)


def all_keys(files: Iterable[ExampleFile]) -> dict[str, Key]:
    keys: dict[str, Key] = {}
    for found in {file.format for file in files}:
        for name, key in zip(found.names, found.keys, strict=True):
            keys[name] = keys.get(name, key) + key
    return dict(sorted(keys.items()))


def folder_split(source: Source) -> str:
    """The split of a file in one of TFX's `Split-NAME` folders, else ""."""
    found = _SPLIT_FOLDER.fullmatch(source.file.path.split("/")[-2])
    return found[1] if found else ""


def training_first(split: str) -> tuple[bool, str]:
    return not split.startswith("train"), split


def alike(files: Sequence[T], folder_splits: bool) -> list[T | ExampleFile]:
    """Files of Examples get the lengths of all of them: what is a list in one is a list in each."""
    every = all_keys(file for file in files if isinstance(file, ExampleFile))

    @functools.cache
    def widened(found: ExampleFormat) -> ExampleFormat:
        pairs = zip(found.keys, map(every.__getitem__, found.names), strict=True)
        keys = (
            replace(w, filled=own.filled or frozenset(sorted(w.filled)[:1])) for own, w in pairs
        )
        return replace(found, keys=tuple(keys))

    def settled(file: ExampleFile) -> ExampleFile:
        split = file.source.split or (folder_split(file.source) if folder_splits else "")
        return replace(file, source=replace(file.source, split=split), format=widened(file.format))

    return [settled(file) if isinstance(file, ExampleFile) else file for file in files]


def read_examples(
    file: ExampleFile, groups: range, positions: Sequence[int]
) -> Iterator[tuple[int, list[pa.Array]]]:
    """Row counts and columns, of the keys at `positions` only."""
    source, before = file.source, file.groups[: groups.start]
    wanted = [(file.format.names[at], file.format.keys[at].type) for at in positions]
    left = sum(file.groups[group][0] for group in groups)
    parser = ExampleParser(1 + sum(rows for rows, _ in before))
    with storage.store(source.file.path).open(source.file) as stream, faults_reported(source):
        stream.seek(sum(size for _, size in before))
        with inflated(stream, file.codec, source.name) as content:
            for records in read_records(content):
                own = replace(records, offsets=records.offsets[: left + 1])
                for parsed in parser.parse(own):
                    columns = (parsed.column(parser.numbers.get(n), kind) for n, kind in wanted)
                    yield len(parsed.records), list(map(as_text, columns))
                if not (left := left - len(own)):
                    return
    if left:
        raise changed(source.file.path)
