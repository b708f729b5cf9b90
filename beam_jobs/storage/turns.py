"""Turns at the cores, so that one task of a local job computes while others wait for storage.

A step runs on one thread for each worker, unless it `takes_turns`. It then has several threads for
each worker, but only one *turn*. Such a step fetches its input before it starts `computing`, and
sees its output stored afterwards. It holds bytes alone while it waits, so the memory that
computing needs does not grow with the threads.
"""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import TypeVar

from beam_jobs.storage.behind import Room

Step = TypeVar("Step", bound=Callable[..., object])

_DISK_THREADS, _BUCKET_THREADS = 2, 4  # for each worker
# Of uploads that wait. A core encodes shards several times as fast as one connection takes them.
WORKER_BYTES = 160 << 20
_TAKERS: set[Callable[..., object]] = set()


class Turns:
    """What the threads of one job share."""

    def __init__(self, workers: int, is_remote: bool) -> None:
        self.workers, self._is_remote = workers, is_remote
        self.free, self.room = threading.Semaphore(workers), Room(workers * WORKER_BYTES)

    def threads(self, step: Callable[..., object]) -> int:
        if step not in _TAKERS:
            return self.workers
        return self.workers * (_BUCKET_THREADS if self._is_remote else _DISK_THREADS)

    def join(self) -> None:
        """Make the calling thread one of the job's, for as long as it lives."""
        _thread.turns = self


class _Thread(threading.local):
    turns: Turns | None = None


_thread = _Thread()


def takes_turns(step: Step) -> Step:
    """Marks a step that needs little CPU and memory outside `computing`."""
    _TAKERS.add(step)
    return step


@contextlib.contextmanager
def computing() -> Iterator[None]:
    """Hold a turn, on a thread that shares some. These blocks must not nest."""
    with _thread.turns.free if _thread.turns else contextlib.nullcontext():
        yield


def room() -> Room:
    """For what this thread uploads. One that shares no turns is a worker of its own."""
    return _thread.turns.room if _thread.turns else Room(WORKER_BYTES)
