"""Threads that run tasks in the order of need.

The standard library's pool has no priorities, and its threads would keep a process from ending
while they retry a request.
"""

from __future__ import annotations

import heapq
import itertools
import os
import queue
import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


class Workers:
    """One thread submits. A task starts once those that it comes `after` have ended in any way."""

    def __init__(self, most: int) -> None:
        self._most, self._process = most, os.getpid()
        self._threads: list[threading.Thread] = []
        self._numbers = itertools.count()
        # No lock guards these, since a collection may close the pool from inside any of its calls.
        self._ready: list[tuple[int, int, Future[Any], Callable[[], Any]]] = []
        self._signals: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._closed = False

    def submit(
        self, rank: int, task: Callable[[], T], after: Collection[Future[Any]] = ()
    ) -> Future[T]:
        future: Future[T] = Future()
        waiting = [(rank, next(self._numbers), future, task)]
        after = [each for each in after if not each.done()]
        left = itertools.count(len(after), -1)

        def count_down(_: object) -> None:
            if not next(left):
                heapq.heappush(self._ready, waiting.pop())
                self._signals.put(None)

        for each in after:
            each.add_done_callback(count_down)
        count_down(None)
        if len(self._threads) < self._most:
            self._threads.append(threading.Thread(target=self._work, name="tfreader", daemon=True))
            self._threads[-1].start()
        return future

    def _work(self) -> None:
        while self._signals.get() is None and not self._closed:
            self._run(*heapq.heappop(self._ready)[2:])

    @staticmethod
    def _run(future: Future[T], task: Callable[[], T]) -> None:
        try:
            future.set_result(task())
        except BaseException as error:
            future.set_exception(error)

    def close(self, patience: float) -> None:
        """Start no more tasks, and wait up to so many seconds for those under way."""
        self._closed = True
        for _ in self._threads:
            self._signals.put(None)
        deadline = time.monotonic() + patience
        for thread in self._threads if os.getpid() == self._process else ():
            # Ctrl-C may have come before a thread could start.
            if thread.is_alive() and thread is not threading.current_thread():
                thread.join(max(deadline - time.monotonic(), 0))
