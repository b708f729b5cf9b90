"""Write a dataset's local files past the page cache, on another thread.

Nothing reads a shard while its job runs. Caching it would cost a tenth of the job's CPU time, and
push out the staged blocks. A file under one block is written in the ordinary way.
"""

import contextlib
import errno
import io
import os
from collections.abc import Iterator
from typing import IO, Any, cast

import numpy as np
import pyarrow as pa

from beam_jobs.storage.behind import Behind, Room

BLOCK_BYTES = 4 << 20
_WAITING_BYTES = 8 * BLOCK_BYTES
_ALIGNMENT = 4096  # of the memory that goes straight to a disk


class _Disk:
    """Sends blocks straight to the disk until it refuses one, and then through its cache.

    Some file systems take none, and none takes the short block that ends a file.
    """

    def __init__(self, file: io.FileIO) -> None:
        self._file, self._is_direct = file, False
        with contextlib.suppress(OSError):
            self._set_direct(hasattr(os, "O_DIRECT"))

    def _set_direct(self, is_direct: bool) -> None:
        if is_direct != self._is_direct:
            import fcntl  # Windows has none, and can still read a dataset

            fcntl.fcntl(self._file, fcntl.F_SETFL, os.O_DIRECT if is_direct else 0)
            self._is_direct = is_direct

    def write(self, block: np.ndarray) -> None:
        if len(block) < BLOCK_BYTES:
            self._set_direct(False)
        while len(block):
            try:
                block = block[self._file.write(block.data) :]
            except OSError as error:
                if error.errno != errno.EINVAL or not self._is_direct:
                    raise
                self._set_direct(False)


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
    """A new file, with only `write` and `fileno`. It is on the disk when the block has ended."""
    with io.FileIO(path, "w") as file:
        with Behind(_Disk(file), Room(_WAITING_BYTES), buffered=BLOCK_BYTES) as behind:
            blocks = _Blocks(file, behind)
            yield cast(IO[bytes], blocks)
            blocks.finish()
        os.fsync(file.fileno())
