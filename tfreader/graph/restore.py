"""Give a batch the structure, dtypes and shapes that its rows were saved with."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from tfreader.features.structure import nest
from tfreader.format.element import Leaf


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


def restore(leaves: Sequence[Leaf], features: Mapping[Any, Any]) -> Any:
    """From features by name."""
    listed = {leaf.feature: [leaf] for leaf in leaves}
    restored = {name: restore_value(listed.get(name, ()), name, x) for name, x in features.items()}
    return nest(leaves, restored)
