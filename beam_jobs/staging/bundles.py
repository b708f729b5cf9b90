"""A table's many columns are staged as a few *bundles*: matrices, and one column of tuples.

A block then has a few fields and buffers, where a wide table would give it thousands.
"""

import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from beam_jobs.narrow_lists import full_bytes
from beam_jobs.schema.alike import LEAST_ALIKE
from beam_jobs.staging import matrices, tuples
from beam_jobs.staging.permute import arranged, permute

# In a block's metadata, as JSON: the names of all columns, the places of each bundle's own, and
# the types of those in tuples. The bundles are the block's last fields.
_KEY = b"bundles"


@dataclass(frozen=True)
class Bundled:
    batch: pa.RecordBatch
    plain_count: int  # of the columns before the bundles
    bundled_bytes: int  # that the bundles will have as columns again

    def permuted(self, order: np.ndarray) -> "Bundled":
        return replace(self, batch=permute(self.batch, order))

    @property
    def is_mostly_tuples(self) -> bool:
        last = self.batch.column(self.batch.num_columns - 1)
        is_tuples = self.plain_count < self.batch.num_columns and pa.types.is_binary(last.type)
        return is_tuples and 2 * last.nbytes > self.batch.nbytes

    @property
    def full_bytes(self) -> int:
        return self.bundled_bytes + full_bytes(self.batch.select(range(self.plain_count)))

    @property
    def block_bytes(self) -> int:
        """`full_bytes`, less what the bundles save."""
        bundles = self.batch.columns[self.plain_count :]
        return self.full_bytes - self.bundled_bytes + sum(bundle.nbytes for bundle in bundles)


def with_bundles(batch: pa.RecordBatch) -> Bundled:
    """The batch must have rows."""
    columns, by_type = batch.columns, dict[int, list[int]]()
    for place, column in enumerate(columns):
        if column.type.id in matrices.TYPE_IDS:
            by_type.setdefault(column.type.id, []).append(place)
    places = [own for own in by_type.values() if len(own) >= LEAST_ALIKE]
    bundles = [matrices.joined([columns[place] for place in own]) for own in places]
    size = sum(map(matrices.bytes_as_columns, bundles))

    rest = sorted(set(range(len(columns))).difference(*places))
    short = [place for place in rest if tuples.fits(columns[place])]
    types = []
    if len(short) >= LEAST_ALIKE:
        places.append(short)
        rest = sorted(set(rest).difference(short))
        bundles.append(tuples.joined([columns[place] for place in short]))
        size += sum(tuples.bytes_as_column(columns[place]) for place in short)
        types = [str(columns[place].type) for place in short]
    if not bundles:
        return Bundled(batch, len(columns), 0)
    staged = batch.select(rest)
    for number, bundle in enumerate(bundles):
        staged = staged.append_column(f" bundle {number}", bundle)
    layout = json.dumps([batch.schema.names, places, types], separators=(",", ":"))
    return Bundled(staged.replace_schema_metadata({_KEY: layout}), len(rest), size)


def as_columns(
    batches: Sequence[pa.RecordBatch], order: np.ndarray | None = None
) -> pa.RecordBatch:
    """The rows of batches that `have_same_bundles`, in `order` if there is one."""
    names, bundles, types = json.loads(batches[0].schema.metadata[_KEY])
    columns: dict[int, pa.Array] = {}
    for number, places in enumerate(bundles, batches[0].num_columns - len(bundles)):
        parts = [batch.column(number) for batch in batches]
        if pa.types.is_binary(parts[0].type):
            own = tuples.split(parts, list(map(pa.type_for_alias, types)), order)
        else:
            own = matrices.split(parts if order is None else [arranged(parts, order)])
        columns |= zip(places, own, strict=True)
    fields = {place: pa.field(names[place], column.type) for place, column in columns.items()}
    for number, place in enumerate([place for place in range(len(names)) if place not in columns]):
        columns[place] = arranged([batch.column(number) for batch in batches], order)
        fields[place] = batches[0].field(number)
    schema = pa.schema([fields[place] for place in range(len(names))])
    return pa.record_batch([columns[place] for place in range(len(names))], schema=schema)


def _form(batch: pa.RecordBatch) -> tuple[bytes | None, pa.Buffer | None]:
    layout = (batch.schema.metadata or {}).get(_KEY)
    return layout, layout and batch.schema.remove_metadata().serialize()


def have_same_bundles(batches: Sequence[pa.RecordBatch]) -> bool:
    first = _form(batches[0])
    return first[0] is not None and all(_form(batch) == first for batch in batches)


def without_bundles(batches: Sequence[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The same rows. Neighbours with the same bundles and other columns become one batch."""
    for (layout, _), own in itertools.groupby(batches, _form):
        run = list(own)
        yield from [as_columns(run)] if layout else run
