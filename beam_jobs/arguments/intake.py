"""A job whose rows are Python objects, from its arguments and from what its output folder holds."""

import uuid
from dataclasses import replace

from beam_jobs.arguments import inputs, settings
from beam_jobs.arguments.request import existing_pins
from beam_jobs.arguments.values import Arguments
from beam_jobs.folder import output
from beam_jobs.folder.job import Job
from beam_jobs.folder.names import SOURCES_NAME
from beam_jobs.objects.options import Intake
from tfreader.format.manifest import Manifest

REUSE_KEY, REUSE_OPTIONS = "reuse_key", "reuse_options"  # among a manifest's options


def make_intake(arguments: Arguments, shuffle: bool = True) -> tuple[Intake, Manifest | None]:
    """Also gives the dataset that the job will append to. `shuffle` is the default."""
    where = settings.destination(arguments)
    settings.settings(arguments), inputs.column_options(arguments)  # a wrong call is reported first
    where, old = output.inspect(where)
    arguments = settings.inherited(arguments, old) if old else {"shuffle": shuffle, **arguments}
    how = settings.settings(arguments)
    if REUSE_KEY in arguments:
        reuse = {name: arguments.get(name) for name in (REUSE_KEY, REUSE_OPTIONS)}
        how = replace(how, recorded={**how.recorded, **reuse})
    columns = replace(inputs.column_options(arguments), key=how.splits.column)
    # Nothing tells whether two runs see the same rows, so they share no file.
    job = replace(Job.of(how, where, uuid.uuid4().hex), repeatable=False)
    if old is None:
        return Intake(job, columns, how.splits.names), None
    columns = replace(columns, pins=existing_pins(old, where.output), appending=True)
    kept = {role: name for role, name in old.files.items() if role == SOURCES_NAME}
    return Intake(job, columns, how.splits.names, old.leaves, kept), old
