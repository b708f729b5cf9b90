"""Parquet files: their footers, and their row groups in batches of bounded size."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from beam_jobs.schema.nested import FlatColumn, as_tensor, flatten, schema_leaves
from beam_jobs.sources.compression import damage_reported
from beam_jobs.sources.csv.options import CsvOptions
from beam_jobs.sources.listing import Source
from beam_jobs.sources.parquet.sizes import ByteOffsets, group_sizes
from beam_jobs.sources.table import Candidate, Check, Targets
from beam_jobs.sources.typed import FlatRows, GroupedTable
from tfreader.format.text import listed, quoted

_BATCH_BYTES = 8 << 20
_MOST_BATCH_ROWS = 1 << 13
_BUFFERED_BYTES = 64 << 20  # over all columns


@dataclass(frozen=True)
class ParquetFormat:
    leaves: tuple[FlatColumn, ...]
    unstored: tuple[str, ...] = ()  # named pandas indexes that exist only as a range

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(leaf.name for leaf in self.leaves)


def _is_parquet(head: bytes, name: str) -> bool:
    """By its name too, so that a damaged file is not taken for text."""
    magic = head.startswith((b"PAR1", b"PARE")) and not head[4:8].decode("latin-1").isprintable()
    return magic or head in (b"PAR1", b"PARE") or name.lower().endswith(".parquet")


@contextlib.contextmanager
def _opened(stream: IO[bytes], source: Source, columns: int = 1) -> Iterator[pq.ParquetFile]:
    with damage_reported(source.name, "Parquet", pa.ArrowException, UnicodeDecodeError):
        yield pq.ParquetFile(
            stream,
            buffer_size=min(max(_BUFFERED_BYTES // columns, 1 << 14), 4 << 20),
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
            f"pandas kept the index {listed(map(quoted, found.unstored))} only as a range, "
            "so it is no column. Write the file with index=True to have it."
        )
    if "__index_level_0__" in targets.columns:
        return "'__index_level_0__' is pandas' index. Pass --exclude if it only numbers the rows."
    return ""


def _flat(batch: pa.RecordBatch, leaves: Sequence[FlatColumn]) -> list[pa.Array]:
    columns = (flat for column in batch.columns for flat in flatten(column))
    return [
        as_tensor(column, leaf.shape) if leaf.shape else column
        for column, leaf in zip(columns, leaves, strict=True)
    ]


def _group_batches(
    reader: Any, group: int, positions: Sequence[int], sizes: ByteOffsets
) -> Iterator[pa.RecordBatch]:
    """The reader itself takes leaves by position, which names with dots or twins need."""

    def count(start: int) -> int:
        return min(sizes.fitting(start, _BATCH_BYTES), _MOST_BATCH_ROWS)

    done = 0
    for batch in reader.iter_batches(count(0), [group], list(positions), use_threads=False):
        yield batch
        done += len(batch)
        reader.set_batch_size(count(done))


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
            return cls(file.source, ParquetFormat(schema_leaves(schema), _unstored(schema)), sizes)

    def read_groups(self, groups: range, positions: Sequence[int]) -> Iterator[FlatRows]:
        source, leaves = self.source, [self.format.leaves[position] for position in positions]
        expected = sum(self.groups[group][0] for group in groups)
        chosen, rows = dict(zip(positions, leaves, strict=True)), 0
        with source.open() as stream, _opened(stream, source, max(len(positions), 1)) as opened:
            for group in groups:
                sizes = group_sizes(stream, opened.metadata, group, chosen)
                for batch in _group_batches(opened.reader, group, positions, sizes):
                    rows += len(batch)
                    yield len(batch), _flat(batch, leaves)
        if rows != expected:
            problem = f"row groups of {expected:,} rows hold {rows:,}"
            remedy = "Fetch or write it again, or leave it out."
            raise source.refusal(f"this Parquet file is damaged: {problem}", remedy)

    def warnings(self, targets: Targets, options: CsvOptions) -> tuple[str, ...]:
        return (_pandas_index(self.format, targets),)
