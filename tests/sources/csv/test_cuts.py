import csv
import gzip
import io
import random
import tracemalloc

import pytest

from beam_jobs import JobError
from beam_jobs.sources.csv import cuts
from beam_jobs.sources.csv.options import CsvOptions
from tests.sources.csv.cutting import open_all, read_cut_at

PARTS = ["a", "b", " ", '"', '""', ",", ";", "\n", "\r\n", "\r", "é", "9,x\n", '","']


def random_csv(rng):
    delimiter, width = rng.choice(",;\t"), rng.randint(1, 3)

    def cell():
        text = "".join(rng.choices(PARTS, k=rng.randrange(4)))
        plain = not set(text) & {delimiter, "\r", "\n"} and not text.startswith('"')
        return text if plain and rng.random() < 0.8 else '"' + text.replace('"', '""') + '"'

    rows = [[f"h{i}" for i in range(width)]]
    rows += [[cell() for _ in range(width)] for _ in range(rng.randint(1, 6))]
    text = "".join(delimiter.join(row) + rng.choice(["\n", "\r\n", "\r"]) for row in rows)
    return text.rstrip("\r\n") if rng.random() < 0.3 else text, delimiter


def python_records(text, delimiter):
    reader, records = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter), []
    lines, line = io.StringIO(text, newline="").readlines(), 1
    for row in reader:
        lone = len(row) == 1 and lines[line - 1].startswith('"')
        if lone or any(cell.strip(" \t") for cell in row):
            records.append((line, row))
        line = reader.line_num + 1
    return records[1:]


@pytest.mark.parametrize("seed", range(120))
def test_every_cut_agrees_with_pythons_csv(seed, tmp_path):
    rng = random.Random(seed)
    text, delimiter = random_csv(rng)
    (tmp_path / "a").write_bytes(text.encode())
    options = CsvOptions(delimiter=delimiter, quote="double", header=True, skip_rows=0)
    file, expected = open_all(tmp_path / "a", options)[0], python_records(text, delimiter)
    offsets = range(file.rows.offset + 1, len(text.encode()))
    for chosen in ([], offsets, *([offset] for offset in offsets)):
        assert read_cut_at(file, chosen, options) == expected, (text, chosen)


@pytest.mark.parametrize("size", [1, 2, 3, 5, 8, 100])
def test_a_quoted_line_that_looks_like_a_row_is_none(ingest, size):
    found = ingest('k,note\n1,"a\n9,ghost\nb"\n2,c\n', piece_size=size)
    assert found.rows == [{"k": 1, "note": "a\n9,ghost\nb"}, {"k": 2, "note": "c"}]


@pytest.mark.parametrize("size", [1, 2, 3, 4])
def test_a_cut_between_cr_and_lf(ingest, size):
    assert ingest("k\r\n1\r\n2\r\n3\r\n", piece_size=size).columns == {"k": [1, 2, 3]}


def test_a_far_remote_fault_waits_for_its_neighbours(ingest, monkeypatch):
    monkeypatch.setattr(cuts, "_is_far", lambda part: True)
    text = 'k,note\n1,"a\nb,c,d\ne,f,g\n"\n2,c\n'
    assert ingest(text, piece_size=4).columns["k"] == [1, 2]
    with pytest.raises(JobError, match="line 7: expected 2 fields, found 3"):
        ingest(text + "3,4,5\n", piece_size=4)


@pytest.mark.parametrize("before", range(-2, 3))
@pytest.mark.parametrize("size", [2**20, 10**7])
def test_a_quoted_crlf_at_the_edge_of_a_block(ingest, before, size):
    cell = "x" * (2**20 - len('1,"') - 1 + before) + "\r\ny"
    assert ingest(f'k,v\n1,"{cell}"\n2,z\n', piece_size=size).columns["v"] == [cell, "z"]


@pytest.mark.parametrize("size", [4, 100])
def test_a_quote_inside_an_unquoted_cell_is_text(ingest, size):
    found = ingest('id,item\n1,5" disk\n2,"a, b"\n3,7" disk\n', piece_size=size)
    assert found.columns["item"] == ['5" disk', "a, b", '7" disk']


def test_a_cell_longer_than_a_piece_and_a_last_line_without_an_end(ingest):
    cell = "1,2\n" * 500
    assert ingest(f'k,v\n1,"{cell}"\n2,{"y" * 999}', piece_size=100).columns["v"] == [
        cell,
        "y" * 999,
    ]


def test_a_cell_of_50_mb(ingest):
    cell = ("x" * 999 + "\n") * 50_000
    assert ingest(f'k,v\n1,a\n2,"{cell}"\n3,b\n').columns["v"] == ["a", cell, "b"]


@pytest.mark.parametrize("size", [7, 1000])
def test_a_quote_that_never_closes_is_reported_where_it_opens(ingest, size):
    with pytest.raises(JobError, match=r"a\.csv, line 4: a quote opens here and never closes"):
        ingest('k,v\n1,"a\nb"\n2,"c\n3,d\n4,e\n', piece_size=size)


def test_an_open_quote_does_not_pull_the_file_into_memory(ingest, monkeypatch):
    monkeypatch.setattr(cuts, "MAX_RECORD_BYTES", 2**20)
    content = gzip.compress(b'k,v\n1,a\n2,"b\n' + b"3,c\n" * 20_000_000, 1)
    ingest("k,v\n1,a\n")  # so that loading the kernels is not counted
    tracemalloc.start()
    with pytest.raises(JobError, match="line 3: this quoted cell runs on"):
        ingest(content)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 25_000_000
