"""The pipeline of `tfshards adopt`, and its launch."""

from typing import Any

import apache_beam as beam

from beam_jobs.adoption import survey
from beam_jobs.adoption.index import index_file
from beam_jobs.adoption.options import Adoption
from beam_jobs.arguments import inputs, recipe
from beam_jobs.arguments.values import Arguments, whole
from beam_jobs.jobs import Outcome, state_memory_need
from beam_jobs.pipeline import launch
from beam_jobs.pipeline.graph import CommitShards
from beam_jobs.pipeline.local import Report
from beam_jobs.pipeline.transforms import Gather, Only, Spread, Step, announce, side
from beam_jobs.shards import output
from beam_jobs.shards.commit_status import read_committed
from beam_jobs.shards.plan import Outline


def _graph(pipeline: beam.Pipeline, adoption: Adoption, watcher: str) -> beam.PCollection:
    decided = (
        pipeline
        | "Begin" >> beam.Impulse()
        | "Adoption" >> beam.Map(lambda _: (0, adoption))
        | "List" >> Step(survey.find_files, watcher)
        | "SpreadFiles" >> Spread(lambda found: found.number)
        | "Examine" >> Step(survey.examine, watcher)
        | "GatherFiles" >> Gather()
        | "Decide" >> Step(survey.decide, watcher, adoption)
    )
    outline = decided | "Outline" >> Only(Outline)
    contents = outline | "Contents" >> beam.Map(lambda each: each.contents)
    contents | "Announce" >> beam.Map(lambda each: announce(each.job, watcher, each.warnings))
    indexed = (
        decided
        | "IndexTasks" >> Only(survey.IndexTask)
        | "SpreadTasks" >> Spread(lambda task: task.order)
        | "Index" >> Step(index_file, watcher, side(contents))
    )
    rejected = outline | "NoBadRows" >> beam.FlatMap(lambda _: ())
    return (outline, indexed, rejected) | "Conclude" >> CommitShards(watcher)


def run_adopt(arguments: Arguments, pipeline_options: Any, report: Report) -> Outcome:
    what, how_written = inputs.inputs(arguments), recipe.recipe(arguments)
    workers = whole(arguments, "local_workers", 1)
    how = launch.prepare(arguments.get("runner"), pipeline_options, workers)
    sources = [*what.patterns, *(pattern for _, pattern in what.split_from)]
    if staging_dir := launch.place(how, recipe.destination(arguments), sources):
        arguments = {**arguments, "staging_dir": staging_dir}
    where, _ = output.inspect(recipe.destination(arguments))
    state_memory_need(how_written.vocab_size)
    adoption = Adoption(what.patterns, what.split_from, what.columns.exclude, how_written, where)
    counters = launch.run(lambda p, watcher: _graph(p, adoption, watcher), how, report)
    return Outcome(where.output, read_committed(where.output), None, counters)
