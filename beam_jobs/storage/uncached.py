"""Write a local file past the page cache, on another thread.

Nothing reads a shard while its job runs. Caching it would cost a tenth of the job's CPU time, and
push out the staged blocks.
"""

import contextlib
import io
import os
from collections.abc import Iterator
from typing import IO, Any, cast

import numpy as np
import pyarrow as pa

from beam_jobs.storage import turns
from beam_jobs.storage.behind import Behind

BLOCK_BYTES = 4 << 20
_ALIGNMENT = 4096  # of the memory that goes straight to a disk


def _set_cached(descriptor: int, is_cached: bool) -> None:
    """A system or a disk that cannot write past its cache goes on through it."""
    if hasattr(os, "O_DIRECT"):
        import fcntl  # Windows has none, and can still read a dataset

        with contextlib.suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_SETFL, 0 if is_cached else os.O_DIRECT)


class _Disk:
    """Only a whole block can go past the cache, and only the last may be shorter."""

    def __init__(self, file: io.FileIO) -> None:
        self._file = file

    def write(self, block: np.ndarray) -> None:
        while len(block):
            _set_cached(self._file.fileno(), len(block) < BLOCK_BYTES)
            block = block[self._file.write(block.data) :]


def _new_block() -> np.ndarray:
    buffer = pa.allocate_buffer(BLOCK_BYTES + _ALIGNMENT)
    return np.frombuffer(buffer, np.uint8, BLOCK_BYTES, -buffer.address % _ALIGNMENT)


class _Blocks:
    """Gathers what is written into blocks, and hands over each that is full."""

    def __init__(self, file: io.FileIO, behind: Behind) -> None:
        self.fileno, self._behind = file.fileno, behind
        self._block, self._held = _new_block(), 0

    def write(self, data: Any) -> int:
        rest = whole = np.frombuffer(data, np.uint8)
        while len(rest):
            size = min(len(rest), BLOCK_BYTES - self._held)
            self._block[self._held : self._held + size] = rest[:size]
            self._held, rest = self._held + size, rest[size:]
            if self._held == BLOCK_BYTES:
                self._behind.hand_over(self._block)
                self._block, self._held = _new_block(), 0
        return len(whole)

    def finish(self) -> None:
        self._behind.hand_over(self._block[: self._held])


@contextlib.contextmanager
def uncached(path: str) -> Iterator[IO[bytes]]:
    """A new file, which is on the disk when the `with` block has ended."""
    with io.FileIO(path, "w") as file:
        with Behind(_Disk(file), turns.room(), buffered=BLOCK_BYTES) as behind:
            blocks = _Blocks(file, behind)
            yield cast(IO[bytes], blocks)
            blocks.finish()
        os.fsync(file.fileno())
