"""`tfshards ingest`: run the job, and sum up what it wrote."""

import argparse
import shlex
import time

from beam_jobs.arguments.table import ABOUT, GROUPS, OPTIONS
from beam_jobs.cli.job_flags import add_flag, add_sources, job_arguments
from beam_jobs.result import Submission
from tfreader.format.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_sources(parser, "SOURCE", OPTIONS["inputs"].help)
    groups = {title: parser.add_argument_group(title, ABOUT.get(title)) for title in GROUPS}
    for title, options in GROUPS.items():
        for option in options:
            if "ingest" in option.takers:
                add_flag(groups[title], option)
    about = "show what the job would write, and write nothing"
    groups["running"].add_argument("--dry-run", action="store_true", help=about)


def _print_submission(job: Submission) -> None:
    if not job.job_id:
        print("Beam accepted the options and built the job, but did not start it.")
        return
    print(f"Dataflow is running job {printable(job.job_id)}.\n\nWatch: {printable(job.url)}")
    print(f"Then:  tfshards info {printable(shlex.quote(job.path))}")


def run(args: argparse.Namespace) -> int:
    started = time.monotonic()
    from beam_jobs.arguments.parsed import parse

    arguments = parse(**job_arguments(args))
    if args.dry_run:
        from beam_jobs.cli.dry_run import dry_run

        return dry_run(arguments)

    from beam_jobs.cli.summary import print_summary
    from beam_jobs.jobs.display import Progress
    from beam_jobs.jobs.ingest import prepare_ingest

    job = prepare_ingest(arguments)
    if not job.how.waits:
        _print_submission(job.submit())
        return 0
    with Progress() as report:
        outcome = job.run(report)
    print_summary(outcome, args.output, time.monotonic() - started)
    return 0
