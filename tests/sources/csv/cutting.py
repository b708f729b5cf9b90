"""Read a CSV file in two or more parts, the way a job does, with nothing staged."""

import itertools
from dataclasses import replace

from beam_jobs import storage
from beam_jobs.schema.chunk import RowError
from beam_jobs.sources.chunks import PieceReader
from beam_jobs.sources.formats import probe
from beam_jobs.sources.listing import Source
from beam_jobs.sources.pieces import Piece, confirm
from beam_jobs.sources.table import Cut, PartTask, PiecePart, Targets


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
            results.append((None, cut := Cut()))
            file.skim(PartTask(part, options, 0, lambda _: None, cut))
    records, truths = [], confirm(parts, [cut for _, cut in results])
    for part, (found, cut), truth in zip(parts, results, truths, strict=True):
        if found is None or cut.quoted != truth.quoted:
            records += _read(truth, options)[0]
        else:
            records += [(line + truth.first_line - part.first_line, row) for line, row in found]
    return records
