"""A Parquet row group as batches of flat columns, each of bounded size."""

from collections.abc import Iterator
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from beam_jobs.schema.nested import FlatColumn, as_tensor, flatten
from beam_jobs.sources.parquet import texts
from beam_jobs.sources.parquet.sizes import ByteOffsets, group_sizes
from beam_jobs.sources.typed import FlatRows

BATCH_BYTES = 8 << 20
_MOST_BATCH_ROWS = 1 << 13
# A wider table has short batches, and a `TextReader` for each column would cost more than it saves.
_MOST_COLUMNS = 128

Leaves = dict[int, FlatColumn]  # by position


def _count(sizes: ByteOffsets, start: int) -> int:
    return min(sizes.fitting(start, BATCH_BYTES), _MOST_BATCH_ROWS)


def _flat(batch: pa.RecordBatch, leaves: Leaves) -> list[pa.Array]:
    columns = (flat for column in batch.columns for flat in flatten(column))
    return [
        as_tensor(column, leaf.shape) if leaf.shape else column
        for column, leaf in zip(columns, leaves.values(), strict=True)
    ]


def _by_arrow(
    opened: pq.ParquetFile, group: int, leaves: Leaves, sizes: ByteOffsets
) -> Iterator[FlatRows]:
    """The reader itself takes leaves by position, which names with dots or twins need."""
    reader, done = opened.reader, 0
    for batch in reader.iter_batches(_count(sizes, 0), [group], list(leaves), use_threads=False):
        yield len(batch), _flat(batch, leaves)
        done += len(batch)
        reader.set_batch_size(_count(sizes, done))


def _without_columns(rows: int, sizes: ByteOffsets) -> Iterator[FlatRows]:
    """Arrow would make all these batches as large as the first."""
    done = 0
    while done < rows:
        count = min(_count(sizes, done), rows - done)
        yield count, []
        done += count


def _with_own_texts(
    stream: IO[bytes], opened: pq.ParquetFile, group: int, leaves: Leaves
) -> Iterator[FlatRows]:
    """Arrow reads only the columns that do not suit a `TextReader`."""
    schema, chunks = opened.metadata.schema, opened.metadata.row_group(group)
    readers = {
        position: texts.TextReader(stream, schema.column(position), chunks.column(position))
        for position in leaves
        if len(leaves) <= _MOST_COLUMNS
        and texts.suits(schema.column(position), chunks.column(position))
    }
    dictionaries = {position: own.dictionary_sizes for position, own in readers.items()}
    sizes = group_sizes(stream, opened.metadata, group, leaves, dictionaries)
    others = {position: leaf for position, leaf in leaves.items() if position not in readers}
    found = (
        _by_arrow(opened, group, others, sizes)
        if others
        else _without_columns(chunks.num_rows, sizes)
    )
    for count, columns in found:
        rest = iter(columns)
        yield count, [readers[at].take(count) if at in readers else next(rest) for at in leaves]


def group_batches(
    stream: IO[bytes], opened: pq.ParquetFile, group: int, leaves: Leaves
) -> Iterator[FlatRows]:
    """Whether a file is damaged is for Arrow to say, so after a doubt it reads the group itself."""
    done = 0
    try:
        for count, columns in _with_own_texts(stream, opened, group, leaves):
            yield count, columns
            done += count
        return
    except texts.Doubt:
        pass
    sizes = group_sizes(stream, opened.metadata, group, leaves, {})
    for count, columns in _by_arrow(opened, group, leaves, sizes):
        if count > done:
            yield count - done, [column.slice(done) for column in columns]
        done = max(done - count, 0)
