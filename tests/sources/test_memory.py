"""Batches and chunks stay small whatever earlier rows were like."""

import decimal
import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from beam_jobs.arguments.parsed import parse
from beam_jobs.arguments.request import make_request
from beam_jobs.errors import JobError
from beam_jobs.progress import unwatched
from beam_jobs.scan.discover import discover, open_sources
from beam_jobs.scan.survey import survey
from beam_jobs.schema.chunk import CHUNK_CELLS
from beam_jobs.sources import chunks
from tests.harness import Dataset, ingest_without_beam, write_sources

MB = 10**6
LONG = "x" * 100_000


def first_piece(path, **arguments):
    request, _ = make_request(parse(inputs=path, output=path.parent / "unused", **arguments))
    listed = discover(request, unwatched)
    found = survey((o for some in listed for o in open_sources(some, request, unwatched)), request)
    return found.pieces[0], found.survey.csv


def chunks_of(path, **arguments):
    return chunks.PieceReader(*first_piece(path, **arguments), lambda _: None).chunks()


def batches_of(path):
    file = first_piece(path)[0].parts[0].file
    return file.read_groups(range(len(file.groups)), range(len(file.format.leaves)))


def after_empty_lists(items, length):
    offsets = np.append(np.zeros(100), np.arange(0, len(items) + 1, length))
    return pa.ListArray.from_arrays(offsets.astype(np.int32), items)


def coded():
    indices = pa.array([None] * 100 + [n % 12 for n in range(600)], pa.int32())
    return pa.DictionaryArray.from_arrays(indices, [f"{n}{LONG}" for n in range(12)])


def zeros():
    return pa.array(np.zeros(8 * MB, np.int64))


def late_texts():
    return pa.array(["short"] * 50_000 + [LONG] * 600)


def encoded_as(encoding):
    return {"use_dictionary": False, "column_encoding": encoding}


SWELLING = {
    "dictionary": (coded, {"store_schema": False}),
    "Arrow's dictionary": (coded, {}),
    "lists": (lambda: after_empty_lists(zeros(), 20_000), {}),
    "lists of lists": (lambda: after_empty_lists(after_empty_lists(zeros(), 100), 100), {}),
    "lists of dictionary texts": (lambda: after_empty_lists(coded(), 2), {}),
    "a struct": (lambda: pa.StructArray.from_arrays([coded()], ["text"]), {}),
    "plain": (late_texts, encoded_as("PLAIN")),
    "lengths": (late_texts, encoded_as("DELTA_LENGTH_BYTE_ARRAY")),
    "prefixes": (late_texts, encoded_as("DELTA_BYTE_ARRAY")),
    "a dictionary that overflows": (late_texts, {"dictionary_pagesize_limit": 1}),
}


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("case", SWELLING)
def test_late_large_rows_come_in_small_batches(tmp_path, case, version):
    make, options = SWELLING[case]
    table, path = pa.table({"v": make()}), tmp_path / "a.parquet"
    options = {"dictionary_pagesize_limit": 10 * MB, **options}
    pq.write_table(table, path, data_page_version=version, **options)
    found = [(count, columns[0].nbytes) for count, columns in batches_of(path)]
    counts, sizes = zip(*found, strict=True)
    assert sum(counts) == len(table)
    assert sum(sizes) >= 60 * MB
    assert max(sizes) < 12 * MB
    assert len(sizes) < 40


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "brotli", "zstd", "lz4"])
@pytest.mark.parametrize("encoding", ["", "PLAIN", "DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"])
def test_pages_tell_each_row_s_bytes(monkeypatch, encoding, codec, version):
    from beam_jobs.sources.parquet.sizes import column_sizes

    monkeypatch.setattr("beam_jobs.sources.parquet.numbers.STEP", 77)
    random = np.random.default_rng(0)
    texts = [None, "", *("ab" * n + str(n) for n in random.integers(0, 300, 40))]
    lengths = random.integers(0, 9, 400)
    rows = [[texts[n] for n in random.integers(0, len(texts), length)] for length in lengths]
    rows[50:90] = [[texts[5]] * 20, None] * 20
    stream, options = io.BytesIO(), encoded_as(encoding) if encoding else {}
    paging = {"data_page_version": version, "max_rows_per_page": 150}
    pq.write_table(pa.table({"v": rows}), stream, compression=codec, **paging, **options)
    metadata = pq.read_metadata(stream)
    sizes = column_sizes(stream, metadata.schema.column(0), metadata.row_group(0).column(0), 1)
    expected = [sum(8 + len(text or "") for text in row or [None]) for row in rows]
    assert sizes.rows.tolist() == list(range(len(rows) + 1))
    assert np.diff(sizes.before).tolist() == expected


def test_ordinary_rows_come_in_large_batches(tmp_path):
    rows = 50_000
    words = [f"word {n % 999}" for n in range(rows)]
    words[7] = LONG * 10
    columns = {"word": words, "price": [decimal.Decimal("1.5")] * rows, "ids": [[1, 2]] * rows}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    assert len(list(batches_of(tmp_path / "a.parquet"))) <= 9


@pytest.mark.parametrize("encoding", ["", "DELTA_BYTE_ARRAY"])
def test_a_damaged_page_is_named_or_read(tmp_path, encoding):
    path, rows = tmp_path / "a.parquet", [[f"{n % 7}" * 9000, None] for n in range(2000)]
    options = encoded_as(encoding) if encoding else {}
    pq.write_table(pa.table({"v": rows}), path, **options)
    content, named = path.read_bytes(), 0
    for at in range(4, 40):
        path.write_bytes(content[:at] + bytes([content[at] ^ 0x55]) + content[at + 1 :])
        try:
            assert sum(count for count, _ in batches_of(path)) == len(rows)
        except JobError as error:
            named += "a.parquet: this Parquet file is damaged" in str(error)
    assert named > 10


def test_narrow_integers_count_at_a_feature_s_width(tmp_path):
    column = after_empty_lists(pa.array(np.zeros(16 * MB, np.int8)), 20_000)
    pq.write_table(pa.table({"v": column}), tmp_path / "a.parquet")
    values = [len(rows.columns["v"].values) for rows in chunks_of(tmp_path / "a.parquet")]
    assert sum(values) == 16 * MB
    assert 8 * max(values) < 55 * MB


def test_padding_counts_towards_a_chunk(tmp_path):
    header = ",".join(f"c{n}" for n in range(1000))
    (tmp_path / "a.csv").write_text(f"{header}\n" + "1,2\n" * 20_000)
    counts = [rows.count for rows in chunks_of(tmp_path / "a.csv", short_rows="pad")]
    assert sum(counts) == 20_000
    assert 1000 * max(counts) <= 1.25 * CHUNK_CELLS


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_padded_rows_keep_their_cells_and_lines_when_divided(tmp_path, monkeypatch, end):
    monkeypatch.setattr("beam_jobs.sources.csv.file._MOST_RUN_CELLS", 9)
    monkeypatch.setattr(chunks, "CHUNK_CELLS", 20)
    lines = ["a,b,c", *(f'{n},"x{end}{n}"' for n in range(50)), "", "1,2,3,4", "50"]
    (tmp_path / "a.csv").write_bytes(end.join(lines).encode())
    options = {"short_rows": "pad", "max_bad_rows": 1, "shuffle": False, "header": True}
    ingest_without_beam(tmp_path / "a.csv", tmp_path / "out", **options)
    found = Dataset(tmp_path / "out")
    assert found.columns["a"] == list(range(51))
    assert found.columns["b"] == [*(f"x{end}{n}" for n in range(50)), None]
    assert [row["position"] for row in found.rejected] == [103]


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_defaults_count_towards_a_chunk(tmp_path, name):
    source = pa.table({"a": [1] * 50_000}) if name == "a.parquet" else "a\n" + "1\n" * 50_000
    write_sources(tmp_path, {name: source})
    defaults = frozenset(f"c{n}" for n in range(500))
    reader = chunks.PieceReader(*first_piece(tmp_path / name), lambda _: None, defaults)
    counts = [rows.count for rows in reader.chunks()]
    assert sum(counts) == 50_000
    assert 500 * max(counts) <= 1.5 * CHUNK_CELLS
