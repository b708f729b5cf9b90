"""Nested Arrow columns as flat ones: scalars, or lists of scalars at any depth.

A struct becomes `parent.child`, a map `name.key` and `name.value`, and a list of structs one list
for each field. There is one flat column for each of Parquet's leaf columns, in the same order.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_jobs.schema.casts import declared_scalar, relisted

MAX_DEPTH = 32
_LISTS = pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType


@dataclass(frozen=True)
class FlatColumn:
    name: str
    shape: tuple[int, ...] = ()  # where every list around it has a fixed size
    problem: str = ""  # why it cannot be a feature


def _entries(arrow: pa.MapType) -> pa.DataType:
    key, value = arrow.key_field.with_name("key"), arrow.item_field.with_name("value")
    return pa.list_(pa.field("entries", pa.struct([key, value]), nullable=False))


def _leaves(
    name: str, arrow: pa.DataType, sizes: tuple[int, ...], depth: int
) -> Iterator[FlatColumn]:
    if isinstance(arrow, pa.FixedShapeTensorType) and not sizes:
        for leaf in _leaves(name, arrow.storage_type, (), depth):
            yield replace(leaf, shape=tuple(arrow.shape))
    elif isinstance(arrow, pa.BaseExtensionType):
        yield from _leaves(name, arrow.storage_type, sizes, depth)
    elif pa.types.is_dictionary(arrow):
        yield from _leaves(name, arrow.value_type, sizes, depth)
    elif pa.types.is_map(arrow):
        yield from _leaves(name, _entries(arrow), sizes, depth)
    elif pa.types.is_struct(arrow):
        for field in arrow:
            yield from _leaves(f"{name}.{field.name}", field.type, sizes, depth + 1)
    elif isinstance(arrow, _LISTS):
        size = getattr(arrow, "list_size", 0)
        yield from _leaves(name, arrow.value_type, (*sizes, size), depth + 1)
    elif depth > MAX_DEPTH:
        yield FlatColumn(name, problem=f"is nested {depth} deep, and the limit is {MAX_DEPTH}")
    elif declared_scalar(arrow) is None:
        yield FlatColumn(name, problem=f"has the type {arrow}, which no feature can hold")
    else:
        yield FlatColumn(name, sizes if all(sizes) else ())


def schema_leaves(schema: pa.Schema) -> tuple[FlatColumn, ...]:
    return tuple(leaf for field in schema for leaf in _leaves(field.name, field.type, (), 0))


def flatten(column: pa.Array) -> Iterator[pa.Array]:
    """The flat columns, in the order of `schema_leaves`. Every list becomes a plain list."""
    arrow = column.type
    if isinstance(arrow, pa.BaseExtensionType):
        yield from flatten(column.storage)
    elif pa.types.is_dictionary(arrow):
        yield from flatten(column.dictionary_decode())
    elif pa.types.is_map(arrow):
        yield from flatten(column.view(_entries(arrow)))
    elif pa.types.is_struct(arrow):
        for child in column.flatten():
            yield from flatten(child)
    elif isinstance(arrow, _LISTS):
        for items in flatten(column.flatten()):
            yield relisted(column, items)
    else:
        yield column


def as_tensor(column: pa.Array, shape: tuple[int, ...]) -> pa.Array:
    """Lists of lists of fixed sizes as one flat list a row. A null inner list is so many nulls."""
    if not pa.types.is_list(column.type.value_type):
        return column
    items, size = column.flatten(), 1
    for inner in shape[1:]:
        gap = pa.scalar([None] * inner, items.type)
        items, size = items.fill_null(gap).flatten(), size * inner
    offsets = pc.multiply(relisted(column, column.flatten()).offsets, pa.scalar(size, pa.int32()))
    return pa.ListArray.from_arrays(offsets, items, mask=column.is_null())


def as_lists(column: pa.Array, shape: Sequence[int]) -> pa.Array:
    """Tensors, each one flat list, as lists of lists again."""
    if len(shape) < 2:
        return column
    items = column.flatten()
    for size in reversed(shape[1:]):
        items = pa.ListArray.from_arrays(np.arange(0, len(items) + 1, size), items)
    absent = column.is_null()
    lengths = np.where(absent.to_numpy(zero_copy_only=False), 0, shape[0])
    return pa.ListArray.from_arrays(np.append(0, np.cumsum(lengths)), items, mask=absent)
