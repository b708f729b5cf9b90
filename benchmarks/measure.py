"""The wall time, CPU time and peak memory of a command, with all the processes that it starts."""

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass

import psutil


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    printed: str = ""


def _family(root: psutil.Process, cpu: dict[int, float]) -> int:
    """Notes each process's CPU time so far, and returns their resident memory.

    Shared pages, which are mostly libraries, count only for the process that has most of them.
    """
    private = shared = 0
    with contextlib.suppress(psutil.Error):
        for process in [root, *root.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                cpu[process.pid] = sum(process.cpu_times()[:2])
                memory = process.memory_info()
                private, shared = private + memory.rss - memory.shared, max(shared, memory.shared)
    return private + shared


def _high_water_mark(pid: int) -> int:
    """The figure of `wait4` would include this process's memory, from before the exec."""
    with contextlib.suppress(OSError), open(f"/proc/{pid}/status") as status:
        return sum(1024 * int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    return 0


def measure(command: Sequence[object], cores: int | None = None) -> Cost:
    """`cores` confines it to so many."""
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        child = subprocess.Popen(
            list(map(str, command)),
            stdout=out,
            stderr=errors,
            preexec_fn=lambda: os.sched_setaffinity(0, allowed),
        )
        root, cpu, peak, sampled = psutil.Process(child.pid), dict[int, float](), 0, 0.0
        while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
            if time.perf_counter() - sampled > 0.5:
                peak, sampled = max(peak, _family(root, cpu)), time.perf_counter()
            peak = max(peak, _high_water_mark(child.pid))
            time.sleep(0.02)
        seconds, (_, status_code, usage) = time.perf_counter() - started, ended
        child.returncode = os.waitstatus_to_exitcode(status_code)
        out.seek(0)
        errors.seek(0)
        if child.returncode:
            raise SystemExit(f"{child.args} failed:\n{errors.read()[-3000:]}")
        # The kernel's sum misses the workers that nobody waits for, and sampling misses the ends.
        return Cost(
            seconds, max(usage.ru_utime + usage.ru_stime, sum(cpu.values())), peak, out.read()
        )
