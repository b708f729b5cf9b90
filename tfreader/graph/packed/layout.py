"""The packed layout: a record is a block, which is decoded as soon as it is fetched."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import tensorflow as tf

from tfreader.graph.layouts import Decoded, Rows
from tfreader.graph.packed import parts as parts
from tfreader.graph.packed.lists import Lists
from tfreader.graph.packed.scalars import Scalars, grouped
from tfreader.recipe import TEXT, Request


class Packed:
    record_a_row: ClassVar[bool] = False

    def __init__(self, requests: Sequence[Request], compressed: bool, batch_size: int) -> None:
        self._compressed = compressed
        scalars = [request for request in requests if not request.feature.type.levels]
        lists = [request for request in requests if request.feature.type.levels]
        self._groups: list[Scalars | Lists] = [*grouped(scalars, batch_size), *map(Lists, lists)]

    def unpack(self, records: tf.Tensor, low: tf.Tensor, high: tf.Tensor) -> Rows:
        record = tf.reshape(records, [])
        requests = [request for group in self._groups for request in group.requests]
        pairs = [r.feature.name for r in requests if _is_number(r)]
        others = [r.feature.name for r in requests if not _is_number(r)]
        count, paired, rest = parts.parse(
            parts.inflated(record) if self._compressed else record, pairs, others
        )
        found = dict(zip(pairs + others, (*paired, *rest), strict=True))
        cut = parts.RowRange(*(tf.cast(number, tf.int32) for number in (count, low, high)))
        return tuple(group.unpack(found, cut) for group in self._groups)

    def filler(self, count: tf.Tensor) -> Rows:
        return tuple(group.filler(count) for group in self._groups)

    def columns(self, rows: Rows) -> dict[str, Decoded]:
        return {
            request.feature.name: column
            for group, own in zip(self._groups, rows, strict=True)
            for request, column in zip(group.requests, group.columns(own), strict=True)
        }


def _is_number(request: Request) -> bool:
    return not request.feature.type.levels and request.feature.type.scalar not in TEXT
