"""Memory that starts on a cache line. It needs no Numba, so that a plan can use it."""

import numpy as np

ALIGNMENT = 64


def aligned(count: int) -> np.ndarray:
    """Integers, all 0, at an address where TensorFlow can use them without a copy."""
    spare = np.zeros(count + ALIGNMENT // 8, np.int64)
    return spare[-spare.ctypes.data % ALIGNMENT // 8 :][:count]
