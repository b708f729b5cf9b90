"""The indexes and statistics of written shards, and the tree in which they merge."""

import functools
import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from beam_jobs import storage
from beam_jobs.buffers import release_unused
from beam_jobs.folder import receipts
from beam_jobs.folder.job import Job, file_id
from beam_jobs.progress import Advance
from beam_jobs.shards.plan import Contents
from beam_jobs.stats.sketches.summary import Accumulator
from beam_jobs.storage.store import overlapped
from tfreader.format.manifest import Shard

# Sketches merge in a fixed tree, so that their figures do not depend on the runner.
FAN_IN, LEVELS = 16, 3
_LEDGERS_AT_ONCE = 4
_LARGE_SKETCH_BYTES = 64 << 20  # with a smaller one, freed pages are better used again


@dataclass(frozen=True)
class Written:
    """Consecutive shards of one split of one partition. Their `Ledger` is in the receipt."""

    split: str
    position: int  # among the split's groups of this size
    shards: tuple[Shard, ...]
    receipt: int
    partition: str


@dataclass(frozen=True)
class Ledger:
    shards: tuple[Shard, ...]
    index: bytes
    sketch: bytes | memoryview

    def __reduce__(self) -> tuple[Any, ...]:
        """A wide table's sketch is too large to copy."""
        return Ledger, (self.shards, self.index, pickle.PickleBuffer(self.sketch))


def group_of(written: Written) -> tuple[str, int, str]:
    return written.split, written.position // FAN_IN, written.partition


def merged_ledgers(job: Job, parts: Iterable[Written]) -> tuple[list[bytes], Accumulator]:
    """The index of each part and the statistics of all, which must come in order."""
    indexes, accumulator = [], Accumulator((), job.settings.vocab_size)
    ids = [part.receipt for part in parts]
    threads = _LEDGERS_AT_ONCE if storage.is_remote(job.staging) else 1
    for start in range(0, len(ids), threads):  # a ledger can be large, so few are held
        some = ids[start : start + threads]
        for ledger in overlapped(functools.partial(receipts.load, job), some, threads):
            if len(ledger.sketch) > _LARGE_SKETCH_BYTES:
                release_unused()
            indexes.append(ledger.index)
            accumulator.merge(Accumulator.from_bytes(ledger.sketch))
            del ledger
    release_unused()
    return indexes, accumulator


def merge(group: Iterable[Written], contents: Contents, advance: Advance) -> Iterator[Written]:
    parts = sorted(group, key=lambda part: part.position)
    shards = tuple(shard for part in parts for shard in part.shards)
    receipt = parts[0].receipt
    if len(parts) > 1:
        receipt = file_id("merged", shards[0].path, len(shards))
        indexes, accumulator = merged_ledgers(contents.job, parts)
        ledger = Ledger(shards, b"".join(indexes), accumulator.to_bytes())
        receipts.save(contents.job, receipt, ledger)
    split, position, partition = group_of(parts[0])
    yield Written(split, position, shards, receipt, partition)
