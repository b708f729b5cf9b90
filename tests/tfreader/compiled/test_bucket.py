"""Reading from Cloud Storage, on the emulator."""

import re

import pytest
import tensorflow as tf

from tests.storage import buckets
from tests.storage.gcs_servers import refusal
from tests.tfreader.writer import batches, joined
from tfreader import DatasetError, Reader, load

ROWS = 640


@pytest.fixture(scope="module")
def local(numbered, tmp_path_factory):
    return numbered(tmp_path_factory.mktemp("data"), ROWS, shards=2, ballast=500)


@pytest.fixture
def path(local, proxy):
    return buckets.upload(local, proxy.folder)


def is_shard(request):
    return request.is_download and request.name.endswith(".tfrecord")


def rows_of(arrays):
    return joined(batch["n"].tolist() for batch in arrays)


def fetched_share(proxy, local):
    ranges = [re.findall(r"\d+", r.headers["range"]) for r in proxy.requests if is_shard(r)]
    proxy.requests.clear()
    stored = sum(shard.stat().st_size for shard in local.glob("train/*.tfrecord"))
    return sum(int(last) + 1 - int(first) for first, last in ranges) / stored


@pytest.mark.parametrize("shuffle", [True, False])
def test_a_worker_fetches_only_its_own_blocks(path, proxy, local, shuffle):
    reader, rows = Reader(path, batch_size=160, shuffle=shuffle), []
    for worker in range(4):
        rows += rows_of(reader.numpy(worker=worker, num_workers=4))
        assert 0.249 < fetched_share(proxy, local) < 0.275
    assert sorted(rows) == list(range(ROWS))


@pytest.mark.parametrize("kind", ["memory", "folder"])
def test_a_cache_spares_the_bucket(path, proxy, local, tmp_path, kind):
    dataset = load(path, cache="memory" if kind == "memory" else tmp_path)
    for share in (1, 0):
        assert sorted(joined(batches(dataset))) == list(range(ROWS))
        assert fetched_share(proxy, local) == pytest.approx(share, abs=0.05)


def test_passing_faults_change_no_batch(path, proxy):
    reader = Reader(path)
    expected = rows_of(reader.numpy())
    proxy.storm(seed=0, rate=0.4)
    assert rows_of(reader.numpy()) == expected
    assert proxy.injected.total() > 3


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (refusal(403, "No access."), "permission to read it was denied .HTTP 403: No access"),
        (refusal(401, "Expired."), "credentials were rejected"),
        (refusal(404, "No such object."), "it is missing"),
    ],
    ids=["403", "401", "404"],
)
def test_a_failure_names_the_shard_and_its_cause(path, proxy, answer, cause):
    reader = Reader(path)
    proxy.rule = lambda request: answer if is_shard(request) else None
    with pytest.raises(DatasetError, match=rf"{path}/train/\d.tfrecord: .*{cause}"):
        rows_of(reader.numpy())
    with pytest.raises(tf.errors.OpError, match=rf"{path}/train/\d.tfrecord: .*{cause}"):
        batches(reader.dataset())
