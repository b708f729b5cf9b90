"""What a job on other machines tells its launcher once it has seen its sources, through a file."""

import dataclasses
import json
import logging

from beam_jobs import storage
from beam_jobs.folder.job import Job
from beam_jobs.folder.options import Destination, WriteSettings
from beam_jobs.folder.output import read_optional


@dataclasses.dataclass(frozen=True)
class Announcement:
    job: Job  # as far as it names files
    warnings: tuple[str, ...]


def post(watcher: str, job: Job, warnings: tuple[str, ...]) -> None:
    """`watcher` is the file's path, if a launcher is waiting for it."""
    for warning in warnings:
        logging.getLogger("beam_jobs.worker").warning("%s", warning)
    if storage.is_remote(watcher):
        content = [dataclasses.asdict(job.destination), job.fingerprint, warnings]
        storage.write(watcher, json.dumps(content).encode())


def find(watcher: str) -> Announcement | None:
    if (content := read_optional(watcher)) is None:
        return None
    where, fingerprint, warnings = json.loads(content)
    return Announcement(Job(WriteSettings(), Destination(**where), fingerprint), tuple(warnings))
