"""The shuffle of a reader's order: that of TensorFlow's `stateless_shuffle`, which runs rely on."""

import numpy as np

from tfreader.kernels.items import get32, put32, put64
from tfreader.kernels.memory import inline, kernel

_LOW = 0xFFFFFFFF


@inline
def _philox(a: int, b: int, c: int, d: int, key0: int, key1: int) -> tuple[int, int, int, int]:
    """Philox-4x32-10 of a counter's four words."""
    for _ in range(10):
        first, second = (a & _LOW) * 0xD2511F53, (c & _LOW) * 0xCD9E8D57
        a, b = (second >> 32 ^ b ^ key0) & _LOW, second & _LOW
        c, d = (first >> 32 ^ d ^ key1) & _LOW, first & _LOW
        key0, key1 = key0 + 0x9E3779B9, key1 + 0xBB67AE85
    return a, b, c, d


@kernel
def shuffle(items: np.ndarray, seed0: int, seed1: int, spare: int) -> None:
    """`spare` is padded memory with 4 bytes for each item."""
    low0, high0, low1, high1 = seed0 & _LOW, seed0 >> 32 & _LOW, seed1 & _LOW, seed1 >> 32 & _LOW
    key0, key1, c, d = _philox(low0, high0, low1, high1, np.int64(0x3EC8F720), np.int64(0x02461E29))
    for counter in range((len(items) + 3) >> 2):
        words = _philox(counter, np.int64(0), c, d, key0, key1)
        put64(spare, 2 * counter, words[0] | words[1] << 32)
        put64(spare, 2 * counter + 1, words[2] | words[3] << 32)
    for place in range(len(items)):
        # Doubles divide on vectors, and a quotient of 32-bit numbers never rounds up to a whole.
        word, left = get32(spare, place) & _LOW, len(items) - place
        put32(spare, place, place + word - np.int64(word / left) * left)
    for place in range(len(items)):
        other = get32(spare, place) & _LOW
        items[place], items[other] = items[other], items[place]
