"""Who follows a job, and how a step tells them that the job has seen its sources."""

import json
import logging
from dataclasses import asdict, dataclass

from beam_jobs import storage
from beam_jobs.folder.job import Job
from beam_jobs.folder.options import Destination, WriteSettings
from beam_jobs.folder.output import read_optional
from beam_jobs.pipeline import monitor


@dataclass(frozen=True)
class Watcher:
    monitor_name: str = ""  # of a launcher that runs the steps in its own process
    path: str = ""  # of a file that a launcher on another machine waits for

    def announce(self, job: Job, warnings: tuple[str, ...] = ()) -> None:
        """Tell the launcher which files are the job's, so that it can clean up after a failure."""
        if watching := monitor.find(self.monitor_name):
            watching.job = job
            return
        for warning in warnings:
            logging.getLogger("beam_jobs.worker").warning("%s", warning)
        if self.path:
            content = [asdict(job.destination), job.fingerprint, warnings]
            storage.write(self.path, json.dumps(content).encode())

    def announced(self) -> tuple[Job, tuple[str, ...]] | None:
        """The job, as far as it names files, and its warnings."""
        if (content := read_optional(self.path)) is None:
            return None
        where, fingerprint, warnings = json.loads(content)
        return Job(WriteSettings(), Destination(**where), fingerprint), tuple(warnings)


NOBODY = Watcher()
