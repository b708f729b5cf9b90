"""The Arrow form of each feature type."""

import math

import numpy as np
import pyarrow as pa

from tfreader.format.schema import FeatureType

ARROW_SCALARS = {
    "int64": pa.int64(),
    "bool": pa.bool_(),
    "float32": pa.float32(),
    "float64": pa.float64(),
    "string": pa.string(),
    "bytes": pa.binary(),
    "timestamp": pa.timestamp("us"),
    "date": pa.date32(),
    "null": pa.null(),
}


def arrow_type(feature_type: FeatureType, dtype: str = "") -> pa.DataType:
    """Lists are plain Arrow lists, and a tensor is one flat list. `dtype` replaces the scalar."""
    carrier = pa.type_for_alias(dtype) if dtype else ARROW_SCALARS[feature_type.scalar]
    for _ in range(feature_type.levels):
        carrier = pa.list_(carrier)
    return carrier


def shaped(column: pa.Array, shape: tuple[int, ...]) -> pa.Array:
    """Tensors, each one flat list, as lists of fixed sizes. Other columns stay as they are."""
    if not shape:
        return column
    items = column.flatten()
    if column.null_count:  # these take room too, and Arrow's own cast can fill it with bad strings
        missing = np.repeat(column.is_null().to_numpy(zero_copy_only=False), math.prod(shape))
        items = items.take(pa.array(np.cumsum(~missing) - 1, mask=missing))
    for size in reversed(shape[1:]):
        items = pa.FixedSizeListArray.from_arrays(items, size)
    return pa.FixedSizeListArray.from_arrays(items, shape[0], mask=column.is_null())
