"""The checksum of a whole file, taken while it is read."""

from typing import IO

from tfreader.kernels.crc import crc32c


class Summed:
    """A stream that keeps the checksum of what has been read from it."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self.crc32c = stream, 0

    def read(self, size: int = -1) -> bytes:
        data = self._stream.read(size)
        self.crc32c = crc32c(data, self.crc32c)
        return data

    def readinto(self, buffer: memoryview) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
