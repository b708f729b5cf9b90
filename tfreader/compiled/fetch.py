"""Bring a lane's blocks into memory, from the cache, a bucket or a gzip stream.

A plain local shard needs none of this: the decoding kernel reads it.
"""

from __future__ import annotations

import functools
import io
import itertools
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from typing import Any

import numpy as np
from isal import igzip

from tfreader.compiled.caches import Bytes, Cache
from tfreader.compiled.workers import Workers
from tfreader.files import read_range
from tfreader.format.errors import DatasetError
from tfreader.format.text import printable
from tfreader.kernels.blocks.inflate import InflateError
from tfreader.plan.blocks import Blocks

Fetched = Future[dict[int, Bytes]]  # by block
# A request costs a millisecond or two of the processor, and one connection is only so fast.
_REQUEST_BYTES = 8 << 20
_STREAM_BYTES = 2 << 20
_OPEN_STREAMS = 8  # in a lane, which has one for each dataset that is mixed by weight


def damaged(path: str, reason: str) -> DatasetError:
    return DatasetError(
        f"{printable(path)}: the shard is truncated, corrupt or unreadable: {reason}.\n"
        "Run `tfshards verify`, then restore the shard or write the dataset again."
    )


def read_exactly(path: str, start: int, size: int) -> bytes:
    return _checked(path, size, functools.partial(read_range, path, start, size))


def _checked(path: str, size: int, read: Any) -> bytes:
    try:
        content = read()
    except FileNotFoundError:
        raise damaged(path, "it is missing") from None
    except (EOFError, igzip.BadGzipFile, InflateError) as error:
        raise damaged(path, f"its gzip stream is damaged ({error})") from None
    if len(content) < size:
        raise damaged(path, "it is shorter than the index says")
    return content


class _Stored(io.RawIOBase):
    """A shard as a stream."""

    def __init__(self, path: str) -> None:
        self._path, self._position = path, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        content = read_range(self._path, self._position, len(buffer))
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)


class LaneFetcher:
    """A block that two loads in a row share is fetched once."""

    def __init__(self, blocks: Blocks, cache: Cache | None, workers: Workers) -> None:
        self._blocks, self._cache, self._workers = blocks, cache, workers
        self._latest: dict[int, Fetched] = {}
        self._inflating: list[Fetched] = []  # the last task that uses the streams
        self._streams: dict[int, tuple[igzip.IGzipFile, int]] = {}  # with its position

    def fetch(self, rank: int, numbers: Sequence[int]) -> dict[int, Fetched]:
        """Start on some blocks."""
        found = {block: self._latest[block] for block in numbers if block in self._latest}
        for shard, run in self._runs(
            [block for block in dict.fromkeys(numbers) if block not in found]
        ):
            task, is_gzip = functools.partial(self._get, shard, run), self._blocks.gzip[shard]
            future = self._workers.submit(rank, task, self._inflating if is_gzip else ())
            self._inflating = [future] if is_gzip else self._inflating
            found.update(dict.fromkeys(run, future))
        self._latest = found
        return found

    def _runs(self, numbers: list[int]) -> Iterator[tuple[int, range]]:
        """Blocks that follow each other in a shard, up to the size of a request."""
        starts, first = self._blocks.byte_starts, 0
        shards = (np.searchsorted(self._blocks.shard_starts, numbers, "right") - 1).tolist()
        for end in range(1, len(numbers) + 1):
            goes_on = (
                end < len(numbers)
                and (numbers[end], shards[end]) == (numbers[end - 1] + 1, shards[first])
                and starts[numbers[end] + 1] - starts[numbers[first]] <= _REQUEST_BYTES
            )
            if not goes_on:
                yield shards[first], range(numbers[first], numbers[end - 1] + 1)
                first = end

    def _get(self, shard: int, run: range) -> dict[int, Bytes]:
        origin = self._blocks.byte_starts[self._blocks.shard_starts[shard]]
        edges = (self._blocks.byte_starts[run.start : run.stop + 1] - origin).tolist()
        places = dict(zip(run, itertools.pairwise(edges), strict=True))
        found: dict[int, Bytes] = {}
        for block, (start, end) in places.items() if self._cache else ():
            if self._cache and (content := self._cache.load(block, end - start)) is not None:
                found[block] = content
        if missing := [block for block in run if block not in found]:
            first, last = places[missing[0]][0], places[missing[-1]][1]
            content = memoryview(self._read(shard, first, last - first))
            for block in missing:
                found[block] = content[places[block][0] - first : places[block][1] - first]
                if self._cache:
                    self._cache.store(block, found[block])
        return found

    def _read(self, shard: int, start: int, size: int) -> bytes:
        path = self._blocks.paths[shard]
        if not self._blocks.gzip[shard]:
            return read_exactly(path, start, size)
        stream, position = self._streams.pop(shard, (None, 0))
        if stream is None or position > start:
            position = 0
            stream = igzip.IGzipFile(fileobj=io.BufferedReader(_Stored(path), _STREAM_BYTES))

        def read() -> bytes:
            for skipped in range(position, start, _STREAM_BYTES):
                stream.read(min(_STREAM_BYTES, start - skipped))
            return stream.read(size)

        content = _checked(path, size, read)
        self._streams[shard] = stream, start + size
        self._streams = dict(list(self._streams.items())[-_OPEN_STREAMS:])
        return content
