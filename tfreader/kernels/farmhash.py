"""FarmHash's Fingerprint64, which TensorFlow hashes strings with. Trained models depend on it."""

from typing import Any

import numpy as np

from tfreader.kernels.memory import inline, kernel, load8, load32, load64

U = np.uint64
_K0, _K1, _K2 = U(0xC3A5C85C97CB3127), U(0xB492B66FBE98F273), U(0x9AE16A3B2F90404F)


@inline
def _word(at: int) -> Any:
    return U(load64(at))


@inline
def _rotated(value: Any, bits: int) -> Any:
    return value >> U(bits) | value << U(64 - bits)


@inline
def _folded(value: Any) -> Any:
    return value ^ value >> U(47)


@inline
def _pair(first: Any, second: Any, factor: Any) -> Any:
    return _folded((second ^ _folded((first ^ second) * factor)) * factor) * factor


@inline
def _four_words(at: int, a: Any, b: Any) -> tuple[Any, Any]:
    last = _word(at + 24)
    a += _word(at)
    total = a + _word(at + 8) + _word(at + 16)
    return total + last, _rotated(b + a + last, 21) + _rotated(total, 44) + a


@kernel
def _long(at: int, size: int) -> Any:
    """Of more than 64 bytes. The last round takes the last 64, with constants of its own."""
    x, y = U(81) * _K2 + _word(at), U(81) * _K1 + U(113)
    z = _folded(y * _K2 + U(113)) * _K2
    v0 = v1 = w0 = w1 = U(0)
    factor, nine, rounds = _K1, U(1), (size - 1) // 64
    for number in range(rounds + 1):
        start = at + 64 * number
        if number == rounds:
            start, factor, nine = at + size - 64, _K1 + ((z & U(255)) << U(1)), U(9)
            w0 += U((size - 1) & 63)
            v0 += w0
            w0 += v0
        x = _rotated(x + y + v0 + _word(start + 8), 37) * factor ^ w1 * nine
        y = _rotated(y + v1 + _word(start + 48), 42) * factor + v0 * nine + _word(start + 40)
        z = _rotated(z + w0, 33) * factor
        v0, v1 = _four_words(start, v1 * factor, x + w0)
        w0, w1 = _four_words(start + 32, z + w1, y + _word(start + 16))
        x, z = z, x
    return _pair(_pair(v0, w0, factor) + _folded(y) * _K0 + z, _pair(v1, w1, factor) + x, factor)


@kernel
def _medium(at: int, size: int) -> Any:
    """Of 17 to 64 bytes."""
    end, factor = at + size, _K2 + U(2 * size)
    a, b = _word(at) * (_K1 if size <= 32 else _K2), _word(at + 8)
    c, d = _word(end - 8) * factor, _word(end - 16) * _K2
    y = _rotated(a + b, 43) + _rotated(c, 30) + d
    z = _pair(y, a + _rotated(b + _K2, 18) + c, factor)
    if size <= 32:
        return z
    e, f = _word(at + 16) * factor, _word(at + 24)
    g, h = (y + _word(end - 32)) * factor, (z + _word(end - 24)) * factor
    return _pair(_rotated(e + f, 43) + _rotated(g, 30) + h, e + _rotated(f + a, 18) + g, factor)


@inline
def fingerprint(at: int, size: int) -> Any:
    factor = _K2 + U(2 * size)
    if 8 <= size <= 16:
        a, b = _word(at) + _K2, _word(at + size - 8)
        return _pair(_rotated(b, 37) * factor + a, (_rotated(a, 25) + b) * factor, factor)
    if size == 0:
        return _K2
    if size < 4:
        y, z = U(load8(at) + (load8(at + (size >> 1)) << 8)), U(size + (load8(at + size - 1) << 2))
        return _folded(y * _K2 ^ z * _K0) * _K2
    if size < 8:
        first, last = load32(at) & 0xFFFFFFFF, load32(at + size - 4) & 0xFFFFFFFF
        return _pair(U(size + (first << 3)), U(last), factor)
    return _medium(at, size) if size <= 64 else _long(at, size)
