"""`tfshards ingest`: run the job, and sum up what it wrote."""

import argparse
import shlex
import time

from beam_jobs.cli.ingest_flags import add_arguments, job_arguments
from beam_jobs.result import Submission
from tfreader.format.text import printable

__all__ = ["add_arguments", "run"]


def _print_submission(job: Submission) -> None:
    if not job.job_id:
        print("Beam accepted the options and built the job, but did not start it.")
        return
    print(f"Dataflow is running job {printable(job.job_id)}.\n\nWatch: {printable(job.url)}")
    print(f"Then:  tfshards info {printable(shlex.quote(job.path))}")


def run(args: argparse.Namespace) -> int:
    started, arguments = time.monotonic(), job_arguments(args)
    if args.dry_run:
        from beam_jobs.cli.dry_run import dry_run

        return dry_run(arguments)

    from beam_jobs.cli.summary import print_summary
    from beam_jobs.jobs.display import Progress
    from beam_jobs.jobs.ingest import prepare_ingest

    job = prepare_ingest(arguments, args.beam_flags)
    if not job.how.waits:
        _print_submission(job.submit())
        return 0
    with Progress() as report:
        outcome = job.run(report)
    print_summary(outcome, args.output, time.monotonic() - started)
    return 0
