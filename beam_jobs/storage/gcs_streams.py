"""Streams over Cloud Storage objects.

The client library has its own. Its reader fetches 40 MiB for any read. Its writer publishes a
partial object when it is collected, and fails if the service keeps only part of a chunk.
"""

import base64
import contextlib
import io
import posixpath
from collections.abc import Callable
from typing import Any

import google_crc32c
import requests
from google.api_core import exceptions

from beam_jobs.errors import RUN_AGAIN, Unavailable
from beam_jobs.storage.gcs_client import TIMEOUT, Connection, is_damaged_upload
from tfreader.format.text import printable

FIRST_READ_AHEAD, LONGEST_READ_AHEAD = 1 << 16, 1 << 23
QUANTUM = 1 << 18  # every chunk of an upload but the last is a multiple of this
CHUNK = 1 << 24
ONE_REQUEST = 1 << 23

_INCOMPLETE = 308
_CONTENT_TYPES = {".html": "text/html; charset=utf-8", ".json": "application/json"}


class Download(io.BufferedIOBase):
    """A seekable stream over `fetch(start, length)`. Read-ahead grows only as reads follow on."""

    def __init__(self, fetch: Callable[[int, int], bytes], size: int) -> None:
        self._fetch, self._size = fetch, size
        self._position = 0
        self._held, self._held_end = b"", 0
        self._ahead = FIRST_READ_AHEAD

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError(f"cannot seek to {position}")
        self._position = position
        return position

    def read(self, size: int | None = -1) -> bytes:
        left = max(self._size - self._position, 0)
        size = left if size is None or size < 0 else min(size, left)
        data = self._take(size)
        if missing := size - len(data):
            data += self._load(missing)
        return data

    def read1(self, size: int = -1) -> bytes:
        return self.read(size if size >= 0 else self._ahead)

    def _take(self, size: int) -> bytes:
        start = self._position - (self._held_end - len(self._held))
        data = self._held[start : start + size] if start >= 0 else b""
        self._position += len(data)
        return data

    def _load(self, size: int) -> bytes:
        follows_on = self._held_end > 0 and self._position == self._held_end
        self._ahead = min(2 * self._ahead, LONGEST_READ_AHEAD) if follows_on else FIRST_READ_AHEAD
        data = self._fetch(self._position, min(max(size, self._ahead), self._size - self._position))
        self._held_end = self._position + len(data)
        self._held = data if size <= LONGEST_READ_AHEAD else b""
        self._position += size
        return data[:size]


def put(link: Connection, blob: Any, content: bytes, **conditions: int) -> None:
    """Upload an object that is in memory. The service checks its CRC before it publishes it."""
    options = {"checksum": "crc32c", "timeout": TIMEOUT, "retry": None, **conditions}
    link.retried(lambda: blob.upload_from_string(content, _content_type(blob.name), **options))


def _content_type(name: str) -> str:
    return _CONTENT_TYPES.get(posixpath.splitext(name)[1], "application/octet-stream")


class Upload(io.BufferedIOBase):
    """Sends an object a chunk at a time. Only `publish` makes it appear; closing does not."""

    def __init__(self, link: Connection, path: str) -> None:
        self._link, self._path = link, path
        self._session: str | None = None
        self._pending = bytearray()
        self._kept = 0  # bytes that the service has confirmed; `_pending` follows them
        self._summed = 0
        self._crc = google_crc32c.Checksum()
        self._in_doubt = False

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._kept + len(self._pending)

    def write(self, data: Any) -> int:
        view = memoryview(data)
        if not view.nbytes:
            return 0
        view = view.cast("B")
        for start in range(0, len(view), CHUNK):
            self._pending += view[start : start + CHUNK]
            while len(self._pending) > CHUNK:  # the last request must have bytes to carry
                with self._link.explained(self._path, "write"):
                    self._link.retried(lambda: self._send(last=False))
        return len(view)

    def publish(self) -> None:
        with self._link.explained(self._path, "write"):
            if self._session is None and len(self._pending) <= ONE_REQUEST:
                put(self._link, self._link.blob(self._path), bytes(self._pending))
                return
            while (published := self._link.retried(lambda: self._send(last=True))) is None:
                pass
            if published["crc32c"] != self._digest():
                self._withdraw(int(published["generation"]))

    def abandon(self) -> None:
        """Free what was sent. The service drops it after a week in any case."""
        if self._session is not None:
            with contextlib.suppress(Exception):
                self._link.session.delete(self._session, timeout=2)

    def _digest(self) -> str:
        return base64.b64encode(self._crc.digest()).decode()

    def _send(self, last: bool) -> dict[str, Any] | None:
        """Make some progress. Returns the object's metadata once it exists."""
        if self._session is None:
            self._session = self._link.blob(self._path).create_resumable_upload_session(
                _content_type(self._path), timeout=TIMEOUT, checksum=None, retry=None
            )
        if self._in_doubt:  # the service may have kept any part of the request that failed
            published = self._request(b"", {"Content-Range": "bytes */*"}, last)
            if published or (not last and len(self._pending) <= CHUNK):
                return published
        with memoryview(self._pending) as view:
            chunk = bytes(view if last else view[:CHUNK])
        start, end = self._kept, self._kept + len(chunk)
        if end > self._summed:
            self._crc.update(chunk[self._summed - start :])
            self._summed = end
        headers = {"Content-Range": f"bytes {start}-{end - 1}/{end if last else '*'}"}
        if last:
            headers["X-Goog-Hash"] = f"crc32c={self._digest()}"
        published = self._request(chunk, headers, last)
        if not published and self._kept == start:
            raise ConnectionError("the service kept nothing of a chunk")
        return published

    def _request(self, body: bytes, headers: dict[str, str], last: bool) -> dict[str, Any] | None:
        self._in_doubt = True
        response = self._link.session.put(self._session, body, headers=headers, timeout=TIMEOUT)
        if response.status_code == _INCOMPLETE:
            self._confirm(response)
            return None
        if response.status_code in (404, 410):
            return self._outcome_of_lost_session(last)
        if not response.ok:
            error = exceptions.from_http_response(response)
            # The damage may be in any chunk, and the earlier ones are no longer here to resend.
            raise self._damaged() if is_damaged_upload(error) else error
        return response.json()

    def _confirm(self, response: requests.Response) -> None:
        kept = int(response.headers.get("Range", "0--1").split("-", 1)[1]) + 1
        # The service skips bytes that it has, so resending from a boundary is safe.
        kept = max(self._kept, min(kept, self.tell() - 1) // QUANTUM * QUANTUM)
        del self._pending[: kept - self._kept]
        self._kept, self._in_doubt = kept, False

    def _outcome_of_lost_session(self, last: bool) -> dict[str, Any]:
        blob = self._link.blob(self._path)
        found = last and blob.bucket.get_blob(blob.name, timeout=TIMEOUT, retry=None)
        if found and (found.size, found.crc32c) == (self.tell(), self._digest()):
            return {"crc32c": found.crc32c, "generation": found.generation}
        raise Unavailable(
            f"{printable(self._path)}: Cloud Storage dropped the upload.\n{RUN_AGAIN}"
        )

    def _withdraw(self, generation: int) -> None:
        blob = self._link.blob(self._path)
        with contextlib.suppress(exceptions.NotFound, exceptions.PreconditionFailed):
            self._link.retried(
                lambda: blob.delete(if_generation_match=generation, timeout=TIMEOUT, retry=None)
            )
        raise self._damaged()

    def _damaged(self) -> Unavailable:
        return Unavailable(
            f"{printable(self._path)}: the checksum of the upload does not match.\n{RUN_AGAIN}"
        )
