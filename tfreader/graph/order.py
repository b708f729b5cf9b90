"""A read plan as a tf.data graph: which rows, in which order. See `plan` for the terms.

Nothing here has state. Every order is a function of the seed, the epoch, the lane and the window,
so a stream can start at any step.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf

from tfreader.graph.fetch import Bounds, Fetcher, Numbered, as_tensor, unfetched
from tfreader.graph.layouts import Layout, Rows, pick
from tfreader.plan.lanes import Plan

Dataset: TypeAlias = tf.data.Dataset

_MOST_READS_A_LANE = 4


class Order:
    """Lanes are numbered from 0 within the worker, and by their global number in seeds."""

    def __init__(self, plan: Plan, fetcher: Fetcher, layout: Layout, threads: int) -> None:
        self._plan, self._schedule = plan, plan.schedule
        self._fetcher, self._layout, self._threads = fetcher, layout, threads
        self._lanes = len(plan.schedule.own_lanes)
        self._spans = [as_tensor(supply.spans) for supply in plan.supplies]

    def epoch(self, epoch: tf.Tensor, step: tf.Tensor, replicas: int) -> Dataset:
        """From `step` on, for each step and replica: rows, and the places of its batch in them.

        A negative place `~p` marks the filler at `p`, in a last batch that is not full.
        """
        plan, steps = self._plan, self._schedule.steps
        first = tf.minimum(step // plan.window_steps, plan.windows - 1)
        # A lane that waits for the network needs no core.
        at_once = self._lanes if plan.blocks.remote else min(self._lanes, self._threads)
        windows = Dataset.range(self._lanes).interleave(
            lambda lane: self._lane(epoch, lane, first),
            cycle_length=self._lanes,
            num_parallel_calls=at_once,
            deterministic=True,
        )

        def batches(window: tf.Tensor, lanes: tuple[Rows, tf.Tensor]) -> Dataset:
            rows = tf.nest.map_structure(_merge_lanes, lanes[0])
            origin = window * plan.window_steps
            places = self._by_step(lanes[1])[tf.maximum(step - origin, 0) : steps - origin]
            places = tf.reshape(places, [-1, self._schedule.worker_batch // replicas])
            return Dataset.zip(
                Dataset.from_tensors(rows).repeat(), Dataset.from_tensor_slices(places)
            )

        return Dataset.zip(Dataset.range(first, plan.windows), windows.batch(self._lanes)).flat_map(
            batches
        )

    def _by_step(self, places: tf.Tensor) -> tf.Tensor:
        """From places by lane to places by step, in the lanes' windows laid end to end."""
        schedule = self._schedule
        origins = tf.range(self._lanes)[:, None] * tf.shape(places)[1]
        places = tf.where(places < 0, places - origins, places + origins)
        places = tf.reshape(places, [self._lanes, -1, schedule.lane_batch])
        places = tf.reshape(
            tf.transpose(places, [1, 0, 2]), [-1, self._lanes * schedule.lane_batch]
        )
        if not schedule.shares_lane:
            return places
        low = schedule.worker * schedule.worker_batch
        return places[:, low : low + schedule.worker_batch]

    def _lane(self, epoch: tf.Tensor, lane: tf.Tensor, first: tf.Tensor) -> Dataset:
        """A lane's windows from `first` on, each with the order of its rows."""
        plan, schedule = self._plan, self._schedule
        rows = _pick(plan.lane_rows, lane)
        starts = tf.range(first, plan.windows) * (plan.window_steps * schedule.lane_batch)
        bounds = tf.concat([starts, [rows]], 0)
        # Filler makes the last windows of all lanes equally long.
        spare = schedule.padded_steps * schedule.lane_batch - rows

        streams, left = [], epoch * rows + bounds
        for number, supply in enumerate(plan.supplies[:-1]):
            taken = tf.cast(tf.cast(left, tf.float64) * supply.share, tf.int64)
            streams.append(self._windows(number, lane, taken, tf.zeros_like(spare)))
            left -= taken
        streams.append(self._windows(len(streams), lane, left, spare))

        def arrange(window: tf.Tensor, count: tf.Tensor, *parts: Rows) -> tuple[Rows, tf.Tensor]:
            joined = tf.nest.map_structure(lambda *tensors: tf.concat(tensors, 0), *parts)
            places = tf.range(tf.shape(tf.nest.flatten(joined)[0])[0])
            real, filler = places[:count], places[count:]
            real = self._shuffled(real, "rows", epoch, lane, window)
            return joined, tf.concat([real, -1 - filler], 0)

        counts = Dataset.from_tensor_slices(bounds[1:] - bounds[:-1])
        return Dataset.zip(Dataset.range(first, plan.windows), counts, *streams).map(arrange)

    def _windows(
        self, number: int, lane: tf.Tensor, bounds: tf.Tensor, spare: tf.Tensor
    ) -> Dataset:
        """A supply's part of each window. `bounds` are places in its endless run of passes."""
        low, high = bounds[0], bounds[-1]
        rows = tf.maximum(_pick(self._plan.supplies[number].lane_rows, lane), 1)

        def spans(turn: tf.Tensor) -> Dataset:
            return self._pass(number, lane, turn, low - turn * rows, high - turn * rows)

        stream = self._read(Dataset.range(low // rows, (high + rows - 1) // rows).flat_map(spans))
        stream = stream.concatenate(self._filler(spare).take(tf.sign(spare)))
        sizes = tf.concat([bounds[1:-1], [high + spare]], 0) - bounds[:-1]
        if len(self._plan.supplies) == 1:
            return stream.rebatch(sizes)
        # A supply of small weight has no row in some windows, and `rebatch` takes no size of 0.
        filled = stream.rebatch(tf.concat([sizes[sizes > 0], [1]], 0))
        choices = Dataset.from_tensor_slices(tf.sign(sizes))
        return Dataset.choose_from_datasets([self._filler(0 * spare).repeat(), filled], choices)

    def _pass(
        self, number: int, lane: tf.Tensor, turn: tf.Tensor, low: tf.Tensor, high: tf.Tensor
    ) -> Dataset:
        """First row, end and place of the spans from `low` to `high` of one pass over a lane."""
        lane_starts = self._plan.supplies[number].lane_starts
        spans = self._spans[number][_pick(lane_starts, lane) : _pick(lane_starts, lane + 1)]
        order = self._shuffled(tf.range(tf.shape(spans)[0]), f"spans {number}", turn, lane, 0)
        firsts, lengths = tf.unstack(tf.gather(spans, order), num=2, axis=1)
        origins = tf.cumsum(lengths, exclusive=True)
        starts, stops = tf.maximum(origins, low), tf.minimum(origins + lengths, high)
        found = (firsts + starts - origins, firsts + stops - origins, starts)
        wanted = tf.where(stops > starts)[:, 0]
        return Dataset.from_tensor_slices(tuple(tf.gather(column, wanted) for column in found))

    def _read(self, spans: Dataset) -> Dataset:
        streamed = self._plan.blocks.streamed
        read: Callable[..., Dataset] = self._read_span
        rows: Callable[..., Rows] = self._fetcher.rows
        if self._schedule.shares_lane and not streamed:
            read, rows = self._read_span_if_own, self._rows_or_filler
        reads = min(self._threads // self._lanes, _MOST_READS_A_LANE)
        if reads < 2:
            return spans.flat_map(read).map(rows)
        if streamed:
            blocks = spans.flat_map(read)
        else:  # each span is one element here, so interleaving them keeps their order
            blocks = spans.interleave(read, reads, num_parallel_calls=reads, deterministic=True)
        return blocks.map(rows, num_parallel_calls=reads, deterministic=True)

    def _read_span(self, start: tf.Tensor, stop: tf.Tensor, place: tf.Tensor) -> Dataset:
        return self._fetcher.span(start, stop)

    def _read_span_if_own(self, start: tf.Tensor, stop: tf.Tensor, place: tf.Tensor) -> Dataset:
        """Pass over a block that lies wholly in other workers' slices."""
        schedule = self._schedule
        past = (place - schedule.worker * schedule.worker_batch) % schedule.batch_size
        own = (past < schedule.worker_batch) | (past + stop - start > schedule.batch_size)
        fetched = self._fetcher.span(start, stop).take(tf.cast(own, tf.int64))
        return fetched.concatenate(unfetched(start, stop)).take(1)

    def _rows_or_filler(self, block: tf.Tensor, found: Numbered, bounds: Bounds) -> Rows:
        return tf.cond(
            block < 0,
            lambda: self._layout.filler(bounds[1] - bounds[0]),
            lambda: self._fetcher.rows(block, found, bounds),
        )

    def _filler(self, count: tf.Tensor) -> Dataset:
        return Dataset.from_tensors(self._layout.filler(count))

    def _shuffled(
        self, values: tf.Tensor, purpose: str, turn: tf.Tensor, lane: tf.Tensor, window: Any
    ) -> tf.Tensor:
        schedule = self._schedule
        if not schedule.shuffle:
            return values
        place = window * schedule.lanes + schedule.own_lanes.start + lane
        seed = tf.stack([schedule.key(purpose) + turn, place])
        return tf.random.experimental.stateless_shuffle(values, seed, alg="philox")


def _pick(values: np.ndarray, index: tf.Tensor) -> tf.Tensor:
    return tf.gather(tf.constant(values, tf.int64), index)


def _merge_lanes(tensor: tf.Tensor) -> tf.Tensor:
    return tf.reshape(tensor, [-1, *tensor.shape[2:]])


def take_batch(rows: Rows, places: tf.Tensor, size: int | None) -> tuple[Rows, tf.Tensor]:
    """A batch of `size` rows, or with None only its real rows; and which of them are real."""
    if size is None:
        places = places[places >= 0]
    places = tf.ensure_shape(places, [size])
    gather = functools.partial(pick, places=tf.maximum(places, -1 - places))
    return tf.nest.map_structure(gather, rows), places >= 0
