"""A job: its fingerprint, and where it writes."""

import contextlib
import functools
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import isal
import numpy as np
import pyarrow as pa

import beam_jobs
import tfreader.format
import tfreader.kernels
import tfreader.typed
from beam_jobs import storage
from beam_jobs.folder.names import META_NAME, REJECTED_NAME, digest, staging_root
from beam_jobs.folder.options import Destination, WriteSettings
from beam_jobs.folder.ownership import sign, tag
from tfreader.format.manifest import is_gzip_file
from tfreader.format.partitions import job_partition


def file_id(*parts: object) -> int:
    """Names a staged file. Scattered names keep an object store's load even."""
    return int(digest(parts), 16) >> 1


@functools.cache
def _code_version() -> str:
    packages = beam_jobs, tfreader.format, tfreader.kernels, tfreader.typed
    folders = (Path(package.__path__[0]) for package in packages)
    code = (path.read_bytes() for folder in folders for path in sorted(folder.rglob("*.py")))
    return digest([*code, np.__version__, pa.__version__, isal.__version__])


@dataclass(frozen=True)
class Change:
    """What a job does to a dataset's partitions."""

    written: tuple[str, ...] = (job_partition(1),)  # in order
    removed: tuple[str, ...] = ()  # what they held goes, even where they are written again
    # Of a compaction: for each partition that is removed, the one that gets its rows.
    merged: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Job:
    settings: WriteSettings
    destination: Destination
    fingerprint: str
    repeatable: bool = True  # a second run knows the rows of the first, and does not add them again
    change: Change = field(default_factory=Change)
    is_coarse: bool = False  # see coarse.py. It decides the shards' bytes, so `rows` must cover it.

    @classmethod
    def of(
        cls,
        settings: WriteSettings,
        destination: Destination,
        rows: str,
        change: Change | None = None,
    ) -> "Job":
        """`rows` is a digest of all that decides which rows come in."""
        earlier = destination.found_fingerprint if destination.append else ""
        change = change or Change()
        fingerprint = digest([_code_version(), settings, earlier, rows, change])
        return cls(settings, destination, sign(fingerprint, destination.output), change=change)

    def path(self, name: str) -> str:
        return storage.join(self.destination.output, name)

    def staged_path(self, staged_id: int, kind: str) -> str:
        return storage.join(self.staging, f"{staged_id:016x}.{kind}")

    @functools.cached_property
    def staging(self) -> str:
        return storage.join(staging_root(self.destination), self.fingerprint)

    def shard_name(self, split: str, number: int, count: int) -> str:
        suffix = ".gz" if is_gzip_file(self.settings.layout, self.settings.compression) else ""
        return f"{split}/{split}-{self.fingerprint}-{number:05}-of-{count:05}.tfrecord{suffix}"

    def rejected_name(self, number: int) -> str:
        return f"{REJECTED_NAME}/{self.fingerprint}-{number:05}.jsonl"

    def meta_name(self, name: str) -> str:
        return f"{META_NAME}/{self.fingerprint}/{name}"

    @contextlib.contextmanager
    def create(self, name: str) -> Iterator[IO[bytes]]:
        """A file of the dataset. It is tagged at once, since the job may never commit."""
        with storage.store(self.path(name)).create(self.path(name)) as stream:
            tag(self.destination.output, stream)
            yield stream

    def write_meta(self, name: str, content: bytes) -> str:
        with self.create(self.meta_name(name)) as stream:
            stream.write(content)
        return self.meta_name(name)

    def random(self, *position: int) -> np.random.Generator:
        return np.random.default_rng([self.settings.seed, len(position), *position])


class MetaWriter:
    """Writes a job's small files, and keeps their checksums for the manifest."""

    def __init__(self, job: Job) -> None:
        self.job, self.checksums = job, dict[str, int]()

    def write(self, name: str, content: bytes) -> str:
        path = self.job.write_meta(name, content)
        self.checksums[path] = zlib.crc32(content)
        return path

    def write_all(self, contents: Mapping[str, bytes]) -> dict[str, str]:
        """Their paths, by name."""
        folder = self.job.destination.output
        paths = storage.for_each(lambda name: self.write(name, contents[name]), contents, folder)
        return dict(zip(contents, paths, strict=True))
