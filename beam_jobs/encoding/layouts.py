"""The encoder of each layout, and what compression means for it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from isal import isal_zlib

from beam_jobs.encoding.examples import BLOCK_ROWS, Block, encode_examples
from beam_jobs.encoding.packed import PACKED_ROWS, deflated, encode_packed
from beam_jobs.narrow_lists import full_bytes
from tfreader.format.manifest import is_gzip_file
from tfreader.format.schema import Schema

Encoder = Callable[[Schema, Sequence[pa.Array], int], Iterator[Block]]

ENCODERS: dict[str, Encoder] = {"examples": encode_examples, "packed": encode_packed}

_NUMBER_IDS = {kind.id for kind in (pa.int64(), pa.float32(), pa.float64())}
_SAMPLE_BYTES = 1 << 20
_SAMPLE_COLUMNS = 256  # of numbers; a table with twice as many is judged by some of them


def encoded(
    schema: Schema, batch: pa.RecordBatch, layout: str, compression: str
) -> Iterator[Block]:
    """Blocks as a shard's index counts them."""
    blocks = ENCODERS[layout](schema, batch.columns[: len(schema)], batch.num_rows)
    return map(deflated, blocks) if (layout, compression) == ("packed", "gzip") else blocks


def compressed(parts: Iterable[Any], layout: str, compression: str) -> Iterator[Any]:
    """Buffers as they go into a shard's file."""
    if not is_gzip_file(layout, compression):
        yield from parts
        return
    gzip = isal_zlib.compressobj(1, wbits=31)
    yield from map(gzip.compress, parts)
    yield gzip.flush()


def encoded_size(
    schema: Schema,
    batch: pa.RecordBatch,
    layout: str,
    compression: str,
    order: np.ndarray | None = None,
    memory: int | None = None,
) -> int:
    """The bytes that a batch will take in shards, estimated from some of its rows.

    `order` is that in which they will be written, and `memory` their `full_bytes` in it.
    """
    numbers = [at for at, kind in enumerate(batch.schema.types) if kind.id in _NUMBER_IDS]
    if len(numbers) < 2 * _SAMPLE_COLUMNS:
        return _sampled_size(schema, batch, layout, compression, order, memory)

    def size_of(places: list[int]) -> int:
        own = tuple(schema[place] for place in places)
        return _sampled_size(own, batch.select(places), layout, compression, order, None)

    # Not by stride, since columns often come in pairs.
    some = sorted(np.random.default_rng(0).choice(numbers, _SAMPLE_COLUMNS, replace=False).tolist())
    others = sorted(set(range(len(schema))).difference(numbers))
    return size_of(some) * len(numbers) // len(some) + (size_of(others) if others else 0)


def _sampled_size(
    schema: Schema,
    batch: pa.RecordBatch,
    layout: str,
    compression: str,
    order: np.ndarray | None,
    memory: int | None,
) -> int:
    rows, memory = batch.num_rows, full_bytes(batch) if memory is None else memory
    block_rows = PACKED_ROWS if layout == "packed" else BLOCK_ROWS
    count = max(min(rows, block_rows, rows * _SAMPLE_BYTES // max(memory, 1)), 1)
    chosen = np.arange(count) * rows // count
    sample = batch.take(chosen if order is None else order[chosen])
    blocks = encoded(schema, sample, layout, compression)
    size = sum(map(len, compressed((block.data for block in blocks), layout, compression)))
    sampled = memory if count == rows else full_bytes(sample)
    return size * memory // sampled if sampled else size * rows // count
