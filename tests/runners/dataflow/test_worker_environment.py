"""What is staged for Dataflow must run where there is neither our checkout nor TensorFlow."""

import os
import subprocess
import sys
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import beam_jobs
from tests.harness import cli, head
from tests.runners.dataflow import dataflow_worker
from tests.runners.dataflow.dataflow_service import requirements_of, staged_files
from tests.storage import buckets


def needed(requirements, extras=frozenset({""}), found=None):
    """The installed distributions that these requirements lead to."""
    found = {} if found is None else found
    for need in map(Requirement, requirements):
        applies = not need.marker or any(need.marker.evaluate({"extra": e}) for e in extras)
        key = canonicalize_name(need.name), frozenset({"", *need.extras})
        if applies and key not in found:
            found[key] = metadata.distribution(need.name)
            needed(found[key].requires or [], key[1], found)
    return found


def link(distribution, site):
    """Stands in for a download: each package is linked whole, except those that many share."""
    home = Path(distribution.locate_file(""))
    shared = {Path("google"), Path("google/cloud"), Path("__pycache__")}
    names = (Path(name) for name in distribution.files if name.parts[0] != "..")
    for top in {
        next(p for p in [*name.parents[-2::-1], name] if p not in shared) for name in names
    }:
        if not (site / top).is_symlink():
            (site / top).parent.mkdir(parents=True, exist_ok=True)
            (site / top).symlink_to(home / top)


def test_the_staged_package_runs_the_job_in_a_clean_environment(service, proxy, tmp_path):
    sources, out = f"{proxy.folder}/in", f"{proxy.folder}/out"
    buckets.write_sources(sources)
    service.work = lambda job: None
    beam_jobs.ingest(sources, out, detach=True, pipeline_options=service.flags)
    staged = staged_files(service.job)
    for name, content in staged.items():
        (tmp_path / name).write_bytes(content)
    (wheel,) = staged["extra_packages.txt"].decode().split()

    venv.create(tmp_path / "env", symlinks=True)
    python = tmp_path / "env" / "bin" / "python"
    site = Path(sysconfig.get_path("purelib", "venv", {"base": tmp_path / "env"}))
    for distribution in needed(requirements_of(service.job)).values():
        link(distribution, site)
    names = ("PATH", "STORAGE_EMULATOR_HOST", "NO_GCE_CHECK")
    environment = {"HOME": str(tmp_path), **{name: os.environ[name] for name in names}}

    def run(*words):
        done = subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    # With no index, this also shows that the wheel's requirements are met.
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-index", wheel)
    run(python, "-I", dataflow_worker.__file__, "pipeline")
    assert cli("verify", out).status == 0
    assert sorted(head(out), key=lambda row: row["id"]) == list(
        map(buckets.row, range(buckets.ROWS))
    )

    # An installed package, which has no source tree, ships the same code as a checkout.
    (tmp_path / "again").mkdir()
    script = (
        "import importlib.util, beam_jobs.runners.dataflow.wheel as w; w.build_wheel('again');"
        "assert not any(map(importlib.util.find_spec, ['tensorflow', 'keras', 'pandas']))"
    )
    run(python, "-I", "-c", script)
    assert (tmp_path / "again" / wheel).read_bytes() == staged[wheel]
