"""Records of finished work, which later steps read and a rerun reuses."""

import dataclasses
import functools
import io
import pickle
import sys
from typing import Any

from beam_jobs import storage
from beam_jobs.errors import JobError
from beam_jobs.folder.job import Job
from tfreader.kernels.crc import crc32c

_HEADER_BYTES = 12  # a checksum of all the rest, and the size of the pickle


class _Unpickler(pickle.Unpickler):
    """Builds our own dataclasses only: who can write to a bucket must not get to run code."""

    def find_class(self, module: str, name: str) -> Any:
        found = getattr(sys.modules.get(module), name, None)
        ours = module.startswith(("beam_jobs.", "tfreader.format."))
        if not (ours and dataclasses.is_dataclass(found)):
            raise pickle.UnpicklingError(f"{module}.{name} has no place in a receipt")
        return found


def lost(path: str) -> JobError:
    remedy = (
        "Run the job again, and make sure that nothing else deletes files from its --staging-dir."
    )
    return JobError.at(path, "this temporary file is missing or damaged", remedy)


def pack(value: object) -> bytes:
    return pickle.dumps(value, 5)


def unpack(content: bytes) -> Any:
    return _Unpickler(io.BytesIO(content)).load()


def save(job: Job, receipt_id: int, value: object) -> None:
    """The value may hold one `PickleBuffer`. It follows the pickle, and comes back as a view."""
    large: list[Any] = []
    content = pickle.dumps(value, 5, buffer_callback=large.append)
    assert len(large) <= 1
    content += bytes(-(_HEADER_BYTES + len(content)) % 8)  # so that its arrays are aligned
    parts = [len(content).to_bytes(8, "little"), content, *large]
    checksum = functools.reduce(lambda so_far, part: crc32c(part, so_far), parts, 0)
    path = job.staged_path(receipt_id, "receipt")
    with storage.store(path).create(path, durable=False) as stream:
        for part in (checksum.to_bytes(4, "little"), *parts):
            stream.write(part)


def exists(job: Job, receipt_id: int) -> bool:
    path = job.staged_path(receipt_id, "receipt")
    return storage.store(path).stat(path) is not None


def find(job: Job, receipt_id: int) -> Any:
    """None where there is no sound receipt."""
    try:
        content = memoryview(storage.read(job.staged_path(receipt_id, "receipt")))
    except FileNotFoundError:
        return None
    checksum, rest = content[:4], content[_HEADER_BYTES:]
    size = int.from_bytes(content[4:_HEADER_BYTES], "little")
    if not rest or crc32c(content[4:]).to_bytes(4, "little") != checksum:
        return None
    try:
        return _Unpickler(io.BytesIO(rest[:size]), buffers=[rest[size:]]).load()
    except pickle.UnpicklingError:
        return None


def load(job: Job, receipt_id: int) -> Any:
    value = find(job, receipt_id)
    if value is None:
        raise lost(job.staged_path(receipt_id, "receipt"))
    return value


def has_size(path: str, size: int) -> bool:
    file = storage.store(path).stat(path)
    return file is not None and file.size == size
