"""Refuse a job that its disks cannot hold, before it has filled them."""

from collections import Counter
from collections.abc import Iterable, Mapping

from beam_jobs import storage
from beam_jobs.errors import JobError
from beam_jobs.folder.job import Job
from beam_jobs.folder.names import list_files
from tfreader.format.text import byte_size, printable

_MARGIN = 0.9  # the sizes are estimates, and a job that would have fitted must not be refused


def _free(folder: str) -> tuple[int, int] | None:
    return storage.store(folder).free_bytes(folder)


def _disk(folder: str) -> int | None:
    return found[0] if (found := _free(folder)) else None


def share_a_disk(job: Job, splits: Iterable[str]) -> bool:
    return len({_disk(job.path(split)) for split in splits}) == 1


def least_free_bytes(job: Job, splits: Iterable[str]) -> int | None:
    """None where neither the splits' folders nor the staging folder have a limit."""
    disks = filter(None, map(_free, (*map(job.path, splits), job.staging)))
    return min((free for _, free in disks), default=None)


def _written(job: Job, folder: str, suffixes: tuple[str, ...], disk: int) -> int:
    """What an earlier attempt has left on a disk."""
    sizes = ((storage.join(folder, name), size) for name, size in list_files(folder).items())
    own = ((p, size) for p, size in sizes if job.fingerprint in p and p.endswith(suffixes))
    return sum(size for path, size in own if _disk(path) == disk)


def check_space(job: Job, *, staged: int, shards: Mapping[str, int]) -> None:
    """`staged` is the bytes of all the job's blocks, and `shards` those of each split's shards."""
    output = job.destination.output
    sizes = Counter({job.staging: staged})
    for split, size in shards.items():
        sizes[output if _disk(job.path(split)) == _disk(output) else job.path(split)] += size
    needed: Counter[int] = Counter()
    for folder, size in sizes.items():
        if size and (found := _free(folder)):
            disk, free = found
            suffixes = (".blocks",) if folder == job.staging else (".tfrecord", ".tfrecord.gz")
            needed[disk] += max(size - _written(job, folder, suffixes, disk), 0)
            if needed[disk] * _MARGIN > free:
                raise JobError(
                    f"{printable(folder)}: the job needs about {byte_size(needed[disk])} on this "
                    f"disk, and {byte_size(free)} is free.",
                    "Free some space, pass --compression gzip, or move --staging-dir elsewhere.",
                )
