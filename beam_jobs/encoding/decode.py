"""Records as rows of Python values, for showing a few. It is no way to read a dataset."""

import functools
import gzip
import itertools
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from google.protobuf.message import DecodeError

from tfreader.format.packed import GZIP_KEY, ROWS_KEY
from tfreader.format.schema import Feature, Schema
from tfreader.kernels.records import Records

# tf.train.Example, whose own module would bring all of TensorFlow with it.
_PROTO = """
name: "example.proto" syntax: "proto3"
message_type { name: "Bytes" field { name: "value" number: 1 label: 3 type: TYPE_BYTES } }
message_type { name: "Floats" field { name: "value" number: 1 label: 3 type: TYPE_FLOAT } }
message_type { name: "Ints" field { name: "value" number: 1 label: 3 type: TYPE_INT64 } }
message_type {
  name: "Feature" oneof_decl { name: "kind" }
  field { name: "bytes_list" number: 1 type_name: "Bytes" oneof_index: 0 }
  field { name: "float_list" number: 2 type_name: "Floats" oneof_index: 0 }
  field { name: "int64_list" number: 3 type_name: "Ints" oneof_index: 0 }
}
message_type {
  name: "Entry"
  field { name: "key" number: 1 type: TYPE_STRING }
  field { name: "value" number: 2 type_name: "Feature" }
}
message_type { name: "Features" field { name: "feature" number: 1 label: 3 type_name: "Entry" } }
message_type { name: "Example" field { name: "features" number: 1 type_name: "Features" } }
"""

Row = dict[str, Any]  # timestamps and dates are integers, and a missing value is None


@functools.cache
def _example_class() -> Any:
    pool = descriptor_pool.DescriptorPool()
    pool.Add(text_format.Parse(_PROTO, descriptor_pb2.FileDescriptorProto()))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Example"))


def wire_lists(record: bytes) -> dict[str, list[Any]]:
    """An Example's lists by key."""
    return {
        entry.key: list(getattr(entry.value, kind).value)
        for entry in _example_class().FromString(record).features.feature
        if (kind := entry.value.WhichOneof("kind"))
    }


_SCALARS: dict[str, Callable[[Any], Any]] = {
    "bool": bool,
    "string": lambda value: value.decode(errors="backslashreplace"),
    "float64": lambda bits: struct.unpack("<d", struct.pack("<q", bits))[0],
}


def _grouped(items: Sequence[Any], lengths: Sequence[int]) -> list[Any]:
    ends = itertools.accumulate(lengths)
    return [items[end - length : end] for length, end in zip(lengths, ends, strict=True)]


def _value(feature: Feature, lists: Mapping[str, list[Any]]) -> Any:
    kind = feature.type
    items = list(map(_SCALARS.get(kind.scalar, lambda value: value), lists.get(feature.name, ())))
    if not kind.levels:
        return items[0] if items else None
    keys = (feature.name, feature.lengths_key(1), feature.nulls_key(1))
    if not any(key in lists for key in keys) or (kind.shape and lists.get(feature.name) == []):
        return None
    if kind.scalar == "null":
        items = [None] * len(lists.get(feature.nulls_key(kind.levels), ()))
    for level in range(kind.levels, 0, -1):
        for position in lists.get(feature.nulls_key(level), ()):
            items[position] = None
        if level > 1:
            items = _grouped(items, lists[feature.lengths_key(level - 1)])
    return _shaped(items, kind.shape)


def _shaped(items: list[Any], shape: tuple[int, ...]) -> list[Any]:
    for size in reversed(shape[1:]):
        items = _grouped(items, [size] * (len(items) // size))
    return items


def _decode_example(schema: Schema, record: bytes) -> Iterator[Row]:
    lists = wire_lists(record)
    yield {feature.name: _value(feature, lists) for feature in schema}


def _packed_items(scalar: str, levels: int, parts: Sequence[bytes], count: int) -> list[Any]:
    """The `count` items of a level. `parts` begins with its two."""
    if not parts:
        return [None] * count
    bitmap, raw, *rest = parts
    numbers = np.frombuffer(raw, f"<i{len(raw) // count}") if raw else np.arange(count)
    items: list[Any] = numbers.tolist()
    if levels:
        items = _grouped(_packed_items(scalar, levels - 1, rest, sum(items)), items)
    else:
        if rest:
            items = [rest[code] for code in items]
        elif scalar == "float32":
            items = numbers.astype(np.int32).view(np.float32).tolist()
        items = list(map(_SCALARS.get(scalar, lambda value: value), items))
    for place in np.flatnonzero(np.unpackbits(np.frombuffer(bitmap, np.uint8), bitorder="little")):
        items[place] = None
    return items


def _decode_packed(schema: Schema, record: bytes) -> Iterator[Row]:
    lists = wire_lists(record)
    if GZIP_KEY in lists:
        lists = wire_lists(gzip.decompress(lists[GZIP_KEY][0]))
    (rows,) = lists[ROWS_KEY]
    columns = [
        _packed_items(f.type.scalar, f.type.levels, lists.get(f.name, ()), rows) for f in schema
    ]
    for row in range(rows):
        yield {
            feature.name: cells[row] and _shaped(cells[row], feature.type.shape)
            for feature, cells in zip(schema, columns, strict=True)
        }


# The rows of one record, by layout.
DECODERS: dict[str, Callable[[Schema, bytes], Iterator[Row]]] = {
    "examples": _decode_example,
    "packed": _decode_packed,
}


def row_counts(records: Records, layout: str) -> np.ndarray:
    """How many rows each record holds. One that is not of the layout holds none."""
    if layout == "examples":
        return np.ones(len(records), np.int64)
    return np.array([_packed_rows(records[index]) for index in range(len(records))], np.int64)


def _packed_rows(record: bytes) -> int:
    try:
        entries = _example_class().FromString(record).features.feature
    except DecodeError:
        return 0
    return sum(sum(entry.value.int64_list.value) for entry in entries if entry.key == ROWS_KEY)
