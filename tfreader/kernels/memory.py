"""What the Numba kernels share: their decorators, and memory access by address.

Kernels take addresses as int64, so that one call can cover every column of a table with the GIL
released. The caller keeps the memory alive. Kernels allocate nothing, which lets them run without
reference counting and keeps a cold compile short.

Numba's cache notices a change to a kernel's own file only: run `make clean` after editing a
function that kernels in other files call.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, event
from numba.extending import intrinsic

if numba.config.DISABLE_JIT:
    raise ImportError("tfshards has compiled kernels only: unset NUMBA_DISABLE_JIT.")

# Spare bytes after a padded buffer, so that a kernel may take up to 64 bytes at a time.
PADDING = 64

_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_I8, _I32, _I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(_I8, 16)


class _Compilations(event.Listener):
    under_way = 0  # Numba compiles under one lock

    def on_start(self, _: Any) -> None:
        self.under_way += 1

    def on_end(self, _: Any) -> None:
        self.under_way -= 1


COMPILATIONS = _Compilations()
event.register("numba:compile", COMPILATIONS)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, on its first call, and cache it on disk."""
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no writable folder for the cache: compile in every process
        return numba.njit(**_OPTIONS)(function)


def inline(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


def address(array: np.ndarray) -> int:
    return array.__array_interface__["data"][0]


def _pointer(builder: Any, at: Any, pointee: Any) -> Any:
    return builder.inttoptr(at, pointee.as_pointer())


def _loader(bits: int, signed: bool) -> Any:
    @intrinsic
    def load(_: Any, at: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value = builder.load(_pointer(builder, args[0], ir.IntType(bits)), align=1)
            return (builder.sext if signed else builder.zext)(value, _I64)

        return types.int64(types.int64), generate

    return load


def _storer(bits: int) -> Any:
    @intrinsic
    def store(_: Any, at: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
            width = ir.IntType(bits)
            builder.store(builder.trunc(args[1], width), _pointer(builder, args[0], width), align=1)

        return types.void(types.int64, types.int64), generate

    return store


load8, load32, load64 = _loader(8, False), _loader(32, True), _loader(64, True)
store8, store16, store32, store64 = _storer(8), _storer(16), _storer(32), _storer(64)


@intrinsic
def copy(_: Any, to: Any, source: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointers = _pointer(builder, args[0], _I8), _pointer(builder, args[1], _I8)
        cgutils.raw_memcpy(builder, *pointers, args[2], 1)

    return types.void(types.int64, types.int64, types.int64), generate


@intrinsic
def copy16(_: Any, to: Any, source: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        value = builder.load(_pointer(builder, args[1], _VECTOR), align=1)
        builder.store(value, _pointer(builder, args[0], _VECTOR), align=1)

    return types.void(types.int64, types.int64), generate


@inline
def copy_padded(to: int, source: int, size: int) -> None:
    """It reads and writes up to 16 bytes too many."""
    copy16(to, source)
    while size > 16:
        to, source, size = to + 16, source + 16, size - 16
        copy16(to, source)


def _equal_bytes(builder: Any, at: Any, value: Any, count: int) -> Any:
    """A word with a bit for each of so many bytes, which is set where the byte has that value."""
    vector = ir.VectorType(_I8, count)
    block = builder.load(_pointer(builder, at, vector), align=1)
    one = builder.insert_element(vector(None), builder.trunc(value, _I8), _I64(0))
    spread = builder.shuffle_vector(one, one, ir.VectorType(_I32, count)(None))
    found = builder.bitcast(builder.icmp_unsigned("==", block, spread), ir.IntType(count))
    return builder.zext(found, _I64)


@intrinsic
def find16(_: Any, at: Any, first: Any, second: Any, third: Any) -> Any:
    """Position of the first of three byte values among the 16 bytes at `at`, or 16."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = _I64(1 << 16)
        for value in args[1:]:
            bits = builder.or_(bits, _equal_bytes(builder, args[0], value, 16))
        return builder.cttz(bits, cgutils.true_bit)

    return types.int64(types.int64, types.int64, types.int64, types.int64), generate


@intrinsic
def matches64(_: Any, at: Any, value: Any) -> Any:
    """Bit i says whether byte i of the 64 at `at` has this value."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _equal_bytes(builder, args[0], args[1], 64)

    return types.int64(types.int64, types.int64), generate


@intrinsic
def _touch(_: Any, at: Any) -> Any:
    """A load that the compiler must keep, though nothing uses its value."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.load_atomic(_pointer(builder, args[0], _I8), "monotonic", 1)

    return types.void(types.int64), generate


@inline
def warm(at: int, size: int) -> None:
    """Bring bytes into the cache in order, which is far quicker than missing them one by one."""
    for line in range(at, at + size, 64):
        _touch(line)


@inline
def warm_rows(values: int, width: int, text: int, low: int, high: int) -> None:
    """Of an Arrow column. Unless `text` is 0, `values` holds the offsets of texts there."""
    warm(values + width * low, width * (high - low))
    if text != 0:
        start = load32(values + 4 * low)
        warm(text + start, load32(values + 4 * high) - start)


@intrinsic
def shift_right(_: Any, value: Any, bits: Any) -> Any:
    """Shift as if unsigned. Numba turns a mix of uint64 and int64 into a float."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.lshr(*args)

    return types.int64(types.int64, types.int64), generate


@intrinsic
def leading_zeros(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctlz(args[0], cgutils.false_bit)

    return types.int64(types.int64), generate


@intrinsic
def trailing_zeros(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.false_bit)

    return types.int64(types.int64), generate


@intrinsic
def minus_one(_: Any, bits: Any) -> Any:
    """It wraps around. Numba's own subtraction is undefined where only the top bit is set."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sub(args[0], _I64(1))

    return types.int64(types.int64), generate


@intrinsic
def count_ones(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.int64), generate


@inline
def is_valid(bitmap: int, index: int) -> bool:
    """Read an Arrow validity bitmap, whose address is 0 where nothing is null."""
    return bitmap == 0 or (load8(bitmap + (index >> 3)) >> (index & 7)) & 1 == 1


@inline
def valid_bits(bitmap: int, index: int, count: int) -> int:
    """`is_valid` of up to 56 values from `index` on, as the low bits of a word."""
    bits = -1
    if bitmap != 0:
        bits = 0
        for byte in range((index + count - 1) >> 3, (index >> 3) - 1, -1):
            bits = bits << 8 | load8(bitmap + byte)
    return bits >> (index & 7) & ~(-1 << count)
