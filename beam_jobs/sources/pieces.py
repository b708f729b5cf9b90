"""Cut sources into pieces of about equal size, whatever the number of workers."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from beam_jobs.sources.parquet.row_groups import ParquetFile
from beam_jobs.sources.probe import CsvFile, Table
from beam_jobs.sources.tfrecords import ExampleFile

_INFLATION = 4  # assumed of a compressed file, in packing pieces
_MOST_FILES = 2_000


@dataclass(frozen=True)
class Targets:
    """The feature that each of a file's columns becomes, or None."""

    columns: tuple[str | None, ...]
    partitions: tuple[str | None, ...]

    @property
    def kept(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.columns) if name is not None}


@dataclass(frozen=True)
class PiecePart:
    """A stretch of one source: row groups, or the lines that start within a range of bytes."""

    file: Table
    targets: Targets
    start: int
    end: int | None  # None: as far as the file goes, whatever its listed size
    size: int  # estimated, when decoded
    weight: int  # its share of the file's listed size
    # Where a range of bytes stands in its file. These are guesses until `confirmed`.
    confirmed: bool = True
    quoted: bool | None = False  # whether it starts inside quotes
    first_line: int = 0
    encoding: str = ""  # of a file whose start is plain ASCII

    @property
    def is_range(self) -> bool:
        """Whether other parts hold more of the same CSV file."""
        file = self.file
        return isinstance(file, CsvFile) and (self.end is not None or self.start > file.rows.offset)


@dataclass(frozen=True)
class Piece:
    index: int  # in source order
    parts: tuple[PiecePart, ...]


def _csv_parts(file: CsvFile, targets: Targets, piece_size: int) -> Iterator[PiecePart]:
    start, line, size = file.rows.offset, file.rows.line, len(file.extent)
    count = -(-(size - start) // piece_size) if file.is_seekable else 1
    if count <= 1:
        decoded = size * (_INFLATION if file.codec else 1)
        yield PiecePart(file, targets, start, None, decoded, size, first_line=line)
        return
    cuts = [start + (size - start) * index // count for index in range(count + 1)]
    yield PiecePart(file, targets, start, cuts[1], cuts[1] - start, cuts[1], first_line=line)
    for low, high in itertools.pairwise(cuts[1:]):
        end = high if high < size else None
        yield PiecePart(
            file, targets, low, end, high - low, high - low, confirmed=False, quoted=None
        )


def _group_parts(
    file: ParquetFile | ExampleFile, targets: Targets, piece_size: int
) -> Iterator[PiecePart]:
    # Encoded columns can be far smaller than decoded ones, which take some bytes a cell.
    sizes = [max(size, 4 * rows * len(targets.kept), 1) for rows, size in file.groups]
    total, start, size = sum(sizes), 0, 0
    for group, group_size in enumerate(sizes):
        size += group_size
        if group + 1 == len(sizes) or size + sizes[group + 1] > piece_size:
            yield PiecePart(
                file, targets, start, group + 1, size, file.source.file.size * size // total
            )
            start, size = group + 1, 0


def cut(files: Iterable[tuple[Table, Targets]], piece_size: int) -> Iterator[Piece]:
    """Pieces of files that come with their targets. Small files share one."""
    parts: list[PiecePart] = []
    index = size = 0
    for file, targets in files:
        if isinstance(file, CsvFile):
            found = _csv_parts(file, targets, piece_size)
        else:
            found = _group_parts(file, targets, piece_size)
        for part in found:
            full = size + part.size > piece_size or len(parts) == _MOST_FILES
            if parts and (full or part.is_range or parts[-1].is_range):
                yield Piece(index, tuple(parts))
                index, parts, size = index + 1, [], 0
            parts.append(part)
            size += part.size
    if parts:
        yield Piece(index, tuple(parts))
