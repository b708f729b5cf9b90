"""What a job would write, judged from the first rows of a few of its pieces."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from beam_jobs.encoding.layouts import encoded_size
from beam_jobs.groups import sizes
from beam_jobs.narrow_lists import full_bytes
from beam_jobs.scan.piece import Findings
from beam_jobs.scan.survey import Survey, Surveyed
from beam_jobs.schema.chunk import RowError
from beam_jobs.sources.chunks import PieceReader
from beam_jobs.sources.pieces import Piece
from beam_jobs.staging.assign import assign
from beam_jobs.staging.bundles import with_bundles
from beam_jobs.staging.convert import convert
from beam_jobs.staging.rules import UNPLACED, StagingRules
from beam_jobs.staging.stager import as_batch

_PIECES = 4


@dataclass(frozen=True)
class Estimate:
    rows: Mapping[str, int]  # by split
    output_bytes: int
    staged_bytes: int  # of all the copies
    scanned_bytes: int  # the rows as Arrow
    block_bytes: int  # of the first copy
    chunks: float
    sampled_rows: int
    bad_rows: list[str]  # the first in each sample
    findings: Findings


def _sampled(pieces: list[Piece]) -> Iterator[tuple[Piece, int]]:
    """Pieces, each with the bytes that it stands for: those of the pieces up to the next."""
    groups: dict[str, list[Piece]] = {}
    for piece in pieces:
        groups.setdefault(piece.parts[0].file.source.split, []).append(piece)
    for group in groups.values():
        count = min(_PIECES, len(group))
        for number in range(count):
            some = group[len(group) * number // count : len(group) * (number + 1) // count]
            yield some[0], sum(each.weight for each in some)


def _counts(places: np.ndarray, names: Sequence[str], staging: StagingRules) -> dict[str, float]:
    """The rows of each split. Whole groups are taken to come near their shares."""
    counts = dict(zip(names, np.bincount(places, minlength=len(names)).tolist(), strict=True))
    rule = staging.job.settings.splits
    if unplaced := counts.pop(UNPLACED, 0):
        shares = zip(rule.names, rule.weights, strict=True)
        return {name: float(unplaced * weight / sum(rule.weights)) for name, weight in shares}
    return counts


def _sample(piece: Piece, weight: int, survey: Survey) -> Iterator[Estimate]:
    """Estimates for each chunk, until some megabytes have been read."""
    read, staging, settings = [0], survey.staging, survey.job.settings
    found, memory = [], 0
    reader = PieceReader(piece, survey.csv, read.append, staging.defaults)
    for number, rows in enumerate(reader.chunks()):
        chunk = convert(rows, staging, None)
        counts = _counts(*assign(chunk, staging, piece.index, number), staging)
        schema, columns = chunk.features(staging.columns)
        batch = as_batch(schema, columns, chunk.rows.count)
        size = len(batch) and encoded_size(schema, batch, settings.layout, settings.compression)
        bad = next(iter(chunk.rows.bad), None) if piece.parts[0].confirmed else None
        blocks = len(batch) and with_bundles(batch).block_bytes
        found.append((counts, size, full_bytes(batch), blocks, bad, Findings(chunk.evidence)))
        if (memory := memory + full_bytes(batch)) > 8 << 20:
            break
    scale = weight / max(sum(read), 1)
    for counts, size, memory, blocks, bad, findings in found:
        yield Estimate(
            rows={name: round(n * scale) for name, n in counts.items()},
            output_bytes=round(size * scale),
            staged_bytes=round(blocks * scale),
            block_bytes=round(blocks * scale),
            scanned_bytes=round(memory * scale),
            chunks=scale,
            sampled_rows=round(sum(counts.values())),
            bad_rows=[f"{bad.place}: {bad.reason}."] if bad else [],
            findings=findings,
        )


def estimate(surveyed: Surveyed) -> Estimate:
    parts: list[Estimate] = []
    for piece, weight in _sampled(surveyed.pieces):
        try:
            parts += _sample(piece, weight, surveyed.survey)
        except RowError:
            if piece.parts[0].confirmed:
                raise
    rows = Counter(dict.fromkeys(surveyed.survey.staging.splits, 0))
    for part in parts:
        rows.update(part.rows)
    scanned = sum(part.scanned_bytes for part in parts)
    blocks = sum(part.block_bytes for part in parts)
    settings = surveyed.survey.job.settings
    staged = 2 * blocks if settings.is_placed else blocks
    if settings.groups:
        staged += sizes.staged_bytes(scanned, rows.total()) * blocks // max(scanned, 1)
    return Estimate(
        rows=rows,
        output_bytes=sum(part.output_bytes for part in parts),
        staged_bytes=staged,
        scanned_bytes=scanned,
        block_bytes=blocks,
        chunks=sum(part.chunks for part in parts),
        sampled_rows=sum(part.sampled_rows for part in parts),
        bad_rows=[text for part in parts for text in part.bad_rows],
        findings=sum((part.findings for part in parts), Findings()),
    )
