"""Python sources and adoption on Cloud Storage's emulator, and on the mock of Dataflow."""

import pyarrow.compute as pc
import pytest

import beam_jobs
from tests.harness import cli, head
from tests.storage import buckets


def test_a_generator_is_saved_to_a_bucket_and_its_shards_adopted_elsewhere(proxy, tmp_path):
    rows = [{"n": n, "pair": [n, -n]} for n in range(50)]
    options = {"shards": 2, "compression": "gzip", "reuse_key": "k"}
    beam_jobs.save(iter(rows), proxy.folder, **options)
    assert beam_jobs.save(iter(()), proxy.folder, **options).rows == 50
    assert not any("_staging" in name for name in buckets.files_of(proxy.folder))
    beam_jobs.adopt(f"{proxy.folder}/train", tmp_path)
    assert head(proxy.folder) == head(tmp_path) == rows
    assert cli("verify", tmp_path).status == 0


def test_dataflow_runs_a_reading_function_and_hands_back_its_exception(service, proxy):
    def read(n):
        return [{"inverse": 1 / n}]

    with pytest.raises(ZeroDivisionError):
        beam_jobs.save([1, 0], proxy.folder, read=read, pipeline_options=service.flags)
    assert not buckets.files_of(proxy.folder)
    beam_jobs.save([1, 2, 4], proxy.folder, read=read, pipeline_options=service.flags)
    assert [row["inverse"] for row in head(proxy.folder)] == [1, 0.5, 0.25]


def test_dataflow_runs_a_transform_and_an_adoption(service, proxy):
    source, first, second = (f"{proxy.folder}/{name}" for name in ("a.csv", "first", "second"))
    buckets.put(source, buckets.csv_of(range(10)))
    flags = {"pipeline_options": service.flags}
    beam_jobs.ingest(source, first, transform=lambda b: b.filter(pc.field("id") < 3), **flags)
    beam_jobs.adopt(f"{first}/train", second, **flags)
    assert sorted(row["id"] for row in head(second)) == [0, 1, 2]
