"""Caches of raw blocks by number. `Dataset.cache()` cannot follow an order that changes."""

from __future__ import annotations

from typing import Protocol, TypeAlias

import tensorflow as tf

from tfreader.plan.cache_space import BLOCKS_A_FOLDER

Dataset: TypeAlias = tf.data.Dataset


class Cache(Protocol):
    def load(self, block: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        """The block's `count` records, or an empty vector."""

    def store(self, block: tf.Tensor, records: tf.Tensor) -> tf.Tensor:
        """Keep the records if there is room. The result is only there to be waited for."""


class MemoryCache:
    def __init__(self, end: int) -> None:
        self._end = end
        nothing = tf.io.serialize_tensor(tf.zeros([0], tf.string))
        self._table = tf.lookup.experimental.MutableHashTable(
            tf.int64, tf.string, nothing, experimental_is_anonymous=True
        )

    def load(self, block: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        return tf.ensure_shape(tf.io.parse_tensor(self._table.lookup(block), tf.string), [None])

    def store(self, block: tf.Tensor, records: tf.Tensor) -> tf.Tensor:
        def insert() -> tf.Tensor:
            inserted = self._table.insert(block, tf.io.serialize_tensor(records))
            with tf.control_dependencies([inserted]):
                return tf.identity(block)

        return tf.cond(block < self._end, insert, lambda: block)


class FolderCache:
    """A file a block, which holds its bytes as its shard does.

    Whoever writes a file writes the same bytes, and a file that is absent, unfinished or damaged
    is a miss. So there are no locks, no temporary files and nothing to clean up after a crash.
    """

    def __init__(self, end: int, folder: str) -> None:
        self._end, self._folder = end, folder

    def load(self, block: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        variant = tf.raw_ops.TFRecordDataset(
            filenames=self._path(block), compression_type="", buffer_size=0
        )
        file = records_of(variant).batch(count)
        # The range bounds the attempts at a file that is not there.
        attempts = Dataset.range(tf.cast(block < self._end, tf.int64))
        found = Dataset.zip(attempts, file).ignore_errors()
        otherwise = Dataset.from_tensors((block, tf.zeros([0], tf.string)))
        records = found.concatenate(otherwise).take(1).get_single_element()[1]
        return records[: count * tf.cast(tf.size(records, tf.int64) == count, tf.int64)]

    def store(self, block: tf.Tensor, records: tf.Tensor) -> tf.Tensor:
        def write(number: tf.Tensor) -> tf.Tensor:
            content = tf.data.experimental.to_variant(Dataset.from_tensor_slices(records))
            written = tf.raw_ops.DatasetToTFRecord(
                input_dataset=content, filename=self._path(number), compression_type=""
            )
            with tf.control_dependencies([written]):
                return tf.identity(number)

        # A full disk or a removed folder costs the cache, not the run.
        wanted = Dataset.range(block, tf.minimum(block + 1, self._end))
        done = wanted.map(write).ignore_errors().concatenate(Dataset.from_tensors(block))
        return done.take(1).get_single_element()

    def _path(self, block: tf.Tensor) -> tf.Tensor:
        group, name = tf.as_string(block // BLOCKS_A_FOLDER), tf.as_string(block)
        return tf.strings.join([self._folder, "/", group, "/", name, ".block"])


def records_of(variant: tf.Tensor) -> Dataset:
    """The dataset that one of the raw TFRecord ops made."""
    # Those ops declare a malformed type, which TensorFlow then warns about. The reshape hides it.
    return tf.data.experimental.from_variant(tf.reshape(variant, []), tf.TensorSpec([], tf.string))
