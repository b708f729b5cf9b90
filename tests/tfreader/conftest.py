"""Every dataset in these tests comes from a fixture here, so any test runs on any layout."""

import functools
import gc

import pytest

import beam_jobs
from tests.tfreader import writer
from tfreader.notes import mention


@pytest.fixture(scope="module", autouse=True)
def quick_collections():
    # Tracing graphs sets off many collections, and each would walk all of TensorFlow's objects.
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture(scope="session", params=list(writer.BLOCK_RECORDS))
def layout(request):
    return request.param


@pytest.fixture(params=["compiled", "graph"])
def engine(request, monkeypatch):
    """Makes it the default for every dataset."""
    monkeypatch.setattr("tfreader.engines.default_engine", lambda *_: request.param)
    return request.param


@pytest.fixture(scope="session")
def write(layout):
    return functools.partial(writer.write, layout=layout)


@pytest.fixture(scope="session")
def numbered(layout):
    return functools.partial(writer.numbered, layout=layout)


@pytest.fixture(scope="session")
def ingest(layout):
    return functools.partial(beam_jobs.ingest, layout=layout)


@pytest.fixture
def mentions(caplog):
    """Gives what the reader has logged in this test."""
    mention.cache_clear()
    return lambda: [r.getMessage() for r in caplog.records if r.name == "tfreader"]
