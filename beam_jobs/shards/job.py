"""A job's fingerprint, and the names of the files that it writes.

Every name carries the fingerprint. Two jobs therefore write the same name only if they write the
same bytes, and clean-up can tell our files from anyone else's.
"""

import functools
import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import isal
import numpy as np
import pyarrow as pa

import beam_jobs
import tfreader.format
from beam_jobs import storage
from beam_jobs.shards.options import Destination, Recipe
from tfreader.format.manifest import STAGING_NAME, is_gzip_file

META_NAME, REJECTED_NAME = "_meta", "rejected"

_FINGERPRINT = "(?P<fingerprint>[0-9a-f]{16})"
_STAGED = re.compile(rf"{_FINGERPRINT}/(started|[0-9a-f]{{16}}\.(blocks|rejected|receipt))")
_WRITTEN = [
    re.compile(rf"([^/]+)/\1-{_FINGERPRINT}-\d{{5,}}-of-\d{{5,}}\.tfrecord(\.gz)?"),
    re.compile(rf"{REJECTED_NAME}/{_FINGERPRINT}-\d{{5}}\.jsonl"),
    re.compile(rf"{META_NAME}/{_FINGERPRINT}/[^/]+"),
    re.compile(rf"{STAGING_NAME}/{_STAGED.pattern}"),
]


def digest(parts: Iterable[object]) -> str:
    """Of values whose `repr` is the same in every process."""
    state = hashlib.sha256()
    for part in parts:
        state.update(part if isinstance(part, bytes) else ascii(part).encode())
        state.update(b"\0")
    return state.hexdigest()[:16]


def file_id(*parts: object) -> int:
    """Names a staged file. Scattered names keep an object store's load even."""
    return int(digest(parts), 16) >> 1


@functools.cache
def _code_version() -> str:
    folders = (Path(package.__path__[0]) for package in (beam_jobs, tfreader.format))
    code = (path.read_bytes() for folder in folders for path in sorted(folder.rglob("*.py")))
    return digest([*code, np.__version__, pa.__version__, isal.__version__])


def writer_of(name: str, *, staged: bool = False) -> str | None:
    """The fingerprint in a name under an output, or under a staging root. None if not ours."""
    for pattern in [_STAGED] if staged else _WRITTEN:
        if found := pattern.fullmatch(name):
            return found["fingerprint"]
    return None


def staging_root(destination: Destination) -> str:
    """The folder that all the jobs for one output stage under."""
    if destination.staging_dir:
        return storage.join(destination.staging_dir, f"tfshards-{digest([destination.output])}")
    return storage.join(destination.output, STAGING_NAME)


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    destination: Destination
    fingerprint: str
    repeatable: bool = True  # a second run knows the rows of the first, and does not add them again

    @classmethod
    def of(cls, recipe: Recipe, destination: Destination, rows: str) -> "Job":
        """`rows` is a digest of all that decides which rows come in."""
        earlier = destination.found_fingerprint if destination.append else ""
        return cls(recipe, destination, digest([_code_version(), recipe, earlier, rows]))

    def path(self, name: str) -> str:
        return storage.join(self.destination.output, name)

    def staged_path(self, staged_id: int, kind: str) -> str:
        return storage.join(self.staging, f"{staged_id:016x}.{kind}")

    @functools.cached_property
    def staging(self) -> str:
        return storage.join(staging_root(self.destination), self.fingerprint)

    def shard_name(self, split: str, number: int, count: int) -> str:
        suffix = ".gz" if is_gzip_file(self.recipe.layout, self.recipe.compression) else ""
        return f"{split}/{split}-{self.fingerprint}-{number:05}-of-{count:05}.tfrecord{suffix}"

    def rejected_name(self, number: int) -> str:
        return f"{REJECTED_NAME}/{self.fingerprint}-{number:05}.jsonl"

    def meta_name(self, name: str) -> str:
        return f"{META_NAME}/{self.fingerprint}/{name}"

    def write_meta(self, name: str, content: bytes) -> str:
        storage.write(self.path(self.meta_name(name)), content)
        return self.meta_name(name)

    def random(self, *position: int) -> np.random.Generator:
        return np.random.default_rng([self.recipe.seed, len(position), *position])
