"""Memory for a job's kernels to read and write."""

import ctypes
import platform
from typing import Any

import numpy as np
import pyarrow as pa

from tfreader.kernels.memory import PADDING


def allocate(count: int, dtype: Any = np.uint8) -> np.ndarray:
    """An unset, padded array from Arrow's pool, which reuses pages that malloc would return."""
    buffer = pa.allocate_buffer(int(count) * np.dtype(dtype).itemsize + PADDING)
    return np.frombuffer(buffer, dtype, int(count))


def offsets_of(texts: pa.Array) -> np.ndarray:
    """Where each of some strings or bytes starts in their buffer, and where the last ends."""
    return np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1, 4 * texts.offset)


def release_unused() -> None:
    """Give freed pages back to the system, before a step that would add its own on top of them."""
    pa.default_memory_pool().release_unused()
    trim_malloc()


def trim_malloc() -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
