"""Decode the parts of packed features. docs/format.md describes them.

An op costs as much as a few thousand values do, so each function takes many features at once.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfreader.format.packed import GZIP_KEY, ROWS_KEY

# Joining features' strings copies each. That beats a few ops for each feature only where they are
# so many that a block has few rows.
FEW_FEATURES = 100

_INTEGERS = (tf.int8, tf.int16, tf.int32, tf.int64)
_BY_WIDTH = np.array([0, 0, 1, -1, 2, -1, -1, -1, 3], np.int32)  # places in _INTEGERS
_CLEAR_BITS = (np.arange(256)[:, None] >> np.arange(8) & 1) == 0


class RowRange(NamedTuple):
    """A block's row count, and the rows that are wanted."""

    rows: tf.Tensor
    low: tf.Tensor
    high: tf.Tensor

    def by_row(self, by_feature: tf.Tensor) -> tf.Tensor:
        size = [by_feature.shape[0], self.high - self.low]
        return tf.transpose(tf.slice(by_feature, [0, self.low], size))


class Level(NamedTuple):
    """One level of several features, each with so many `items` there."""

    bitmaps: tf.Tensor
    integers: tf.Tensor
    stored: tf.Tensor  # false for a feature whose parts end before this level
    items: tf.Tensor


def parse(
    record: tf.Tensor, pairs: Sequence[str], others: Sequence[str]
) -> tuple[tf.Tensor, list[tf.Tensor], list[tf.Tensor]]:
    """A record's row count, the two parts of each of `pairs`, and all the parts of `others`."""

    def keys(names: Sequence[str]) -> tf.Tensor:
        return tf.constant(np.array(names, object), tf.string)

    # Unlike `tf.io.parse_example`, this adds no ops for each feature.
    parsed = tf.raw_ops.ParseExampleV2(
        serialized=record,
        names=keys([]),
        sparse_keys=keys([]),
        num_sparse=0,
        sparse_types=[],
        dense_keys=keys([ROWS_KEY, *pairs]),
        dense_defaults=[tf.constant(0, tf.int64), *[keys(["", ""])] * len(pairs)],
        dense_shapes=[[], *[[2]] * len(pairs)],
        ragged_keys=keys(others),
        ragged_value_types=[tf.string] * len(others),
        ragged_split_types=[tf.int32] * len(others),
    )
    return parsed.dense_values[0], parsed.dense_values[1:], parsed.ragged_values


def inflated(record: tf.Tensor) -> tf.Tensor:
    """The record inside a compressed one. Any other stays as it is."""
    content = parse(record, [], [GZIP_KEY])[2][0]
    return tf.concat([tf.io.decode_compressed(content, "GZIP"), [record]], 0)[0]


def number_level(pairs: tf.Tensor, count: tf.Tensor) -> Level:
    """From a matrix with each feature's two parts."""
    bitmaps, integers = tf.unstack(pairs, 2, axis=1)
    return Level(bitmaps, integers, tf.strings.length(integers) > 0, count)


def integers(level: Level, dtype: tf.DType) -> tf.Tensor:
    """A row for each feature, of zeros where its part is empty. A wider part is an error."""
    features = level.integers.shape[0]
    kinds = [kind for kind in _INTEGERS if kind.size <= dtype.size]
    count = tf.maximum(level.items, 1)
    widths = tf.gather(_BY_WIDTH, tf.strings.length(level.integers) // count)
    places, parts = (
        tf.dynamic_partition(each, widths, len(kinds))
        for each in (np.arange(features, dtype=np.int32), level.integers)
    )
    decoded = [
        tf.cast(tf.io.decode_raw(some, kind, fixed_length=count * kind.size), dtype)
        for some, kind in zip(parts, kinds, strict=True)
    ]
    return tf.slice(tf.dynamic_stitch(places, decoded), [0, 0], [features, level.items])


def present(level: Level) -> tf.Tensor:
    """A row for each feature."""
    features = level.bitmaps.shape[0]
    octets = tf.io.decode_raw(level.bitmaps, tf.uint8, fixed_length=level.items // 8 + 1)
    bits = tf.reshape(tf.gather(_CLEAR_BITS, tf.cast(octets, tf.int32)), [features, -1])
    return tf.slice(bits, [0, 0], [features, level.items]) & tf.expand_dims(level.stored, 1)


class StringTable(NamedTuple):
    level: Level
    table: tf.Tensor  # all the features' parts, then an empty string for each feature
    places: tf.Tensor  # in the table, with a row for each feature and a column for each item


def strings(features: Sequence[tf.Tensor], count: tf.Tensor) -> StringTable:
    """From each feature's parts at its last level. The table is made only if it is used."""
    blanks = [""] * len(features)
    table, sizes = tf.concat([*features, blanks], 0), tf.concat(tf.shape_n(list(features)), 0)
    stored = sizes > 0

    def places(sizes: tf.Tensor, part: int) -> tf.Tensor:
        blank = tf.reduce_sum(sizes) + np.arange(len(features))
        return tf.where(stored, tf.cumsum(sizes, exclusive=True) + part, blank)

    heads, head_sizes = table, sizes
    if 1 < len(features) <= FEW_FEATURES:
        heads = tf.concat([*(own[:2] for own in features), blanks], 0)
        head_sizes = tf.minimum(sizes, 2)
    bitmaps, codes = (tf.gather(heads, places(head_sizes, part)) for part in range(2))
    in_order = bytes_between(tf.range(count), tf.stack([0, count]))
    codes = tf.where(stored & tf.equal(codes, ""), in_order, codes)
    level = Level(bitmaps, codes, stored, count)
    return StringTable(
        level, table, integers(level, tf.int32) + tf.expand_dims(places(sizes, 2), 1)
    )


def substrings(text: tf.Tensor, bounds: tf.Tensor) -> tf.Tensor:
    starts = bounds[:-1]
    return tf.ensure_shape(tf.strings.substr(text, starts, bounds[1:] - starts), [None])


def bytes_between(numbers: tf.Tensor, bounds: tf.Tensor) -> tf.Tensor:
    """The bytes of the numbers between each two of `bounds`."""
    content, first = as_bytes(numbers)
    return substrings(content, first + bounds * numbers.dtype.size)


def as_bytes(numbers: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """A string that holds the numbers' bytes, which must be under 2 GB, and where they start."""
    # TensorFlow has no inverse of `decode_raw`, but a serialised tensor ends with those bytes.
    content = tf.io.serialize_tensor(numbers)
    return content, tf.strings.length(content) - tf.size(numbers) * numbers.dtype.size
