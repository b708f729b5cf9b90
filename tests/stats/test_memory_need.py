"""A job with a large vocabulary says what memory it needs before it starts."""

import pytest

import beam_jobs
from beam_jobs.errors import JobError
from tests.harness import cli, program, write_sources

NEED = "each worker needs up to about 4.5 GB more memory"


def test_the_command_states_it_before_it_reads(tmp_path):
    write_sources(tmp_path, 'a,b\n1,2\n3,"never closed\n')
    ran = program("ingest", tmp_path / "a.csv", "-o", tmp_path / "out", "--vocab-size", 5_000_000)
    assert ran.status != 0
    assert NEED in ran.err.splitlines()[0]


@pytest.mark.parametrize(("size", "stated"), [(5_000_000, True), (100_000, False)])
def test_a_dry_run_states_it_where_it_matters(tmp_path, size, stated):
    write_sources(tmp_path, "a\nx\n")
    ran = cli("ingest", tmp_path / "a.csv", "-o", tmp_path / "o", "--vocab-size", size, "--dry-run")
    assert (ran.status, NEED in ran.err, "memory" in ran.err) == (0, stated, stated)


def test_save_logs_it_before_it_takes_a_row(tmp_path, caplog):
    with pytest.raises(JobError):
        beam_jobs.save([object()], tmp_path / "out", vocab_size=5_000_000)
    assert NEED in caplog.text
