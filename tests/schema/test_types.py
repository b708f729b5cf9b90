import random

import numpy as np
import pyarrow as pa
import pytest

from beam_jobs import JobError
from beam_jobs.schema.cells import Cells, read_cell
from beam_jobs.schema.spelling import FLOAT_POINT
from tests.harness import cli, ingest_without_beam, manifest_of, stock_examples, write_sources
from tfreader.kernels.memory import address


def column(*cells):
    return "k,v\n" + "".join(f'{k},"{cell}"\n' for k, cell in enumerate(cells))


CASES = [
    (["1", "-2", "+3", " 4 "], "int64", [1, -2, 3, 4]),
    (["9007199254740993", "", str(-(2**63))], "int64", [9007199254740993, None, -(2**63)]),
    (["9007199254740993", "18446744073709551615"], "string", None),
    (["00420", "07100"], "string", None),
    (["+4915112345678", "+4915112345679"], "string", None),
    (["4", "?", "NA", "", "6", "null", "N/A", "NaN"], "int64", [4, *[None] * 3, 6, *[None] * 3]),
    (["US", "NA", "FR"], "string", None),
    (["NO", "NO"], "string", None),
    (["1", "2.5", "1e3", ".5", "-inf"], "float32", [1, 2.5, 1000, 0.5, "-Infinity"]),
    (["1,234.50", "7"], "float32", [1234.5, 7]),
    (["1,234", "1,234,567"], "int64", [1234, 1234567]),
    (["1.234,5", "2,25"], "float32", [1234.5, 2.25]),
    (["192.168.100.200", "1.2.3"], "string", None),
    (["12e45678", "1234"], "string", None),
    (["True", "FALSE", "yes", "No", "NA"], "bool", [True, False, True, False, None]),
    (["true", "2"], "string", None),
    (
        ["2026-01-31", "2026/2/1", "1 Mar 2026", "Mar 2, 2026"],
        "date",
        ["2026-01-31", "2026-02-01", "2026-03-01", "2026-03-02"],
    ),
    (["31/01/2026", "02/01/2026"], "date", ["2026-01-31", "2026-01-02"]),
    (["01/31/2026", "02/01/2026"], "date", ["2026-01-31", "2026-02-01"]),
    (["31/01/2026", "01/31/2026"], "string", None),
    (["2026-02-30", "2026-02-01"], "string", None),
    (
        ["2026-01-31", "2026-01-31 01:02:03.5"],
        "timestamp",
        ["2026-01-31T00:00:00Z", "2026-01-31T01:02:03.500000Z"],
    ),
    (
        ["2026-01-31T00:30:00+01:00", "2026-01-30 23:30 UTC", "1/30/2026 11:30:00 PM"],
        "timestamp",
        ["2026-01-30T23:30:00Z"] * 3,
    ),
    (["", ""], "null", [None, None]),
    (["a", "", " b "], "string", ["a", None, " b "]),
]


@pytest.mark.parametrize("size", [1, 1000])
@pytest.mark.parametrize(("cells", "kind", "values"), CASES, ids=["|".join(c[0]) for c in CASES])
def test_types_and_values_at_any_piece_size(ingest, cells, kind, values, size):
    found = ingest(column(*cells), piece_size=size)
    assert (found.types["v"], found.columns["v"]) == (kind, values or cells)


@pytest.mark.parametrize("seed", range(40))
def test_neither_file_order_nor_piece_size_changes_a_type_or_a_value(ingest, seed):
    rng = random.Random(seed)
    pool = [cell for case in rng.sample(CASES, rng.choice([1, 2, 2])) for cell in case[0]]
    rows = [f'{k},"{rng.choice([*pool, "", "NA"])}"\n' for k in range(8)]
    files = ["k,v\n" + "".join(rows[:3]), "k,v\n" + "".join(rows[3:])]
    whole = ingest(dict(zip("ab", files, strict=True)))
    cut = ingest(dict(zip("ba", files, strict=True)), piece_size=rng.choice([5, 20]))
    assert cut.types == whole.types
    assert sorted(cut.rows, key=lambda row: row["k"]) == whole.rows


def test_floats_are_rounded_as_numpy_rounds_them(ingest):
    rng = random.Random(0)
    cells = [
        f"{rng.uniform(-1, 1) * 10 ** rng.randint(-30, 30):.{rng.randint(1, 20)}g}"
        for _ in range(999)
    ]
    cells = [cell for cell in cells if "." in cell]
    assert ingest(column(*cells), types={"v": "float64"}).columns["v"] == list(map(float, cells))
    assert (
        np.float32(ingest(column(*cells)).columns["v"]).tolist()
        == np.float32(list(map(float, cells))).tolist()
    )


@pytest.mark.parametrize("size", [300_000, 10**8])
@pytest.mark.parametrize(
    ("usual", "last", "kind", "stored"),
    [
        ("3", "2.5", "float32", [3]),
        ("", "0.75", "float32", None),
        ("1.50", "oops", "string", [b"1.50"]),
    ],
)
def test_the_last_of_a_million_rows_counts(tmp_path, usual, last, kind, stored, size):
    write_sources(tmp_path / "in", "k,v\n" + f"1,{usual}\n" * 10**6 + f"1,{last}\n")
    ingest_without_beam(tmp_path / "in", tmp_path / "out", shuffle=False, piece_size=size)
    manifest = manifest_of(tmp_path / "out")
    assert manifest["schema"][1]["type"] == kind
    assert manifest["splits"]["train"]["rows"] == 10**6 + 1
    shown = {"float32": f'"v": {float(usual) if usual else "null"}', "string": '"v": "1.50"'}[kind]
    assert shown in cli("head", tmp_path / "out", "--json", "-n", 1).out
    remarks = "\n".join(manifest["warnings"] if kind == "string" else manifest["notes"])
    if stored:
        assert f"'{last}' ({tmp_path}/in/a.csv, line 1,000,002)" in remarks
    if kind == "string":
        assert "--type v=float32" in remarks


def test_a_missing_value_is_an_absent_feature(ingest):
    found = ingest("a,b\n1,\n,x\n")
    assert stock_examples(found.folder) == [[{"a": [1]}, {"b": [b"x"]}]]


def test_null_words_in_text_stay_until_asked(ingest):
    assert "--null-values NA" in ingest(column("US", "NA", "FR")).notes
    assert ingest(column("US", "NA"), null_values="NA").columns["v"] == ["US", None]
    found = ingest(column("1", "-999", "0"), null_values={"v": ["-999", "0"]})
    assert found.columns == {"k": [0, 1, 2], "v": [1, None, None]}
    assert ingest(pa.table({"v": [1.5, -999.0]}), null_values="-999").columns["v"] == [1.5, None]


def test_a_decimal_comma_in_a_semicolon_file(ingest):
    assert ingest("k;v\n1;1,5\n").rows == [{"k": 1, "v": 1.5}]
    assert ingest("v;w\n1,234;2,5\n").rows == [{"v": 1.234, "w": 2.5}]
    unsure = ingest("k;v\n1;1,234\n")
    assert (unsure.columns["v"], "--decimal" in unsure.warnings) == (["1,234"], True)
    assert ingest("k;v\n1;1,234\n", decimal=".").columns["v"] == [1234]


def test_an_ambiguous_date_stays_text_until_the_flag_settles_it(ingest):
    found = ingest(column("02/01/2026"))
    assert (found.columns["v"], "--date-format" in found.warnings) == (["02/01/2026"], True)
    assert ingest(column("02/01/2026"), date_format="%m/%d/%Y").columns["v"] == ["2026-02-01"]
    assert ingest(column("020126"), date_format={"v": "%d%m%y"}).columns["v"] == ["2026-01-02"]
    with pytest.raises(JobError, match="--date-format"):
        ingest(column("02/01/2026"), types={"v": "date"})


def test_a_type_can_be_asked_for(ingest):
    assert ingest(column("007", "7.0"), types={"v": "int64"}).columns["v"] == [7, 7]
    assert ingest(column("1.50", "NA"), types={"v": "string"}).columns["v"] == ["1.50", "NA"]
    assert ingest(column("1", "f"), types={"v": "bool"}).columns["v"] == [True, False]
    assert ingest(pa.table({"v": [2.0, float("nan")]}), types={"v": "int64"}).columns["v"] == [
        2,
        None,
    ]


def test_csv_and_parquet_mix(ingest):
    found = ingest({"a.csv": "v,w\n1,x\n", "b.parquet": pa.table({"V": [2.5], "w": [7]})})
    assert found.columns == {"v": [1, 2.5], "w": ["x", "7"]}
    assert "'w' is written as string" in found.warnings


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("$1,234.50", 1234.5),
        ("-€7.5", -7.5),
        ("7.5\xa0€", 7.5),
        ("($7.5)", -7.5),
        ("(7.5)", -7.5),
        ("7.5-", -7.5),
        ("１２．５", 12.5),
    ],
)
def test_amounts_are_text_with_a_warning_and_numbers_on_request(ingest, cell, value):
    found = ingest(column(cell, "2.5"))
    assert found.columns["v"] == [cell, "2.5"]
    assert "--type v=float32 to read such amounts" in found.warnings
    assert ingest(column(cell, "2.5"), types={"v": "float32"}).columns["v"] == [value, 2.5]


def test_an_ordinary_float_column_draws_no_note(ingest):
    assert "Column" not in ingest(column("21.625", "20.125", "21.62")).notes


def test_the_short_ways_of_reading_a_number_agree_with_the_long_one():
    rng = random.Random(0)
    for _ in range(3000):
        text = "".join(rng.choices("-.00123456789", k=rng.randint(1, 18)))
        cells, stored = Cells.read(pa.array([text])), np.frombuffer(text.encode(), np.uint8)
        bits, _ = read_cell(address(stored), address(stored) + len(text), False, False)
        assert cells.kinds[0][0] == bits, text
        if bits & FLOAT_POINT and text != "-0":
            assert repr(cells.convert("float64", False)[0][0].as_py()) == repr(float(text))


@pytest.mark.parametrize("size", [500, 10**6])
def test_a_point_between_semicolons_needs_evidence(ingest, size):
    alone = ingest("a;b\n1.234;x\n12.000;y\n", piece_size=size)
    assert (alone.columns["a"], "--decimal" in alone.warnings) == (["1.234", "12.000"], True)
    files = {"feb": "a;b\n2.500;2\n", "jan": "a;b\n1.234;1,5\n"}
    assert ingest(files, piece_size=size).columns["a"] == [2500, 1234]
    for late, value in (("1,5", 2500), ("1.5", 2.5)):
        found = ingest("a;b\n" + "2.500;2\n" * 200 + f"1;{late}\n", piece_size=size)
        assert found.columns["a"][0] == value
    assert ingest("ip;v\n192.168.100.200;1,5\n").types["ip"] == "string"


@pytest.mark.parametrize("size", [100, 10**6])
def test_no_row_is_bad_only_because_of_where_its_piece_ends(ingest, size):
    text = "k\tv\n" + "1\t7\n" * 150 + "1\t1.100\n" * 50 + "1\t1.234,00\n"
    assert ingest(text, types={"v": "int64"}, piece_size=size).columns["v"][-2:] == [1100, 1234]


def test_a_null_value_matches_as_a_number(ingest):
    found = ingest("q,r\n-999,-999.0\n1,2.5\n", null_values="-999")
    assert found.columns == {"q": [None, 1], "r": [None, 2.5]}


def test_the_warning_names_the_value_that_is_in_doubt(ingest):
    files = {"eu": "d\n31/01/2026\n02/01/2026\n", "us": "d\n01/31/2026\n", "z": "d\n03/04/2026\n"}
    (warning,) = ingest(files).manifest["warnings"]
    assert "'03/04/2026'" in warning
    assert ingest("k,log\n1,Jan 12 10:00:01 up\n").warnings == ""
