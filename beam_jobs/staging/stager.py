"""Chunks of rows are permuted, grouped by split and staged as blocks."""

import contextlib
import itertools
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import IO

import numpy as np
import pyarrow as pa

from beam_jobs import storage
from beam_jobs.encoding.layouts import encoded_size
from beam_jobs.folder import coarse
from beam_jobs.folder.job import Job, file_id
from beam_jobs.staging.blocks import write_block
from beam_jobs.staging.bundles import with_bundles
from beam_jobs.staging.rejects import RejectLog, Rejects
from tfreader.format.schema import Schema

SHAPE_KEY = b"shape"  # in a staged field's metadata: a tensor's sizes, as JSON

_CHUNK_BLOCKS = 64
# Smaller blocks would be mostly overhead.
_LEAST_BLOCK_BYTES, _LEAST_COLUMN_BYTES = 128 << 10, 1 << 10


@dataclass(frozen=True, slots=True)
class Portion:
    """The rows of one chunk in one split. Block i of n starts at row `rows * i // n`."""

    split: str
    rows: int
    memory: int  # bytes as Arrow
    encoded: int  # bytes in shards, estimated
    offset: int
    sizes: bytes  # of each staged block, as uint32
    shard: int | None = None  # where the user chose it


@dataclass(frozen=True, slots=True)
class Staged:
    """All that the plan needs to know of one staged file."""

    order: int  # among the job's staged files, in source order
    id: int
    portions: tuple[Portion, ...]
    rejects: Rejects = field(default_factory=Rejects)
    partition: str = ""  # it may be left out where a job writes only one
    dropped: int = 0  # good rows that the user asked to be without

    @property
    def left_out(self) -> int:
        return self.rejects.count + self.dropped


def block_count(portion_bytes: int, chunk_bytes: int, columns: int) -> int:
    least = max(chunk_bytes / _CHUNK_BLOCKS, _LEAST_BLOCK_BYTES, _LEAST_COLUMN_BYTES * columns)
    return max(round(portion_bytes / least), 1)


def as_batch(schema: Schema, columns: Sequence[pa.Array], rows: int) -> pa.RecordBatch:
    """A batch needs a column to have a length."""
    return pa.record_batch(list(columns) or [pa.nulls(rows)], [f.name for f in schema] or [""])


def _grouped(
    splits: np.ndarray, names: Sequence[str], shards: np.ndarray | None
) -> tuple[np.ndarray, list[tuple[str, int | None]]]:
    """The group of each row, and the split and the shard of each group."""
    if shards is None:
        return splits, [(name, None) for name in names]
    pairs, groups = np.unique(shards * len(names) + splits, return_inverse=True)
    return groups, [(names[pair % len(names)], pair // len(names)) for pair in pairs.tolist()]


class Stager:
    """Writes the blocks of one staged file. Its bad rows go to `log`."""

    def __init__(self, job: Job, order: int, staged_id: int, stream: IO[bytes], log: RejectLog):
        self._job, self._order, self._id, self._stream = job, order, staged_id, stream
        self.log = log
        self._portions: list[Portion] = []
        self.size = self.dropped = 0

    @property
    def staged(self) -> Staged:
        return Staged(
            self._order, self._id, tuple(self._portions), self.log.rejects, dropped=self.dropped
        )

    def _row_order(self, splits: np.ndarray, mixed: bool) -> np.ndarray | None:
        if self._job.settings.shuffle:
            order = self._job.random(self._order, len(self._portions)).permutation(len(splits))
        elif mixed:
            order = np.arange(len(splits))
        else:
            return None
        if mixed:
            narrow = splits.astype(np.min_scalar_type(splits.max()))
            order = order[np.argsort(narrow[order], kind="stable")]
        return order

    def add(
        self,
        schema: Schema,
        columns: Sequence[pa.Array],
        splits: np.ndarray,
        names: Sequence[str],
        stored: pa.Schema | None = None,
        shards: np.ndarray | None = None,
    ) -> None:
        """`columns` have the Arrow types of `schema`, or are narrow lists.

        Row i goes to `names[splits[i]]`. `stored` is the blocks' schema, with tensors' shapes.
        `shards` has each row's, where the user chooses them.
        """
        rows, settings = len(splits), self._job.settings
        if not rows:
            return
        groups, targets = _grouped(splits, names, shards)
        counts = np.bincount(groups, minlength=len(targets)).tolist()
        own = as_batch(schema, columns, rows)
        if stored:
            own = pa.record_batch(own.columns, schema=stored)
        order, bundled = self._row_order(groups, max(counts) < rows), with_bundles(own)
        if order is not None:
            bundled = bundled.permuted(order)
        batch, full = bundled.batch, bundled.full_bytes
        encoded = encoded_size(schema, own, settings.layout, settings.compression, order, full)
        memory = max(full, rows)
        # On a local disk, and for tuples, compressing costs more time than it saves.
        is_worth_it = storage.is_remote(self._job.staging) and not bundled.is_mostly_tuples
        codec = "lz4" if is_worth_it else None
        ends = itertools.accumulate(counts)
        for (name, shard), count, end in zip(targets, counts, ends, strict=True):
            if not count:
                continue
            share = memory * count // rows
            blocks = min(block_count(share, memory, len(columns)), count)
            if self._job.is_coarse:
                blocks = min(blocks, coarse.most_blocks(share, memory, encoded, settings))
            starts = [end - count + count * block // blocks for block in range(blocks + 1)]
            sizes = [
                write_block(self._stream, batch.slice(low, high - low), codec)
                for low, high in itertools.pairwise(starts)
            ]
            packed = np.array(sizes, "<u4").tobytes()
            self._portions.append(
                Portion(name, count, share, encoded * count // rows, self.size, packed, shard)
            )
            self.size += sum(sizes)


@contextlib.contextmanager
def staged_file(job: Job, order: int) -> Iterator[Stager]:
    """`order` is its place in the source."""
    # Each attempt has its own name: what lies under a null can shift compressed blocks.
    staged_id = file_id(uuid.uuid4())
    path = job.staged_path(staged_id, "blocks")
    with (
        storage.store(path).create(path, durable=False) as stream,
        RejectLog(job, staged_id) as log,
    ):
        yield Stager(job, order, staged_id, stream, log)
