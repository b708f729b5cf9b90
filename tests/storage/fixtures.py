"""An emulated bucket, for the tests of any folder."""

import pytest

from tests.harness import cli
from tests.storage import buckets, gcs_servers


@pytest.fixture(scope="module")
def emulator():
    with gcs_servers.emulator() as address:
        yield address


@pytest.fixture
def proxy(emulator, monkeypatch):
    with gcs_servers.proxied(emulator, monkeypatch) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def clean(emulator):
    """The files of an undisturbed job on the sources, which this also writes."""
    with pytest.MonkeyPatch.context() as patch, gcs_servers.proxied(emulator, patch) as proxy:
        buckets.write_sources(buckets.SOURCES)
        ran = cli("ingest", buckets.SOURCES, "-o", proxy.folder, *buckets.FLAGS)
        assert ran.status == 0, ran.err
        return buckets.files_of(proxy.folder)
