"""Caches of raw blocks by number. `tfreader.plan.cache_space` decides what they may hold."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Protocol

from tfreader.kernels.records import is_sound
from tfreader.plan.cache_space import BLOCKS_A_FOLDER

Bytes = bytes | memoryview


class Cache(Protocol):
    def load(self, block: int, size: int) -> Bytes | None: ...

    def store(self, block: int, content: Bytes) -> None:
        """Keep it if there is room, unless it is damaged."""


class MemoryCache:
    def __init__(self, end: int) -> None:
        self._end, self._blocks = end, dict[int, bytes]()

    def load(self, block: int, size: int) -> Bytes | None:
        return self._blocks.get(block)

    def store(self, block: int, content: Bytes) -> None:
        if block < self._end and is_sound(content):
            self._blocks[block] = bytes(content)


class FolderCache:
    """The files of `tfreader.graph.cache.FolderCache`, so that the engines share a folder."""

    def __init__(self, end: int, folder: str) -> None:
        self._end, self._folder = end, folder

    def load(self, block: int, size: int) -> Bytes | None:
        with contextlib.suppress(OSError):
            content = self._path(block).read_bytes() if block < self._end else b""
            if len(content) == size and is_sound(content):
                return content
        return None

    def store(self, block: int, content: Bytes) -> None:
        # A full disk or a removed folder costs the cache, not the run.
        with contextlib.suppress(OSError):
            if block < self._end and is_sound(content):
                self._path(block).write_bytes(content)

    def _path(self, block: int) -> Path:
        return Path(self._folder, str(block // BLOCKS_A_FOLDER), f"{block}.block")
