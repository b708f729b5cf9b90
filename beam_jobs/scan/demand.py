"""What a job asks of buckets and of cores, by arithmetic on its size.

It uses the real sizes of pieces, blocks and requests, and the real deal, so it follows when they
change. `python -m benchmarks.plan_10tb` fails if it strays from the counts of a real plan.
"""

import math
from dataclasses import astuple, dataclass

import numpy as np

from beam_jobs.folder import coarse
from beam_jobs.folder.options import WriteSettings
from beam_jobs.groups import sizes
from beam_jobs.scan.estimate import Estimate
from beam_jobs.scan.survey import Surveyed
from beam_jobs.schema.chunk import CHUNK_CELLS
from beam_jobs.shards.deal import SIZE, deal
from beam_jobs.shards.ledgers import FAN_IN
from beam_jobs.shards.plan import shard_counts
from beam_jobs.sources.options import PIECE_BYTES
from beam_jobs.staging.stager import Portion, block_count
from beam_jobs.storage.gcs_streams import CHUNK
from beam_jobs.storage.stretches import request_count

# For a GB of rows as Arrow: what `clicks` takes in a bucket on loopback, and a third more for a
# real network. Each further staged copy, as for groups, costs a share of that.
_CORE_SECONDS, _COPY_SHARE = 20, 0.2
_DEALT_CHUNKS = 512  # the others are taken to be like them


@dataclass(frozen=True)
class Size:
    files: int
    source_bytes: int
    pieces: int
    chunks: int
    rows: int
    columns: int
    scanned_bytes: int  # the rows as Arrow
    output_bytes: int
    is_coarse: bool = False
    saved_bytes: int = 0  # of `scanned_bytes`, by staging rows as tuples

    @property
    def block_bytes(self) -> int:
        return self.scanned_bytes - self.saved_bytes


@dataclass(frozen=True)
class Load:
    """Requests and traffic, without retries. Staged bytes count as they are before compression."""

    reads: int = 0
    writes: int = 0
    deletes: int = 0
    read_bytes: int = 0
    written_bytes: int = 0
    objects: int = 0  # prices and rate limits count these, and not each chunk of an upload

    def __add__(self, other: "Load") -> "Load":
        return Load(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))


_EVERY_JOB = Load(reads=30, writes=20, deletes=1, objects=20)  # markers, statistics, the commit


@dataclass(frozen=True)
class Demand:
    sources: Load
    staging: Load
    output: Load
    core_hours: float

    @property
    def total(self) -> Load:
        return self.sources + self.staging + self.output


def sampled(surveyed: Surveyed, expected: Estimate) -> Size:
    return Size(
        files=len(surveyed.sources),
        source_bytes=sum(file.size for file in surveyed.sources),
        pieces=len(surveyed.pieces),
        chunks=round(expected.chunks),
        rows=sum(expected.rows.values()),
        columns=len(surveyed.survey.staging.columns),
        scanned_bytes=expected.scanned_bytes,
        output_bytes=expected.output_bytes,
        is_coarse=surveyed.survey.job.is_coarse,
        saved_bytes=expected.scanned_bytes - expected.block_bytes,
    )


def typical(
    source_bytes: int, files: int, settings: WriteSettings, piece_size: int | None = None
) -> Size:
    """Of CSV files like `clicks` in a bucket, for a caller who knows only their sizes."""
    is_coarse = coarse.suits(source_bytes, 1, settings)
    piece_size = piece_size or (coarse.PIECE_BYTES if is_coarse else PIECE_BYTES)
    rows, columns, file_bytes = max(source_bytes // 264, 1), 40, max(source_bytes // files, 1)
    if file_bytes > piece_size:
        pieces = files * math.ceil(file_bytes / piece_size)
    else:
        pieces = math.ceil(files / (piece_size // file_bytes))
    chunks = pieces * math.ceil(rows * columns / pieces / CHUNK_CELLS)
    counts = files, source_bytes, pieces, chunks, rows, columns
    return Size(*counts, 399 * rows, 695 * rows, is_coarse, saved_bytes=140 * rows)


def _fetches(size: Size, shards: int, settings: WriteSettings) -> Load:
    """What shards read of the staged blocks. Those of a small job read each several times."""
    chunks = max(min(size.chunks, size.rows), 1)
    dealt = min(chunks, _DEALT_CHUNKS)
    rows, memory = max(size.rows // chunks, 1), max(size.scanned_bytes // chunks, 1)
    blocks = min(block_count(memory, memory, size.columns), rows)
    if size.is_coarse:
        encoded = size.output_bytes // chunks
        blocks = min(blocks, coarse.most_blocks(memory, memory, encoded, settings))
    block_sizes = np.full(blocks, max(size.block_bytes // chunks, 1) // blocks, "<u4").tobytes()
    portions = [(file, Portion("", rows, memory, 0, 0, block_sizes)) for file in range(dealt)]
    share = min(math.ceil(shards * dealt / chunks), rows * dealt)
    reads = read_bytes = 0
    for windows in deal(portions, share, settings.shuffle, size.is_coarse):
        reads += sum(map(len, windows))
        read_bytes += sum(int(window[:, SIZE].sum()) for window in windows)
    return Load(reads=reads * chunks // dealt, read_bytes=read_bytes * chunks // dealt)


def _staged(files: int, size: int) -> Load:
    """Files of blocks. Each has a receipt, which is sought once and read twice."""
    objects = 2 * files
    writes = objects + size // CHUNK
    return Load(3 * files, writes, deletes=objects, written_bytes=size, objects=objects)


def _sorting(size: Size) -> Load:
    """In each round every task deals its rows in parts, which are read for a sample and for use."""
    weight = size.scanned_bytes + sizes.ROW_WEIGHT * size.rows
    tasks, parts, rounds = math.ceil(weight / sizes.RANGE_WEIGHT), 0, 0
    while (fan_out := sizes.fan_out(weight, sizes.ROUNDS - rounds)) > 1:
        parts, weight, rounds = parts + tasks * fan_out, weight // fan_out, rounds + 1
    copies = sizes.staged_bytes(size.scanned_bytes, size.rows)
    copies = copies * size.block_bytes // max(size.scanned_bytes, 1)
    reads = Load(reads=parts + 2 * size.chunks, read_bytes=copies + size.block_bytes)
    return _staged(tasks * (rounds + 1), copies) + reads


def demand(size: Size, settings: WriteSettings) -> Demand:
    shards = max(shard_counts({"": (size.rows, size.output_bytes)}, settings)[""], 1)
    staging = _staged(size.pieces, size.block_bytes) + _fetches(size, shards, settings)
    if settings.is_placed:
        staging += _staged(size.pieces, size.block_bytes)
        staging += Load(reads=2 * size.chunks, read_bytes=2 * size.block_bytes)
    if settings.groups:
        staging += _sorting(size)
    ledgers = shards + shards // (FAN_IN - 1)  # the statistics of shards, and of groups of them
    staging += Load(reads=shards + ledgers, writes=ledgers, deletes=ledgers, objects=ledgers)

    # Each file is probed. Then a piece fetches its range of one, or its small files.
    parts = max(size.pieces, size.files, 1)
    reads = size.files + parts * request_count(size.source_bytes // parts)
    writes = shards + size.output_bytes // CHUNK
    copied = staging.written_bytes - size.block_bytes
    return Demand(
        sources=Load(reads=reads, read_bytes=size.source_bytes),
        staging=staging,
        output=_EVERY_JOB + Load(writes=writes, written_bytes=size.output_bytes, objects=shards),
        core_hours=(size.scanned_bytes + _COPY_SHARE * copied) / 1e9 * _CORE_SECONDS / 3600,
    )
