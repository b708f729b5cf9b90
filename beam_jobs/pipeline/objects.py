"""The parts of a graph in which rows pass through the user's code."""

import random
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindows

from beam_jobs.objects import steps
from beam_jobs.objects.batches import Batcher, Chunker, RowBatch
from beam_jobs.objects.options import Intake, Transform
from beam_jobs.objects.sightings import add_sightings
from beam_jobs.objects.stage import ORDER_STEP, Sighted, stage_chunk
from beam_jobs.pipeline.transforms import Apply, Keyed, Only, Spread, Start, side
from beam_jobs.pipeline.watcher import Watcher
from beam_jobs.shards.plan import Contents
from beam_jobs.staging.stager import Staged


@beam.ptransform_fn
def Begin(pipeline: beam.Pipeline, intake: Intake, watcher: Watcher) -> beam.PCollection:
    """The `Intake`, once its job may write."""
    begun = pipeline | "Intake" >> Start(intake) | "Mark" >> Apply(steps.begin, watcher)
    begun | "Announce" >> beam.Map(lambda each: watcher.announce(each.job))
    return begun


@beam.ptransform_fn
def Describe(sighted: beam.PCollection, intake: Any, watcher: Watcher) -> Any:
    """From `Sighted` chunks to what `WriteStaged` takes."""
    described = (
        sighted
        | "Sightings" >> beam.Map(lambda each: each.seen).with_output_types(Any)
        | "AddSightings" >> beam.CombineGlobally(add_sightings).with_output_types(Any)
        | "KeySightings" >> Keyed()
        | "Decide" >> Apply(steps.describe, watcher, intake)
    )
    staged = sighted | "Staged" >> beam.Map(lambda each: each.staged)
    return (
        (staged, described | "Empty" >> Only(Staged)) | beam.Flatten(),
        described | "Contents" >> Only(Contents),
    )


@beam.ptransform_fn
def ApplyTransform(scanned: Any, transform: Transform, watcher: Watcher) -> Any:
    """Between `ScanSources` and `WriteStaged`."""
    staged, contents = scanned
    intake = contents | "Intake" >> beam.Map(steps.second_intake, transform)
    return (
        staged
        | "SpreadStaged" >> Spread(lambda each: each.order)
        | "Apply" >> Apply(steps.transform_staged, watcher, side(contents), transform)
        | "Describe" >> Describe(side(intake), watcher)
    )


class StageElements(beam.DoFn):
    """A bundle that is tried again stages new files, and only the runner's choice is planned."""

    def start_bundle(self) -> None:
        self._batcher, self._chunker = Batcher("a bundle of the PCollection"), Chunker()
        self._order = random.SystemRandom().getrandbits(36) * ORDER_STEP
        self._intake: Intake | None = None

    def _staged(self, chunks: Iterable[RowBatch]) -> Iterator[Sighted]:
        for chunk in chunks:
            assert self._intake is not None
            self._order += 1
            yield stage_chunk(chunk, self._intake, self._order)

    def _added(self, batches: Iterable[RowBatch]) -> Iterator[Sighted]:
        for batch in batches:
            yield from self._staged(self._chunker.add(batch))

    def process(self, element: Any, intake: Intake) -> Iterator[Any]:
        self._intake = intake
        # A row with a schema may be a named tuple, and is a table's row all the same.
        row = element._asdict() if hasattr(type(element), "_asdict") else element
        yield from self._added(self._batcher.add(row))

    def finish_bundle(self) -> Iterator[Any]:
        last = *self._added(self._batcher.flush()), *self._staged(self._chunker.flush())
        yield from map(GlobalWindows.windowed_value, last)
