"""The form in which a packed feature's values travel from their block to their batch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfreader.graph.layouts import from_wire, to_wire
from tfreader.graph.transform import ids_of
from tfreader.recipe import TEXT, UNKNOWN_ID, Request


def carrier(request: Request) -> tf.DType:
    """The dtype in which values travel. A float travels as its bits."""
    if request.ids:
        return tf.int32 if request.ids.vocab_size < 2**31 else tf.int64
    scalar = request.feature.type.scalar
    if scalar in TEXT:
        return tf.string
    narrow = request.most_bytes is not None and request.most_bytes <= 4
    fits = narrow and -(2**31) <= stored_default(request) < 2**31
    return tf.int32 if fits or scalar == "float32" else tf.int64


def stored_default(request: Request) -> Any:
    """As it is stored. The ids of a missing string are those of the empty one."""
    if request.ids or request.presence:
        return "" if request.feature.type.scalar in TEXT else 0
    if request.feature.type.scalar == "float32":
        with np.errstate(over="ignore"):
            return int(np.float32(request.default).view(np.int32))
    return to_wire(request.default, request.feature.type.scalar)


def encoder(request: Request) -> Callable[[tf.Tensor], tf.Tensor]:
    """From stored values to those that travel."""
    step, dtype = request.ids, carrier(request)
    if step is None:
        return lambda values: values
    if step.encoding == "hash":
        return lambda strings: tf.cast(ids_of(step, strings), dtype)
    # One op, where the search in `ids_of` takes twenty for every record.
    with tf.init_scope():
        known = tf.constant([*step.vocabulary, ""])
        ids = tf.lookup.KeyValueTensorInitializer(known, tf.cast(ids_of(step, known), dtype))
        return tf.lookup.StaticHashTable(
            ids, UNKNOWN_ID if step.encoding == "vocab" else -1, experimental_is_anonymous=True
        ).lookup


def stored_defaults(requests: Sequence[Request]) -> tf.Tensor:
    dtype = tf.string if requests[0].ids else carrier(requests[0])
    return tf.constant(list(map(stored_default, requests)), dtype)


def delivered(request: Request, carried: tf.Tensor) -> tf.Tensor:
    if request.ids:
        return tf.cast(carried, tf.int64)
    scalar = request.feature.type.scalar
    if scalar == "float32":
        return tf.bitcast(carried, tf.float32)
    return carried if scalar in TEXT else from_wire(tf.cast(carried, tf.int64), scalar)
