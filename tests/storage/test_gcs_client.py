"""The connection itself, against servers that know nothing of buckets."""

import datetime
import http.client
import ssl
import types

import google.auth
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from google.oauth2.credentials import Credentials

from beam_jobs import storage
from beam_jobs.errors import Unavailable
from tests.storage.gcs_servers import Answer, Loopback
from tfreader.files import gcs

PATH = "gs://bucket/x"


class Server(Loopback):
    def respond(self, request):
        return self.rule(request), 1


@pytest.fixture
def server(monkeypatch):
    with Server() as server:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", server.url)
        gcs._connect.cache_clear()
        yield server
    gcs._connect.cache_clear()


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


def self_signed(path):
    key, name = Ed25519PrivateKey.generate(), x509.Name.from_rfc4514_string("CN=localhost")
    years = datetime.datetime(2020, 1, 1), datetime.datetime(2120, 1, 1)
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, *years).sign(key, None)
    pem, pkcs8 = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    private = key.private_bytes(pem, pkcs8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + private)
    return path


def failure_at(url, monkeypatch):
    monkeypatch.setattr(gcs, "PATIENCE_AT_FIRST", 0)
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", url.replace("http:", "https:"))
    with pytest.raises(Unavailable) as caught:
        storage.read(PATH)
    return str(caught.value)


def test_an_untrusted_certificate_is_named(tmp_path, monkeypatch):
    context, server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Server()
    context.load_cert_chain(self_signed(tmp_path / "server.pem"))
    server.socket = context.wrap_socket(server.socket, server_side=True)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with server:
        message = failure_at(server.url, monkeypatch)
    assert "certificate verify failed" in message and "REQUESTS_CA_BUNDLE" in message


def test_a_proxy_that_refuses_is_named_without_its_password(server, monkeypatch):
    monkeypatch.setenv("https_proxy", server.url.replace("//", "//me:secret@"))
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("NO_PROXY", "")
    message = failure_at(server.url, monkeypatch)
    assert "through the proxy failed: Tunnel connection failed: 501" in message
    assert "HTTPS_PROXY" in message and "secret" not in message


def test_the_time_limit_of_an_upload_is_for_each_slice(server, monkeypatch):
    sent, send, content = [], http.client.HTTPConnection.send, bytes(range(256)) * 4096

    def noted(link, data):
        send(link, data)
        sent.append((len(data), link.sock.gettimeout()))

    monkeypatch.setattr(http.client.HTTPConnection, "send", noted)
    server.rule = lambda request: Answer(200 if content in request.body else 400, b"{}")
    storage.write(PATH, content)
    assert max(size for size, _ in sent) == 65_536
    assert {seconds for _, seconds in sent} == {60}


def test_proxies_are_found_for_each_host_and_again_after_a_second(monkeypatch):
    session, now = gcs._Session(gcs.AnonymousCredentials()), [0.0]
    monkeypatch.setattr(gcs, "time", types.SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setenv("no_proxy", "near.test")

    def proxy(host):
        found = session.merge_environment_settings(f"http://{host}/a", {}, None, None, None)
        return found["proxies"].get("http")

    monkeypatch.setenv("http_proxy", "http://127.0.0.1:1")
    assert (proxy("near.test"), proxy("far.test")) == (None, "http://127.0.0.1:1")
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:2")
    assert proxy("far.test") == "http://127.0.0.1:1"
    now[0] += 1
    assert proxy("far.test") == "http://127.0.0.1:2"
