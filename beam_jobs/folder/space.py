"""Refuse a job that its disks cannot hold, before it has filled them."""

from collections import Counter

from beam_jobs import storage
from beam_jobs.errors import JobError
from beam_jobs.folder.job import Job
from beam_jobs.folder.names import list_files
from tfreader.format.text import byte_size, printable

_MARGIN = 0.9  # the sizes are estimates, and a job that would have fitted must not be refused


def _free(folder: str) -> tuple[int, int] | None:
    return storage.store(folder).free_bytes(folder)


def least_free_bytes(job: Job) -> int | None:
    """None where neither the output nor the staging folder has a limit."""
    disks = filter(None, map(_free, (job.destination.output, job.staging)))
    return min((free for _, free in disks), default=None)


def _written(job: Job, folder: str, suffixes: tuple[str, ...]) -> int:
    """What an earlier attempt has left."""
    sizes = ((storage.join(folder, name), size) for name, size in list_files(folder).items())
    return sum(size for path, size in sizes if job.fingerprint in path and path.endswith(suffixes))


def check_space(job: Job, *, staged: int, output: int) -> None:
    """`staged` and `output` are the bytes of all the job's blocks and of all its shards."""
    needed: Counter[int] = Counter()
    for folder, size, suffixes in (
        (job.staging, staged, (".blocks",)),
        (job.destination.output, output, (".tfrecord", ".tfrecord.gz")),
    ):
        if size and (found := _free(folder)):
            disk, free = found
            needed[disk] += max(size - _written(job, folder, suffixes), 0)
            if needed[disk] * _MARGIN > free:
                raise JobError(
                    f"{printable(folder)}: the job needs about {byte_size(needed[disk])} on this "
                    f"disk, and {byte_size(free)} is free.\n"
                    "Free some space, pass --compression gzip, or move --staging-dir elsewhere."
                )
