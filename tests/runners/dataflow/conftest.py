import pytest

from tests.runners.dataflow.dataflow_service import Dataflow


@pytest.fixture
def service(proxy, monkeypatch):
    monkeypatch.setattr("beam_jobs.runners.dataflow.submission.POLL_SECONDS", 0.05)
    monkeypatch.setattr("beam_jobs.runners.dataflow.service.FIRST_DELAY", 0.001)
    with Dataflow() as service:
        yield service
