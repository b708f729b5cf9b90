"""The accumulator: all that is known of some rows, in bounded memory."""

from __future__ import annotations

import copy
import functools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from beam_jobs.schema.by_column import ByColumn, default_of
from beam_jobs.stats.sketches.arrays import Strings, numbers_of
from beam_jobs.stats.sketches.band import Band
from beam_jobs.stats.sketches.band_counts import BandCounts
from beam_jobs.stats.sketches.distinct import BandRegisters
from beam_jobs.stats.sketches.feature import BATCH, Summary
from beam_jobs.stats.sketches.frequent import Counts
from beam_jobs.stats.sketches.limits import Limits, limits_by_feature
from beam_jobs.stats.sketches.moments import BandMoments, Dyadics, Moments
from beam_jobs.stats.sketches.packing import pack, pack_parts, unpack
from beam_jobs.stats.sketches.quantiles import BandQuantiles, Quantiles, Run
from beam_jobs.stats.sketches.values import Numbers, Texts
from tfreader.format.schema import FeatureType, Schema
from tfreader.format.text import quoted
from tfreader.format.vocabulary import DEFAULT_VOCAB_SIZE

__all__ = ["Accumulator", "Summary"]

Names = tuple[str, ...]

# A band has one in so many of a table's features, so its part of a window stays in the cache.
_BANDS = 64
_DTYPES = {"float32": np.float32, "float64": np.float64} | dict.fromkeys(
    ("int64", "bool", "date", "timestamp"), np.int64
)
_RECORDS = (
    *(Summary, Numbers, Texts, Moments, Quantiles, Run, Counts, Strings),
    *(Band, BandMoments, Dyadics, BandQuantiles, BandCounts, BandRegisters),
)
_parsed_type = functools.lru_cache(maxsize=256)(FeatureType.parse)


class Accumulator:
    """The same adds and merges in the same order give the same bytes.

    Features of one number a row are held in bands, and the others each in its own `Summary`.
    """

    def __init__(self, schema: Schema, vocab_size: ByColumn = DEFAULT_VOCAB_SIZE) -> None:
        self.vocab_size = default_of(vocab_size, DEFAULT_VOCAB_SIZE)
        # Not stored, so that every release reads the bytes: whoever merges them gives it again.
        self._own_sizes = vocab_size
        self.rows = 0
        self.types = {feature.name: feature.type for feature in schema}
        self._bands: dict[Names, Band] = {}  # of those that have had rows
        self._others: dict[str, Summary] = {}
        self._made: dict[str, Summary] = {}  # by `summaries`, since the last change

    @property
    def summaries(self) -> Mapping[str, Summary]:
        if not self._made:
            found = dict(self._others)
            for names, band in self._bands.items():
                for name, numbers in zip(names, band.unstack(), strict=True):
                    present = numbers.size + numbers.nan + numbers.infinite
                    found[name] = Summary(present, numbers=numbers)
            self._made |= {
                name: _completed(found.get(name), kind) for name, kind in self.types.items()
            }
        return self._made

    def add(self, table: pa.Table) -> None:
        """Take in rows whose columns have the types of `arrow_schema`."""
        for batch in table.combine_chunks().to_batches() if table.num_rows else ():
            self._add(batch)

    def _add(self, batch: pa.RecordBatch) -> None:
        limits, (bands, others) = self._limits(), _layout(self.types)
        columns = dict(zip(batch.schema.names, batch.columns, strict=True))
        for names in bands:
            own = [limits[name] for name in names]
            for band in _summarised([columns[name] for name in names], own):
                self._take_band(names, band, own)
        for name in others:
            mine = _completed(self._others.get(name), self.types[name])
            self._others[name] = mine.add(columns[name], limits[name])
        self.rows, self._made = self.rows + len(batch), {}

    def merge(self, other: Accumulator) -> None:
        """Take in what `other` saw. A feature that one side lacks is missing in its rows."""
        if not self._is_laid_out_like(other):
            widened = {n: _wider(n, self.types.get(n, t), t) for n, t in other.types.items()}
            self._arrange(self.types | widened, self.summaries if self.rows else {})
        if not self._is_laid_out_like(other):
            other = copy.copy(other)
            other._arrange(self.types, other.summaries)
        self.vocab_size = max(self.vocab_size, other.vocab_size)
        if not (self._bands or self._others):  # so the summaries, once made, can be shared
            self._bands, self._others = dict(other._bands), dict(other._others)
            self.rows, self._made = self.rows + other.rows, other._made
            return
        limits = self._limits()
        for names, band in other._bands.items():
            self._take_band(names, band, [limits[name] for name in names])
        for name, summary in other._others.items():
            self._others[name] = self._others.get(name, Summary()).merge(summary, limits[name])
        self.rows, self._made = self.rows + other.rows, {}

    def to_bytes(self) -> bytes:
        """As it is held, for the other steps of the same job."""
        features = tuple(self.types), tuple(map(str, self.types.values()))
        bands, others = _layout(self.types)
        held = tuple(map(self._bands.get, bands)), tuple(map(self._others.get, others))
        return pack((self.rows, self.vocab_size, *features, *held))

    def stored_parts(self) -> list[Any]:
        """Buffers that hold it feature by feature, as every release reads it."""
        features = ((name, str(self.types[name]), own) for name, own in self.summaries.items())
        return pack_parts((self.rows, self.vocab_size, tuple(features)))

    @classmethod
    def from_bytes(cls, data: bytes | memoryview) -> Accumulator:
        """Of either kind."""
        rows, vocab_size, *parts = unpack(data, _RECORDS)
        accumulator = cls((), vocab_size)
        accumulator.rows = rows
        if len(parts) == 1:
            types = {name: _parsed_type(kind) for name, kind, _ in parts[0]}
            accumulator._arrange(types, {name: summary for name, _, summary in parts[0]})
            return accumulator
        names, kinds, held_bands, held_others = parts
        accumulator.types = dict(zip(names, map(_parsed_type, kinds), strict=True))
        bands, others = _layout(accumulator.types)
        accumulator._bands = {n: own for n, own in zip(bands, held_bands, strict=True) if own}
        accumulator._others = {n: own for n, own in zip(others, held_others, strict=True) if own}
        return accumulator

    def _is_laid_out_like(self, other: Accumulator) -> bool:
        return self.types == other.types and list(self.types) == list(other.types)

    def _limits(self) -> dict[str, Limits]:
        return limits_by_feature(self.types, self.vocab_size, self._own_sizes)

    def _take_band(self, names: Names, band: Band, limits: list[Limits]) -> None:
        mine = self._bands.get(names)
        self._bands[names] = mine.merge(band, limits) if mine else band

    def _arrange(self, types: dict[str, FeatureType], summaries: Mapping[str, Summary]) -> None:
        """Hold these summaries in the layout of `types`, which has all their features."""
        bands, others = _layout(types)
        self.types, self._made, self._bands = types, {}, {}
        self._others = {name: summaries[name] for name in others if name in summaries}
        for names in bands:
            if any(name in summaries for name in names):
                parts = [summaries.get(name, Summary()).numbers or Numbers() for name in names]
                self._bands[names] = Band.stack(parts, _DTYPES[types[names[0]].scalar])


def _layout(types: Mapping[str, FeatureType]) -> tuple[list[Names], list[str]]:
    """The features of each band, and the others."""
    alike: dict[str, list[str]] = {}
    others = []
    for name, kind in types.items():
        if kind.scalar in _DTYPES and not kind.levels:
            alike.setdefault(kind.scalar, []).append(name)
        else:
            others.append(name)
    size = -(-len(types) // _BANDS)
    bands = [
        tuple(own[at : at + size]) for own in alike.values() for at in range(0, len(own), size)
    ]
    return bands, others


def _completed(summary: Summary | None, kind: FeatureType) -> Summary:
    """With every part that its type calls for, which it lacks if it was null so far."""
    if summary and (summary.numbers or summary.texts):
        return summary
    empty = Summary.empty(kind)
    if summary is None:
        return empty
    return empty._replace(
        present=summary.present,
        null_items=summary.null_items,
        lengths=summary.lengths or empty.lengths,
    )


def _summarised(columns: list[pa.Array], limits: list[Limits]) -> Iterator[Band]:
    rows, step = len(columns[0]), max(BATCH // len(columns), 1)
    for start in range(0, rows, step):
        batch = columns if rows <= step else [column.slice(start, step) for column in columns]
        lengths = len(batch[0]) - np.array([column.null_count for column in batch])
        joined = pa.concat_arrays(batch) if len(batch) > 1 else batch[0]
        yield Band.of(numbers_of(joined), lengths, limits)


def _wider(name: str, left: FeatureType, right: FeatureType) -> FeatureType:
    if left.scalar == right.scalar == "null":
        return left if left.levels >= right.levels else right
    if left.scalar == "null":
        return right
    if right.scalar == "null":
        return left
    if (left.scalar, left.levels) != (right.scalar, right.levels):
        raise ValueError(f"the statistics of {quoted(name)} as {left} and as {right} do not merge")
    return left
