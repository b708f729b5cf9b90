"""How raw records become columns. Nothing else in the reader knows what a record holds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
import tensorflow as tf

from tfreader.format.schema import WIRE_KINDS, Feature
from tfreader.recipe import Request

# A dense tensor, or a nest of them, with an entry for each row. It is sliced, joined and gathered
# along its first axis, and never looked into.
Rows = Any


class Decoded(NamedTuple):
    """A batch of one feature. A mask is None where it was not requested."""

    values: Any  # dense, or ragged for lists
    present: tf.Tensor | None = None  # by row
    items: Any = None  # shaped like `values`: false for a null inside a list or tensor
    encoded: bool = False  # the values are the request's ids already


class Layout(Protocol):
    record_a_row: ClassVar[bool]  # or else, a record a block

    def unpack(self, records: tf.Tensor, low: tf.Tensor, high: tf.Tensor) -> Rows:
        """Rows `low` to `high` of a block, from a vector of its records.

        No tensor is a view of a larger one, because `rebatch` logs an error for each of those.
        """

    def filler(self, count: tf.Tensor) -> Rows:
        """Rows in which every feature is missing."""

    def columns(self, rows: Rows) -> dict[str, Decoded]:
        """The requested features of a batch."""


def pick(values: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    """`tf.gather`, but twice as fast on strings and on single values."""
    return tf.gather_nd(values, tf.expand_dims(places, -1))


_WIRE_TYPES = {"int64_list": tf.int64, "float_list": tf.float32, "bytes_list": tf.string}
# A dense parse is the fastest, and it can report an absent feature only through its default.
# These are arbitrary bits: a NaN with a payload that no arithmetic makes, and 64 and 128 others.
_ABSENT_FLOAT_BITS = 0x7FD5_A3E1
_ABSENT_INTEGER = -0x5E3B_71C9_D4A8_26F3
_ABSENT_BYTES = bytes.fromhex("00ff9d41c7e2583ab6f0148e7c25d9a3")


@dataclass(frozen=True)
class Examples:
    """A `tf.train.Example` a row. Rows stay serialised until a whole batch is parsed at once."""

    requests: Sequence[Request]
    record_a_row: ClassVar[bool] = True

    def unpack(self, records: tf.Tensor, low: tf.Tensor, high: tf.Tensor) -> Rows:
        whole = high - low == tf.size(records, tf.int64)
        return tf.cond(whole, lambda: records, lambda: tf.gather(records, tf.range(low, high)))

    def filler(self, count: tf.Tensor) -> Rows:
        return tf.fill([count], b"")

    def columns(self, rows: Rows) -> dict[str, Decoded]:
        specs = {key: spec for request in self.requests for key, spec in _specs(request).items()}
        parsed = tf.io.parse_example(rows, specs)
        keys = _keys(rows) if any(r.presence and r.feature.type.depth for r in self.requests) else 0
        return {r.feature.name: _column(r, parsed, keys) for r in self.requests}


def _specs(request: Request) -> dict[str, Any]:
    feature, kind = request.feature, request.feature.type
    dtype = _WIRE_TYPES[WIRE_KINDS[kind.scalar]]
    extra = [feature.lengths_key(level) for level in range(1, kind.depth)]
    extra += [feature.nulls_key(kind.levels)] * request.null_items
    specs = {key: _ragged_spec(tf.int64) for key in extra}
    if kind.depth or request.empty_lists:  # a dense parse fails on an empty list
        return {**specs, feature.name: _ragged_spec(dtype)}
    default = _default(request, dtype)
    if kind.shape:
        default = tf.fill(kind.shape, tf.convert_to_tensor(default, dtype))
    return {**specs, feature.name: tf.io.FixedLenFeature(kind.shape, dtype, default)}


def _default(request: Request, dtype: tf.DType) -> Any:
    scalar = request.feature.type.scalar
    return _absent(dtype) if request.presence else to_wire(request.default, scalar)


def _dense(request: Request, lists: tf.RaggedTensor) -> tf.Tensor:
    kind = request.feature.type
    default = tf.convert_to_tensor(_default(request, lists.dtype), lists.dtype)
    return tf.reshape(lists.to_tensor(default, shape=[None, kind.size]), [-1, *kind.shape])


def _ragged_spec(dtype: tf.DType) -> tf.io.RaggedFeature:
    return tf.io.RaggedFeature(dtype, row_splits_dtype=tf.int64)


def _absent(dtype: tf.DType) -> Any:
    if dtype == tf.float32:
        return tf.bitcast(tf.constant(_ABSENT_FLOAT_BITS, tf.int32), tf.float32)
    return _ABSENT_INTEGER if dtype == tf.int64 else _ABSENT_BYTES


def to_wire(value: Any, scalar: str) -> Any:
    if scalar == "float64":
        return int(np.float64(value).view(np.int64))
    return {"float_list": float, "int64_list": int}.get(WIRE_KINDS[scalar], lambda v: v)(value)


def from_wire(values: tf.Tensor, scalar: str) -> tf.Tensor:
    if scalar == "float64":
        return tf.bitcast(values, tf.float64)
    return tf.not_equal(values, 0) if scalar == "bool" else values


def _column(request: Request, parsed: dict[str, Any], keys: tf.Tensor) -> Decoded:
    feature, kind = request.feature, request.feature.type
    wire = parsed[feature.name]
    nulls = parsed[feature.nulls_key(kind.levels)] if request.null_items else None
    if kind.depth:
        present = tf.reduce_any(keys == feature.name, axis=1) if request.presence else None
        values = _nested(feature, parsed, from_wire(wire.values, kind.scalar))
        if nulls is None:
            return Decoded(values, present)
        items = _not_null(nulls, wire.row_starts(), tf.size(wire.values, tf.int64))
        return Decoded(values, present, values.with_flat_values(items))
    wire = _dense(request, wire) if request.empty_lists else wire
    present = _is_present(wire, kind.size) if request.presence else None
    if nulls is None:
        return Decoded(from_wire(wire, kind.scalar), present)
    size = tf.size(wire, tf.int64)
    items = _not_null(nulls, tf.range(size, delta=kind.size), size)
    return Decoded(from_wire(wire, kind.scalar), present, tf.reshape(items, tf.shape(wire)))


def _is_present(wire: tf.Tensor, size: int) -> tf.Tensor:
    first = wire if wire.shape.rank == 1 else tf.reshape(wire, [-1, size])[:, 0]
    if wire.dtype == tf.float32:
        return tf.not_equal(tf.bitcast(first, tf.int32), _ABSENT_FLOAT_BITS)
    return tf.not_equal(first, _absent(wire.dtype))


def _nested(feature: Feature, parsed: dict[str, Any], flat: tf.Tensor) -> tf.RaggedTensor:
    levels = [parsed[feature.lengths_key(level)] for level in range(1, feature.type.depth)]
    for lengths in reversed(levels):
        flat = tf.RaggedTensor.from_row_lengths(flat, lengths.values, validate=False)
    outer = levels[0] if levels else parsed[feature.name]
    return tf.RaggedTensor.from_row_splits(flat, outer.row_splits, validate=False)


def _not_null(nulls: tf.RaggedTensor, row_starts: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    places = nulls.values + tf.gather(row_starts, nulls.value_rowids())
    return tf.equal(tf.scatter_nd(places[:, None], tf.ones_like(places), [size]), 0)


def _keys(records: tf.Tensor) -> tf.Tensor:
    """Each record's keys. `parse_example` cannot tell an empty list from an absent one."""

    def field(messages: tf.Tensor, message_type: str, name: str) -> tf.Tensor:
        return tf.io.decode_proto(messages, f"tensorflow.{message_type}", [name], [tf.string])[1][0]

    entries = field(field(records, "Example", "features")[:, 0], "Features", "feature")
    return field(entries, "Features.FeatureEntry", "key")[:, :, 0]
