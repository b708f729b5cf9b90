"""Many columns of one numeric type as a single column, a *matrix* of fixed-size lists."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from beam_jobs.buffers import allocate

_WORDS = {
    pa.float32().id: np.int32,
    pa.date32().id: np.int32,
    pa.float64().id: np.int64,
    pa.int64().id: np.int64,
    pa.timestamp("us").id: np.int64,
}
TYPE_IDS = frozenset(_WORDS)


def _words(values: pa.Array) -> np.ndarray:
    words = np.frombuffer(values.buffers()[1], _WORDS[values.type.id], values.offset + len(values))
    return words[values.offset :]


def _validity(values: pa.Array) -> np.ndarray:
    if not values.null_count:
        return np.ones(len(values), np.uint8)
    first, skipped = divmod(values.offset, 8)
    bitmap = np.frombuffer(values.buffers()[0], np.uint8)[first:]
    return np.unpackbits(bitmap, count=skipped + len(values), bitorder="little")[skipped:]


def _transposed(parts: Sequence[pa.Array], width: int) -> pa.Array:
    """The parts hold rows of so many values. The result holds the columns of all those rows."""
    kind, size = parts[0].type, sum(map(len, parts))
    words = allocate(size, _WORDS[kind.id])
    np.concatenate([_words(p).reshape(-1, width).T for p in parts], 1, words.reshape(width, -1))
    bitmap = None
    if any(part.null_count for part in parts):
        valid = np.concatenate([_validity(part).reshape(-1, width).T for part in parts], 1)
        bitmap = pa.py_buffer(np.packbits(valid, bitorder="little"))
    return pa.Array.from_buffers(kind, size, [bitmap, pa.py_buffer(words)])


def _items(matrix: pa.Array) -> pa.Array:
    width = matrix.type.list_size
    return matrix.values.slice(matrix.offset * width, len(matrix) * width)


def joined(columns: Sequence[pa.Array]) -> pa.Array:
    values = _transposed([pa.concat_arrays(columns)], len(columns[0]))
    return pa.FixedSizeListArray.from_arrays(values, len(columns))


def split(matrices: Sequence[pa.Array]) -> list[pa.Array]:
    """The columns of all their rows."""
    rows, width = sum(map(len, matrices)), matrices[0].type.list_size
    values = _transposed(list(map(_items, matrices)), width)
    return [values.slice(at * rows, rows) for at in range(width)]


def bytes_as_columns(matrix: pa.Array) -> int:
    items = _items(matrix)
    size = len(items) * items.type.byte_width
    if items.null_count:
        is_full = _validity(items).reshape(len(matrix), -1).all(axis=0)
        size += int((~is_full).sum()) * -(-len(matrix) // 8)
    return size
