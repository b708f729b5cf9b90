"""Run an ingest job from its arguments, for the command line and for `beam_jobs.ingest`."""

import contextlib
import logging
from collections import Counter
from dataclasses import dataclass
from typing import Any

from beam_jobs.arguments import inputs, settings
from beam_jobs.arguments.request import make_request, make_transform
from beam_jobs.arguments.values import Arguments, switch, whole
from beam_jobs.errors import Unavailable
from beam_jobs.folder import cleanup, output
from beam_jobs.folder.commit_status import read_committed
from beam_jobs.objects.options import Transform
from beam_jobs.pipeline import graph
from beam_jobs.result import Submission
from beam_jobs.runners import launch
from beam_jobs.runners.local import Report
from beam_jobs.scan.options import IngestRequest
from beam_jobs.stats.sketches.limits import memory_warnings
from tfreader.format.manifest import Manifest


@dataclass(frozen=True)
class Outcome:
    path: str
    manifest: Manifest
    previous: Manifest | None  # what was appended to
    counters: Counter[str]


@dataclass(frozen=True)
class Ingest:
    """A job that has passed every check that needs no worker."""

    request: IngestRequest
    transform: Transform | None
    previous: Manifest | None
    how: launch.Launch

    def _build(self, pipeline: Any, watcher: str) -> object:
        return graph.ingest(pipeline, self.request, self.transform, watcher)

    def run(self, report: Report) -> Outcome:
        counters = launch.run(self._build, self.how, report)
        path = self.request.destination.output
        return Outcome(path, read_committed(path), self.previous, counters)

    def submit(self) -> Submission:
        return launch.submit(self._build, self.how, self.request.destination.output)


def state_memory_need(vocab_size: int) -> None:
    """Before a job starts. Where logging is not set up, Python prints it to standard error."""
    for warning in memory_warnings(vocab_size):
        logging.getLogger("beam_jobs").warning("%s", warning)


def _placed(arguments: Arguments, how: launch.Launch) -> Arguments:
    where, what = settings.destination(arguments), inputs.inputs(arguments)
    sources = [*what.patterns, *(pattern for _, pattern in what.split_from)]
    staging_dir = launch.place(how, where, sources)
    return {**arguments, "staging_dir": staging_dir} if staging_dir else arguments


def prepare_ingest(arguments: Arguments, pipeline_options: Any) -> Ingest:
    workers, detach = whole(arguments, "local_workers", 1), bool(switch(arguments, "detach"))
    how = launch.prepare(arguments.get("runner"), pipeline_options, workers, detach)
    request, old = make_request(arguments if how.is_local else _placed(arguments, how))
    state_memory_need(request.settings.vocab_size)
    where = request.destination
    if old and output.is_unfinished(where.output, old):
        with contextlib.suppress(Unavailable):  # a launcher may have the right only to read
            cleanup.withdraw(where, old.fingerprint)
    return Ingest(request, make_transform(arguments, where.output, old), old, how)
