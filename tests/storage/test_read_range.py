"""The reader's ranged reads, on a disk and in a bucket."""

import gzip
import pickle
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from google.cloud.storage import Client

from tests.storage import buckets
from tests.storage.gcs_servers import BUCKET, ROOT, refusal
from tfreader import DatasetError
from tfreader.files import gcs, read_range

DATA = random.Random(0).randbytes(5000)


@pytest.fixture
def remote(proxy):
    buckets.put(f"{proxy.folder}/a é#?", DATA)
    proxy.requests.clear()
    return f"{proxy.folder}/a é#?"


@pytest.fixture
def local(tmp_path):
    (tmp_path / "a").write_bytes(DATA)
    return str(tmp_path / "a")


@pytest.mark.parametrize("place", ["local", "remote"])
def test_a_range_is_short_only_at_the_end(request, place):
    path = request.getfixturevalue(place)
    for start, length in [(0, 1), (0, 5000), (7, 0), (7, 900), (4990, 99), (5000, 1), (6000, 9)]:
        assert read_range(path, start, length) == DATA[start : start + length]
    with pytest.raises(FileNotFoundError):
        read_range(path + "x", 0, 1)


def test_a_range_takes_one_request(proxy, remote):
    read_range(remote, 7, 900)
    assert [request.headers["range"] for request in proxy.requests] == ["bytes=7-906"]


def test_a_content_encoding_is_not_undone(proxy):
    packed, name = gzip.compress(DATA), f"{proxy.folder}/z".removeprefix(f"{ROOT}/")
    blob = Client.create_anonymous_client().bucket(BUCKET).blob(name)
    blob.content_encoding = "gzip"
    blob.upload_from_string(packed)
    assert read_range(f"{ROOT}/{name}", 3, 100) == packed[3:103]


def test_threads_read_through_a_storm_of_faults(proxy, remote):
    proxy.storm(seed=1, rate=0.4)
    with ThreadPoolExecutor(16) as pool:
        parts = pool.map(lambda start: read_range(remote, start, 50), range(0, 5000, 50))
    assert b"".join(parts) == DATA
    assert len(proxy.injected) == 5


@pytest.mark.parametrize(
    ("path", "fault", "kind", "cause"),
    [
        (f"{ROOT}/x", "503", "outage", "kept failing (HTTP 503"),
        (f"{ROOT}/x", refusal(403, "No."), "refusal", "denied (HTTP 403: No)"),
        ("gs://nowhere/x", None, "failure", "the bucket nowhere does not exist"),
        ("gs://Upper/x", None, "wrong call", "not a bucket's name"),
        ("s3://b/x", None, "wrong call", "cannot read parts"),
        (".", None, "failure", "Is a directory"),
    ],
)
def test_a_failure_has_a_kind_a_problem_and_a_remedy(proxy, monkeypatch, path, fault, kind, cause):
    monkeypatch.setattr(gcs, "PATIENCE", 0.02)
    monkeypatch.setattr(gcs, "PATIENCE_AT_FIRST", 0.02)
    proxy.rule = lambda request: fault
    with pytest.raises(DatasetError) as caught:
        read_range(path, 0, 1)
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.kind == kind and cause in error.problem
    assert str(error) == f"{error.problem}\n{error.remedy}"
    assert "same command" not in error.remedy


def test_a_local_read_imports_none_of_googles_packages(local):
    code = "import sys, tfreader.files as f; f.read_range(sys.argv[1], 0, 1); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, local], text=True).split()
    assert "tfreader.files" in modules
    assert not {"google.auth", "google.cloud.storage", "requests"} & set(modules)
