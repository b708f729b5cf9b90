"""The pipeline of `tfshards adopt`."""

import apache_beam as beam

from beam_jobs.adoption import survey
from beam_jobs.adoption.index import index_file
from beam_jobs.pipeline.graph import CommitShards
from beam_jobs.pipeline.transforms import Apply, Gather, Only, Spread, Start, side
from beam_jobs.pipeline.watcher import Watcher
from beam_jobs.shards.plan import Outline
from beam_jobs.sources.options import IngestRequest


def adopt(request: IngestRequest, pipeline: beam.Pipeline, watcher: Watcher) -> beam.PCollection:
    decided = (
        pipeline
        | "Request" >> Start(request)
        | "List" >> Apply(survey.find_files, watcher)
        | "SpreadFiles" >> Spread(lambda found: found.number)
        | "Examine" >> Apply(survey.examine, watcher)
        | "GatherFiles" >> Gather()
        | "Decide" >> Apply(survey.decide, watcher, request)
    )
    outline = decided | "Outline" >> Only(Outline)
    contents = outline | "Contents" >> beam.Map(lambda each: each.contents)
    contents | "Announce" >> beam.Map(lambda each: watcher.announce(each.job, each.warnings))
    indexed = (
        decided
        | "IndexTasks" >> Only(survey.IndexTask)
        | "SpreadTasks" >> Spread(lambda task: task.order)
        | "Index" >> Apply(index_file, watcher, side(contents))
    )
    rejected = outline | "NoBadRows" >> beam.FlatMap(lambda _: ())
    return (outline, indexed, rejected) | "Conclude" >> CommitShards(watcher)
