"""Shuffled batches without tfshards, from ids that were encoded beforehand.

Both peers use a thread for each core, and keep ids as int32 where tfreader widens them to int64.
"""

import itertools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

# tfreader's mixing of packed shards: a batch draws on 8 windows of 32,000 rows, each permuted.
LANES, WINDOW_ROWS = 8, 32_768
Batch = tuple[dict[str, np.ndarray], np.ndarray]


def _ahead(function: Callable[[Any], Any], tasks: Iterable[Any]) -> Iterator[Any]:
    tasks = iter(tasks)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        started = deque(pool.submit(function, task) for task in itertools.islice(tasks, 2 * LANES))
        while started:
            yield started.popleft().result()
            started.extend(pool.submit(function, task) for task in itertools.islice(tasks, 1))


def prepare(windows: Iterable[Batch], rows: int, folder: Path) -> None:
    """Parquet in its quickest form, plain and not compressed, and a matrix with every column."""
    writer, matrix, done = None, None, 0
    for features, labels in windows:
        columns = {f"dense{n}": column for n, column in enumerate(features["dense"].T)}
        ids = np.column_stack([features["sparse"], labels]).astype(np.int32)
        columns |= {f"id{n}": column for n, column in enumerate(ids.T)}
        table = pa.table(columns)
        table = table.cast(pa.schema(field.with_nullable(False) for field in table.schema))
        plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
        writer = writer or pq.ParquetWriter(folder / "ids.parquet", table.schema, **plain)
        writer.write_table(table)
        if matrix is None:
            shape = rows, table.num_columns
            matrix = np.lib.format.open_memmap(folder / "ids.npy", "w+", np.int32, shape)
        matrix[done : done + len(ids)] = np.hstack([features["dense"].view(np.int32), ids])
        done += len(ids)
    writer.close()


def _as_batch(matrix: np.ndarray, dense: int) -> Batch:
    features = {"dense": matrix[:, :dense].view(np.float32), "sparse": matrix[:, dense:-1]}
    return features, matrix[:, -1]


class FromParquet:
    def __init__(self, folder: Path, batch_size: int, dense: int) -> None:
        self._path, self._part, self._dense = folder / "ids.parquet", batch_size // LANES, dense
        self._metadata, self._random = pq.read_metadata(self._path), np.random.default_rng(0)

    def _window(self, task: tuple[int, np.random.Generator]) -> np.ndarray:
        file = pq.ParquetFile(self._path, metadata=self._metadata, memory_map=True)
        table = file.read_row_group(task[0], use_threads=False)
        columns = np.stack([column.to_numpy().view(np.int32) for column in table.columns])
        matrix = np.empty(columns.shape[::-1], np.int32)
        for start in range(0, len(matrix), 1024):  # in tiles that fit the processor's cache
            matrix[start : start + 1024] = columns[:, start : start + 1024].T
        return matrix.take(task[1].permutation(len(matrix)), axis=0)

    def __iter__(self) -> Iterator[Batch]:
        groups = self._random.permutation(self._metadata.num_row_groups).tolist()
        windows = _ahead(self._window, zip(groups, self._random.spawn(len(groups)), strict=True))
        while lanes := list(itertools.islice(windows, LANES)):
            for start in range(0, max(map(len, lanes)), self._part):
                parts = [lane[start : start + self._part] for lane in lanes]
                yield _as_batch(np.concatenate(parts), self._dense)


class FromMemoryMap:
    """The limit: nothing is decoded or checked."""

    def __init__(self, folder: Path, batch_size: int, dense: int) -> None:
        self._matrix = np.asarray(np.load(folder / "ids.npy", mmap_mode="r"))
        self._size, self._dense, self._random = batch_size, dense, np.random.default_rng(0)

    def __iter__(self) -> Iterator[Batch]:
        order = self._random.permutation(len(self._matrix))
        steps = np.split(order, range(self._size, len(order), self._size))
        return _ahead(lambda rows: _as_batch(self._matrix.take(rows, axis=0), self._dense), steps)
