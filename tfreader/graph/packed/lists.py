"""Lists and tensors of the packed layout."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from tfreader.graph.layouts import Decoded, Rows, pick
from tfreader.graph.packed import parts as parts
from tfreader.graph.packed.values import carrier, delivered, encoder, stored_defaults
from tfreader.recipe import TEXT, Request


class Lists:
    """A list or a tensor. A row's share of each flat array travels as a string of its bytes."""

    def __init__(self, request: Request) -> None:
        self.request, self.requests, self._encode = request, [request], encoder(request)

    def unpack(self, found: Mapping[str, tf.Tensor], cut: parts.RowRange) -> Rows:
        request, levels = self.request, self.request.feature.type.levels
        own, count = found[request.feature.name], cut.rows
        padded = tf.concat([own[: 2 * levels + 2], [""] * (2 * levels + 2)], 0)
        pairs = tf.unstack(tf.reshape(padded[: 2 * levels + 2], [levels + 1, 1, 2]))
        rows, shares, bounds = {}, [], tf.range(cut.low, cut.high + 1)
        for depth in range(levels):
            level = parts.number_level(pairs[depth], count)
            lengths = parts.integers(level, tf.int32)
            if depth:
                shares.append(parts.bytes_between(lengths, bounds))
            else:
                rows["lengths"] = _flat(cut.by_row(lengths))
            if request.presence and not depth:
                rows["present"] = _flat(cut.by_row(parts.present(level)))
            bounds, count = tf.gather(_starts(lengths), bounds), tf.reduce_sum(lengths)

        if request.feature.type.scalar in TEXT:
            level, table, places = parts.strings([own[2 * levels :]], count)
            values = pick(self._encode(table), _flat(places))
        else:
            level = parts.number_level(pairs[levels], count)
            values = parts.integers(level, carrier(request))
        if values.dtype == tf.string:
            sizes = tf.strings.length(values)
            text = parts.substrings(
                tf.strings.reduce_join(values), tf.gather(_starts(sizes), bounds)
            )
            shares += [parts.bytes_between(sizes, bounds), text]
        else:
            shares.append(parts.bytes_between(values, bounds))
        if request.null_items:
            shares.append(parts.bytes_between(parts.present(level), bounds))
        return {**rows, "shares": tuple(shares)}

    def filler(self, count: tf.Tensor) -> Rows:
        request = self.request
        shares = request.feature.type.levels + (carrier(request) == tf.string) + request.null_items
        rows = {"lengths": tf.zeros([count], tf.int32), "shares": (tf.fill([count], ""),) * shares}
        return {**rows, "present": tf.zeros([count], tf.bool)} if request.presence else rows

    def columns(self, rows: Rows) -> list[Decoded]:
        request, kind = self.request, self.request.feature.type
        shares = map(tf.strings.reduce_join, rows["shares"])
        inner = [tf.io.decode_raw(next(shares), tf.int32) for _ in range(kind.levels - 1)]
        if carrier(request) == tf.string:
            # A batch's text may pass 2 GB, though a block's cannot.
            starts = _starts(tf.cast(tf.io.decode_raw(next(shares), tf.int32), tf.int64))
            flat = parts.substrings(next(shares), starts)
        else:
            flat = tf.io.decode_raw(next(shares), carrier(request))
        lengths = [tf.cast(each, tf.int64) for each in (rows["lengths"], *inner)]
        nested = tf.RaggedTensor.from_nested_row_lengths(flat, lengths, validate=False)

        def shaped(items: tf.Tensor, default: tf.Tensor) -> Any:
            lists = nested.with_flat_values(items)
            if not kind.shape:
                return lists
            dense = tf.reshape(lists.to_tensor(default, shape=[None, kind.size]), [-1, *kind.shape])
            return tf.ensure_shape(dense, [*rows["lengths"].shape, *kind.shape])

        default = tf.reshape(self._encode(stored_defaults([request])), [])
        values = shaped(delivered(request, flat), delivered(request, default))
        column = Decoded(values, rows.get("present"), encoded=bool(request.ids))
        if not request.null_items:
            return [column]
        items = tf.io.decode_raw(next(shares), tf.bool)
        return [column._replace(items=shaped(items, tf.constant(True)))]


def _flat(matrix: tf.Tensor) -> tf.Tensor:
    return tf.reshape(matrix, [-1])


def _starts(sizes: tf.Tensor) -> tf.Tensor:
    return tf.pad(tf.cumsum(_flat(sizes)), [[1, 0]])
