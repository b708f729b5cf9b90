"""What the launcher and the steps of a job share when they run in one process.

A step that fails there tells the monitor, and does not raise. The pipeline then drains: work that
comes earlier in the input goes on, so that the fault reported is always the first one, and all
else is skipped.
"""

from __future__ import annotations

import contextlib
import threading
import uuid
from collections import Counter
from collections.abc import Iterator

from beam_jobs.folder.job import Job

# A step's number in the pipeline, and its element's place among that step's.
Position = tuple[int, int]

_MONITORS: dict[str, Monitor] = {}


class Stopped(BaseException):
    """Unwinds a step whose work is no longer wanted."""


class Monitor:
    def __init__(self) -> None:
        self.name = uuid.uuid4().hex
        self.counters: Counter[str] = Counter()
        self.job: Job | None = None
        self.failure: BaseException | None = None
        self._failed_at: Position = (0, 0)
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def reachable(self) -> Iterator[None]:
        _MONITORS[self.name] = self
        try:
            yield
        finally:
            del _MONITORS[self.name]

    def fail(self, position: Position, error: BaseException) -> None:
        with self._lock:
            if self.failure is None or position < self._failed_at:
                self.failure, self._failed_at = error, position

    def check(self, position: Position) -> None:
        if self.failure is not None and position >= self._failed_at:
            raise Stopped

    def count(self, counter: str, amount: int) -> None:
        with self._lock:
            self.counters[counter] += amount

    def snapshot(self) -> Counter[str]:
        with self._lock:
            return self.counters.copy()


def find(name: str) -> Monitor | None:
    """None on a worker in another process."""
    return _MONITORS.get(name)
