"""Run the job of `tfshards adopt` and of `beam_jobs.adopt`."""

from typing import Any

from beam_jobs.adoption.options import Adoption
from beam_jobs.arguments import inputs, settings
from beam_jobs.arguments.values import Arguments, whole
from beam_jobs.folder import output
from beam_jobs.folder.commit_status import read_committed
from beam_jobs.jobs.ingest import Outcome, state_memory_need
from beam_jobs.pipeline.adopt import adopt
from beam_jobs.runners import launch
from beam_jobs.runners.local import Report


def run_adopt(arguments: Arguments, pipeline_options: Any, report: Report) -> Outcome:
    what, how_written = inputs.inputs(arguments), settings.settings(arguments)
    workers = whole(arguments, "local_workers", 1)
    how = launch.prepare(arguments.get("runner"), pipeline_options, workers)
    sources = [*what.patterns, *(pattern for _, pattern in what.split_from)]
    if staging_dir := launch.place(how, settings.destination(arguments), sources):
        arguments = {**arguments, "staging_dir": staging_dir}
    where, _ = output.inspect(settings.destination(arguments))
    state_memory_need(how_written.vocab_size)
    adoption = Adoption(what.patterns, what.split_from, what.columns.exclude, how_written, where)
    counters = launch.run(lambda p, watcher: adopt(p, adoption, watcher), how, report)
    return Outcome(where.output, read_committed(where.output), None, counters)
