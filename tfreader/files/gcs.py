"""A process's connection to Cloud Storage: credentials, retries, and what failures mean."""

import contextlib
import functools
import os
import re
import threading
import time
import types
from collections.abc import Callable, Iterator
from typing import Any, TypeVar
from urllib.parse import urlsplit

import google.auth
import requests
from google.api_core import exceptions
from google.api_core.retry import Retry
from google.auth.credentials import AnonymousCredentials
from google.auth.exceptions import DefaultCredentialsError, GoogleAuthError
from google.auth.transport.requests import AuthorizedSession
from google.cloud.storage import Client

from tfreader.files.gcs_faults import is_damage, is_transient, reason, remedy
from tfreader.format.errors import StorageError
from tfreader.format.text import printable, quoted

T = TypeVar("T")

TIMEOUT = (10, 60)  # seconds to connect, and of silence
SLICE = 1 << 16  # bytes of a request that must leave within the time allowed for silence
FIRST_DELAY, LONGEST_DELAY = 0.25, 32.0
# A service that has answered is worth waiting for. One that never has is probably out of reach.
PATIENCE, PATIENCE_AT_FIRST = 300.0, 10.0

_SCOPE = "https://www.googleapis.com/auth/devstorage.read_write"
LOG_IN = "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS."
_BUCKET = re.compile(r"[a-z0-9]([a-z0-9._-]*[a-z0-9])?")
_CONNECTING = threading.Lock()


class _Inflated(Exception):
    """The service is about to send a whole object, decompressed, whatever range was asked for."""


class _Adapter(requests.adapters.HTTPAdapter):
    """Lets an upload take any time while it makes progress.

    urllib3 sends a body in one call, and allows that call only the time for connecting.
    """

    def send(self, request: Any, *arguments: Any, **options: Any) -> requests.Response:
        if isinstance(request.body, bytes) and len(request.body) > SLICE:
            body, request = memoryview(request.body), request.copy()
            request.body = [body[start : start + SLICE] for start in range(0, len(body), SLICE)]
            options["timeout"] = TIMEOUT[1]
        return super().send(request, *arguments, **options)


class _Session(AuthorizedSession):
    """Looks for proxies in the environment once a second. Each look costs a third of a request."""

    _found: tuple[object, Any] = (None, None)

    def merge_environment_settings(self, url: Any, *given: Any) -> Any:
        key = urlsplit(url)[:2], repr(given), int(time.monotonic())
        known, settings = self._found
        if known != key:
            settings = super().merge_environment_settings(url, *given)
            self._found = key, settings
        return settings


def split(path: str) -> tuple[str, str]:
    """The bucket and the object name of a gs:// path."""
    bucket, _, name = path.removeprefix("gs://").partition("/")
    if not _BUCKET.fullmatch(bucket):
        raise StorageError(
            "wrong call",
            f"{printable(path)}: {quoted(bucket)} is not a bucket's name.",
            "Write gs://BUCKET/PATH, with the bucket in lower case and free of wildcards.",
        )
    return bucket, name


def _credentials(emulator: str | None) -> Any:
    if emulator:
        return AnonymousCredentials()
    try:
        return google.auth.default(scopes=[_SCOPE])[0]
    except DefaultCredentialsError as error:
        if os.environ.get("GOOGLE_APPLICATION_CREDENTIALS"):
            raise StorageError(
                "failure",
                f"GOOGLE_APPLICATION_CREDENTIALS names no usable credentials: {error.args[0]}",
                "Point it at a credentials file, or unset it.",
            ) from None
        return AnonymousCredentials()  # enough for a public bucket


class Connection:
    """A client that all threads share."""

    def __init__(self, emulator: str | None) -> None:
        credentials = _credentials(emulator)
        anonymous = isinstance(credentials, AnonymousCredentials)
        self._anonymous = anonymous and not emulator
        self._answered = False
        self._buckets: set[str] = set()
        session = _Session(credentials, refresh_status_codes=() if anonymous else (401,))
        session.hooks["response"].append(self._inspect)
        for scheme in ("https://", "http://"):  # the default pool keeps 10 connections
            session.mount(scheme, _Adapter(pool_maxsize=256))
        self.client = Client(project=None, credentials=credentials, _http=session)
        # Only tracing uses it, and it asks about the bucket again after every missing object.
        self.client._bucket_metadata_cache = None
        self.options = {"timeout": TIMEOUT, "retry": self.retry}  # for any call of the client

    def _inspect(self, response: requests.Response, **_: Any) -> None:
        self._answered = True
        stored = response.headers.get("x-goog-stored-content-encoding")
        sent = response.headers.get("content-encoding")
        if stored == "gzip" and sent != "gzip" and "alt=media" in response.url:
            response.close()
            raise _Inflated

    def blob(self, path: str) -> Any:
        bucket, name = split(path)
        return self.client.bucket(bucket).blob(name)

    def retry(self, request: Callable[[], T], resend_damaged: bool = False) -> Callable[[], T]:
        """The client's retry policy, with more patience once the service has answered."""

        def is_passing(error: Exception) -> bool:
            return is_transient(error) or (resend_damaged and is_damage(error))

        def attempt(patience: float) -> T:
            return Retry(is_passing, FIRST_DELAY, LONGEST_DELAY, timeout=patience)(request)()

        def retried() -> T:
            if not self._answered:
                try:
                    return attempt(PATIENCE_AT_FIRST)
                except exceptions.RetryError:
                    if not self._answered:
                        raise
            return attempt(PATIENCE)

        return retried

    @contextlib.contextmanager
    def explained(self, path: str, verb: str) -> Iterator[None]:
        """Turn the client's exceptions into FileNotFoundError, or a StorageError with the cause."""
        where = printable(path)
        try:
            yield
        except exceptions.NotFound:
            self._require_bucket(path)
            raise FileNotFoundError(2, "No such object", path) from None
        except (exceptions.Unauthorized, exceptions.Forbidden, GoogleAuthError) as error:
            _connect.cache_clear()  # to look for credentials again: a notebook outlives a log-in
            problem, advice = self._refusal(error, verb)
            raise StorageError("refusal", f"{where}: {problem}.", advice) from None
        except exceptions.RetryError as error:
            state = "kept failing" if self._answered else "cannot be reached"
            problem = f"{where}: Cloud Storage {state} ({reason(error.cause)})."
            raise StorageError("outage", problem, remedy(error.cause)) from None
        except exceptions.GoogleAPICallError as error:
            problem = f"{where}: cannot {verb} it ({reason(error)})."
            raise StorageError("failure", problem, "") from None
        except _Inflated:
            raise StorageError(
                "failure",
                f"{where}: its Content-Encoding and Content-Type both say that it is compressed, "
                "so Cloud Storage will not serve parts of it.",
                "Run `gcloud storage objects update --clear-content-encoding` on it.",
            ) from None

    def _refusal(self, error: Exception, verb: str) -> tuple[str, str]:
        """The problem and its remedy."""
        if isinstance(error, GoogleAuthError):
            cause = printable(str(error.args[0]))
            return f"the Google credentials have expired or were rejected ({cause})", LOG_IN
        if self._anonymous:
            return f"no Google credentials were found, and the public may not {verb} it", LOG_IN
        if isinstance(error, exceptions.Unauthorized):
            return f"the Google credentials were rejected ({reason(error)})", LOG_IN
        role = "objectViewer" if verb in ("read", "list") else "objectUser"
        advice = f"Grant the account roles/storage.{role} on the bucket."
        return f"permission to {verb} it was denied ({reason(error)})", advice

    def _require_bucket(self, path: str) -> None:
        """A missing object and a missing bucket are both 404."""
        bucket, _ = split(path)
        if bucket in self._buckets:
            return
        try:
            # A listing, because the roles for objects do not include storage.buckets.get.
            list(self.client.list_blobs(bucket, max_results=1, **self.options))
        except exceptions.NotFound:
            raise StorageError(
                "failure",
                f"{printable(path)}: the bucket {bucket} does not exist.",
                "Check its name, or make it in the region where jobs and training run: "
                f"`gcloud storage buckets create gs://{bucket} --location=REGION`.",
            ) from None
        except exceptions.GoogleAPIError:
            pass  # the first 404 stands
        self._buckets.add(bucket)


@functools.cache
def _connect(process: int, emulator: str | None) -> Connection:
    return Connection(emulator)


def connection() -> Connection:
    """This process's connection. A forked child must not share its parent's sockets."""
    with _CONNECTING:
        return _connect(os.getpid(), os.environ.get("STORAGE_EMULATOR_HOST"))


def download(path: str, start: int, length: int | None, generation: int | None = None) -> bytes:
    """Only a whole object, from 0 with no length, can be checked against its CRC."""
    if length == 0:
        return b""
    link = connection()

    def request() -> bytes:
        parts: list[bytes] = []
        # A new Blob each time: a used one remembers the generation that it saw.
        link.blob(path).download_to_file(
            types.SimpleNamespace(write=parts.append),  # a file in memory would copy them
            start=None if (start, length) == (0, None) else start,
            end=None if length is None else start + length - 1,
            raw_download=True,  # as stored, so that sizes and offsets hold
            single_shot_download=True,
            if_generation_match=generation,
            checksum="crc32c",
            timeout=TIMEOUT,
            retry=None,
        )
        return b"".join(parts)

    with link.explained(path, "read"):
        try:
            return link.retry(request, resend_damaged=True)()
        except exceptions.RequestRangeNotSatisfiable:
            return b""
        except exceptions.PreconditionFailed:
            raise FileNotFoundError(2, "No such generation", path) from None
