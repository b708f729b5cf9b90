"""Most tests run a job's steps in a plain loop. That loop must write what the graph writes."""

import pyarrow as pa
import pytest

import beam_jobs
from tests.harness import files_of, ingest_without_beam, write_sources

QUOTED = "".join(f'{n},"a\n{n % 7},\nb",{n / 2 if n > 500 else n}\n' for n in range(600))
SOURCES = {
    "a.csv": f"n,text,late\n{QUOTED}a bad row\n",
    "b.parquet": pa.table({"n": [1000, 1001], "tags": [["x"], []]}),
}


@pytest.mark.parametrize(
    "options",
    [
        {"shards": 20, "splits": {"train": 3, "val": 1}},
        {"layout": "packed", "shuffle": False, "split_at": {"n": 300}},
    ],
)
def test_the_loop_and_the_graph_write_the_same_bytes(tmp_path, options):
    def both(sources, **more):
        folder = write_sources(tmp_path / "in", sources)
        arguments = {"piece_size": 900, "max_bad_rows": 1, **options, **more}
        counters = ingest_without_beam(folder, tmp_path / "loop", **arguments)
        beam_jobs.ingest(folder, tmp_path / "graph", **arguments)
        assert files_of(tmp_path / "loop") == files_of(tmp_path / "graph")
        return counters

    assert both(SOURCES)["written_rows"] == 602
    assert both({"c.csv": "n,new\n2,x\n3,y\n"}, append=True)["written_rows"] == 2
    assert both({}, overwrite=True, seed=1)["written_rows"] == 604
