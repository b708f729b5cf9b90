"""The transforms for a pipeline of the user's own."""

import os
import tempfile
import uuid
from collections.abc import Iterator
from typing import Any, Unpack

import apache_beam as beam
import pyarrow as pa
from apache_beam.options.pipeline_options import GoogleCloudOptions

from beam_jobs import storage
from beam_jobs.arguments.flags import flags_explained
from beam_jobs.arguments.intake import make_intake
from beam_jobs.arguments.keywords import PathLike, Paths, ReadOptions, WriteOptions, checked
from beam_jobs.arguments.request import make_request
from beam_jobs.arguments.values import given
from beam_jobs.errors import UsageError
from beam_jobs.objects import tables
from beam_jobs.pipeline.graph import ScanSources, WriteStaged
from beam_jobs.pipeline.objects import Begin, Describe, StageElements
from beam_jobs.pipeline.transforms import Apply, Gather, Spread, side
from beam_jobs.shards.plan import Contents
from beam_jobs.staging.stager import Staged


class WriteShards(beam.PTransform):
    """Write a bounded PCollection of dicts, schema'd rows, Arrow batches or DataFrames.

    The options are those of `beam_jobs.save`. The result holds the dataset's folder, once the
    dataset is committed.
    """

    def __init__(self, path: PathLike, **options: Unpack[WriteOptions]) -> None:
        super().__init__()
        self._arguments = given(output=path, **checked("WriteShards", options, WriteOptions))

    @flags_explained()
    def expand(self, elements: beam.PCollection) -> beam.PCollection:
        if not elements.is_bounded:
            raise UsageError("WriteShards needs a bounded PCollection.\nUse a batch source.")
        intake = side(elements.pipeline | "Begin" >> Begin(make_intake(self._arguments)[0], ""))
        return (
            elements
            | "OneWindow" >> beam.WindowInto(beam.window.GlobalWindows())
            | "Stage" >> beam.ParDo(StageElements(), intake).with_output_types(Any)
            | "Describe" >> Describe(intake, "")
            | "Write" >> WriteStaged()
        )


def _emit(numbered: tuple[int, Staged], contents: Contents) -> Iterator[Any]:
    for _, batch in tables.staged_tables(numbered[1], contents):
        yield batch
    yield beam.pvalue.TaggedOutput("done", numbered[0])


class ReadTables(beam.PTransform):
    """The rows of CSV, Parquet or TFRecord files, as `pyarrow.RecordBatch`es of one schema.

    The options are those of `beam_jobs.ingest` about reading. Types are known only when every row
    has been seen, so the rows wait under `staging_dir`: by default the pipeline's temp location,
    or else this machine's temporary folder.
    """

    def __init__(self, inputs: Paths, **options: Unpack[ReadOptions]) -> None:
        super().__init__()
        self._arguments = given(inputs=inputs, **checked("ReadTables", options, ReadOptions))

    @flags_explained()
    def expand(self, begin: Any) -> beam.PCollection:
        arguments = dict(self._arguments)
        temp = begin.pipeline.options.view_as(GoogleCloudOptions).temp_location
        parent = arguments.pop("staging_dir", None) or temp or tempfile.gettempdir()
        # Hidden, so that no later job takes what a failed one has left for a source.
        folder = storage.join(os.fspath(parent), f".tfshards-{uuid.uuid4().hex[:16]}")
        request, _ = make_request({**arguments, "output": folder, "shuffle": False})
        staged, described = begin | "Scan" >> ScanSources(request)
        contents = side(described)
        emitted = (
            staged
            | "GatherStaged" >> Gather()
            | "Review" >> Apply(tables.review, "", contents)
            | "SpreadStaged" >> Spread(lambda each: each.order)
            | "Emit"
            >> beam.FlatMap(_emit, contents)
            .with_output_types(pa.RecordBatch)
            .with_outputs("done", main="batches")
        )
        emitted.done.element_type = Any
        emitted.done | "GatherDone" >> Gather() | "Discard" >> Apply(tables.discard, "", contents)
        return emitted.batches
