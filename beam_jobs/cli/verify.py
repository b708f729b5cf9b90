"""`tfshards verify`: every file against the manifest."""

import argparse
import sys

from beam_jobs.cli.tables import print_lines
from tfreader.format.manifest import read_manifest
from tfreader.format.text import byte_size, counted, printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="DIR", help="the dataset's folder")


def run(args: argparse.Namespace) -> int:
    from beam_jobs import storage
    from beam_jobs.inspection.verify import notes, problems

    manifest, found = read_manifest(storage.files(args.dataset)), 0
    for note in notes(args.dataset, manifest):
        print(f"Note: {note}", file=sys.stderr)
    for problem in problems(args.dataset, manifest):
        print_lines([problem])
        found += 1
    if found:
        remedy = "Restore those files from a copy, or write the dataset again with --overwrite."
        print(f"Found {counted(found, 'problem')}.\n{remedy}", file=sys.stderr)
        return 1
    splits = manifest.splits.values()
    shards, size = sum(len(split.shards) for split in splits), sum(split.bytes for split in splits)
    sound = f"{counted(manifest.rows, 'row')} in {counted(shards, 'shard')}, {byte_size(size)}"
    print_lines([f"{printable(args.dataset)} is sound: {sound}."])
    return 0
