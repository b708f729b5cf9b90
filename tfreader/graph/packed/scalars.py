"""Packed features with one value a row.

Those of a kind are decoded together, and travel as matrices with a row for each row. Whatever is
done to a string is done once for each distinct string of a record.
"""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf

from tfreader.graph.layouts import Decoded, Rows, pick
from tfreader.graph.packed import parts as parts
from tfreader.graph.packed.values import (
    carrier,
    delivered,
    encoder,
    stored_default,
    stored_defaults,
)
from tfreader.graph.transform import bucket_of
from tfreader.recipe import MISSING_ID, TEXT, Request

Tensors: TypeAlias = tuple[tf.Tensor, ...]
StringEncoder: TypeAlias = Callable[[tf.Tensor], Tensors]

_WORD = 8
_LONGEST_PADDED = 40  # holds a UUID or a SHA-1. A longer string's padding would waste memory
_MOST_PADDED_BYTES = 2**30  # of a batch, which must fit one serialised tensor


def grouped(requests: Sequence[Request], batch_size: int) -> Iterator[Scalars]:
    may_pad = batch_size * sum(_padded_width(r) or 0 for r in requests) <= _MOST_PADDED_BYTES
    groups: dict[tuple[type[Scalars], Any], list[Request]] = {}
    for request in requests:
        groups.setdefault(_kind(request, may_pad), []).append(request)
    return (kind(alike) for (kind, _), alike in groups.items())


def _kind(request: Request, may_pad: bool) -> tuple[type[Scalars], Any]:
    if request.feature.type.scalar not in TEXT:
        return _NumberScalars, carrier(request)
    if request.ids and request.ids.encoding == "hash" and request.ids.fill is None:
        return _Hashed, carrier(request)
    width = _padded_width(request)
    return (_Padded, width) if width and may_pad else (_StringScalars, carrier(request))


def _padded_width(request: Request) -> int | None:
    if _scalar(request) not in TEXT or request.ids or request.most_bytes is None:
        return None
    longest = max(request.most_bytes, len(tf.compat.as_bytes(stored_default(request))), 1)
    return -(-longest // _WORD) * _WORD if longest <= _LONGEST_PADDED else None


class Scalars(ABC):
    """Features that travel alike. Each of `defaults` is a row of one of their matrices."""

    requests: list[Request]
    _defaults: Tensors

    @abstractmethod
    def __init__(self, requests: Sequence[Request]) -> None: ...

    @abstractmethod
    def _decode(self, own: list[tf.Tensor], cut: parts.RowRange) -> tuple[parts.Level, Tensors]:
        """The matrices of a block, from each feature's parts."""

    @abstractmethod
    def _deliver(self, *matrices: tf.Tensor) -> list[tf.Tensor]:
        """Each feature's values, from the matrices of a batch."""

    @property
    def _masked(self) -> bool:
        return any(request.presence for request in self.requests)

    def unpack(self, found: Mapping[str, tf.Tensor], cut: parts.RowRange) -> Rows:
        level, matrices = self._decode([found[r.feature.name] for r in self.requests], cut)
        filled = any(map(stored_default, self.requests))
        present = cut.by_row(parts.present(level)) if filled or self._masked else None
        if filled:
            matrices = tuple(
                tf.where(present if row.shape.rank == 1 else tf.expand_dims(present, 2), own, row)
                for own, row in zip(matrices, self._defaults, strict=True)
            )
        return (*matrices, present) if self._masked else matrices

    def filler(self, count: tf.Tensor) -> Rows:
        masks = [tf.zeros([len(self.requests)], tf.bool)] * self._masked
        return tuple(tf.broadcast_to(row, [count, *row.shape]) for row in (*self._defaults, *masks))

    def columns(self, rows: Rows) -> list[Decoded]:
        values = self._deliver(*rows[: len(self._defaults)])
        present = tf.unstack(tf.transpose(rows[-1])) if self._masked else [None] * len(values)
        return [
            Decoded(own, mask if request.presence else None, encoded=bool(request.ids))
            for request, own, mask in zip(self.requests, values, present, strict=True)
        ]


class _NumberScalars(Scalars):
    def __init__(self, requests: Sequence[Request]) -> None:
        self.requests = sorted(requests, key=_scalar)
        with tf.init_scope():
            self._defaults = (stored_defaults(self.requests),)

    def _decode(self, own: list[tf.Tensor], cut: parts.RowRange) -> tuple[parts.Level, Tensors]:
        level = parts.number_level(tf.stack(own), cut.rows)
        return level, (cut.by_row(parts.integers(level, self._defaults[0].dtype)),)

    def _deliver(self, *matrices: tf.Tensor) -> list[tf.Tensor]:
        runs = [list(run) for _, run in itertools.groupby(self.requests, _scalar)]
        by_feature = tf.split(tf.transpose(matrices[0]), list(map(len, runs)))
        return [
            values
            for run, own in zip(runs, by_feature, strict=True)
            for values in tf.unstack(delivered(run[0], own), len(run))
        ]


def _scalar(request: Request) -> str:
    return request.feature.type.scalar


class _StringScalars(Scalars):
    """They travel as they are, or as ids."""

    def __init__(self, requests: Sequence[Request]) -> None:
        runs: dict[Any, list[Request]] = {}
        for request in requests:
            step = request.ids
            key = step and (step.encoding, step.buckets, step.vocabulary, step.fill)
            runs.setdefault(key, []).append(request)
        self.requests = [request for run in runs.values() for request in run]
        self._runs = [(self._encoder(run[0]), run) for run in runs.values()]
        self._apart = len(requests) <= parts.FEW_FEATURES
        with tf.init_scope():
            self._blanks = _joined([encode(stored_defaults(run)) for encode, run in self._runs])
            self._defaults = self._finish(*self._blanks)

    def _encoder(self, request: Request) -> StringEncoder:
        """What is done to each feature's strings."""
        encode = encoder(request)
        return lambda strings: (encode(strings),)

    def _finish(self, *encoded: tf.Tensor) -> Tensors:
        """What can wait until all features are joined, and then takes few ops."""
        return encoded

    def _decode(self, own: list[tf.Tensor], cut: parts.RowRange) -> tuple[parts.Level, Tensors]:
        level, table, places = parts.strings(own, cut.rows)
        if len(self._runs) == 1 and not self._apart:
            tables = self._runs[0][0](table)
        else:
            encoded, rest = list[Tensors](), iter(own)
            for encode, run in self._runs:
                some = list(itertools.islice(rest, len(run)))
                encoded += map(encode, some if self._apart else [tf.concat(some, 0)])
            tables = _joined([*encoded, self._blanks])
        places = cut.by_row(places)
        return level, tuple(pick(table, places) for table in self._finish(*tables))

    def _deliver(self, *matrices: tf.Tensor) -> list[tf.Tensor]:
        return tf.unstack(delivered(self.requests[0], tf.transpose(matrices[0])))


def _joined(encoded: Sequence[Tensors]) -> Tensors:
    return tuple(tf.concat(some, 0) for some in zip(*encoded, strict=True))


class _Hashed(_StringScalars):
    """The ids that `transform.ids_of` gives, in a third of the ops."""

    def _encoder(self, request: Request) -> StringEncoder:
        step = request.ids
        assert step is not None
        return lambda strings: (bucket_of(step, strings), tf.strings.length(strings))

    def _finish(self, *encoded: tf.Tensor) -> Tensors:
        buckets, lengths = encoded
        ids = tf.cast(buckets, carrier(self.requests[0])) + 1
        return (tf.where(lengths > 0, ids, tf.constant(MISSING_ID, ids.dtype)),)


class _Padded(_StringScalars):
    """Short strings travel as their lengths, and their bytes in integers.

    TensorFlow copies a tensor of strings one by one, and a row is copied four times on its way.
    """

    def _encoder(self, request: Request) -> StringEncoder:
        width = _padded_width(request)
        return lambda strings: (
            tf.io.decode_raw(strings, tf.int64, fixed_length=width),
            tf.strings.length(strings),
        )

    def _deliver(self, *matrices: tf.Tensor) -> list[tf.Tensor]:
        words, lengths = matrices
        features, width = len(self.requests), words.shape[2] * _WORD
        (content, first), lengths = parts.as_bytes(words), tf.transpose(lengths)
        starts = tf.range(first, tf.strings.length(content), features * width)
        starts += np.arange(features, dtype=np.int32)[:, None] * width
        fault = "A string is longer than the dataset's statistics say. Write the dataset again."
        fits = tf.raw_ops.Assert(condition=tf.reduce_max(lengths) <= width, data=[fault])
        with tf.control_dependencies([fits]):
            strings = tf.strings.substr(content, tf.ensure_shape(starts, lengths.shape), lengths)
        return tf.unstack(tf.ensure_shape(strings, lengths.shape))
