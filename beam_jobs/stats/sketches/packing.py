"""Summaries as bytes: a JSON header that points into a run of raw arrays.

The header is one flat list, in which a tag comes before the parts of a value. Nested JSON keeps the
garbage collector busy, which on wide tables costs more than the statistics do.

Datasets store this for later appends and comparisons, so the names of records and the order of
their fields are part of the format. A new field goes last, and needs a default.
"""

import functools
import json
import struct
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Any

import numpy as np

_MAGIC = b"tfsketch"
_VERSION = 1
_START = struct.Struct("<8sQQ")  # magic, version, bytes of the header
_PLAIN = {int, float, type(None)}


def pack_parts(value: Any) -> list[Any]:
    """`pack` as buffers that are still to be joined."""
    tokens: list[Any] = []
    chunks: list[Any] = []
    _put([value], tokens, chunks)
    header = json.dumps(tokens, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)
    return [_START.pack(_MAGIC, _VERSION, len(header)), header, *chunks]


def pack(value: Any) -> bytes:
    """Of named tuples, tuples, fractions, flat arrays, numbers, strings and None."""
    return b"".join(pack_parts(value))


def unpack(data: bytes | memoryview, records: Iterable[Any]) -> Any:
    """The inverse of `pack`, given the classes of the named tuples. Raises ValueError."""
    if len(data) < _START.size or data[: len(_MAGIC)] != _MAGIC:
        raise ValueError("it holds no sketches")
    _, version, header_size = _START.unpack_from(data)
    if version > _VERSION:
        raise ValueError("a newer release of tfshards wrote it")
    start = _START.size + header_size
    classes = {kind.__name__: kind for kind in (*records, Fraction)}
    token = iter(json.loads(bytes(data[_START.size : start]))).__next__
    try:
        return _take(token, [memoryview(data)[start:]], classes)
    except StopIteration:
        raise ValueError("it is cut short") from None


def _put(items: Iterable[Any], tokens: list[Any], chunks: list[Any]) -> None:
    for item in items:
        kind = type(item)
        if kind in _PLAIN:
            tokens.append(item)
        elif kind is np.ndarray and item.dtype == object:
            tokens += "integers", item.tolist()
        elif kind is np.ndarray:
            stored = _narrow(item)
            chunks += stored, bytes(-stored.nbytes % 8)
            tokens += "array", _code(item.dtype), _code(stored.dtype), len(item)
        elif kind is str:
            tokens += "str", item
        else:
            parts = item.as_integer_ratio() if kind is Fraction else item
            tokens += kind.__name__, len(parts)
            _put(parts, tokens, chunks)


def _take(token: Callable[[], Any], unread: list[memoryview], classes: dict[str, Any]) -> Any:
    tag = token()
    if type(tag) is not str:
        return tag
    if tag == "array":
        dtype, stored = token(), np.frombuffer(unread[0], token(), token())
        unread[0] = unread[0][stored.nbytes + -stored.nbytes % 8 :]
        # A copy, or one small array that survives a merge would keep all the bytes alive.
        return stored.astype(dtype)
    if tag == "integers":
        return np.array(token(), object)
    if tag == "str":
        return token()
    parts = [_take(token, unread, classes) for _ in range(token())]
    return tuple(parts) if tag == "tuple" else classes[tag](*parts)


@functools.cache
def _code(dtype: np.dtype) -> str:
    """One string for all the arrays of a type, of which a wide table has very many."""
    return dtype.str


def _narrow(array: np.ndarray) -> np.ndarray:
    if array.dtype == np.int64 and len(array) > 512:
        # As unsigned, a negative number is too large to narrow, and comes back the same.
        return array.astype(np.min_scalar_type(array.view(np.uint64).max()))
    return np.ascontiguousarray(array)
