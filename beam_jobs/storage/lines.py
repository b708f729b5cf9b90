"""A stream read in runs of whole lines."""

import re
from typing import Protocol

_LINE_END = re.compile(rb"\r\n?|\n")
_STEP = 1 << 14


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class Lines:
    def __init__(self, stream: Readable) -> None:
        self._stream, self._pending, self.ended = stream, b"", False

    def _fill(self, size: int) -> None:
        parts, have = [self._pending] if self._pending else [], len(self._pending)
        while have < size and not self.ended:
            parts.append(self._stream.read(size - have))
            have, self.ended = have + len(parts[-1]), not parts[-1]
        self._pending = b"".join(parts)

    def skip(self, size: int) -> None:
        self._fill(size)
        self._pending = self._pending[size:]

    def take(self, size: int, most: int) -> bytes:
        """The next `size` bytes and the rest of their last line; nothing at the stream's end.

        A line that has not ended after `most` bytes is cut off somewhere beyond them.
        """
        searched, wanted = size - 1, size + _STEP
        while True:
            self._fill(wanted)
            data = self._pending
            found = _LINE_END.search(data, searched)
            # A CR at the very end may yet be followed by its LF.
            if found and (found.end() < len(data) or self.ended or data.endswith(b"\n")):
                cut = found.end()
            elif self.ended or (len(data) > most and not found):
                cut = len(data)
            else:
                searched, wanted = max(searched, len(data) - 1), min(2 * len(data), most) + _STEP
                wanted = max(wanted, len(data) + 1)
                continue
            self._pending = data[cut:]
            return data[:cut]

    @property
    def exhausted(self) -> bool:
        return self.ended and not self._pending


def ends_line(data: bytes) -> bool:
    return data.endswith((b"\n", b"\r"))
