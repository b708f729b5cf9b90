"""Read a dataset's shards without TensorFlow, to show or to check them."""

import contextlib
from collections.abc import Iterator
from typing import IO, cast

from beam_jobs import storage
from beam_jobs.encoding.decode import DECODERS, Row
from beam_jobs.encoding.summed import Summed
from beam_jobs.errors import JobError, Unavailable
from beam_jobs.sources.compression import inflated
from tfreader.format.errors import RESTORE
from tfreader.format.manifest import Manifest, Shard
from tfreader.kernels.records import FramingError, Records, read_records


class DamagedShard(JobError):
    """A shard is missing, or is not what the manifest says."""


@contextlib.contextmanager
def shard_records(
    folder: str, manifest: Manifest, shard: Shard, step: int = 1 << 22
) -> Iterator[tuple[Iterator[Records], Summed]]:
    """Raises DamagedShard where the file is missing, or is not a run of sound records."""
    path = shard.location(folder)
    store = storage.store(path)
    file = store.stat(path)
    if file is None:
        raise DamagedShard.at(path, "this shard is missing", RESTORE)
    if file.size != shard.bytes:
        raise DamagedShard.at(
            path, f"this shard has {file.size:,} bytes, not {shard.bytes:,}", RESTORE
        )
    codec = "gzip" if manifest.gzip_files else ""
    with store.open(file) as stored:
        summed = Summed(stored)
        try:
            with inflated(cast(IO[bytes], summed), codec, path) as stream:
                yield read_records(stream, step), summed
        except FramingError as error:
            raise DamagedShard.at(path, f"this shard is damaged: {error}", RESTORE) from None
        except (DamagedShard, Unavailable):
            raise
        except JobError:
            raise DamagedShard.at(path, "this shard's gzip stream is damaged", RESTORE) from None


def read_rows(folder: str, manifest: Manifest, split: str) -> Iterator[Row]:
    """In the order in which they are stored."""
    decode = DECODERS[manifest.layout]
    for shard in manifest.splits[split].shards:
        with shard_records(folder, manifest, shard, 1 << 18) as (batches, _):
            for records in batches:
                for index in range(len(records)):
                    yield from decode(manifest.schema, records[index])
