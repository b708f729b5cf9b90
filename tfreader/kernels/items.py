"""Arrays at addresses, and single instructions that Numba has no name for.

LLVM vectorises a loop over `get64(start, i)`, but none over `load64(start + 8 * i)`.
"""

import os
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_I8, _I32, _I64, _I128 = (ir.IntType(bits) for bits in (8, 32, 64, 128))
_BYTES = _I8.as_pointer()
_INT, _REAL = types.int64, types.float64


def _instruction(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Makes an intrinsic of a function from a builder and LLVM's values to a value."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return emit(builder, *args)

        typers: dict[int, Callable[..., Any]] = {
            1: lambda _, a: (signature, generate),
            2: lambda _, a, b: (signature, generate),
            3: lambda _, a, b, c: (signature, generate),
            4: lambda _, a, b, c, d: (signature, generate),
        }
        return intrinsic(typers[len(signature.args)])

    return decorate


def _item(builder: Any, start: Any, index: Any, kind: Any) -> Any:
    return builder.gep(builder.inttoptr(start, kind.as_pointer()), [index])


def _getter(bits: int) -> Any:
    @_instruction(_INT(_INT, _INT))
    def get(builder: Any, start: Any, index: Any) -> Any:
        value = builder.load(_item(builder, start, index, ir.IntType(bits)), align=1)
        return builder.sext(value, _I64)

    return get


def _putter(bits: int) -> Any:
    @_instruction(types.void(_INT, _INT, _INT))
    def put(builder: Any, start: Any, index: Any, value: Any) -> None:
        kind = ir.IntType(bits)
        builder.store(builder.trunc(value, kind), _item(builder, start, index, kind), align=1)

    return put


# Signed integers of so many bits.
get8, get16, get32, get64 = map(_getter, (8, 16, 32, 64))
put8, put16, put32, put64 = map(_putter, (8, 16, 32, 64))


@_instruction(types.void(_INT, _INT, _INT))
def fill(builder: Any, start: Any, byte: Any, count: Any) -> None:
    cgutils.memset(builder, builder.inttoptr(start, _BYTES), count, builder.trunc(byte, _I8))


@_instruction(types.void(_INT, _INT))
def widen8(builder: Any, to: Any, source: Any) -> None:
    """Eight integers, from 32 bits to 64."""
    narrow, wide = ir.VectorType(_I32, 8), ir.VectorType(_I64, 8)
    values = builder.load(builder.inttoptr(source, narrow.as_pointer()), align=1)
    builder.store(builder.sext(values, wide), builder.inttoptr(to, wide.as_pointer()), align=1)


@_instruction(types.void(_INT))
def prefetch(builder: Any, at: Any) -> None:
    """Start to load the memory at any address, valid or not."""
    kind = ir.FunctionType(ir.VoidType(), [_BYTES, _I32, _I32, _I32])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [builder.inttoptr(at, _BYTES), _I32(0), _I32(3), _I32(1)])


@_instruction(types.uint64(types.uint64, types.uint64))
def high_product(builder: Any, left: Any, right: Any) -> Any:
    product = builder.mul(builder.zext(left, _I128), builder.zext(right, _I128))
    return builder.trunc(builder.lshr(product, _I128(64)), _I64)


@_instruction(_REAL(_INT))
def as_float32(builder: Any, bits: Any) -> Any:
    return builder.fpext(
        builder.bitcast(builder.trunc(bits, _I32), ir.FloatType()), ir.DoubleType()
    )


@_instruction(_REAL(_INT))
def as_float64(builder: Any, bits: Any) -> Any:
    return builder.bitcast(bits, ir.DoubleType())


@_instruction(_INT(_REAL))
def float32_bits(builder: Any, value: Any) -> Any:
    return builder.sext(builder.bitcast(builder.fptrunc(value, ir.FloatType()), _I32), _I64)


@_instruction(_INT(_REAL))
def float64_bits(builder: Any, value: Any) -> Any:
    return builder.bitcast(value, _I64)


READS_FILES = os.name == "posix"


@_instruction(_INT(_INT, _INT, _INT, _INT))
def read_file(builder: Any, path: Any, offset: Any, to: Any, count: Any) -> Any:
    """One `pread` of the file whose name is at `path`. Returns its result, or -1."""
    if not READS_FILES:
        return _I64(-1)

    def call(name: str, result: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)

    file = call("open", _I32, builder.inttoptr(path, _BYTES), _I32(os.O_RDONLY | os.O_CLOEXEC))
    done = call("pread", _I64, file, builder.inttoptr(to, _BYTES), count, offset)
    call("close", _I32, file)
    return done
