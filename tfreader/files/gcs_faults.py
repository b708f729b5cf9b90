"""Why a request to Cloud Storage failed, and whether to send it again."""

import ssl
from collections.abc import Iterator

import requests
from google.api_core import exceptions
from google.auth import exceptions as auth_exceptions
from google.cloud.storage.exceptions import DataCorruption
from google.cloud.storage.retry import _should_retry

from tfreader.format.text import printable


def is_damage(error: Exception) -> bool:
    """The service has no status of its own for bytes that changed on their way."""
    rejected = isinstance(error, exceptions.BadRequest) and "calculated CRC32C" in reason(error)
    return rejected or isinstance(error, DataCorruption)


def is_transient(error: Exception) -> bool:
    if isinstance(error, auth_exceptions.GoogleAuthError):
        return error.retryable or isinstance(error, auth_exceptions.TransportError)
    return _should_retry(error)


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


def remedy(error: BaseException) -> str:
    for cause in _causes(error):
        if isinstance(cause, requests.exceptions.ProxyError):
            return "Check the proxy that HTTPS_PROXY names."
        if isinstance(cause, ssl.SSLCertVerificationError):
            return "If a proxy inspects TLS here, point REQUESTS_CA_BUNDLE at its certificate."
    return "Check the network."


def reason(error: BaseException) -> str:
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
