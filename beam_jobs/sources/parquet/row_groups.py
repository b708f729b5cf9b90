"""Parquet files: their footers, and their row groups in batches of bounded size."""

import contextlib
import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import IO, Self

import pyarrow as pa
import pyarrow.parquet as pq

from beam_jobs.errors import JobError
from beam_jobs.schema.evidence import Place
from beam_jobs.schema.hints import flag
from beam_jobs.schema.nested import FlatColumn, schema_leaves
from beam_jobs.sources.csv.options import CsvOptions
from beam_jobs.sources.listing import Source
from beam_jobs.sources.options import Inputs
from beam_jobs.sources.parquet import vectors
from beam_jobs.sources.parquet.batches import BATCH_BYTES, group_batches
from beam_jobs.sources.parquet.fetching import fetched_groups, open_for_columns
from beam_jobs.sources.parquet.vectors import Vector
from beam_jobs.sources.table import Candidate, Check, Targets
from beam_jobs.sources.typed import FlatRows, GroupedTable
from beam_jobs.storage.compression import damage_reported
from tfreader.format.text import listed, quoted

_BUFFERED_BYTES = 64 << 20  # over all columns


@dataclass(frozen=True)
class ParquetFormat:
    stored: tuple[FlatColumn, ...]  # one for each of Parquet's leaf columns
    unstored: tuple[str, ...] = ()  # named pandas indexes that exist only as a range
    vectors: tuple[Vector, ...] = ()
    dense: tuple[Vector, ...] = ()  # those of them that are read as one column each

    @functools.cached_property
    def spans(self) -> tuple[range, ...]:
        """For each column, the positions of the stored ones that make it."""
        later = {v.position + field for v in self.dense for field in range(1, len(vectors.FIELDS))}
        starts = [position for position in range(len(self.stored) + 1) if position not in later]
        return tuple(itertools.starmap(range, itertools.pairwise(starts)))

    @functools.cached_property
    def leaves(self) -> tuple[FlatColumn, ...]:
        if not self.dense:
            return self.stored
        joined = {vector.position: FlatColumn(vector.name) for vector in self.dense}
        return tuple(joined.get(span.start, self.stored[span.start]) for span in self.spans)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(leaf.name for leaf in self.leaves)


def _is_parquet(head: bytes, name: str) -> bool:
    """By its name too, so that a damaged file is not taken for text."""
    magic = head.startswith((b"PAR1", b"PARE")) and not head[4:8].decode("latin-1").isprintable()
    return magic or head in (b"PAR1", b"PARE") or name.lower().endswith(".parquet")


@contextlib.contextmanager
def _opened(stream: IO[bytes], source: Source, columns: int = 1) -> Iterator[pq.ParquetFile]:
    """For reading so many columns."""
    with damage_reported(source.name, "Parquet", pa.ArrowException, UnicodeDecodeError):
        yield pq.ParquetFile(
            stream,
            buffer_size=min(max(_BUFFERED_BYTES // max(columns, 1), 1 << 14), 4 << 20),
            pre_buffer=False,
            coerce_int96_timestamp_unit="us",  # in nanoseconds, dates beyond 2262 wrap around
            page_checksum_verification=True,
        )


def _unstored(schema: pa.Schema) -> tuple[str, ...]:
    try:
        indexes = schema.pandas_metadata["index_columns"]
        return tuple(
            str(index["name"]) for index in indexes if isinstance(index, dict) and index["name"]
        )
    except (TypeError, KeyError, ValueError):
        return ()


def _pandas_index(found: ParquetFormat, targets: Targets) -> str:
    if found.unstored:
        return (
            f"pandas kept the index {listed(map(quoted, found.unstored))} only as a range, so it "
            "is not a column. Write the file with index=True to have it."
        )
    if "__index_level_0__" in targets.columns:
        return "'__index_level_0__' is pandas' index. Pass --exclude if it only numbers the rows."
    return ""


def _vectors_in_parts(found: ParquetFormat, targets: Targets) -> str:
    if not found.vectors:
        return ""
    kept = {span.start for span, name in zip(found.spans, targets.columns, strict=True) if name}
    apart = [v for v in found.vectors if v not in found.dense and v.position in kept]
    if not apart:
        return ""
    flags = " ".join(flag("--type", v.name, f"float32[{v.size or 'N'}]") for v in apart[:5])
    return (
        f"each Spark ML vector ({listed(quoted(v.name) for v in apart)}) is written as four "
        f"features: type, size, indices and values. Pass {flags} to make it one dense feature."
    )


@dataclass(frozen=True)
class ParquetFile(GroupedTable):
    format: ParquetFormat

    @classmethod
    def probe(cls, file: Candidate, options: CsvOptions, check: Check) -> Self | None:
        if file.codec or not _is_parquet(file.head, file.source.name):
            return None
        with _opened(file.stream, file.source) as opened:
            schema = opened.schema_arrow
            groups = map(opened.metadata.row_group, range(opened.num_row_groups))
            sizes = tuple((group.num_rows, group.total_byte_size) for group in groups)
            leaves = schema_leaves(schema)
            found = tuple(vectors.find_vectors(leaves, opened.metadata))
            return cls(file.source, ParquetFormat(leaves, _unstored(schema), found), sizes)

    @classmethod
    def settle(cls, files: Sequence[Self], inputs: Inputs) -> list[Self]:
        @functools.cache
        def settled(found: ParquetFormat) -> ParquetFormat:
            dense = (v for v in found.vectors if vectors.is_wanted_dense(v, inputs.columns))
            return replace(found, dense=tuple(dense))

        return [replace(f, format=settled(f.format)) if f.format.vectors else f for f in files]

    def read_groups(self, groups: range, positions: Sequence[int]) -> Iterator[FlatRows]:
        if not self.format.dense:
            yield from self._read_stored(groups, positions)
            return
        spans = [self.format.spans[position] for position in positions]
        done = sum(rows for rows, _ in self.groups[: groups.start])
        for count, flat in self._read_stored(groups, list(itertools.chain(*spans))):
            columns = iter(flat)
            parts = [list(itertools.islice(columns, len(span))) for span in spans]
            try:
                for rows in vectors.joined(count, parts, BATCH_BYTES):
                    yield rows
                    done += rows[0]
            except vectors.BadVector as error:
                place = Place(self.source.name, done + error.row + 1, "row")
                remedy = "Fix the row, or leave out --type to keep the vector's four fields."
                raise JobError(f"{place}: a Spark ML vector {error.problem}.", remedy) from None

    def _read_stored(self, groups: range, positions: Sequence[int]) -> Iterator[FlatRows]:
        source, leaves = self.source, [self.format.stored[position] for position in positions]
        expected = sum(self.groups[group][0] for group in groups)
        chosen, rows = dict(zip(positions, leaves, strict=True)), 0
        with (
            open_for_columns(source) as stream,
            _opened(stream, source, len(positions)) as opened,
        ):
            for group in fetched_groups(stream, opened.metadata, groups, positions):
                for count, columns in group_batches(stream, opened, group, chosen):
                    rows += count
                    yield count, columns
        if rows != expected:
            problem = f"row groups of {expected:,} rows hold {rows:,}"
            remedy = "Fetch or write it again, or leave it out."
            raise source.refusal(f"this Parquet file is damaged: {problem}", remedy)

    def warnings(self, targets: Targets, options: CsvOptions) -> tuple[str, ...]:
        return _pandas_index(self.format, targets), _vectors_in_parts(self.format, targets)
