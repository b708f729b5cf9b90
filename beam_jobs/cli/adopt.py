"""`tfshards adopt`: index TFRecord files where they are, and sum up what they hold."""

import argparse
import time

from beam_jobs.cli import ingest_flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s PATTERN... -o DIR [options]"
    parser.epilog = "Files in a folder Split-NAME are in that split, and others in train."
    add = parser.add_argument
    add("inputs", metavar="PATTERN", nargs="*", help="TFRecord files, folders or globs")
    add("-o", "--output", metavar="DIR", required=True, help="for the manifest; may hold the files")
    add("--overwrite", action="store_true", help="replace a dataset that is there")
    add("--split-from", metavar="NAME=GLOB", action="append", help="put these files in this split")
    add("--exclude", metavar="A,B,…", action="append", help="leave these features out")
    ingest_flags.add_vocabulary_flags(add)
    ingest_flags.add_running_flags(parser)


def run(args: argparse.Namespace) -> int:
    from beam_jobs.cli.summary import print_summary
    from beam_jobs.jobs.adopt import run_adopt
    from beam_jobs.jobs.display import Progress

    started = time.monotonic()
    with Progress(last_phase="Indexing") as report:
        outcome = run_adopt(ingest_flags.job_arguments(args), args.beam_flags, report)
    print_summary(outcome, args.output, time.monotonic() - started)
    return 0
