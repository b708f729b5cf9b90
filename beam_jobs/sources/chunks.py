"""Read a piece as chunks of bounded size. Small files of one format share a chunk."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from beam_jobs.schema.chunk import CHUNK_CELLS, CHUNK_ROWS, Chunk
from beam_jobs.sources.csv.cuts import Cut, PartReader, Segment, divided
from beam_jobs.sources.csv.options import CsvOptions
from beam_jobs.sources.csv.rows import csv_rows
from beam_jobs.sources.parquet.row_groups import ParquetFile, read_batches
from beam_jobs.sources.pieces import Piece, PiecePart
from beam_jobs.sources.probe import CsvFile
from beam_jobs.sources.tfrecords import read_examples
from beam_jobs.sources.typed_rows import TypedRun, parquet_rows

# However large the pieces are, memory holds no more than this of one.
_MOST_CHUNK_BYTES = 40 << 20
_MOST_RUN_CELLS = CHUNK_CELLS // 4


@dataclass(frozen=True)
class _Held:
    content: Segment | TypedRun
    kind: Hashable  # runs of one kind can share a chunk
    size: int
    rows: int
    cells: int


def _converted_bytes(column: pa.Array) -> int:
    """Narrow integers and booleans take far more as features than they do as they come."""
    values = column
    while pa.types.is_list(values.type):
        values = values.values
    width = 8 if pa.types.is_integer(values.type) else 1
    return max(column.get_total_buffer_size(), width * len(values))


class PieceReader:
    """`cuts` has an entry for each part of CSV, by its position, once `chunks` has ended."""

    def __init__(
        self,
        piece: Piece,
        options: CsvOptions,
        advance: Callable[[int], None],
        defaults: frozenset[str] = frozenset(),
    ) -> None:
        """`advance` is told the listed bytes that have been read, and may raise to stop.

        `defaults` are the features that will be filled in where a file lacks their column.
        """
        self._piece, self._options, self._advance = piece, options, advance
        self._defaults = defaults
        self.cuts: dict[int, Cut] = {}

    def _runs(self, position: int, part: PiecePart) -> Iterator[_Held]:
        file, told = part.file, 0

        def advance(done: int) -> None:
            nonlocal told
            step = max(min(done, part.weight) - told, 0)
            told += step
            self._advance(step)

        kind = file.format, part.targets, file.source.split
        filled = len(self._defaults.difference(part.targets.columns))  # cells that a row gains
        if not isinstance(file, CsvFile):
            first = row = 1 + sum(rows for rows, _ in file.groups[: part.start])
            total = sum(rows for rows, _ in file.groups[part.start : part.end])
            groups = range(part.start, part.end or 0)
            read: Any = read_batches if isinstance(file, ParquetFile) else read_examples
            for count, columns in read(file, groups, list(part.targets.kept.values())):
                size = sum(map(_converted_bytes, columns))
                advance(part.weight * (row - first + count) // max(total, 1))
                types = tuple(column.type for column in columns)
                batch = TypedRun(part, row, count, columns)
                yield _Held(batch, (kind, types), size, count, count * filled)
                row += count
        else:
            reader = PartReader(part, advance)
            self.cuts[position] = reader.cut
            if self._options.pad_short_rows:
                filled += len(part.targets.kept)
            for whole in reader.segments():
                for segment in divided(whole, _MOST_RUN_CELLS // filled) if filled else [whole]:
                    cells = max(segment.lines + segment.delimiters, segment.lines * filled)
                    yield _Held(segment, kind, len(segment.text), segment.lines, cells)
        self._advance(part.weight - told)

    def _rows(self, held: list[Any]) -> Chunk:
        """Takes the runs out of `held`, so that their memory can go."""
        runs, held[:] = held[:], []
        return csv_rows(runs, self._options) if isinstance(runs[0], Segment) else parquet_rows(runs)

    def chunks(self) -> Iterator[Chunk]:
        held: list[Segment | TypedRun] = []
        kind, size, rows, cells = None, 0, 0, 0
        for position, part in enumerate(self._piece.parts):
            for run in self._runs(position, part):
                if held and run.kind != kind:
                    yield self._rows(held)
                if not held:
                    kind, size, rows, cells = run.kind, 0, 0, 0
                held.append(run.content)
                size, rows, cells = size + run.size, rows + run.rows, cells + run.cells
                if size >= _MOST_CHUNK_BYTES or rows >= CHUNK_ROWS or cells >= CHUNK_CELLS:
                    yield self._rows(held)
        if held:
            yield self._rows(held)
