"""`beam_jobs.save` in a plain loop, which takes milliseconds."""

from typing import NamedTuple

from beam_jobs.arguments.parsed import parse
from beam_jobs.arguments.request import make_intake
from beam_jobs.objects.batches import Chooser
from beam_jobs.objects.sightings import add_sightings, conclude
from beam_jobs.objects.source import source_batches
from beam_jobs.objects.stage import stage
from beam_jobs.progress import unwatched
from tests.harness import head, manifest_of, write_without_beam


class Saved(NamedTuple):
    rows: list
    warnings: list
    staged: list


def save_without_beam(source, path, shard_func=None, **options):
    intake, _ = make_intake(parse(output=path, **options), shuffle=False)
    chooser = shard_func and Chooser.of(shard_func, options["shards"])
    sighted = list(stage(source_batches(source, "the source", chooser), intake, 0, unwatched))
    staged = [each.staged for each in sighted]
    write_without_beam(staged, conclude(add_sightings(each.seen for each in sighted), intake))
    manifest = manifest_of(path)
    return Saved([s["rows"] for s in manifest["splits"].values()], manifest["warnings"], staged)


def types_of(folder):
    return {feature["name"]: feature["type"] for feature in manifest_of(folder)["schema"]}


def values(folder, name="x"):
    return [row[name] for row in head(folder)]
