"""A process's connection to Cloud Storage: credentials, retries, and what failures mean."""

import contextlib
import functools
import http.client
import os
import re
import ssl
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import google.auth
import requests
import urllib3
from google.api_core import exceptions
from google.api_core.retry import Retry
from google.auth import exceptions as auth_exceptions
from google.auth.credentials import AnonymousCredentials
from google.auth.transport.requests import AuthorizedSession
from google.cloud.storage import Client
from google.cloud.storage.exceptions import DataCorruption

from beam_jobs.errors import RUN_AGAIN, JobError, Unavailable, UsageError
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
_BROKEN_TRANSFERS = (
    ConnectionError,
    DataCorruption,
    http.client.HTTPException,
    requests.ConnectionError,
    requests.Timeout,
    requests.exceptions.ChunkedEncodingError,
    urllib3.exceptions.HTTPError,
)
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


def split(path: str) -> tuple[str, str]:
    """The bucket and the object name of a gs:// path."""
    bucket, _, name = path.removeprefix("gs://").partition("/")
    if not _BUCKET.fullmatch(bucket):
        raise UsageError(
            f"{printable(path)}: {quoted(bucket)} is not a bucket's name.\n"
            "Write gs://BUCKET/PATH, with the bucket in lower case and free of wildcards."
        )
    return bucket, name


def _credentials(emulator: str | None) -> Any:
    if emulator:
        return AnonymousCredentials()
    try:
        return google.auth.default(scopes=[_SCOPE])[0]
    except auth_exceptions.DefaultCredentialsError as error:
        if os.environ.get("GOOGLE_APPLICATION_CREDENTIALS"):
            raise JobError(
                f"GOOGLE_APPLICATION_CREDENTIALS names no usable credentials: {error.args[0]}\n"
                "Point it at a credentials file, or unset it."
            ) from None
        return AnonymousCredentials()  # enough for a public bucket


def is_damaged_upload(error: Exception) -> bool:
    """The service has no status of its own for bytes that changed on their way."""
    return isinstance(error, exceptions.BadRequest) and "calculated CRC32C" in _reason(error)


def _is_transient(error: Exception) -> bool:
    if isinstance(error, auth_exceptions.GoogleAuthError):
        return error.retryable or isinstance(error, auth_exceptions.TransportError)
    if isinstance(error, exceptions.GoogleAPICallError):
        return error.code in (408, 429, 500, 502, 503, 504) or is_damaged_upload(error)
    return isinstance(error, _BROKEN_TRANSFERS)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """requests and urllib3 pass on a cause as an argument as often as they chain it."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        wrapped = (each for each in error.args if isinstance(each, BaseException))
        error = next(wrapped, error.__cause__ or error.__context__)


def connection_failure(error: BaseException) -> str:
    """In the words of the socket or of TLS. The layers above them would quote the URL."""
    causes = list(_causes(error))
    proxied = any(isinstance(cause, requests.exceptions.ProxyError) for cause in causes)
    failure = "the connection through the proxy failed" if proxied else "the connection failed"
    for cause in causes:
        if isinstance(cause, OSError) and not isinstance(cause, requests.RequestException):
            return printable(f"{failure}: {cause.strerror or cause}")
    return failure


def _remedy(error: BaseException) -> str:
    for cause in _causes(error):
        if isinstance(cause, requests.exceptions.ProxyError):
            return "Check the proxy that HTTPS_PROXY names."
        if isinstance(cause, ssl.SSLCertVerificationError):
            return "If a proxy inspects TLS here, point REQUESTS_CA_BUNDLE at its certificate."
    return "Check the network."


def _reason(error: BaseException) -> str:
    """The service's own words, without the URL: that of an upload is a credential."""
    response = getattr(error, "response", None)
    if isinstance(error, DataCorruption):
        return "the checksum of the data does not match"
    if not isinstance(response, requests.Response):
        return connection_failure(error)
    try:
        words = response.json()["error"]["message"]
    except (ValueError, LookupError, TypeError):
        words = response.text.strip()[:300] or response.reason
    return printable(f"HTTP {response.status_code}: {words.rstrip('.')}")


class Connection:
    """A client that all threads share."""

    def __init__(self, emulator: str | None) -> None:
        credentials = _credentials(emulator)
        anonymous = isinstance(credentials, AnonymousCredentials)
        self._anonymous = anonymous and not emulator
        self._answered = False
        self._buckets: set[str] = set()
        self.session = AuthorizedSession(
            credentials, refresh_status_codes=() if anonymous else (401,)
        )
        self.session.hooks["response"].append(self._inspect)
        for scheme in ("https://", "http://"):  # the default pool keeps 10 connections
            self.session.mount(scheme, _Adapter(pool_maxsize=256))
        self.client = Client(project=None, credentials=credentials, _http=self.session)
        # Only tracing uses it, and it asks about the bucket again after every missing object.
        self.client._bucket_metadata_cache = None

    def _inspect(self, response: requests.Response, **_: Any) -> None:
        self._answered = True
        headers = response.headers
        stored, sent = (
            headers.get("x-goog-stored-content-encoding"),
            headers.get("content-encoding"),
        )
        if stored == "gzip" and sent != "gzip" and "alt=media" in response.url:
            response.close()
            raise _Inflated

    def blob(self, path: str) -> Any:
        bucket, name = split(path)
        return self.client.bucket(bucket).blob(name)

    def retried(self, request: Callable[[], T]) -> T:
        """Repeat an idempotent request through passing faults, with jittered back-off."""

        def attempt(patience: float) -> T:
            policy = Retry(_is_transient, FIRST_DELAY, LONGEST_DELAY, timeout=patience)
            return policy(lambda: request())()

        if not self._answered:
            try:
                return attempt(PATIENCE_AT_FIRST)
            except exceptions.RetryError:
                if not self._answered:
                    raise
        return attempt(PATIENCE)

    @contextlib.contextmanager
    def explained(self, path: str, verb: str) -> Iterator[None]:
        """Turn the client's exceptions into FileNotFoundError or a message with the cause.

        An outage or a refusal is no fault of the job's, which keeps its work for the next attempt.
        """
        where = printable(path)
        try:
            yield
        except exceptions.NotFound:
            self._require_bucket(path)
            raise FileNotFoundError(2, "No such object", path) from None
        except (exceptions.Unauthorized, exceptions.Forbidden) as error:
            _forget_credentials()
            raise Unavailable(f"{where}: {self._refusal(error, verb)}") from None
        except auth_exceptions.GoogleAuthError as error:
            _forget_credentials()
            raise Unavailable(
                f"{where}: the Google credentials have expired or were rejected "
                f"({printable(str(error.args[0]))}).\n{LOG_IN}"
            ) from None
        except exceptions.RetryError as error:
            state = "kept failing" if self._answered else "cannot be reached"
            raise Unavailable(
                f"{where}: Cloud Storage {state} ({_reason(error.cause)}).\n"
                f"{_remedy(error.cause)} {RUN_AGAIN}"
            ) from None
        except exceptions.GoogleAPICallError as error:
            raise JobError(f"{where}: cannot {verb} it ({_reason(error)}).") from None
        except _Inflated:
            raise JobError(
                f"{where}: its Content-Encoding and Content-Type both say that it is compressed, "
                "so Cloud Storage will not serve parts of it.\n"
                "Run `gcloud storage objects update --clear-content-encoding` on it."
            ) from None

    def _refusal(self, error: Exception, verb: str) -> str:
        if self._anonymous:
            return f"no Google credentials were found, and the public may not {verb} it.\n{LOG_IN}"
        if isinstance(error, exceptions.Unauthorized):
            return f"the Google credentials were rejected ({_reason(error)}).\n{LOG_IN}"
        role = "objectViewer" if verb in ("read", "list") else "objectUser"
        return (
            f"permission to {verb} it was denied ({_reason(error)}).\n"
            f"Grant the account roles/storage.{role} on the bucket."
        )

    def _require_bucket(self, path: str) -> None:
        """A missing object and a missing bucket are both 404."""
        bucket, _ = split(path)
        if bucket in self._buckets:
            return
        try:
            # A listing, because the roles for objects do not include storage.buckets.get.
            listing = functools.partial(self.client.list_blobs, bucket, 1, retry=None)
            self.retried(lambda: list(listing(timeout=TIMEOUT)))
        except exceptions.NotFound:
            raise JobError(
                f"{printable(path)}: the bucket {bucket} does not exist.\n"
                f"Check its name, or make it with `gcloud storage buckets create gs://{bucket}`."
            ) from None
        except exceptions.GoogleAPIError:
            pass  # the first 404 stands
        self._buckets.add(bucket)


@functools.cache
def _connect(process: int, emulator: str | None) -> Connection:
    return Connection(emulator)


def _forget_credentials() -> None:
    """Look for them again next time: a notebook outlives a log-in."""
    _connect.cache_clear()


def connection() -> Connection:
    """This process's connection. A forked child must not share its parent's sockets."""
    with _CONNECTING:
        return _connect(os.getpid(), os.environ.get("STORAGE_EMULATOR_HOST"))
