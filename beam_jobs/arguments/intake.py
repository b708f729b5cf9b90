"""A job whose rows are Python objects, from its arguments and from what its output folder holds."""

import uuid
from dataclasses import replace

from beam_jobs.arguments.parsed import Arguments
from beam_jobs.arguments.request import existing_pins, inspected
from beam_jobs.folder.job import Job
from beam_jobs.folder.names import SOURCES_NAME
from beam_jobs.objects.options import Intake
from tfreader.format.manifest import Manifest


def make_intake(arguments: Arguments, shuffle: bool = True) -> tuple[Intake, Manifest | None]:
    """Also gives the dataset that the job will append to. `shuffle` is the default."""
    arguments, old = inspected(arguments)
    where = arguments.destination
    how = replace(arguments.settings, shuffle=arguments.values.get("shuffle", shuffle))
    columns = replace(arguments.inputs.columns, key=how.splits.column)
    # Nothing tells whether two runs see the same rows, so they share no file.
    job = replace(Job.of(how, where, uuid.uuid4().hex), repeatable=False)
    if old is None:
        return Intake(job, columns, how.splits.names), None
    columns = replace(columns, pins=existing_pins(old, where.output), appending=True)
    kept = {role: name for role, name in old.files.items() if role == SOURCES_NAME}
    return Intake(job, columns, how.splits.names, old.leaves, kept), old
