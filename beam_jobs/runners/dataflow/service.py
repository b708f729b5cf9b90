"""One job in the Dataflow service: its state, counters and messages.

Beam's own result has no messages, sets no time-outs, and cannot read a counter that has yet to be
committed.
"""

import contextlib
from collections import Counter
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import requests
from apache_beam.internal.gcp.auth import get_service_credentials
from apache_beam.options.pipeline_options import GoogleCloudOptions, PipelineOptions
from google.api_core import exceptions
from google.api_core.retry import Retry
from google.auth import exceptions as auth_exceptions
from google.auth.credentials import AnonymousCredentials
from google.cloud import dataflow

from beam_jobs.errors import Unavailable
from beam_jobs.pipeline.transforms import NAMESPACE
from tfreader.files.gcs_faults import connection_failure
from tfreader.format.text import printable

FIRST_DELAY, PATIENCE, PATIENCE_TO_CANCEL = 1.0, 600.0, 15.0
_TIMEOUT = 30


def _is_transient(error: Exception) -> bool:
    if isinstance(error, exceptions.GoogleAPICallError):
        return error.code in (404, 408, 429, 500, 502, 503, 504)  # 404: of a job that is new
    return isinstance(error, requests.RequestException | auth_exceptions.TransportError)


def reason(error: BaseException) -> str:
    cause = error.cause if isinstance(error, exceptions.RetryError) else error
    if isinstance(cause, requests.RequestException):
        return connection_failure(cause)
    return printable(str(getattr(cause, "message", cause)).rstrip("."))


def job_url(options: PipelineOptions, job_id: str) -> str:
    cloud = options.view_as(GoogleCloudOptions)
    page = f"https://console.cloud.google.com/dataflow/jobs/{quote(cloud.region)}/{quote(job_id)}"
    return f"{page}?project={quote(cloud.project)}"


class RemoteJob:
    def __init__(self, options: PipelineOptions, job_id: str) -> None:
        cloud = options.view_as(GoogleCloudOptions)
        found = None if cloud.no_auth else get_service_credentials(options)
        settings = {
            "credentials": found.get_google_auth_credentials() if found else AnonymousCredentials(),
            "client_options": {"api_endpoint": cloud.dataflow_endpoint or None},
            "transport": "rest",
        }
        self._jobs = dataflow.JobsV1Beta3Client(**settings)
        self._metrics = dataflow.MetricsV1Beta3Client(**settings)
        self._messages = dataflow.MessagesV1Beta3Client(**settings)
        self._name = {"project_id": cloud.project, "location": cloud.region, "job_id": job_id}
        self._latest: Any = None
        self._seen: set[str] = set()
        self.url = job_url(options, job_id)

    @contextlib.contextmanager
    def _asking(self, patience: float) -> Iterator[dict[str, Any]]:
        retry = Retry(_is_transient, FIRST_DELAY, timeout=patience)
        try:
            yield {"retry": retry, "timeout": min(_TIMEOUT, max(patience, 1))}
        except (exceptions.GoogleAPIError, auth_exceptions.GoogleAuthError) as error:
            raise Unavailable(
                f"Lost touch with Dataflow ({reason(error)}).",
                f"The job may still be running: {self.url}",
            ) from None

    def state(self) -> str:
        """Such as RUNNING or DONE."""
        with self._asking(PATIENCE) as manner:
            state = self._jobs.get_job(self._name, **manner).current_state
        return getattr(state, "name", "UNKNOWN").removeprefix("JOB_STATE_")

    def counters(self) -> Counter[str]:
        """Of all steps, with the work that is under way."""
        with self._asking(PATIENCE) as manner:
            updates = self._metrics.get_job_metrics(self._name, **manner).metrics
        committed, tentative = Counter[str](), Counter[str]()
        for update in updates:
            context = update.name.context
            if update.name.origin == "user" and context.get("namespace") == NAMESPACE:
                counts = tentative if context.get("tentative") == "true" else committed
                counts[update.name.name] += int(update.scalar or 0)
        return committed | tentative

    def new_messages(self) -> list[tuple[bool, str]]:
        """Warnings and errors, each text once: whether it is an error, and the text."""
        levels, new = dataflow.JobMessageImportance, []
        request = {"minimum_importance": levels.JOB_MESSAGE_WARNING, "start_time": self._latest}
        with self._asking(PATIENCE) as manner:
            for message in self._messages.list_job_messages({**self._name, **request}, **manner):
                self._latest = message.time
                if message.message_text not in self._seen:
                    self._seen.add(message.message_text)
                    is_error = message.message_importance == levels.JOB_MESSAGE_ERROR
                    new.append((is_error, message.message_text))
        return new

    def cancel(self) -> None:
        wish = {"job": {"requested_state": dataflow.JobState.JOB_STATE_CANCELLED}}
        with self._asking(PATIENCE_TO_CANCEL) as manner:
            self._jobs.update_job({**self._name, **wish}, **manner)
