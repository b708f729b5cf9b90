"""A wide table's alike columns go through a job together, and come out as they would one by one."""

import itertools

import numpy as np
import pyarrow as pa
import pytest

from beam_jobs.schema import alike
from beam_jobs.schema.cells import Cells, read_cell, reading_bit
from beam_jobs.staging import bundles
from tests.harness import Dataset, files_of, ingest_without_beam, write_sources

ROWS = 120
# One cell of a column of floats or of integers, in a late row.
ODD_CELLS = (
    *("", "NA", " ", "-0", "-0.0", "+1", " 2 ", "1e-5", "inf", "0.12345678901234567", "1.234"),
    *("16777217", "9007199254740993", "007", "word", "true", "2026-01-31", '"1,5"', '"1,234"'),
    "0." + "3" * 40,
)


def wide_text():
    random, columns = np.random.default_rng(0), {"id": list(map(str, range(ROWS)))}
    for number, (odd, decimals) in enumerate(itertools.product(ODD_CELLS, (0, 2, 4))):
        cells = [f"{value:.{decimals}f}" for value in random.normal(0, 30, ROWS)]
        cells[ROWS - 1 - number] = odd
        columns[f"x{number}"] = cells
    columns |= {
        "label": ["0", "1"] * (ROWS // 2),
        "none": [""] * ROWS,
        "created_at": ["1700000000"] * ROWS,
    }
    lines = [columns, *zip(*columns.values(), strict=True)]
    return "".join(",".join(line) + "\n" for line in lines), columns


@pytest.mark.parametrize(
    "options",
    [
        {"piece_size": 12_000, "shards": 3},
        {"shuffle": False, "splits": {"train": 3, "val": 1}, "split_by": "x1"},
        {"splits": {"train": 3, "val": 1}, "stratify": "label", "layout": "packed"},
        {"group_by": "label", "order_by": "id"},
    ],
)
def test_a_wide_file_gives_the_dataset_that_single_columns_do(tmp_path, monkeypatch, options):
    text, columns = wide_text()
    sources = write_sources(tmp_path / "in", text)
    monkeypatch.setattr(alike, "_SLAB_CELLS", 25 * ROWS)
    ingest_without_beam(sources, tmp_path / "together", **options)
    for module in (alike, bundles):
        monkeypatch.setattr(module, "LEAST_ALIKE", 1000)
    ingest_without_beam(sources, tmp_path / "apart", **options)

    together, apart = Dataset(tmp_path / "together"), Dataset(tmp_path / "apart")
    assert (together.types, together.warnings) == (apart.types, apart.warnings)
    assert together.notes == apart.notes
    assert "'word'" in together.warnings
    shards = [
        [content for name, content in files_of(each.folder).items() if ".tfrecord" in name]
        for each in (together, apart)
    ]
    assert shards[0] == shards[1] != []
    for name in ("x1", "x2", "x23"):
        cells = [columns[name][row] for row in together.columns["id"]]
        expected = [pytest.approx(float(cell), rel=1e-7) if cell else None for cell in cells]
        assert together.columns[name] == expected


@pytest.mark.parametrize("comma", [False, True])
@pytest.mark.parametrize("lenient", [False, True])
def test_the_short_way_to_read_a_number_agrees_with_the_long_one(comma, lenient):
    wholes = (
        "",
        "0",
        "1",
        "12",
        "255",
        "1234",
        "012",
        "12345678",
        "9" * 18,
        "9" * 19,
        "é",
        "/",
        ":",
    )
    fractions = ("", ".", ".0", ".50", ".000", ".255", ".1234", ".1.2", "..", ",5", "." + "7" * 20)
    texts = ["".join(parts) for parts in itertools.product(("", "-"), wholes, fractions)][1:]
    for text in texts:
        column = pa.array([text, "1000", "1000", text])  # the last has no bytes after it
        start = column.buffers()[2].address
        bits, value = read_cell(start, start + len(text.encode()), comma, lenient)
        cells = Cells.read(column, comma_or_month=comma, lenient=lenient)
        assert cells.bits[::3].tolist() == [bits, bits], text
        if bits & reading_bit("int64", comma):
            assert cells.convert("int64", comma)[0].to_pylist()[::3] == [value, value], text
        if bits & reading_bit("float64", False) and "," not in text:
            expected = repr(float("0" if text == "-0" else text))
            found = cells.convert("float64", False)[0].to_pylist()[::3]
            assert list(map(repr, found)) == [expected, expected]
