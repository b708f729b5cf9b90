"""What every job does between its arguments and its outcome."""

import logging
from collections import Counter
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from beam_jobs.arguments.parsed import Arguments
from beam_jobs.arguments.values import folder
from beam_jobs.folder.commit_status import read_committed
from beam_jobs.result import Submission
from beam_jobs.runners import launch
from beam_jobs.runners.local import Build, Report
from beam_jobs.stats.sketches.limits import memory_warnings
from tfreader.format.manifest import Manifest


@dataclass(frozen=True)
class Outcome:
    path: str
    manifest: Manifest
    previous: Manifest | None  # what was appended to
    counters: Counter[str]


@dataclass(frozen=True)
class ReadyJob:
    """A job that has passed every check that needs no worker."""

    graph: AbstractContextManager[Build]  # open for as long as the pipeline runs
    how: launch.Launch
    path: str
    previous: Manifest | None = None

    def run(self, report: Report) -> Outcome:
        with self.graph as build:
            counters = launch.run(build, self.how, report)
        return Outcome(self.path, read_committed(self.path), self.previous, counters)

    def submit(self) -> Submission:
        with self.graph as build:
            return launch.submit(build, self.how, self.path)


def choose_runner(arguments: Arguments) -> tuple[launch.Launch, Arguments]:
    """The arguments come back with the staging folder that the runner needs."""
    get, where = arguments.values.get, arguments.destination
    how = launch.prepare(
        get("runner"), get("pipeline_options"), get("local_workers"), get("detach", False)
    )
    if staging_dir := launch.place(how, where, arguments.sources):
        where = replace(where, staging_dir=folder("staging_dir", staging_dir))
    return how, replace(arguments, destination=where)


def state_memory_need(vocab_size: int) -> None:
    """Before a job starts. Where logging is not set up, Python prints it to standard error."""
    for warning in memory_warnings(vocab_size):
        logging.getLogger("beam_jobs").warning("%s", warning)
