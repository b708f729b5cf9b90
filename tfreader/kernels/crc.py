"""CRC32C inside kernels: the processor's instruction where there is one, else a table."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from tfreader.kernels.memory import address, inline, kernel, load8, load64

_POLYNOMIAL = 0x82F63B78
_LANE = 192  # bytes
_I8, _I32, _I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)


def _table() -> np.ndarray:
    table = np.arange(256, dtype=np.uint32)
    for _ in range(8):
        table = (table >> 1) ^ ((table & 1) * np.uint32(_POLYNOMIAL))
    return table


def _by_table(context: Any, builder: Any, state: Any, data: Any, count: int) -> Any:
    values = ir.ArrayType(_I32, 256)([int(value) for value in _table()])
    table = context.insert_unique_const(builder.module, "crc32c_table", values)
    for position in range(count):
        byte = builder.lshr(data, _I64(8 * position))
        index = builder.and_(builder.xor(state, byte), _I64(255))
        entry = builder.load(builder.gep(table, [_I64(0), index]))
        state = builder.xor(builder.zext(entry, _I64), builder.lshr(state, _I64(8)))
    return state


def _stepper(count: int, x86: tuple[str, Any, Any], arm: tuple[str, Any, Any]) -> Any:
    """An intrinsic that feeds the low `count` bytes of a word to a CRC."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        triple, _, features = context.codegen().magic_tuple()
        if triple.startswith("x86_64") and "+sse4.2" in features:
            name, state, data = x86
        elif triple.startswith(("aarch64", "arm64")) and ("+crc" in features or "apple" in triple):
            name, state, data = arm
        else:
            return _by_table(context, builder, args[0], args[1], count)
        step = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(state, [state, data]), name
        )
        result = builder.call(step, [builder.trunc(args[0], state), builder.trunc(args[1], data)])
        return builder.zext(result, _I64)

    @intrinsic
    def step(_: Any, state: Any, data: Any) -> Any:
        return types.int64(types.int64, types.int64), generate

    return step


_step1 = _stepper(1, ("llvm.x86.sse42.crc32.32.8", _I32, _I8), ("llvm.aarch64.crc32cb", _I32, _I32))
_step8 = _stepper(
    8, ("llvm.x86.sse42.crc32.64.64", _I64, _I64), ("llvm.aarch64.crc32cx", _I32, _I64)
)


def _skips() -> np.ndarray:
    """What each value of each byte of a state becomes over a lane of zeros."""
    states = (np.arange(256) << 8 * np.arange(4)[:, None]).astype(np.uint32)
    table = _table()
    for _ in range(_LANE):
        states = table[states & 255] ^ states >> 8
    return states


_SKIPS = _skips()


@inline
def _skipped(state: int) -> int:
    low = _SKIPS[0, state & 255] ^ _SKIPS[1, state >> 8 & 255]
    return int(low ^ _SKIPS[2, state >> 16 & 255] ^ _SKIPS[3, state >> 24 & 255])


@kernel
def _extend(crc: int, at: int, count: int) -> int:
    state, end = crc ^ 0xFFFFFFFF, at + count
    while at + 3 * _LANE <= end:  # the instruction takes three cycles, and one can start in each
        second = third = 0
        for word in range(at, at + _LANE, 8):
            state = _step8(state, load64(word))
            second = _step8(second, load64(word + _LANE))
            third = _step8(third, load64(word + 2 * _LANE))
        state, at = _skipped(_skipped(state) ^ second) ^ third, at + 3 * _LANE
    while at + 8 <= end:
        state = _step8(state, load64(at))
        at += 8
    while at < end:
        state = _step1(state, load8(at))
        at += 1
    return state ^ 0xFFFFFFFF


@inline
def masked_crc(at: int, count: int) -> int:
    """The checksum as TFRecord stores it."""
    crc = _extend(np.int64(0), at, count)
    return (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF


def crc32c(data: Any, crc: int = 0) -> int:
    """The CRC32C of any buffer, going on from that of the bytes before it."""
    view = np.frombuffer(data, np.uint8)
    return _extend(crc, address(view), view.size)
