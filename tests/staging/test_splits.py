import datetime as dt
import decimal

import numpy as np
import pyarrow as pa
import pytest

from beam_jobs import JobError, UsageError
from beam_jobs.staging.keys import hash_keys
from tests.harness import head

SHARES = {"train": 80, "val": 10, "test": 10}


def by_split(found, column):
    return {
        name: [row[column] for row in head(found.folder, name)] for name in found.manifest["splits"]
    }


def table(column, values):
    return f"row,{column}\n" + "".join(f"{row},{value}\n" for row, value in enumerate(values))


@pytest.mark.parametrize(("size", "slack"), [(10**6, 0), (30, 4)])
def test_ratios_hold_to_the_row_and_members_are_random(ingest, size, slack):
    rows = by_split(ingest(table("v", range(1000)), splits=SHARES, piece_size=size), "row")
    assert sorted(row for some in rows.values() for row in some) == list(range(1000))
    for name, share in SHARES.items():
        assert abs(len(rows[name]) - 10 * share) <= slack
        assert rows[name] == sorted(rows[name])
        assert 400 < np.mean(rows[name]) < 600


def test_a_key_stays_in_its_split_whatever_the_run(ingest):
    first = by_split(
        ingest(table("u", [n % 500 for n in range(2000)]), splits=SHARES, split_by="u"), "u"
    )
    keys = {name: set(some) for name, some in first.items()}
    assert sum(map(len, keys.values())) == 500
    assert 370 < len(keys["train"]) < 430
    later = ingest(
        table("u", [f"{n:05}" for n in range(500)] + ["guest"]),
        splits={"test": 0.1, "val": 0.1, "train": 0.8},
        split_by="u",
        seed=5,
        piece_size=99,
    )
    assert {
        n: {int(u) for u in some if u != "guest"} for n, some in by_split(later, "u").items()
    } == keys


def test_the_key_need_not_be_written(ingest):
    text = table("u", range(50))
    found = ingest(text, splits=SHARES, split_by="u", exclude="u")
    assert list(found.types) == ["row"]
    assert by_split(found, "row") == by_split(ingest(text, splits=SHARES, split_by="u"), "row")


SAME = [
    [["7", "7.0", "007", " 7", "+7", "0.7e1", "700E-2"], [7], [7.0], [decimal.Decimal("7.00")]],
    [["1200", "1,200", "1.2e3"], [1200], pa.array([1200], pa.float32())],
    [["0", "-0.0", "false"], [0], [False]],
    [["-0.105"], [-0.105], pa.array([-0.105], pa.float32())],
    [["9007199254740993"], [9007199254740993]],
    [["9007199254740992"]],
    [
        ["2026-01-31", "31/01/2026", "2026-01-31T01:00+01:00"],
        [dt.date(2026, 1, 31)],
        [dt.datetime(2026, 1, 31)],
    ],
    [["", "NA", None], [None], [float("nan")]],
    [["ab", " ab "], [b"ab"]],
    [["Ab"]],
    [["70"]],
    [["-7"]],
]


def test_keys_hash_by_value_and_not_by_type_or_spelling():
    groups = [{h for keys in group for h in hash_keys(pa.array(keys)).tolist()} for group in SAME]
    assert [len(group) for group in groups] == [1] * len(SAME)
    assert len(set.union(*groups)) == len(SAME)


def reference_hash(*values):
    state = 0xCBF29CE484222325
    for value in values:
        state = (state ^ value % 2**64) * 0x100000001B3 % 2**64
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
    return (state ^ state >> 31) >> 2


def test_the_hash_never_changes():
    assert hash_keys(pa.array(["", "user-é", "-10.5", "1970-01-01T00:00:02"])).tolist() == [
        reference_hash(),
        reference_hash(*"user-é".encode()),
        reference_hash(*b"105", -1, 1),
        reference_hash(*b"2", 6, 0),
    ]


@pytest.mark.parametrize("size", [5, 1000])
def test_thresholds_are_half_open(ingest, size):
    days = ["31/12/2025", "01/01/2026", "31/01/2026", "01/02/2026"]
    found = ingest(
        table("d", days), split_at={"d": ["2026-01-01", dt.date(2026, 2, 1)]}, piece_size=size
    )
    assert by_split(found, "row") == {"train": [0], "val": [1, 2], "test": [3]}
    found = ingest(
        table("x", [1, 2.5, 2.4]), split_at={"x": 2.5}, splits=["a", "b"], piece_size=size
    )
    assert by_split(found, "row") == {"a": [0, 2], "b": [1]}


def test_thresholds_are_exact(ingest):
    found = ingest(table("x", [2**60, 2**60 + 1]), split_at={"x": 2**60 + 1})
    assert by_split(found, "row") == {"train": [0], "val": [1]}
    narrow = pa.table({"row": [0, 1], "x": pa.array([0.6, 0.7], pa.float32())})
    assert by_split(ingest(narrow, split_at={"x": 0.7}), "row") == {"train": [0], "val": [1]}


def test_a_row_that_no_threshold_can_place_is_bad(ingest):
    with pytest.raises(JobError, match="line 3: column 'x' has no value, and --split-at needs one"):
        ingest(table("x", [1, ""]), split_at={"x": 2})
    found = ingest(table("x", [1, "soon", 3]), split_at={"x": 2}, max_bad_rows=1)
    assert (found.columns["x"], found.rejected[0]["column"]) == ([1, 3], "x")
    with pytest.raises(UsageError, match="holds dates"):
        ingest(pa.table({"d": [dt.date(2026, 1, 1)]}), split_at={"d": 2026})


def test_files_can_name_the_split(ingest, tmp_path):
    files = {"train.csv": table("v", range(10)), "test.csv": table("v", [99])}
    merged = ingest(files)
    assert "--split-from train=GLOB --split-from test=GLOB" in merged.warnings
    folder = tmp_path / "job0/in"
    found = ingest(folder, split_from={"test": folder / "test*"}, splits={"train": 8, "val": 2})
    assert {name: len(some) for name, some in by_split(found, "v").items()} == {
        "train": 8,
        "val": 2,
        "test": 1,
    }
    assert found.warnings == ""


def test_an_empty_split_draws_a_warning(ingest):
    found = ingest(table("x", [1]), split_at={"x": 5})
    assert found.manifest["splits"]["val"] == {"rows": 0, "index": [], "shards": []}
    assert "Split val is empty" in found.warnings


def test_a_key_that_could_be_read_in_two_ways_is_refused(ingest):
    with pytest.raises(JobError, match="--date-format"):
        ingest(table("d", ["01/07/2026"]), splits=SHARES, split_by="d")
