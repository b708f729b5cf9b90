"""A format is one class and one entry in the list. These two exist only here."""

import json
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa
import pytest

from beam_jobs import JobError, storage
from beam_jobs.schema.chunk import Chunk, RowError
from beam_jobs.schema.evidence import Place
from beam_jobs.schema.nested import FlatColumn
from beam_jobs.sources import formats
from beam_jobs.sources.pieces import byte_ranges
from beam_jobs.sources.table import Batch, PiecePart, Table
from beam_jobs.sources.typed import GroupedTable

MAGIC = b"#numbers\n"


class Format(NamedTuple):
    names: tuple = ("n",)
    leaves: tuple = (FlatColumn("n"),)


@dataclass(frozen=True)
class NumberLines(Table):
    """A number on each line, cut into ranges of bytes."""

    @classmethod
    def probe(cls, file, options, check):
        return cls(file.source, Format()) if file.head.startswith(MAGIC) else None

    def parts(self, targets, piece_size):
        size = self.source.file.size
        whole = PiecePart(self, targets, len(MAGIC), None, size, size, first_line=2)
        return byte_ranges(whole, piece_size)

    def _lines(self, part):
        offset = 0
        for line in storage.read(self.source.file.path).splitlines(keepends=True):
            if part.start <= offset < (part.end or self.source.file.size):
                yield line
            offset += len(line)

    def skim(self, task):
        task.cut.lines = len(list(self._lines(task.part)))

    def read(self, task):
        for line in self._lines(task.part):
            place = Place(self.source.name, task.part.first_line + task.cut.lines)
            if not line.strip().isdigit():
                raise RowError(f"{place}: no number.")
            task.cut.lines += 1
            yield Batch((place, int(line)), len(line), 1, 1)

    def chunk(self, contents, options):
        places, values = zip(*contents, strict=True)
        return Chunk(len(values), {"n": pa.array(values)}, frozenset(), places.__getitem__, str)

    def notes(self, targets, options):
        return ("read as numbers.",)


@dataclass(frozen=True)
class NumberGroups(GroupedTable):
    """A JSON list of lists, each of which is a group of rows."""

    @classmethod
    def probe(cls, file, options, check):
        if not file.head.startswith(b"[["):
            return None
        groups = json.loads(storage.read(file.source.file.path))
        return cls(file.source, Format(), tuple((len(rows), 8 * len(rows)) for rows in groups))

    def read_groups(self, groups, positions):
        stored = json.loads(storage.read(self.source.file.path))
        return ((len(stored[group]), [pa.array(stored[group])]) for group in groups)


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setattr(formats, "FORMATS", [NumberLines, NumberGroups, *formats.FORMATS])


@pytest.mark.parametrize("size", [5, 10**6])
def test_new_formats_are_ingested_beside_the_others(ingest, size):
    files = {
        "a": MAGIC + b"1\n22\n333\n4\n",
        "b": "n\n5\n",
        "c": "[[6, 7], [8]]",
        "d": MAGIC + b"9\n",
    }
    found = ingest(files, piece_size=size)
    assert found.columns == {"n": [1, 22, 333, 4, 5, 6, 7, 8, 9]}
    assert "a and 1 more file: read as numbers." in found.notes


@pytest.mark.parametrize("size", [5, 10**6])
def test_a_new_format_has_its_lines_confirmed(ingest, size):
    with pytest.raises(JobError, match="line 12: no number"):
        ingest(MAGIC + b"123\n" * 10 + b"x\n1\n", piece_size=size)
