"""Read a piece as chunks of bounded size. Small files of one format share a chunk."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from beam_jobs.schema.chunk import CHUNK_CELLS, CHUNK_ROWS, Chunk
from beam_jobs.sources.csv.options import CsvOptions
from beam_jobs.sources.pieces import Piece
from beam_jobs.sources.table import Batch, Cut, PartTask, PiecePart

# However large the pieces are, memory holds no more than this of one.
_MOST_CHUNK_BYTES = 40 << 20


@dataclass
class PieceReader:
    """`cuts` has what each part showed, once `chunks` has ended."""

    piece: Piece
    options: CsvOptions
    advance: Callable[[int], None]  # is told the listed bytes that were read, and may raise to stop
    defaults: frozenset[str] = frozenset()  # features that are filled in where a file lacks them

    def __post_init__(self) -> None:
        self.cuts = [Cut(bool(part.quoted)) for part in self.piece.parts]

    def _batches(self, part: PiecePart, cut: Cut) -> Iterator[Batch]:
        told = 0

        def advance(done: int) -> None:
            nonlocal told
            step = max(min(done, part.weight) - told, 0)
            told += step
            self.advance(step)

        filled = len(self.defaults.difference(part.targets.columns))
        yield from part.file.read(PartTask(part, self.options, filled, advance, cut))
        self.advance(part.weight - told)

    def _joined(self, first: PiecePart, held: list[Any]) -> Chunk:
        """Empties `held`, so that its memory can go."""
        contents = held.copy()
        held.clear()
        return first.file.chunk(contents, self.options)

    def chunks(self) -> Iterator[Chunk]:
        held: list[Any] = []
        first, held_kind = self.piece.parts[0], None
        for part, cut in zip(self.piece.parts, self.cuts, strict=True):
            for batch in self._batches(part, cut):
                kind = part.file.format, part.targets, part.file.source.split, batch.kind
                if held and kind != held_kind:
                    yield self._joined(first, held)
                if not held:
                    first, held_kind = part, kind
                    size = rows = cells = 0
                held.append(batch.content)
                size, rows, cells = size + batch.size, rows + batch.rows, cells + batch.cells
                if size >= _MOST_CHUNK_BYTES or rows >= CHUNK_ROWS or cells >= CHUNK_CELLS:
                    yield self._joined(first, held)
        if held:
            yield self._joined(first, held)
