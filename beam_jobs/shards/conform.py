"""Staged blocks as one table of the dataset's features.

A block has only the columns of its own chunk, under the types that the chunk suggested, which may
be narrower. The work here grows with the columns that blocks have, not with those that they lack.
"""

import json
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from beam_jobs.errors import JobError
from beam_jobs.narrow_lists import stays_narrow
from beam_jobs.schema import casts
from beam_jobs.schema.arrow import arrow_schema, arrow_type
from beam_jobs.schema.nested import as_lists
from beam_jobs.staging.bundles import as_columns, have_same_bundles, without_bundles
from beam_jobs.staging.permute import permute
from beam_jobs.staging.stager import SHAPE_KEY, as_batch
from tfreader.format.schema import Feature, Schema
from tfreader.format.text import quoted

Placed = tuple[int, pa.Array]  # its first row in the table, and its values


def _conformed(column: pa.Array, feature: Feature) -> pa.Array:
    if column.type != arrow_type(feature.type):
        column, misfits = casts.convert(column, feature.type)
        if misfits is not None:  # only in a source that cannot be scanned again
            raise JobError(
                f"Column {quoted(feature.name)} has a value that its widest type, {feature.type}, "
                "cannot hold.",
                "Give all its values one type.",
            )
    return casts.narrow(column, feature.type)


def _with_gaps(stretches: Sequence[Placed], rows: int) -> Iterator[pa.Array]:
    """A feature's stretches, and nulls for the rows between them."""
    done = 0
    for start, column in stretches:
        if start > done:
            yield pa.nulls(start - done)
        yield column
        done = start + len(column)
    if rows > done:
        yield pa.nulls(rows - done)


def _column(
    stretches: Sequence[Placed], feature: Feature, rows: int, keep_narrow: bool
) -> pa.ChunkedArray:
    parts = list(_with_gaps(stretches, rows))
    types = {part.type for part in parts}
    if keep_narrow and len(types) == 1 and stays_narrow(parts[0].type, feature.type):
        return pa.chunked_array(parts)
    return pa.chunked_array(_conformed(part, feature) for part in parts)


def joined(
    batches: Sequence[pa.RecordBatch],
    schema: Schema,
    keep_narrow: bool = False,
    order: np.ndarray | None = None,
) -> pa.Table:
    """With `keep_narrow`, lists of narrow integers may stay narrow. `order` permutes the rows."""
    if order is None:
        return _joined(batches, schema, keep_narrow)
    if have_same_bundles(batches):  # whose rows move whole
        return _joined([as_columns(batches, order)], schema, keep_narrow)
    return pa.Table.from_batches([permute(_joined(batches, schema, keep_narrow), order)])


def _joined(batches: Sequence[pa.RecordBatch], schema: Schema, keep_narrow: bool) -> pa.Table:
    batches, target = list(without_bundles(batches)), arrow_schema(schema)
    if all(batch.schema == target for batch in batches):
        return pa.Table.from_batches(batches)
    features = {feature.name: feature for feature in schema}
    stretches: dict[str, list[Placed]] = {name: [] for name in features}
    rows = 0
    for batch in batches:
        for name, column in zip(batch.schema.names, batch.columns, strict=True):
            if name not in features or isinstance(column, pa.NullArray):
                continue
            if features[name].type.depth > 1:
                marks = batch.field(name).metadata or {}
                column = as_lists(column, json.loads(marks.get(SHAPE_KEY, "[]")))
            stretches[name].append((rows, column))
        rows += len(batch)
    if not schema:
        return pa.Table.from_batches([as_batch(schema, [], rows)])
    columns = [_column(stretches[feature.name], feature, rows, keep_narrow) for feature in schema]
    return pa.table(columns, names=list(features))
