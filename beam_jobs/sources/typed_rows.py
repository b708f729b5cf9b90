"""Batches of Parquet, or of Examples, as a chunk of rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from beam_jobs.schema.chunk import Chunk, partition_columns, row_as_json
from beam_jobs.schema.evidence import Place
from beam_jobs.sources.pieces import PiecePart
from beam_jobs.sources.probe import CsvFile


@dataclass(frozen=True)
class TypedRun:
    part: PiecePart
    first_row: int  # in its file, from 1
    count: int
    columns: list[pa.Array]


def parquet_rows(batches: Sequence[TypedRun]) -> Chunk:
    """The batches' parts have the same targets and split, and their columns the same types."""
    part = batches[0].part
    assert not isinstance(part.file, CsvFile)
    kept, counts = part.targets.kept, [batch.count for batch in batches]
    starts = np.cumsum([0, *counts])
    columns = {
        name: pa.concat_arrays([batch.columns[index] for batch in batches])
        for index, name in enumerate(kept)
    }
    origins = [(batch.part.file.source, batch.first_row) for batch in batches]
    partitions = {}
    if part.targets.partitions:
        values = [[value for _, value in source.partitions] for source, _ in origins]
        origin = np.repeat(np.arange(len(batches)), counts)
        partitions = partition_columns(part.targets.partitions, values, origin)

    def place(row: int) -> Place:
        index = int(np.searchsorted(starts, row, "right")) - 1
        source, first_row = origins[index]
        return Place(source.name, first_row + row - int(starts[index]), "row")

    leaves = part.file.format.leaves
    shapes = {name: leaves[position].shape for name, position in kept.items()}
    return Chunk(
        count=int(starts[-1]),
        columns=columns | partitions,
        text=frozenset(partitions),
        place=place,
        raw=lambda row: row_as_json(columns, row),
        split=part.file.source.split,
        shapes={name: shape for name, shape in shapes.items() if shape},
    )
