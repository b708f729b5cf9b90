"""A table as TFRecord bytes, one tf.train.Example a block. docs/format.md describes it."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from isal import isal_zlib

from beam_jobs.buffers import allocate
from beam_jobs.encoding import packed_kernels as kernels
from beam_jobs.encoding.examples import Block, block_bounds, check_size
from beam_jobs.encoding.wire import delimited, start_of, varint, wire_values
from tfreader.format.packed import GZIP_KEY, ROWS_KEY
from tfreader.format.schema import Feature, Schema
from tfreader.kernels.memory import address

# A reader pays by the op, so fewer are slower. A power of two would make its transposes miss the
# processor's cache.
PACKED_ROWS = 4000

_LEVEL_OVERHEAD = 64  # the most that a level's tags and lengths take

# The items at one depth of a feature, and where each row's begin if a row has not just one.
Level = tuple[pa.Array, np.ndarray | None]


def _levels(feature: Feature, items: pa.Array) -> Iterator[Level]:
    bounds = None
    for _ in range(feature.type.levels):
        lengths = pc.list_value_length(items)
        yield lengths, bounds
        starts = np.concatenate([[0], np.cumsum(lengths.fill_null(0).to_numpy(), dtype=np.int64)])
        bounds, items = starts if bounds is None else starts[bounds], items.flatten()
    if feature.type.scalar != "null":
        yield wire_values(items), bounds


def _describe(level: Level, key: np.ndarray | None) -> tuple[int, ...]:
    """A row of the matrix that the kernels read."""
    items, bounds = level
    valid, values, *text = items.buffers()
    width = kernels.STRINGS if text else items.type.byte_width
    return (
        width,
        *((0, 0) if key is None else (address(key), len(key))),
        start_of(valid) if items.null_count else 0,
        items.offset,
        0 if bounds is None else address(bounds),
        start_of(values, (width or 4) * items.offset),
        *((start_of(text[0]), start_of(text[0], len(text[0] or b""))) if text else (0, 0)),
    )


def _entry(key: str, feature: bytes) -> bytes:
    return delimited(1, delimited(1, key.encode()) + delimited(2, feature))


def _rows_entry(rows: int) -> bytes:
    return _entry(ROWS_KEY, delimited(3, delimited(1, varint(rows))))


def _opened(entries: bytes, room: int) -> tuple[np.ndarray, int]:
    """A buffer for a record that begins with these entries, and the address after them."""
    data = allocate(kernels.HEAD + len(entries) + room + 4)
    data[kernels.HEAD : kernels.HEAD + len(entries)] = np.frombuffer(entries, np.uint8)
    return data, address(data) + kernels.HEAD + len(entries)


def _closed(data: np.ndarray, end: int) -> np.ndarray:
    origin = address(data)
    check_size(end - origin)
    return data[kernels.frame(origin + kernels.HEAD, end) - origin : end + 4 - origin]


def encode_packed(schema: Schema, columns: Sequence[pa.Array], rows: int) -> Iterator[Block]:
    """Encode `columns`, which have the Arrow types of `schema`."""
    keys = [np.frombuffer(delimited(1, feature.name.encode()), np.uint8) for feature in schema]
    levels = [
        (level, None if depth else key)
        for feature, column, key in zip(schema, columns, keys, strict=True)
        for depth, level in enumerate(_levels(feature, column))
    ]
    matrix = np.array([_describe(*level) for level in levels], np.int64).reshape(-1, kernels.FIELDS)
    overhead = sum(map(len, keys)) + _LEVEL_OVERHEAD * len(levels)
    scratches = [
        (bounds, kernels.STRING_SCRATCH if width == kernels.STRINGS else 8)
        for ((_, bounds), _), width in zip(levels, matrix[:, kernels.WIDTH], strict=True)
        if bounds is not None
    ]

    # Blocks are cut by their decoded size, which is what bounds a reader's memory.
    ends = allocate(rows + 1, np.int64)
    kernels.measure(matrix, ends)
    for low, high in block_bounds(ends, PACKED_ROWS):
        size = int(ends[high] - ends[low])
        room = size + size // 32 + overhead
        needs = [each * (bounds[high] - bounds[low]) for bounds, each in scratches]
        scratch = allocate(max([kernels.STRING_SCRATCH * (high - low), *needs]))
        parts = allocate(room)
        data, at = _opened(_rows_entry(high - low), room)
        end = kernels.put_features(matrix, low, high, address(scratch), address(parts), at)
        yield Block(high - low, _closed(data, end))


def deflated(block: Block) -> Block:
    """The block's record, compressed inside another. Its shard stays as easy to seek in."""
    content = isal_zlib.compress(block.data[12:-4].data, 1, wbits=31)
    entries = _rows_entry(block.rows) + _entry(GZIP_KEY, delimited(1, delimited(1, content)))
    return Block(block.rows, _closed(*_opened(entries, 0)))
