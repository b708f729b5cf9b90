"""Run a pipeline in this process, on threads that take turns at the cores.

The kernels and Arrow release the GIL, so threads are as fast as processes and start at once.
Beam's DirectRunner would first try to download Prism, so its fallback is named directly.
"""

import contextlib
import functools
import logging
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import DirectOptions, PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.utils import thread_pool_executor

from beam_jobs.errors import GOES_ON, JobError, RunnerStopped, Unavailable
from beam_jobs.folder import withdrawal
from beam_jobs.pipeline import failures
from beam_jobs.pipeline.watcher import Monitor, Watcher
from beam_jobs.runners.freed_memory import trimmer
from beam_jobs.storage.turns import Turns

Build = Callable[[beam.Pipeline, Watcher], object]  # adds a job's steps
Report = Callable[[Counter[str]], None]

_WORKER_BYTES = 1 << 30
_POLL_SECONDS, _STOP_SECONDS = 0.2, 5

if hasattr(os, "register_at_fork"):
    # Beam's pool would hand a forked child's work to idle threads that only the parent has.
    os.register_at_fork(after_in_child=thread_pool_executor.shared_unbounded_instance().__init__)


class _QuickViews(PipelineOptions):
    """Beam asks for hundreds of views while it builds a graph, and makes a parser for each.

    Views share their values with the options, so one of each kind is enough.
    """

    @functools.lru_cache(maxsize=16)  # noqa: B019 (options are small)
    def view_as(self, cls: type) -> Any:
        return super().view_as(cls)


def default_workers() -> int:
    """All the cores that this process may use, as far as there is memory for them."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return max(min(cores or 1, memory // _WORKER_BYTES), 1)


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    logger = logging.getLogger("apache_beam")
    level = logger.level
    logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        logger.setLevel(level)


def _explained(error: BaseException) -> BaseException:
    """Only where the user asked Beam for worker processes does an error come this way."""
    if "closed prematurely" in str(error) or type(error).__name__ == "RpcError":
        return RunnerStopped("A worker process died, perhaps for lack of memory.", rerun=GOES_ON)
    return failures.unmarked(str(error)) or error


def _drain(pipeline: beam.Pipeline, monitor: Monitor, report: Report) -> None:
    """The pipeline runs on another thread, so that this one can report and take a Ctrl-C."""
    ended = threading.Event()
    trim = trimmer(monitor.turns.workers if monitor.turns else default_workers())

    def run() -> None:
        try:
            pipeline.run().wait_until_finish()
        except BaseException as error:
            monitor.fail((0, 0), _explained(error))
        ended.set()

    threading.Thread(target=run, name="tfshards", daemon=True).start()
    try:
        while not ended.wait(_POLL_SECONDS):
            report(monitor.snapshot())
            trim()
    except BaseException as error:
        monitor.fail((-1, 0), error)
        ended.wait(_STOP_SECONDS)
        raise


def _set_workers(options: PipelineOptions, workers: int | None, is_remote: bool) -> Turns | None:
    """Returns the turns of our own threads, unless the user has asked for workers of Beam's."""
    direct = options.view_as(DirectOptions)
    if not workers and "direct_num_workers" in options.get_all_options(drop_default=True):
        workers = direct.direct_num_workers
    workers = workers or default_workers()
    if direct.direct_running_mode != "in_memory":
        direct.direct_num_workers = workers
        return None
    direct.direct_num_workers = 1
    return Turns(workers, is_remote)


def run_locally(
    build: Build, options: PipelineOptions, workers: int | None, is_remote: bool, report: Report
) -> Counter[str]:
    """Returns the job's counters. After a crash or a Ctrl-C, finished work is left for a rerun."""
    monitor = Monitor(_set_workers(options, workers, is_remote))
    with quiet():
        pipeline = beam.Pipeline(FnApiRunner(), options.view_as(_QuickViews))
        build(pipeline, Watcher(monitor.name))
        _drain(pipeline, monitor, report)
    failure = monitor.failure
    if isinstance(failure, JobError) and not isinstance(failure, Unavailable) and monitor.job:
        withdrawal.withdraw_failed(monitor.job, failure)
    elif failure:
        raise failure
    return monitor.snapshot()
