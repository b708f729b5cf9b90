"""Real processes, and the real runner."""

import random
import resource
import signal
import subprocess
import time

import psutil
import pytest

import beam_jobs
from tests.harness import PROGRAM, cli, environment, files_of, program, write_sources

FLAGS = [
    "--splits",
    "train=9,val=1",
    "--shards",
    "20",
    "--piece-size",
    "60kB",
    "--max-bad-rows",
    "1",
]
STEPS = 90  # a little fewer than the files that the job writes before it commits


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """With quoted lines, a bad row, and a last value that makes every piece be scanned again."""
    rows = "".join(f'{n},{n % 7}.50,"a\n{n},b"\n' for n in range(40_000))
    return write_sources(tmp_path_factory.mktemp("in"), f"n,v,text\n{rows}bad\n0,oops,c\n")


@pytest.fixture(scope="module")
def clean(source, tmp_path_factory):
    out = tmp_path_factory.mktemp("clean")
    assert cli("ingest", source, "-o", out, *FLAGS, "--local-workers", 1).status == 0
    return files_of(out)


def start(source, out, *more):
    command = [*PROGRAM, "ingest", str(source), "-o", str(out), *FLAGS, *more]
    return subprocess.Popen(
        command, env=environment(), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def wait_for_files(job, out, count):
    while sum(1 for _ in out.rglob("*")) < count:
        assert job.poll() is None, job.communicate()
        time.sleep(0.002)


@pytest.mark.parametrize(
    "more",
    [
        ["--local-workers", "5", "--runner", "DirectRunner"],
        ["--direct_runner_bundle_repeat", "1"],
    ],
    ids=["5 workers", "every bundle twice"],
)
def test_the_runner_does_not_change_a_byte(source, clean, tmp_path, more):
    assert cli("ingest", source, "-o", tmp_path, *FLAGS, *more).status == 0
    assert files_of(tmp_path) == clean


@pytest.mark.parametrize("seed", range(4))
def test_kill_9_at_five_moments_of_one_job(source, clean, tmp_path, seed):
    """Each attempt goes on from what the one before it left."""
    for moment in sorted(random.Random(seed).sample(range(1, STEPS, 4), 5)):
        with start(source, tmp_path) as job:
            wait_for_files(job, tmp_path, moment)
            job.kill()
        assert not (tmp_path / "manifest.json").exists()
    ran = cli("ingest", source, "-o", tmp_path, *FLAGS)
    assert "Reused" in ran.out
    assert files_of(tmp_path) == clean


def test_kill_9_of_one_worker_process(source, clean, tmp_path):
    with start(source, tmp_path, "--direct_running_mode", "multi_processing") as job:
        wait_for_files(job, tmp_path, 12)
        workers = [p for p in psutil.Process(job.pid).children(True) if not p.children()]
        workers[0].kill()
        try:
            error = job.communicate(timeout=60)[1]
        finally:
            job.kill()
    assert (job.returncode, "A worker process died" in error) == (1, True), error
    assert not psutil.wait_procs(workers, 20)[1]
    assert cli("ingest", source, "-o", tmp_path, *FLAGS).status == 0
    assert files_of(tmp_path) == clean


def test_ctrl_c_stops_the_job_and_keeps_its_work(source, clean, tmp_path):
    with start(source, tmp_path) as job:
        wait_for_files(job, tmp_path, 12)
        job.send_signal(signal.SIGINT)
        error = job.communicate(timeout=60)[1]
    assert (job.returncode, error.splitlines()[-1][:8], "Traceback" in error) == (
        130,
        "Stopped.",
        False,
    )
    assert not list(tmp_path.rglob("*.partial")) + list(tmp_path.rglob("*.tfrecord"))
    assert "Reused" in cli("ingest", source, "-o", tmp_path, *FLAGS).out
    assert files_of(tmp_path) == clean


def test_a_write_that_finds_no_room_leaves_the_old_dataset(source, tmp_path):
    beam_jobs.ingest(write_sources(tmp_path / "old", "n\n1\n"), tmp_path / "out")
    before = files_of(tmp_path / "out")
    ran = program(
        *("ingest", source, "-o", tmp_path / "out", "--overwrite", "--max-bad-rows", 1),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2 * 10**6,) * 2),
    )
    assert (ran.status, "no room to write it" in ran.err, "Traceback" in ran.err) == (
        1,
        True,
        False,
    )
    assert files_of(tmp_path / "out") == before


@pytest.mark.parametrize(
    "more", [["--local-workers", "4"], ["--direct_running_mode", "multi_processing"]]
)
def test_the_first_fault_is_reported_and_nothing_is_left(tmp_path, more):
    rows = ["1,2\n"] * 3000
    rows[1500] = "3\n"
    write_sources(tmp_path, "a,b\n" + "".join(rows) + "4\n" * (more[1] == "4"))
    ran = program("ingest", "a.csv", "-o", "out", "--piece-size", 500, *more, cwd=tmp_path)
    assert ran.status == 1
    assert ran.err.splitlines()[-2:] == [
        "a.csv, line 1,502: expected 2 fields, found 1.",
        "Fix the row, pass --short-rows pad, or pass --max-bad-rows N to set such rows aside.",
    ]
    if more[1] == "4":  # Beam's worker processes print their own account too
        assert "Traceback" not in ran.err
        assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]
