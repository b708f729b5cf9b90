"""Read a CSV file in two or more parts, the way a job does, with nothing staged."""

import itertools
from dataclasses import replace

from beam_jobs import storage
from beam_jobs.schema.chunk import RowError
from beam_jobs.sources.chunks import PieceReader
from beam_jobs.sources.csv.cuts import PartReader, confirm
from beam_jobs.sources.listing import Source
from beam_jobs.sources.pieces import Piece, PiecePart, Targets
from beam_jobs.sources.probe import probe


def open_all(path, options):
    return probe(Source(storage.store(str(path)).stat(str(path))), options)


def _read(part, options):
    """Each record with its first line; a bad one as None. Also the part's cut."""
    reader, records = PieceReader(Piece(0, (part,)), options, lambda _: None), []
    for rows in reader.chunks():
        cells = zip(*(column.to_pylist() for column in rows.columns.values()), strict=True)
        found = [(rows.place(i).position, [c or "" for c in row]) for i, row in enumerate(cells)]
        records += sorted(found + [(bad.place.position, None) for bad in rows.bad])
    return records, reader.cuts[0]


def read_cut_at(file, offsets, options):
    targets = Targets(tuple(f"c{i}" for i in range(len(file.format.names))), ())
    parts = [
        PiecePart(file, targets, start, end, 1, 1, confirmed=False, quoted=None)
        for start, end in itertools.pairwise([file.rows.offset, *offsets, None])
    ]
    parts[0] = replace(parts[0], confirmed=True, quoted=False, first_line=file.rows.line)
    results = []
    for part in parts:
        try:
            results.append(_read(part, options))
        except RowError:
            if part.confirmed:
                raise
            results.append((None, PartReader(part, lambda _: None).skim()))
    records, verdicts = [], confirm([cut for _, cut in results], parts[0])
    for part, (found, _), verdict in zip(parts, results, verdicts, strict=True):
        if found is None or not verdict.right:
            part = replace(part, confirmed=True, quoted=verdict.quoted, encoding=verdict.encoding)
            found = _read(part, options)[0]
        records += [(line + verdict.first_line - part.first_line, row) for line, row in found]
    return records
