"""A job's marker: a file that exists from its start until the end of its clean-up.

Just before it commits, a job notes there whose files it makes obsolete. Clean-up, however often it
is repeated, deletes those and no others, and spares any of those jobs that has been started again.
"""

import json
import uuid
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace

from beam_jobs import storage
from beam_jobs.folder.names import marker_root


@dataclass(frozen=True)
class Marker:
    attempt: str = ""  # "" where there is no marker
    obsolete: Mapping[str, str] = field(default_factory=dict)  # attempts, by fingerprint


def path(output: str, fingerprint: str) -> str:
    return storage.join(marker_root(output), fingerprint, "started")


def read(output: str, fingerprint: str) -> Marker:
    try:
        return Marker(**json.loads(storage.read(path(output, fingerprint))))
    except (FileNotFoundError, NotADirectoryError, ValueError, TypeError):
        return Marker()


def write(output: str, fingerprint: str, marker: Marker) -> None:
    storage.write(path(output, fingerprint), json.dumps(asdict(marker)).encode())


def start(output: str, fingerprint: str) -> None:
    write(output, fingerprint, replace(read(output, fingerprint), attempt=uuid.uuid4().hex))
