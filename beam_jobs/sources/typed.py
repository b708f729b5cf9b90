"""What the formats share whose columns have types, and whose rows come in groups."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from beam_jobs.schema.chunk import Chunk, partition_columns, row_as_json
from beam_jobs.schema.evidence import Place
from beam_jobs.sources.csv.options import CsvOptions
from beam_jobs.sources.table import Batch, PartTask, PiecePart, Table, Targets

FlatRows = tuple[int, list[pa.Array]]  # a count of rows, and their flat columns


@dataclass(frozen=True)
class TypedRun:
    part: PiecePart
    first_row: int  # in its file, from 1
    count: int
    columns: list[pa.Array]


def _converted_bytes(column: pa.Array) -> int:
    """Narrow integers and booleans take far more as features than they do as they come."""
    values = column
    while pa.types.is_list(values.type):
        values = values.values
    width = 8 if pa.types.is_integer(values.type) else 1
    return max(column.get_total_buffer_size(), width * len(values))


@dataclass(frozen=True)
class GroupedTable(Table):
    """A subclass adds `probe` and `read_groups`. `format.leaves` are its `FlatColumn`s."""

    groups: tuple[tuple[int, int], ...]  # that can be read alone: rows, and bytes uncompressed

    def read_groups(self, groups: range, positions: Sequence[int]) -> Iterator[FlatRows]:
        """Of the leaves at `positions` only."""
        raise NotImplementedError

    def problem(self, position: int) -> str:
        return str(self.format.leaves[position].problem)

    def parts(self, targets: Targets, piece_size: int) -> Iterator[PiecePart]:
        # Encoded columns can be far smaller than decoded ones, which take some bytes a cell.
        sizes = [max(size, 4 * rows * len(targets.kept), 1) for rows, size in self.groups]
        total, start, size = sum(sizes), 0, 0
        for group, group_size in enumerate(sizes):
            size += group_size
            if group + 1 == len(sizes) or size + sizes[group + 1] > piece_size:
                weight = self.source.file.size * size // total
                yield PiecePart(self, targets, start, group + 1, size, weight)
                start, size = group + 1, 0

    def read(self, task: PartTask) -> Iterator[Batch]:
        part, done = task.part, 0
        first = 1 + sum(rows for rows, _ in self.groups[: part.start])
        total = sum(rows for rows, _ in self.groups[part.start : part.end])
        groups = range(part.start, part.end or 0)
        for count, columns in self.read_groups(groups, list(part.targets.kept.values())):
            run = TypedRun(part, first + done, count, columns)
            done += count
            task.advance(part.weight * done // max(total, 1))
            types = tuple(column.type for column in columns)
            yield Batch(run, sum(map(_converted_bytes, columns)), count, count * task.filled, types)

    def chunk(self, contents: Sequence[TypedRun], options: CsvOptions) -> Chunk:
        part = contents[0].part
        kept, counts = part.targets.kept, [run.count for run in contents]
        starts = np.cumsum([0, *counts])
        columns = {
            name: pa.concat_arrays([run.columns[index] for run in contents])
            for index, name in enumerate(kept)
        }
        origins = [(run.part.file.source, run.first_row) for run in contents]
        partitions = {}
        if part.targets.partitions:
            values = [[value for _, value in source.partitions] for source, _ in origins]
            origin = np.repeat(np.arange(len(contents)), counts)
            partitions = partition_columns(part.targets.partitions, values, origin)

        def place(row: int) -> Place:
            index = int(np.searchsorted(starts, row, "right")) - 1
            source, first_row = origins[index]
            return Place(source.name, first_row + row - int(starts[index]), "row")

        leaves = self.format.leaves
        shapes = {name: leaves[position].shape for name, position in kept.items()}
        return Chunk(
            count=int(starts[-1]),
            columns=columns | partitions,
            text=frozenset(partitions),
            place=place,
            raw=lambda row: row_as_json(columns, row),
            split=self.source.split,
            shapes={name: shape for name, shape in shapes.items() if shape},
        )
