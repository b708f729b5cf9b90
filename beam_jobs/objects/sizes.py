"""The bytes that each row of a table takes once converted, found without converting it.

Rows may share their memory, through a dictionary or as one Python object, until they are.
"""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_CELL_BYTES = 8
_TEXTS = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
_VIEWS = (pa.string_view(), pa.binary_view())
_LISTS = (pa.ListArray, pa.LargeListArray)
_LIST_VIEWS = (pa.ListViewArray, pa.LargeListViewArray)

RowBytes = np.ndarray | int  # of each row, or of every row alike


def _of_stretches(items: pa.Array, starts: np.ndarray, ends: np.ndarray) -> RowBytes:
    first = int(starts.min())  # a slice of a list array still has all the items
    sizes = _of_array(items[first : int(ends.max())])
    if isinstance(sizes, int):
        return _CELL_BYTES + sizes * (ends - starts).astype(np.int64)
    before = np.append(0, np.cumsum(sizes))
    return _CELL_BYTES + before[ends - first] - before[starts - first]


def _of_array(array: pa.Array) -> RowBytes:
    if array.null_count == len(array):
        return _CELL_BYTES
    if isinstance(array, pa.ExtensionArray):
        return _of_array(array.storage)
    if isinstance(array, pa.DictionaryArray):
        sizes = _of_array(array.dictionary)
        return sizes if isinstance(sizes, int) else _filled(pa.array(sizes).take(array.indices))
    if isinstance(array, pa.StructArray):
        return sum(map(_of_array, array.flatten()))
    if isinstance(array, pa.FixedSizeListArray):
        bounds = (array.offset + np.arange(len(array) + 1)) * array.type.list_size
        return _of_stretches(array.values, bounds[:-1], bounds[1:])
    if isinstance(array, _LISTS):  # maps too
        bounds = array.offsets.to_numpy()
        return _of_stretches(array.values, bounds[:-1], bounds[1:])
    if isinstance(array, _LIST_VIEWS):
        starts = array.offsets.to_numpy()
        return _of_stretches(array.values, starts, starts + array.sizes.to_numpy())
    if array.type in _VIEWS:  # each view is four integers, and the first is its length
        views = np.frombuffer(array.buffers()[1], np.uint32, 4 * len(array), 16 * array.offset)
        return _CELL_BYTES + views[::4].astype(np.int64)
    if array.type in _TEXTS:
        return _CELL_BYTES + _filled(pc.binary_length(array))
    return max(array.type.byte_width if pa.types.is_fixed_size_binary(array.type) else 0, 8)


def _filled(sizes: pa.Array) -> np.ndarray:
    return sizes.cast(pa.int64()).fill_null(0).to_numpy()


def _of_column(column: pa.Array | pa.ChunkedArray) -> RowBytes:
    if isinstance(column, pa.Array):
        return _of_array(column)
    return np.concatenate([np.broadcast_to(_of_array(part), len(part)) for part in column.chunks])


def _of_object(value: Any) -> int:
    if isinstance(value, str | bytes | bytearray):
        return _CELL_BYTES + len(value)
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return _CELL_BYTES + sum(map(_of_object, value.flat))
        return _CELL_BYTES + max(value.nbytes, _CELL_BYTES * value.size)
    if isinstance(value, list | tuple | dict):
        items = value.values() if isinstance(value, dict) else value
        if {int, float}.issuperset(map(type, items)):
            return _CELL_BYTES * (1 + len(items))
        return _CELL_BYTES + sum(map(_of_object, items))
    return _CELL_BYTES + getattr(value, "nbytes", 0)


def _of_series(series: Any) -> RowBytes:
    if series.dtype == object or getattr(series.dtype, "storage", "") == "python":
        cells = series.to_numpy(object)
        if {str, bytes}.issuperset(map(type, cells)):
            return _CELL_BYTES + np.fromiter(map(len, cells), np.int64, len(cells))
        return np.fromiter(map(_of_object, cells), np.int64, len(cells))
    if series.dtype.kind == "O" or hasattr(series.dtype, "pyarrow_dtype"):
        with contextlib.suppress(pa.ArrowException, TypeError):  # converting it will say why
            return _of_column(pa.array(series))
    return _CELL_BYTES


def of_table(table: pa.Table) -> np.ndarray:
    return np.broadcast_to(sum(map(_of_column, table.columns)), len(table))


def of_frame(table: Any) -> np.ndarray:
    """Of a pandas DataFrame."""
    return np.broadcast_to(sum(_of_series(series) for _, series in table.items()), len(table))


def slices(sizes: np.ndarray, budget: int) -> Iterator[tuple[int, int]]:
    """Ranges of rows that each take at most `budget`, and one row more."""
    cuts = np.flatnonzero(np.diff((np.cumsum(sizes) - sizes) // budget)) + 1
    return itertools.pairwise([0, *cuts.tolist(), len(sizes)])
