"""Write to a slow stream on another thread, within a bound on the bytes that wait."""

import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol


class Writable(Protocol):
    def write(self, data: Any, /) -> object: ...


class Room:
    """For the bytes that have been written, and that are not sent yet."""

    def __init__(self, size: int) -> None:
        self._size, self._used = size, 0
        self._freed = threading.Condition()

    def take(self, size: int) -> None:
        """More than all of it is granted once it is empty."""
        with self._freed:
            self._freed.wait_for(lambda: not self._used or self._used + size <= self._size)
            self._used += size

    def give_back(self, size: int) -> None:
        with self._freed:
            self._used -= size
            self._freed.notify_all()


class Behind:
    """A failure of `stream` is raised by a later `write`, or at the end of the `with` block.

    Nothing is written to `stream` after a failure, or after that block.
    """

    closed = False  # Arrow asks

    def __init__(self, stream: Writable, room: Room, buffered: int) -> None:
        """`stream` takes its first `buffered` bytes without a wait, so they need no thread."""
        self._stream, self._room, self._buffered = stream, room, buffered
        self._sender = ThreadPoolExecutor(1)
        self._size = 0
        self._failure: BaseException | None = None

    def _send(self, content: Any) -> None:
        try:
            if self._failure is None:
                self._stream.write(content)
        except BaseException as error:
            self._failure = error
        finally:
            self._room.give_back(len(content))

    def hand_over(self, content: Any) -> None:
        """Write a buffer of bytes that the caller will not change again."""
        if self._failure is not None:
            raise self._failure
        self._size += len(content)
        if self._size < self._buffered:
            self._stream.write(content)
        else:
            self._room.take(len(content))
            self._sender.submit(self._send, content)

    def write(self, data: Any) -> int:
        content = data if isinstance(data, bytes) else memoryview(data).tobytes()
        self.hand_over(content)
        return len(content)

    def tell(self) -> int:
        return self._size

    def __enter__(self) -> "Behind":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._failure = self._failure or error  # what still waits is then dropped
        self._sender.shutdown()
        if error is None and self._failure is not None:
            raise self._failure
