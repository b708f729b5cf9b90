"""Run the job of `beam_jobs.save`."""

import contextlib
import hashlib
import json
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from typing import Any

import apache_beam as beam

from beam_jobs.arguments import settings
from beam_jobs.arguments.intake import REUSE_KEY, REUSE_OPTIONS, make_intake
from beam_jobs.arguments.values import Arguments, whole
from beam_jobs.errors import JobError, Unavailable, UsageError
from beam_jobs.folder import cleanup, output
from beam_jobs.folder.commit_status import checked_if_stopped, read_committed
from beam_jobs.folder.names import list_files
from beam_jobs.jobs.ingest import Outcome, state_memory_need
from beam_jobs.objects.batches import Chooser
from beam_jobs.objects.calls import Calls
from beam_jobs.objects.options import Intake
from beam_jobs.objects.processes import read_inputs
from beam_jobs.objects.sightings import Sightings, add_sightings, conclude
from beam_jobs.objects.source import check_source, source_batches
from beam_jobs.objects.stage import Sighted, stage
from beam_jobs.objects.steps import ReadFunction, read_input
from beam_jobs.pipeline.graph import WriteStaged
from beam_jobs.pipeline.objects import Begin, Describe, ReadInputs
from beam_jobs.pipeline.transforms import announce, side
from beam_jobs.progress import Advance
from beam_jobs.runners import launch
from beam_jobs.runners.local import Build, Report, default_workers
from beam_jobs.staging.stager import Staged
from tfreader.format.manifest import Manifest

Function = Callable[..., Any]

# These decide where and how a job runs, and nothing of what it writes.
_INCIDENTAL = ("output", "overwrite", "append", "staging_dir", "local_workers", "runner")


def _chooser(shard_func: Function | None, arguments: Arguments) -> Chooser | None:
    if shard_func is None:
        return None
    if (shards := whole(arguments, "shards", 1)) is None:
        raise UsageError("shard_func chooses among a number of shards.\nPass shards=N too.")
    return Chooser.of(shard_func, shards)


def _is_whole(folder: str, manifest: Manifest) -> bool:
    sizes = list_files(folder)
    shards = (shard for split in manifest.splits.values() for shard in split.shards)
    return manifest.paths() <= sizes.keys() and all(sizes[s.path] == s.bytes for s in shards)


def _digest(arguments: Arguments, chooser: Chooser | None) -> str:
    options = {"shuffle": False, **arguments, "shard_func": chooser is not None}
    decisive = sorted(item for item in options.items() if item[0] not in _INCIDENTAL)
    return hashlib.sha256(json.dumps(decisive).encode()).hexdigest()[:16]


def _cached(arguments: Arguments, chooser: Chooser | None) -> tuple[Outcome | None, Arguments]:
    """The dataset, if it has this key and these options. Any other with a key may be replaced."""
    if REUSE_KEY not in arguments:
        return None, arguments
    arguments = {**arguments, REUSE_OPTIONS: _digest(arguments, chooser)}
    where = settings.destination(arguments)
    if where.append:
        raise UsageError("reuse_key stands for a whole dataset.\nLeave it out of an append.")
    _, found = output.current(where.output)
    if found is None or REUSE_KEY not in found.options:
        return None, arguments
    same = all(found.options.get(name) == arguments[name] for name in (REUSE_KEY, REUSE_OPTIONS))
    if same and _is_whole(where.output, found):
        return Outcome(where.output, found, found, Counter()), arguments
    return None, {**arguments, "overwrite": True}


def _stage_here(
    staging: Callable[[Advance], Generator[Sighted, None, None]], intake: Intake, report: Report
) -> Build:
    """On the caller's thread, since a source may belong to it. Returns the rest of the job."""
    counters, staged = Counter[str](), [Staged(0, 0, ())]
    seen: Sightings = {}

    def advance(counter: str, amount: int) -> None:
        counters[counter] += amount
        report(counters)

    output.begin(intake.job)
    with contextlib.closing(staging(advance)) as chunks:
        for sighted in chunks:
            staged.append(sighted.staged)
            seen = add_sightings([seen, sighted.seen])
    contents = conclude(seen, intake)

    def build(pipeline: beam.Pipeline, watcher: str) -> object:
        start = pipeline | beam.Impulse()
        described = start | "Contents" >> beam.Map(lambda _: contents)
        described | "Announce" >> beam.Map(lambda each: announce(each.job, watcher))
        files = start | "Staged" >> beam.FlatMap(lambda _: staged)
        return (files, described) | "Write" >> WriteStaged(watcher)

    return build


def _stage_on_workers(inputs: list[Any], reading: ReadFunction, intake: Intake) -> Build:
    def build(pipeline: beam.Pipeline, watcher: str) -> object:
        begun = side(pipeline | "Begin" >> Begin(intake, watcher))
        return (
            pipeline
            | "Read" >> ReadInputs(inputs, reading, begun, watcher)
            | "Describe" >> Describe(begun, watcher)
            | "Write" >> WriteStaged(watcher)
        )

    return build


def _stage_inputs(
    inputs: list[Any], reading: ReadFunction, intake: Intake, how: launch.Launch, report: Report
) -> Build:
    chosen = how.options.get_all_options(drop_default=True)
    if not how.is_local or "direct_running_mode" in chosen:
        return _stage_on_workers(inputs, reading, intake)
    workers = how.local_workers or chosen.get("direct_num_workers") or default_workers()

    def staging(advance: Advance) -> Generator[Sighted, None, None]:
        if (count := min(workers, len(inputs))) > 1:
            yield from read_inputs(inputs, intake, reading, count, advance)
        else:
            for numbered in enumerate(inputs):
                yield from read_input(numbered, intake, reading, advance)

    return _stage_here(staging, intake, report)


@contextlib.contextmanager
def _withdrawn_on_failure(intake: Intake) -> Iterator[None]:
    """No later run can use this one's files. A job elsewhere may still need them."""
    try:
        yield
    except BaseException as error:
        if not isinstance(error, Unavailable):
            with contextlib.suppress(JobError, OSError):
                cleanup.withdraw(intake.job.destination, intake.job.fingerprint)
        raise


def run_save(
    source: Any,
    read: Function | None,
    shard_func: Function | None,
    arguments: Arguments,
    pipeline_options: Any,
    report: Report,
) -> Outcome:
    if read is None:
        check_source(source, "The source")
    elif not isinstance(source, tuple):
        check_source(source, "The list of inputs")
    chooser, workers = _chooser(shard_func, arguments), whole(arguments, "local_workers", 1)
    cached, arguments = _cached(arguments, chooser)
    if cached:
        return cached
    how = launch.prepare(arguments.get("runner"), pipeline_options, workers)
    if staging_dir := launch.place(how, settings.destination(arguments)):
        arguments = {**arguments, "staging_dir": staging_dir}
    (intake, old), calls = make_intake(arguments, shuffle=False), Calls()
    state_memory_need(intake.job.settings.vocab_size)

    def staging(advance: Advance) -> Generator[Sighted, None, None]:
        yield from stage(source_batches(source, "the source", chooser), intake, 0, advance)

    with _withdrawn_on_failure(intake), calls.unwrapped(), checked_if_stopped(intake.job):
        if read is None:
            build = _stage_here(staging, intake, report)
        else:
            build = _stage_inputs(
                list(source), ReadFunction(read, chooser, calls), intake, how, report
            )
        counters = launch.run(build, how, report)
    path = intake.job.destination.output
    return Outcome(path, read_committed(path), old, counters)
