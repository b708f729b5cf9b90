"""Run a job on the runner that the user chose."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from apache_beam.options.pipeline_options import (
    GoogleCloudOptions,
    PipelineOptions,
    SetupOptions,
    StandardOptions,
    TestOptions,
    WorkerOptions,
)

from beam_jobs import storage
from beam_jobs.errors import UsageError
from beam_jobs.folder.options import Destination
from beam_jobs.result import Submission
from beam_jobs.runners import portable
from beam_jobs.runners.dataflow import defaults
from beam_jobs.runners.flags import checked, idle_flags
from beam_jobs.runners.local import Build, Report, run_locally

_LOCAL = ("directrunner", "direct", "fnapirunner", "fnapi", "switchingdirectrunner")


@dataclass(frozen=True)
class Launch:
    options: PipelineOptions
    local_workers: int | None
    detach: bool

    @property
    def runner(self) -> str:
        return self.options.view_as(StandardOptions).runner or "DirectRunner"

    @property
    def is_local(self) -> bool:
        return self.runner.rpartition(".")[2].lower() in _LOCAL

    @property
    def is_dataflow(self) -> bool:
        return self.runner.rpartition(".")[2].lower() in ("dataflow", "dataflowrunner")

    @property
    def installs_packages(self) -> bool:
        """Whether the user gives workers packages beyond ours."""
        setup = self.options.view_as(SetupOptions)
        image = self.options.view_as(WorkerOptions).sdk_container_image
        return bool(image or setup.requirements_file or setup.extra_packages or setup.setup_file)

    @property
    def waits(self) -> bool:
        """Whether the job is for `run`, and not for `submit`."""
        template = self.options.view_as(GoogleCloudOptions).template_location
        builds_only = template or self.options.view_as(TestOptions).dry_run
        return not (self.detach or (self.is_dataflow and builds_only))


def _options(arguments: Mapping[str, Any]) -> PipelineOptions:
    given = arguments.get("pipeline_options")
    if isinstance(given, PipelineOptions):  # copied, since a run changes its options
        return PipelineOptions([], **given.get_all_options(drop_default=True))
    return PipelineOptions(checked(given or ()))


def writes_template(arguments: Mapping[str, Any]) -> bool:
    return bool(_options(arguments).view_as(GoogleCloudOptions).template_location)


def prepare(arguments: Mapping[str, Any]) -> Launch:
    options = _options(arguments)
    if runner := arguments.get("runner"):
        options.view_as(StandardOptions).runner = runner
    launch = Launch(options, arguments.get("local_workers"), arguments.get("detach", False))
    if launch.is_local and options.view_as(TestOptions).dry_run:
        raise UsageError("Beam's --dry_run does nothing on this runner.", "Did you mean --dry-run?")
    if "dask" in launch.runner.lower():
        raise UsageError("DaskRunner can report success with wrong results.", "Use another runner.")
    if launch.is_dataflow:
        if launch.local_workers:
            raise UsageError("--local-workers does nothing on Dataflow.", "Pass --max_num_workers.")
        defaults.complete(options)
    elif launch.detach:
        raise UsageError("--detach is for jobs on Dataflow.", "Pass --runner DataflowRunner.")
    given = arguments.get("pipeline_options")
    if (launch.is_local or launch.is_dataflow) and not isinstance(given, PipelineOptions):
        for flag in idle_flags(given or (), launch.is_dataflow):
            message = "%s is an option of Beam's, and does nothing on %s."
            logging.getLogger("beam_jobs").warning(message, flag, launch.runner)
    return launch


def place(launch: Launch, where: Destination, sources: Sequence[str]) -> str:
    """Check that the runner can use a job's paths. Returns its --staging-dir, or "" for none."""
    if not launch.is_dataflow:
        return where.staging_dir
    from beam_jobs.runners.dataflow import submission

    return submission.place(launch.options, where, sources)


def run(
    build: Build, launch: Launch, where: Destination, sources: Sequence[str], report: Report
) -> Counter[str]:
    """Returns the job's counters once it has ended."""
    if launch.is_local:
        is_remote = any(map(storage.is_remote, (where.output, where.staging_dir, *sources)))
        return run_locally(build, launch.options, launch.local_workers, is_remote, report)
    if not launch.is_dataflow:
        return portable.run(build, launch.runner, launch.options, where)
    if not launch.waits:
        raise UsageError(
            "Beam's --dry_run and --template_location start no job, so there is no result.",
            "Leave them out, or pass detach=True.",
        )
    from beam_jobs.runners.dataflow import submission

    return submission.run(build, launch.options, report)


def submit(build: Build, launch: Launch, output: str) -> Submission:
    """Hand a job to Dataflow, and return at once."""
    from beam_jobs.runners.dataflow import submission

    return Submission(output, *submission.submit(build, launch.options))
