"""Fetch a remote Parquet file's column chunks before Arrow asks for them, one by one."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import IO, cast

import pyarrow.parquet as pq

from beam_jobs import storage
from beam_jobs.sources.listing import Source
from beam_jobs.sources.parquet import pages
from beam_jobs.storage.prefetch import HELD_BYTES, Prefetched

_TOGETHER_BYTES = HELD_BYTES // 3  # of small row groups that are fetched at once


@contextlib.contextmanager
def open_for_columns(source: Source) -> Iterator[IO[bytes]]:
    with source.open() as stream:
        if not storage.is_remote(source.file.path):
            yield stream
            return
        with Prefetched(source.file, stream) as prefetched:
            yield cast(IO[bytes], prefetched)


def _chunk_ranges(group: pq.RowGroupMetaData, positions: Sequence[int]) -> Iterator[range]:
    for chunk in map(group.column, positions):
        start = pages.start_of(chunk)
        yield range(start, start + chunk.total_compressed_size)


def fetched_groups(
    stream: IO[bytes], metadata: pq.FileMetaData, groups: range, positions: Sequence[int]
) -> Iterator[int]:
    """The groups in order. The columns at `positions` of each are on their way when it comes."""
    if not isinstance(stream, Prefetched):
        yield from groups
        return
    together, ranges, size = list[int](), list[range](), 0
    for group in groups:
        own = list(_chunk_ranges(metadata.row_group(group), positions))
        own_size = sum(map(len, own))
        if together and size + own_size > _TOGETHER_BYTES:
            stream.expect(ranges)
            yield from together
            together, ranges, size = [], [], 0
        together.append(group)
        ranges += own
        size += own_size
    stream.expect(ranges)
    yield from together
