"""The connection itself, against servers that know nothing of buckets."""

import google.auth
import pytest
from google.oauth2.credentials import Credentials

from beam_jobs import storage
from beam_jobs.errors import Unavailable
from beam_jobs.storage import gcs_client
from tests.cloud.gcs_servers import Answer, Loopback

PATH = "gs://bucket/x"


class Server(Loopback):
    def respond(self, request):
        return self.rule(request), 1


@pytest.fixture
def server(monkeypatch):
    with Server() as server:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", server.url)
        gcs_client._connect.cache_clear()
        yield server
    gcs_client._connect.cache_clear()


@pytest.mark.parametrize("status", [400, 401, 403], ids=["expired", "rejected", "denied"])
def test_a_new_log_in_is_used_after_a_refusal(server, monkeypatch, status):
    def log_in(name):
        client = {"token_uri": f"{server.url}/token", "client_id": "i", "client_secret": "s"}
        credentials = Credentials(None, refresh_token=name, **client)
        monkeypatch.setattr(google.auth, "default", lambda scopes: (credentials, None))

    def rule(request):
        if request.target != "/token":
            return Answer(200 if request.headers["authorization"] == "Bearer new" else status, b"1")
        if b"renewed" in request.body:
            return Answer(200, b'{"access_token": "new"}')
        if status == 400:
            return Answer(400, b'{"error": "invalid_grant"}')
        return Answer(200, b'{"access_token": "old"}')

    server.rule = rule
    monkeypatch.delenv("STORAGE_EMULATOR_HOST")
    monkeypatch.setenv("API_ENDPOINT_OVERRIDE", server.url)
    log_in("stale")
    with pytest.raises(Unavailable):
        storage.read(PATH)
    log_in("renewed")
    assert storage.read(PATH) == b"1"
