"""Scan one piece: read it, convert it, stage it, and keep a receipt of what it showed."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from beam_jobs import storage
from beam_jobs.folder import receipts
from beam_jobs.folder.job import file_id
from beam_jobs.progress import READ_BYTES, READ_ROWS, REUSED_PIECES, Advance, muted
from beam_jobs.scan.survey import Survey
from beam_jobs.schema.chunk import RowError
from beam_jobs.schema.evidence import Evidence, merged
from beam_jobs.schema.inference import Reading
from beam_jobs.schema.normalise import Choice
from beam_jobs.sources.chunks import PieceReader
from beam_jobs.sources.csv.charset import WESTERN
from beam_jobs.sources.csv.cuts import Cut, PartReader, confirm, locate
from beam_jobs.sources.pieces import Piece, PiecePart
from beam_jobs.staging.assign import assign
from beam_jobs.staging.convert import convert
from beam_jobs.staging.stager import Staged, staged_file

TOTALS, LATE_WESTERN = "ends with totals", "is Windows-1252 after its sample"

Finals = Mapping[str, Reading]


def _first(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(names))[:20])


@dataclass(frozen=True)
class Findings:
    """Adding is associative and commutative."""

    evidence: Mapping[str, Evidence] = field(default_factory=dict)
    skipped: Mapping[str, int] = field(default_factory=dict)
    files: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # the first few of a kind

    def __add__(self, other: Findings) -> Findings:
        return Findings(
            merged(self.evidence, other.evidence, operator.add),
            merged(self.skipped, other.skipped, operator.add),
            merged(self.files, other.files, lambda a, b: _first(a + b)),
        )


@dataclass(frozen=True)
class Receipt:
    id: int
    staged: Staged
    size: int
    findings: bytes  # packed, since only one step reads them and a wide table has many
    choices: Mapping[str, frozenset[Choice]]
    cuts: Mapping[int, Cut]


@dataclass(frozen=True)
class Scanned:
    """What Beam carries of a scanned piece. The rest, which grows with the columns, is staged."""

    piece: Piece
    receipt: int | None  # None where a fault may be due to a wrong guess of the start
    cut: Cut | None  # of a piece that is a range of a CSV file
    shift: int = 0  # to add to the receipt's lines


def _stage(
    piece: Piece, receipt_id: int, survey: Survey, finals: Finals | None, advance: Advance
) -> Receipt:
    rules = survey.staging.columns
    defaults, order = survey.staging.defaults, {name: place for place, name in enumerate(rules)}
    reader = PieceReader(piece, survey.csv, lambda size: advance(READ_BYTES, size), defaults)
    findings, choices = Findings(), dict[str, frozenset[Choice]]()
    with staged_file(survey.job, piece.index) as stager:
        for number, rows in enumerate(reader.chunks()):
            chunk = convert(rows, rules, survey.staging.key, finals)
            stager.log.add(chunk.rows.bad)
            columns = chunk.columns.items()
            findings += Findings({name: column.evidence for name, column in columns}, rows.skipped)
            made = {name: frozenset([column.choice]) for name, column in columns}
            choices = merged(choices, made, operator.or_)
            splits = assign(chunk, survey.staging, piece.index, number)
            # A small file may have few of the job's columns, and should not pay for the others.
            own = sorted(defaults.union(chunk.columns), key=order.__getitem__)
            features = chunk.features({name: rules[name] for name in own})
            del rows, chunk, columns  # their text is not needed to stage the chunk
            stager.add(*features, splits, survey.staging.splits)
            advance(READ_ROWS, len(splits))
            del features
    cuts = [(piece.parts[position], cut) for position, cut in reader.cuts.items()]
    totals = _first(part.file.source.name for part, cut in cuts if cut.total and part.end is None)
    western = _first(part.file.source.name for part, cut in cuts if WESTERN in cut.encodings)
    findings += Findings(files={TOTALS: totals, LATE_WESTERN: western})
    alike = {made: made for made in choices.values()}  # a receipt then holds each only once
    choices = {name: alike[made] for name, made in choices.items()}
    return Receipt(
        receipt_id, stager.staged, stager.size, receipts.pack(findings), choices, reader.cuts
    )


def _is_whole(receipt: Receipt, survey: Survey) -> bool:
    path, staged = survey.job.staged_path, receipt.staged
    return receipts.has_size(path(staged.id, "blocks"), receipt.size) and (
        not staged.rejects.count
        or receipts.has_size(path(staged.id, "rejected"), staged.rejects.size)
    )


def read(piece: Piece, survey: Survey, finals: Finals | None, advance: Advance) -> Receipt:
    """Stage a piece under its parts' present guesses, unless an earlier attempt has."""
    guesses = [(part.quoted, part.first_line, part.encoding) for part in piece.parts]
    receipt_id = file_id("piece", piece.index, guesses, finals is None)
    receipt = receipts.find(survey.job, receipt_id)
    if receipt and _is_whole(receipt, survey):
        advance(REUSED_PIECES, 1)
        advance(READ_BYTES, sum(part.weight for part in piece.parts))
        advance(READ_ROWS, sum(portion.rows for portion in receipt.staged.portions))
    else:
        receipt = _stage(piece, receipt_id, survey, finals, advance)
        receipts.save(survey.job, receipt_id, receipt)
    return receipt


def _scan_whole_files(piece: Piece, survey: Survey, advance: Advance) -> Scanned:
    """A file that starts as ASCII shows its encoding only once it has all been read."""
    receipt, parts = read(piece, survey, None, advance), list(piece.parts)
    for position, cut in receipt.cuts.items():
        verdict = next(confirm([cut], parts[position]))
        if not verdict.right:
            parts[position] = replace(parts[position], encoding=verdict.encoding)
    if tuple(parts) != piece.parts:
        piece = replace(piece, parts=tuple(parts))
        receipt = read(piece, survey, None, muted(advance))
    return Scanned(piece, receipt.id, None)


def _is_far(part: PiecePart) -> bool:
    """Whether one worker would take too long to follow the file's quotes up to the part."""
    return storage.is_remote(part.file.source.file.path) and part.start > 1 << 30


def _scan_range(piece: Piece, survey: Survey, advance: Advance) -> Scanned:
    (part,) = piece.parts

    def check(_: int = 0) -> None:
        advance(READ_BYTES, 0)

    try:
        receipt = read(piece, survey, None, advance)
    except RowError:
        if part.confirmed:
            raise
        if _is_far(part):
            return Scanned(piece, None, PartReader(part, check).skim())
        receipt = None
    if receipt is None:  # outside the handler, which keeps the failed attempt's memory
        piece = replace(piece, parts=(locate(part, check),))
        receipt = read(piece, survey, None, muted(advance))
    return Scanned(piece, receipt.id, receipt.cuts[0])


def scan(piece: Piece, survey: Survey, advance: Advance) -> Iterator[Scanned]:
    is_range = piece.parts[0].is_range
    yield (_scan_range if is_range else _scan_whole_files)(piece, survey, advance)
