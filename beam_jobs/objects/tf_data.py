"""A `tf.data.Dataset`, known by its attributes so that jobs need no TensorFlow."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from beam_jobs.errors import UsageError
from beam_jobs.objects.batches import BATCH_BYTES, BATCH_ROWS, Chooser, RowBatch, batched, located
from beam_jobs.objects.columns import Column, lists_of, numbers, scalars, tensors
from beam_jobs.objects.kinds import RAGGED
from beam_jobs.schema.casts import as_text
from beam_jobs.schema.evidence import Place
from tfreader.format.element import DICT, KeyPath, tuple_steps

_INFINITE = -1
_UNSIZED_ROWS = 64  # in a batch of strings or lists, whose bytes no spec tells


def is_dataset(source: Any) -> bool:
    return hasattr(source, "element_spec") and hasattr(source, "as_numpy_iterator")


def _walk(nest: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    if isinstance(nest, Mapping):
        for key, item in nest.items():
            yield from _walk(item, (*path, (DICT, key)))
    elif isinstance(nest, tuple):
        for step, item in zip(tuple_steps(nest), nest, strict=True):
            yield from _walk(item, (*path, step))
    else:
        yield path, nest


def _is_ragged(spec: Any) -> bool:
    return hasattr(spec, "ragged_rank")


def _is_small(spec: Any) -> bool:
    """Whether TensorFlow can batch it. Images of varying size are better taken one by one."""
    if type(spec).__name__ not in ("TensorSpec", "RaggedTensorSpec") or spec.shape.rank is None:
        return False
    return _is_ragged(spec) or spec.shape.rank < 2 or spec.shape.is_fully_defined()


def _batch_rows(specs: list[Any]) -> int:
    sized = [s for s in specs if s.shape.is_fully_defined() and s.dtype.name != "string"]
    rows = BATCH_BYTES // max(8 * sum(math.prod(spec.shape) for spec in sized), 1)
    return max(min(rows, BATCH_ROWS if len(sized) == len(specs) else _UNSIZED_ROWS), 1)


def _column(tensor: Any) -> Column:
    stack = getattr(tensor, "flat_values", tensor).numpy()
    flat = stack.reshape(-1)
    values = scalars(pa.array(flat, pa.binary())) if flat.dtype == object else numbers(flat)
    column = tensors(stack, values)
    for splits in getattr(tensor, "nested_row_splits", ())[::-1]:
        column = lists_of(np.diff(splits.numpy()), column)
    return column


def _as_declared(column: Column, spec: Any) -> Column:
    """`tf.string` is text where it can be. Ragged lists stay so, even if all have one length."""
    array, kind = column.array, column.kind
    if kind.scalar == "bytes" and (array := as_text(array)).type != column.array.type:
        kind = replace(kind, scalar="string", traits=frozenset(["string"]))
    if _is_ragged(spec) and spec.ragged_rank and spec.shape.rank is not None:
        sizes = (None,) * (spec.ragged_rank + 1) + tuple(spec.shape[spec.ragged_rank + 1 :])
        array = Column(array, kind).lists
        kind = replace(kind, sizes=sizes[: len(kind.sizes)], traits=kind.traits | {RAGGED})
    return Column(array, kind)


def _whole_batches(dataset: Any, specs: list[Any], source: str) -> Iterator[RowBatch]:
    start = Place(source, 1, "row")
    for nest in dataset.ragged_batch(_batch_rows(specs)):
        with located(start, 1):
            columns = {path: _column(tensor) for path, tensor in _walk(nest)}
        count = len(next(iter(columns.values())).array)
        yield RowBatch(start, count, columns)
        start = start.shifted(count)


def dataset_batches(dataset: Any, source: str, chooser: Chooser | None) -> Iterator[RowBatch]:
    specs = dict(_walk(dataset.element_spec))
    if dataset.cardinality() == _INFINITE:
        raise UsageError("The tf.data.Dataset never ends.", "Leave out repeat(), or add take(N).")
    if any(type(spec).__name__ == "SparseTensorSpec" for spec in specs.values()):
        raise UsageError("The tf.data.Dataset has a sparse tensor.", "Make it dense or ragged.")
    if specs and chooser is None and all(map(_is_small, specs.values())):
        batches = _whole_batches(dataset, list(specs.values()), source)
    else:
        batches = batched(dataset.as_numpy_iterator(), source, chooser)
    for batch in batches:
        columns = {path: _as_declared(c, specs.get(path)) for path, c in batch.columns.items()}
        yield replace(batch, columns=columns)
