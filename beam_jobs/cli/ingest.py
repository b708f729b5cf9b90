"""`tfshards ingest`: run the job, and sum up what it wrote."""

import argparse
import time

from beam_jobs.arguments.parsed import parse
from beam_jobs.arguments.table import ABOUT, GROUPS, OPTIONS
from beam_jobs.cli.job_flags import add_flag, add_sources, job_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_sources(parser, "SOURCE", OPTIONS["inputs"].help)
    groups = {title: parser.add_argument_group(title, ABOUT.get(title)) for title in GROUPS}
    for title, options in GROUPS.items():
        for option in options:
            if "ingest" in option.takers:
                add_flag(groups[title], option)
    about = "show what the job would write, and write nothing"
    groups["running"].add_argument("--dry-run", action="store_true", help=about)


def run(args: argparse.Namespace) -> int:
    started = time.monotonic()
    arguments = parse(**job_arguments(args))
    if args.dry_run:
        from beam_jobs.cli.dry_run import dry_run

        return dry_run(arguments)

    from beam_jobs.cli.summary import print_summary
    from beam_jobs.jobs.display import Progress
    from beam_jobs.jobs.files import prepare_ingest
    from beam_jobs.jobs.launch import launch

    with Progress() as report:
        outcome = launch(prepare_ingest, arguments, report, may_submit=True)
    print_summary(outcome, args.output, time.monotonic() - started)
    return 0
