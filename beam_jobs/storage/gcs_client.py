"""The connection that jobs share with the reader, with its failures as a job's errors."""

import contextlib
from collections.abc import Iterator

from beam_jobs.errors import from_storage
from tfreader.files import gcs
from tfreader.format.errors import StorageError


@contextlib.contextmanager
def job_errors() -> Iterator[None]:
    try:
        yield
    except StorageError as error:
        raise from_storage(error) from None


split = job_errors()(gcs.split)
download = job_errors()(gcs.download)


@contextlib.contextmanager
def connected(path: str, verb: str) -> Iterator[gcs.Connection]:
    with job_errors():
        link = gcs.connection()
        with link.explained(path, verb):
            yield link
