"""From a shard's blocks to Arrow arrays, a bounded number of bytes at a time."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tfreader.format.errors import RESTORE, DatasetError
from tfreader.format.schema import Feature
from tfreader.format.text import quoted
from tfreader.kernels.blocks.features import Wanted
from tfreader.kernels.blocks.inflate import inflated
from tfreader.kernels.blocks.work import LEVEL, PIECE, Damaged, Scratch
from tfreader.kernels.memory import address
from tfreader.typed.arrow import ARROW_SCALARS
from tfreader.typed.unpack import BITS_32, BITS_64, LISTS, STRINGS, join, unpack

# A batch ends with the block that takes it past one of these. Larger ones would save little Python.
_STORED_BYTES, _DECODED_BYTES, _CELLS = 4 << 20, 16 << 20, 1 << 20
_FORMS = {"string": STRINGS, "bytes": STRINGS, "float32": BITS_32, "date": BITS_32}

Columns = tuple[int, list[pa.Array]]  # a count of rows, and an array for each feature


class Block(NamedTuple):
    """A block of so many `rows`, of which those from `low` to `high` are wanted."""

    content: Any  # its bytes, after any gzip of the whole shard
    rows: int
    low: int
    high: int
    bare: bool = False  # one record, without its framing


def _bitmap(flags: np.ndarray) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


@dataclass(frozen=True)
class _Levels:
    """What `unpack` left in scratch memory. The arrays have a row for each piece."""

    levels: np.ndarray
    text_sizes: np.ndarray
    bases: np.ndarray

    def array(self, at: int, scalar: str, depth: int) -> pa.Array:
        """The level `at`, whose items are lists of that `depth`."""
        count, size = int(self.levels["count"][:, at].sum()), int(self.text_sizes[:, at].sum())
        if max(count, size) >= 2**31:
            raise Damaged("a block decodes to over 2 GiB")
        if scalar == "null" and not depth:
            return pa.nulls(count)
        form = LISTS if depth else _FORMS.get(scalar, BITS_64)
        data = np.empty(count + 1, np.int64 if form == BITS_64 else np.int32)
        data[0], valid, text = 0, np.empty(count, np.bool_), np.empty(size, np.uint8)
        join(self.levels.ravel(), self.bases, at, form, *map(address, (data, valid, text)))
        buffers = [None if valid.all() else _bitmap(valid), pa.py_buffer(data)]
        if depth:
            items = self.array(at + 1, scalar, depth - 1)
            return pa.Array.from_buffers(pa.list_(items.type), count, buffers, children=[items])
        if scalar == "bool":
            buffers[1] = _bitmap(data != 0)
        elif form == STRINGS:
            buffers.append(pa.py_buffer(text))
        values = pa.Array.from_buffers(ARROW_SCALARS[scalar], count, buffers)
        if scalar == "string" and text.max(initial=0) >= 0x80:
            try:
                values.validate(full=True)
            except pa.ArrowInvalid:
                raise Damaged("a string is not UTF-8") from None
        return values


class Decoder:
    """A tensor comes as one flat list. Any number of threads may use one decoder."""

    def __init__(self, features: Sequence[Feature], layout: str, compression: str) -> None:
        self._wanted = Wanted(features)
        self._packed = layout == "packed"
        self._compressed = self._packed and compression == "gzip"
        self._firsts = np.cumsum([0, *(each.type.levels + 1 for each in features)]).tolist()
        self._local = threading.local()

    def decode(self, path: str, blocks: Iterable[Block]) -> Iterator[Columns]:
        """Some blocks of the shard at `path`, which a DatasetError names."""
        try:
            for group in self._groups(blocks):
                while group:
                    done, columns = self._decode_some(group)
                    yield sum(block.high - block.low for block in group[:done]), columns
                    del group[:done]
        except Damaged as error:
            raise DatasetError.at(path, f"this shard is damaged: {error}", RESTORE) from None

    @property
    def _scratch(self) -> Scratch:
        if "scratch" not in vars(self._local):
            self._local.scratch = Scratch()
        return self._local.scratch

    def _groups(self, blocks: Iterable[Block]) -> Iterator[list[Block]]:
        group, size, cells = list[Block](), 0, 0
        for block in blocks:
            if self._compressed and (record := inflated(block.content, self._scratch)):
                block = block._replace(content=record, bare=True)
            group.append(block)
            size, cells = size + len(block.content), cells + block.rows * self._firsts[-1]
            if size >= _STORED_BYTES or cells >= _CELLS:
                yield group
                group, size, cells = [], 0, 0
        yield group

    def _decode_some(self, blocks: list[Block]) -> tuple[int, list[pa.Array]]:
        """How many of the first blocks were decoded, and their columns."""
        wanted, scratch = self._wanted, self._scratch
        pieces = np.zeros(len(blocks), PIECE)
        contents, *fields = zip(*blocks, strict=True)
        pieces["rows"], pieces["low"], pieces["high"], pieces["bare"] = fields
        pieces["memory"] = [address(np.frombuffer(content, np.uint8)) for content in contents]
        pieces["size"] = list(map(len, contents))
        levels = np.empty((len(blocks), self._firsts[-1]), LEVEL)
        text_sizes, bases = np.zeros(levels.shape, np.int64), np.empty(len(blocks), np.int64)
        tables = wanted.keys.address, wanted.key_count, wanted.stored
        results = levels.ravel(), text_sizes.ravel(), bases
        try:
            done = scratch.run(unpack, pieces, self._packed, *tables, *results, _DECODED_BYTES)
        except Damaged as error:
            number = scratch.work["feature"][0]
            raise (error if number < 0 else _blamed(error, wanted.features[number])) from None
        found, columns = _Levels(levels[:done], text_sizes[:done], bases[:done]), []
        for first, feature in zip(self._firsts, wanted.features, strict=False):
            try:
                columns.append(found.array(first, feature.type.scalar, feature.type.levels))
            except Damaged as error:
                raise _blamed(error, feature) from None
        return done, columns


def _blamed(error: Damaged, feature: Feature) -> Damaged:
    return Damaged(f"{error} (feature {quoted(feature.name)})")
