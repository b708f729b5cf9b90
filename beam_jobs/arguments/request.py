"""A whole ingest job from its arguments and from what its output folder holds."""

import uuid
from dataclasses import replace

from beam_jobs import storage
from beam_jobs.arguments import inputs, settings
from beam_jobs.arguments.values import Arguments
from beam_jobs.errors import UsageError
from beam_jobs.folder import output
from beam_jobs.objects.options import Transform
from beam_jobs.scan.options import IngestRequest
from beam_jobs.schema.lattice import NULL
from beam_jobs.schema.options import Pin
from beam_jobs.schema.schema_file import SCHEMA_NAME, parse_schema
from tfreader.format.checksums import read_checked
from tfreader.format.manifest import Manifest
from tfreader.format.schema import Feature
from tfreader.format.statistics import read_statistics
from tfreader.format.text import printable


def _holds_no_item(feature: Feature, old: Manifest, folder: str) -> bool:
    """Whether all of a feature's lists are empty, so that its shards fit any type of item."""
    if feature.type.scalar != "null" or not feature.type.depth:
        return False
    splits = read_statistics(storage.files(folder), old).values()
    return not any(figures[feature.name].null_items for figures in splits)


def existing_pins(old: Manifest, folder: str) -> tuple[Pin, ...]:
    """Only type `null` is left open: shards already hold the lists of a `list<null>`."""
    rules = {}
    if name := old.files.get(SCHEMA_NAME):
        content = read_checked(storage.files(folder), old, name)
        rules = {pin.name: pin for pin in parse_schema(content, storage.join(folder, name))}
    return tuple(
        replace(
            rules.get(feature.name, Pin(feature.name, None)),
            type=None if feature.type == NULL else feature.type,
            fillable=_holds_no_item(feature, old, folder),
        )
        for feature in old.schema
    )


def make_request(arguments: Arguments) -> tuple[IngestRequest, Manifest | None]:
    """Also gives the dataset that the job will append to, if it will."""
    # A wrong call is reported before anything that is wrong with the folder.
    where = settings.destination(arguments)
    how, what = settings.settings(arguments), inputs.inputs(arguments)
    patterns = (*what.patterns, *(pattern for _, pattern in what.split_from))
    if storage.resolved(where.output) in map(storage.resolved, patterns):
        raise UsageError(
            f"{printable(where.output)}: this is both a source and the output.\n"
            "Give the dataset a folder of its own, which may be inside this one."
        )
    where, old = output.inspect(where)
    if old:
        arguments = settings.inherited(arguments, old)
        how, what = settings.settings(arguments), inputs.inputs(arguments)
    columns = replace(what.columns, key=how.splits.column)
    if columns.pins and not columns.columns:  # what a schema file left out stays out of appends
        chosen = [pin.name for pin in columns.pins]
        how = replace(how, recorded={**how.recorded, "columns": chosen})
        columns = replace(columns, columns=tuple(chosen)) if old else columns
    if "transform" in arguments:
        what = replace(what, columns=columns, nonce=uuid.uuid4().hex)
        how = replace(how, recorded={**how.recorded, "transform": True})
        return IngestRequest(what, how, where), old
    if old and old.options.get("transform"):
        raise UsageError(
            f"{printable(where.output)}: its rows went through a transform, and these would not.\n"
            "Append with beam_jobs.ingest(…, transform=…)."
        )
    if old:
        pins = inputs.appended_pins(existing_pins(old, where.output), columns.pins)
        columns = replace(columns, pins=pins, appending=True)
    return IngestRequest(replace(what, columns=columns), how, where), old


def make_transform(arguments: Arguments, folder: str, old: Manifest | None) -> Transform | None:
    """The dataset's types are those of what the function returns, and not of what it is given."""
    if "transform" not in arguments:
        return None
    return Transform(arguments["transform"], existing_pins(old, folder) if old else ())
