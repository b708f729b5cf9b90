"""Give a batch the structure, dtypes and shapes that its rows were saved with."""

from __future__ import annotations

import collections
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from tfreader.format.element import DICT, TUPLE, KeyPath, Leaf


def _cast(values: tf.Tensor, dtype: str) -> tf.Tensor:
    if values.dtype == tf.string:  # a uint64 beyond int64 is stored as its digits
        return tf.strings.to_number(tf.where(values == "", "0", values), tf.as_dtype(dtype))
    return tf.cast(values, dtype)


def _sized(values: Any, sizes: Sequence[int | None]) -> Any:
    """Ragged as far as the last level whose size varies, and dense within."""
    if not isinstance(values, tf.RaggedTensor):
        return tf.RaggedTensor.from_tensor(values)
    rank = max((level for level, size in enumerate(sizes, 1) if size is None), default=len(sizes))
    flat = tf.reshape(values.flat_values, [-1, *sizes[rank:]])
    splits = values.nested_row_splits[:rank]
    return tf.RaggedTensor.from_nested_row_splits(flat, splits, validate=False)


def restore_value(leaves: Sequence[Leaf], name: str, values: Any) -> Any:
    for leaf in (leaf for leaf in leaves if leaf.feature == name):
        if leaf.dtype:
            values = tf.ragged.map_flat_values(_cast, values, leaf.dtype)
        if leaf.sizes:
            values = _sized(values, leaf.sizes)
    return values


@functools.cache
def _named_tuple(name: str, *fields: str) -> Any:
    """`tf.nest` takes two classes with one name and the same fields for the same."""
    return collections.namedtuple(name, fields, rename=True)


def _nest(placed: Sequence[tuple[KeyPath, Any]]) -> Any:
    (path, values), *_ = placed
    if not path:
        return values
    groups: dict[str | int, list[tuple[KeyPath, Any]]] = {}
    for own, values in placed:
        groups.setdefault(own[0][1], []).append((own[1:], values))
    items = {key: _nest(group) for key, group in groups.items()}
    kind, *details = path[0][0].split(" ")
    if kind == DICT:
        return items
    # An item that never had a value comes back as an empty tuple.
    if kind == TUPLE:
        return tuple(items.get(position, ()) for position in range(int(details[0])))
    return _named_tuple(*details)(*(items.get(field, ()) for field in details[1:]))


def restore(leaves: Sequence[Leaf], features: Mapping[Any, Any]) -> Any:
    """From features by name."""
    if not leaves or not features:
        return features
    listed = {leaf.feature: leaf for leaf in leaves}
    own = [listed.get(name) or Leaf.plain(name) for name in features]
    return _nest([(x.path, restore_value([x], x.feature, features[x.feature])) for x in own])
