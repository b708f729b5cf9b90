"""How many rows a record says that it holds."""

import functools
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from google.protobuf.message import DecodeError

from tfreader.format.packed import ROWS_KEY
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


@functools.cache
def _example_class() -> Any:
    pool = descriptor_pool.DescriptorPool()
    pool.Add(text_format.Parse(_PROTO, descriptor_pb2.FileDescriptorProto()))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Example"))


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
