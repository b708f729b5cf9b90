"""The client's streams over Cloud Storage objects, held to the promises of a `Store`."""

import contextlib
import posixpath
from typing import Any

from google.api_core import exceptions
from google.cloud.storage.exceptions import DataCorruption, InvalidResponse
from google.cloud.storage.fileio import BlobWriter

from beam_jobs.errors import RUN_AGAIN, Unavailable
from beam_jobs.storage.gcs_client import connected, download
from beam_jobs.storage.store import FileInfo, changed
from beam_jobs.storage.unsent import Unsent
from tfreader.files.gcs import TIMEOUT, Connection
from tfreader.files.gcs_faults import is_damage
from tfreader.format.text import printable

FIRST_READ_AHEAD, LONGEST_READ_AHEAD = 1 << 16, 1 << 23
HEAD = 1 << 18  # a probe reads a file's start several times, and seldom more than this
CHUNK = 1 << 24
ONE_REQUEST = 1 << 23

_CONTENT_TYPES = {".html": "text/html; charset=utf-8", ".json": "application/json"}
_DAMAGED, _DROPPED = "the checksum of the upload does not match", "Cloud Storage dropped the upload"


def pinned_range(file: FileInfo, wanted: range) -> bytes:
    """Of the generation that was listed."""
    length = None if len(wanted) == file.size else len(wanted)  # only a whole object has a CRC
    with contextlib.suppress(FileNotFoundError):
        data = download(file.path, wanted.start, length, int(file.version))
        if len(data) == len(wanted):
            return data
    raise changed(file.path)


class PinnedBlob:
    """One generation of an object, in place of the Blob that a BlobReader fetches from.

    With a plain Blob it checks no CRC, and reads as far ahead for a header as for a long scan.
    """

    def __init__(self, file: FileInfo) -> None:
        self._file, self.size = file, file.size
        self._ahead, self._fetched_to = FIRST_READ_AHEAD, -1
        self._head = b""

    def download_as_bytes(self, start: int, end: int | None, **_: Any) -> bytes:
        if not 0 <= start < self.size:
            return b""
        end = min(end or self.size, self.size)
        if start == 0 and end <= HEAD and not self._head:
            self._head = pinned_range(self._file, range(min(HEAD, self.size)))
        if end <= len(self._head):
            self._fetched_to = len(self._head)
            return self._head[start:]
        follows_on = start == self._fetched_to
        self._ahead = min(2 * self._ahead, LONGEST_READ_AHEAD) if follows_on else FIRST_READ_AHEAD
        self._fetched_to = min(max(end, start + self._ahead), self.size)
        return pinned_range(self._file, range(start, self._fetched_to))


def put(link: Connection, blob: Any, content: bytes, **conditions: int) -> None:
    """Upload an object that is in memory. The service checks its CRC before it publishes it."""
    options = {"checksum": "crc32c", "timeout": TIMEOUT, "retry": None, **conditions}
    kind = _content_type(blob.name)
    link.retry(lambda: blob.upload_from_string(content, kind, **options), resend_damaged=True)()


def _content_type(name: str) -> str:
    return _CONTENT_TYPES.get(posixpath.splitext(name)[1], "application/octet-stream")


class Upload(BlobWriter):
    """Sends an object a chunk at a time. Only `publish` makes it appear."""

    def __init__(self, path: str) -> None:
        self._path = path
        with connected(path, "write") as link:
            options = {"content_type": _content_type(path), "checksum": "crc32c", **link.options}
            super().__init__(link.blob(path), CHUNK, ignore_flush=True, **options)
        self._buffer = Unsent()

    def close(self) -> None:
        """Python closes a stream that it collects, and the client would then publish a part."""

    def publish(self) -> None:
        if self.tell() <= ONE_REQUEST:
            with connected(self._path, "write") as link:
                put(link, self._blob, self._buffer.read())
            return
        super().close()
        if not self._upload_and_transport[0].finished:  # the service kept part of the last chunk
            raise self._failed(_DROPPED)

    def abandon(self) -> None:
        """Free what was sent. The service drops it after a week, so this is not worth a wait."""
        if self._upload_and_transport:
            upload, transport = self._upload_and_transport
            with contextlib.suppress(Exception):
                transport.delete(upload.resumable_url, timeout=2)

    def _upload_chunks_from_buffer(self, num_chunks: int) -> None:
        with connected(self._path, "write") as link:
            try:
                super()._upload_chunks_from_buffer(num_chunks)
            except DataCorruption as error:  # the service has published it all the same
                generation = int(error.response.json()["generation"])
                with contextlib.suppress(exceptions.NotFound, exceptions.PreconditionFailed):
                    self._blob.delete(if_generation_match=generation, **link.options)
                raise self._failed(_DAMAGED) from None
            except InvalidResponse as error:
                cause = exceptions.from_http_response(error.response)
                if is_damage(cause):
                    raise self._failed(_DAMAGED) from None
                if self._upload_and_transport and cause.code in (308, 404, 410):
                    raise self._failed(_DROPPED) from None
                raise cause from None
            except ValueError:  # the service kept only part of the chunk before
                raise self._failed(_DROPPED) from None

    def _failed(self, problem: str) -> Unavailable:
        return Unavailable(f"{printable(self._path)}: {problem}.", rerun=RUN_AGAIN)
