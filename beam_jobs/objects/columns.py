"""Columns that remember the dtype and the sizes that their values came with."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_jobs.objects.kinds import LARGE, Kind, Unfit, join
from beam_jobs.schema import casts
from beam_jobs.schema.nested import as_lists, as_tensor, flatten, schema_leaves
from tfreader.format.element import DICT, KeyPath
from tfreader.format.text import quoted

_ARROW_FLOATS = {pa.float16(): "float16", pa.float32(): "float32", pa.float64(): "float64"}


@dataclass(frozen=True)
class Column:
    array: pa.Array  # a tensor is one flat list
    kind: Kind

    @property
    def lists(self) -> pa.Array:
        """With a level of lists for each dimension."""
        return as_lists(self.array, self.kind.shape)

    @property
    def memory(self) -> int:
        """Bytes once its values have a feature's type, which may be far wider."""
        return max(
            self.array.nbytes, 8 * len(casts.leaves(self.array)) * ("int" in self.kind.dtype)
        )


def feature_name(path: KeyPath) -> str:
    """`parent.child`. A bare value is `value`, and a tuple's items are `column_0` and so on."""
    if not path:
        return "value"
    (kind, first), *rest = path
    head = first if kind == DICT or isinstance(first, str) else f"column_{first}"
    return ".".join(map(str, [head, *(key for _, key in rest)]))


def uneven_tuples() -> Unfit:
    return Unfit(
        "the tuples differ in length or kind",
        "A tuple's items are separate features: use a list for a feature of varying length",
    )


def collision(name: str, first: KeyPath, second: KeyPath) -> Unfit:
    """Two places in the elements make one feature's name."""
    if first != second and [key for _, key in first] == [key for _, key in second]:
        return uneven_tuples()
    return Unfit(f"two columns are called {quoted(name)}", "Rename one of them")


def scalars(array: pa.Array) -> Column:
    if array.null_count == len(array):
        return Column(pa.nulls(len(array)), Kind())
    scalar, traits = casts.natural_scalar(array), set()
    dtype = str(array.type) if pa.types.is_integer(array.type) else _ARROW_FLOATS.get(array.type)
    if dtype == "float64" or pa.types.is_decimal(array.type):
        scalar = dtype = "float64"
    if dtype in ("int64", "uint64") and max(map(abs, pc.min_max(array).as_py().values())) > 2**53:
        traits.add(LARGE)
    # NaN alone may be gaps in a column of text, which is then no mixture.
    if array.type != pa.float64() or pc.is_nan(array).false_count:
        traits.add("int64" if dtype == "uint64" else scalar)
    return Column(array, Kind(scalar, (), dtype or "", frozenset(traits)))


def _lists(lengths: np.ndarray, items: pa.Array, absent: np.ndarray | None) -> pa.Array:
    offsets = np.append(0, np.cumsum(lengths))
    if offsets[-1] >= 2**31:
        raise Unfit("a few rows hold over 2 billion values", "Cut such rows into smaller ones")
    mask = pa.array(absent) if absent is not None and absent.any() else None
    return pa.ListArray.from_arrays(offsets.astype(np.int32), items, mask=mask)


def lists_of(lengths: np.ndarray, items: Column, absent: np.ndarray | None = None) -> Column:
    """Lists of so many of `items` each. They are tensors if all have one shape."""
    present, inner = lengths if absent is None else lengths[~absent], items.kind
    fixed = inner.scalar != "null" and len(present) and present.min() == present.max()
    sizes = (None,) * len(inner.sizes) if items.array.null_count else inner.sizes
    kind = replace(inner, sizes=(int(present[0]) or None if fixed else None, *sizes))
    if kind.shape and inner.shape:
        return Column(_lists(lengths * inner.type.size, items.array.flatten(), absent), kind)
    return Column(_lists(lengths, items.lists, absent), kind)


def tensors(stack: np.ndarray, flat: Column) -> Column:
    """An array with a row for each of its first dimension, from the column of its values."""
    sizes = stack.shape[1:]
    if sizes and all(sizes) and flat.kind.scalar != "null":
        lengths = np.full(len(stack), math.prod(sizes))
        return Column(_lists(lengths, flat.array, None), replace(flat.kind, sizes=sizes))
    for level in range(len(sizes), 0, -1):
        flat = lists_of(np.full(math.prod(stack.shape[:level]), stack.shape[level]), flat)
    if flat.kind.scalar == "null":
        return flat
    return Column(flat.array, replace(flat.kind, sizes=tuple(size or None for size in sizes)))


def numbers(values: np.ndarray) -> Column:
    """From a vector of any dtype but objects and text."""
    name = values.dtype.name
    try:
        native = np.float32 if name == "bfloat16" else values.dtype.newbyteorder("=")
        array = pa.array(values.astype(native, copy=False))
    except (pa.ArrowException, TypeError):
        raise Unfit(f"no feature can hold {name} values", "Convert them") from None
    column = scalars(array)
    # An empty array still has its dtype, but float64 is only what NumPy gives `[]` for want of one.
    if not len(values) and values.dtype.kind in "iuf" and name != "float64":
        column = Column(array, scalars(pa.array(np.zeros(1, native))).kind)
    return Column(column.array, replace(column.kind, dtype=name)) if name == "bfloat16" else column


def _observed(array: pa.Array) -> Column:
    if not pa.types.is_list(array.type) or array.null_count == len(array):
        return scalars(array)
    lengths = pc.list_value_length(array).fill_null(0).to_numpy()
    return lists_of(lengths, _observed(array.flatten()), casts.flags(array.is_null()))


def from_arrow(name: str, array: pa.Array) -> Iterator[tuple[str, Column]]:
    """A table's column by name, or one for each field of a struct. The values are copied."""
    leaves = schema_leaves(pa.schema([(name, array.type)]))
    for leaf in leaves:
        if leaf.problem:
            raise Unfit(f"column {quoted(leaf.name)} {leaf.problem}", "Convert it or leave it out")
    for leaf, flat in zip(leaves, flatten(array), strict=True):
        # The source may fill the same memory again before the chunk is staged.
        column = _observed(pa.concat_arrays([as_tensor(flat, leaf.shape) if leaf.shape else flat]))
        if leaf.shape and column.kind.shape:
            column = Column(column.array, replace(column.kind, sizes=leaf.shape))
        yield leaf.name, column


def concatenated(path: KeyPath, parts: Sequence[Column]) -> Column:
    """End to end, under the narrowest kind that holds them all."""
    name = quoted(feature_name(path))
    kind = functools.reduce(functools.partial(join, name), dict.fromkeys(p.kind for p in parts))
    arrays = [part.array if kind.shape else part.lists for part in parts]
    if len({array.type for array in arrays}) > 1:
        arrays = [casts.narrow(casts.convert(array, kind.type)[0], kind.type) for array in arrays]
    return Column(arrays[0] if len(arrays) == 1 else pa.concat_arrays(arrays), kind)
