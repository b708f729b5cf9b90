"""The bytes of an upload that the service does not have yet."""

from collections import deque


class Unsent:
    """Takes the place of the client's `SlidingBuffer`, which copies each byte with the GIL held.

    Positions count from the object's start. What was read can be read again until `flush`.
    """

    closed = False

    def __init__(self) -> None:
        self._parts = deque[bytes]()
        self._start = self._position = self._end = 0

    def __len__(self) -> int:
        return self._end - self._start

    def write(self, data: bytes) -> int:
        self._parts.append(bytes(data))
        self._end += len(self._parts[-1])
        return len(self._parts[-1])

    def read(self, size: int = -1) -> bytes:
        stop = self._end if size < 0 else min(self._position + size, self._end)
        wanted, at = [], self._start
        for part in self._parts:
            wanted.append(part[max(self._position - at, 0) : max(stop - at, 0)])
            at += len(part)
        self._position = stop
        return b"".join(wanted)

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> int:
        if not self._start <= position <= self._position:
            raise ValueError("those bytes are gone")
        self._position = position
        return position

    def flush(self) -> None:
        while self._start < self._position:
            part, done = self._parts.popleft(), self._position - self._start
            if done < len(part):
                self._parts.appendleft(part[done:])
            self._start += min(done, len(part))

    def close(self) -> None:
        self._parts.clear()
        self.closed = True
