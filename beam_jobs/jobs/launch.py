"""What every job does between its arguments and its outcome."""

import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

from beam_jobs.arguments.forms import folder
from beam_jobs.arguments.parsed import Arguments
from beam_jobs.folder.commit_status import read_committed
from beam_jobs.jobs.amount import listed_sources
from beam_jobs.jobs.costly_buckets import warn_of_buckets
from beam_jobs.jobs.outcome import Outcome
from beam_jobs.result import Submission
from beam_jobs.runners import launch as runners
from beam_jobs.runners.local import Build, Report
from beam_jobs.schema.by_column import ByColumn
from beam_jobs.stats.sketches.limits import memory_warnings
from beam_jobs.storage import FileInfo
from tfreader.format.manifest import Manifest

Ready = tuple[Build, Manifest | None]  # a graph, and the dataset that it appends to
# Makes the checks that need no worker, and stays open for as long as the pipeline runs.
Prepare = Callable[[Arguments, runners.Launch], AbstractContextManager[Ready]]


def _set_workers(how: runners.Launch, arguments: Arguments, files: Iterable[FileInfo]) -> None:
    from beam_jobs.runners.dataflow.sizing import Work, set_workers  # it imports Google's client

    where, piece_size = arguments.destination, arguments.inputs.piece_size
    calls_user = "transform" in arguments.values
    set_workers(how.options, Work(files, arguments.settings, where, piece_size, calls_user))


def launch(
    prepare: Prepare,
    arguments: Arguments,
    report: Report,
    may_submit: bool = False,
    shards: Sequence[FileInfo] = (),
) -> Outcome | Submission:
    """With `may_submit`, a job that is not to be waited for is only handed to its runner.

    `shards` are what a job without sources reads.
    """
    how, where = runners.prepare(arguments.values), arguments.destination
    if staging_dir := runners.place(how, where, arguments.sources):
        where = replace(where, staging_dir=folder("staging_dir", staging_dir))
    warn_of_buckets(where, arguments.sources)
    placed = replace(arguments, destination=where)
    with prepare(placed, how) as (build, previous):
        if how.is_dataflow:
            _set_workers(how, placed, shards or listed_sources(placed, previous))
        if may_submit and not how.waits:
            return runners.submit(build, how, where.output)
        counters = runners.run(build, how, where, arguments.sources, report)
    return Outcome(where.output, read_committed(where.output), previous, counters)


def state_memory_need(vocab_size: ByColumn) -> None:
    """Before a job starts. Where logging is not set up, Python prints it to standard error."""
    for warning in memory_warnings(vocab_size):
        logging.getLogger("beam_jobs").warning("%s", warning)
