"""How `beam_jobs.save` types Python values, wherever its batches and chunks end."""

import collections
import dataclasses
import datetime
import decimal
import enum
import pathlib
import random

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from apache_beam.utils.timestamp import Timestamp

from beam_jobs.objects import batches
from tests.harness import head
from tests.objects.staged import save_without_beam as save
from tests.objects.staged import types_of, values


@pytest.mark.parametrize(
    ("given", "kind", "expected"),
    [
        ([1, 2.5, None], "float64", [1, 2.5, None]),
        ([np.int8(-1), np.uint8(255)], "int64", [-1, 255]),
        ([np.float32(0.5), 2**40 + 1], "float64", [0.5, 2**40 + 1]),
        ([np.float16(0.5), np.int8(3)], "float32", [0.5, 3]),
        ([None, None, "a"], "string", [None, None, "a"]),
        ([1, "a", 2.5, True], "string", ["1", "a", "2.5", "true"]),
        ([1.5, True], "string", ["1.5", "true"]),
        ([2**70, 3], "string", [str(2**70), "3"]),
        (["a", b"\xff"], "bytes", ["YQ==", "/w=="]),
        ([decimal.Decimal("0.1"), decimal.Decimal("12.25")], "float64", [0.1, 12.25]),
        (
            [datetime.date(2026, 1, 2), datetime.datetime(2026, 1, 2, 3)],
            "timestamp",
            ["2026-01-02T00:00:00Z", "2026-01-02T03:00:00Z"],
        ),
        (
            [pd.Timestamp("2026-01-02 03:00+02:00"), np.datetime64("2026-01-02T01:00:00"), pd.NaT],
            "timestamp",
            ["2026-01-02T01:00:00Z", "2026-01-02T01:00:00Z", None],
        ),
        ([[1, 2], None, [3, 4]], "int64[2]", [[1, 2], None, [3, 4]]),
        ([[1, 2], [], [0.5, None]], "list<float64>", [[1, 2], [], [0.5, None]]),
        ([[], [[1], []], [None, [2]]], "list<list<int64>>", [[], [[1], []], [None, [2]]]),
        (
            [[(1, 2), (3, 4)], np.eye(2, dtype="u1")],
            "int64[2,2]",
            [[[1, 2], [3, 4]], [[1, 0], [0, 1]]],
        ),
        (
            [np.ones((1, 2), "u1"), None, np.full((2, 1), 0.5), np.ones((0, 2), "u1")],
            "list<list<float64>>",
            [[[1, 1]], None, [[0.5], [0.5]], []],
        ),
        ([np.array(["a", "bc"]), ["d"]], "list<string>", [["a", "bc"], ["d"]]),
        (
            [np.ma.array([1, 2], mask=[0, 1]), np.array([3, 4], ">i4")],
            "int64[2]",
            [[1, None], [3, 4]],
        ),
        ([np.datetime64("NaT"), Timestamp(86400)], "timestamp", [None, "1970-01-02T00:00:00Z"]),
        ([None, None], "null", [None, None]),
    ],
)
def test_types_widen_alike_wherever_the_chunks_end(out, cut, given, kind, expected):
    save([{"x": value} for value in given], out)
    assert (types_of(out), values(out)) == ({"x": kind}, expected)


def test_random_arrays_keep_their_values_whatever_their_shapes(tmp_path, monkeypatch):
    rng = random.Random(0)
    for case in range(15):
        monkeypatch.setattr(batches, "BATCH_BYTES", rng.choice([1, 500, 10**6]))
        monkeypatch.setattr(batches, "CHUNK_ROWS", rng.choice([1, 3, 100]))
        sizes = [rng.choice([[2], [3], [1, 2], [0, 2]]) for _ in range(rng.randint(1, 3))]
        dtypes = rng.sample(["u1", "i2", "i8", "f2", "f4", "f8"], rng.randint(1, 2))
        arrays = [
            np.random.default_rng(row).integers(0, 99, list(map(rng.choice, sizes)))
            for row in range(8)
        ]
        given = [a.astype(rng.choice(dtypes)) if rng.random() < 0.8 else None for a in arrays]
        save([{"x": x} for x in given], tmp_path / str(case), shuffle=False)
        assert values(tmp_path / str(case)) == [x if x is None else x.tolist() for x in given]


def test_mixtures_that_may_change_values_are_warned_of(out, cut):
    rows = [{"a": 1, "b": 2**60 + 1, "c": 1, "d": 2**30 + 1}, {"a": "x", "b": 0.5, "c": 0.5}]
    first, second, third = save(rows, out, types={"d": "float32"}).warnings
    assert "'a' holds int64, string values" in first
    assert "'b' holds floats, and integers" in second
    assert "'d': float32 changes" in third and "the source, row 1" in third


def test_rows_may_have_keys_of_their_own(out, cut):
    save([{"a": 1, "s": None}, {}, {"a": None}, {"s": {"t": "x"}, "a": 2}], out)
    assert head(out) == [
        {"a": 1, "s.t": None},
        *[{"a": None, "s.t": None}] * 2,
        {"a": 2, "s.t": "x"},
    ]


def test_other_objects_count_as_what_they_stand_for(out):
    @dataclasses.dataclass
    class Point:
        x: int
        tags: list

    colour = enum.StrEnum("Colour", ["red"]).red
    row = {"p": Point(1, [{"k": "a"}, {"k": "b"}]), "c": colour, "b": bytearray(b"a"), 7: pd.NA}
    save([collections.OrderedDict(row)], out)
    assert head(out) == [{"p.x": 1, "p.tags.k": ["a", "b"], "c": "red", "b": "YQ==", "7": None}]


@pytest.mark.parametrize(
    "source",
    [
        np.array([(1, "x")], [("a", "i4"), ("b", "U1")]),
        (row for _, row in pd.DataFrame({"a": [1], "b": ["x"]}).iterrows()),
        pd.DataFrame({"a": [1], "b": ["x"]}).itertuples(index=False),
        pa.array([{"a": 1, "b": "x"}]),
        [{"a": np.array(1), "b": pathlib.Path("x")}],
    ],
)
def test_records_of_other_libraries_keep_their_names(out, source):
    save(source, out)
    assert head(out) == [{"a": 1, "b": "x"}]


@pytest.mark.parametrize("wrap", [dict, pa.table, lambda c: pd.DataFrame(c, copy=False)])
def test_a_source_may_fill_the_same_memory_again(out, wrap):
    def source():
        buffer = np.zeros(1, np.int64)
        element = wrap({"x": buffer})
        for n in range(3):
            buffer[0] = n
            yield element

    save(source(), out)
    assert np.ravel(values(out)).tolist() == [0, 1, 2]


def test_frames_and_arrow_batches_are_reconciled_by_name(out, cut):
    first = pd.DataFrame(
        {
            "n": np.array([1, 2], np.int32),
            "f": [0.1, np.nan],
            "city": pd.Categorical(["a", None]),
            "mixed": [1, "b"],
            "image": [np.eye(2, dtype="u1"), np.nan],
        },
        index=pd.Index(["r", "s"], name="key"),
    )
    second = pa.record_batch({"s": [{"t": [True]}], "n": [0.5], "city": ["c"]})
    save([first, first[:0], second], out)
    assert types_of(out) == {
        "key": "string",
        "n": "float64",
        "f": "float64",
        "city": "string",
        "mixed": "string",
        "image": "int64[2,2]",
        "s.t": "bool[1]",
    }
    assert [list(row.values()) for row in head(out)] == [
        ["r", 1, 0.1, "a", "1", [[1, 0], [0, 1]], None],
        ["s", 2, None, None, "b", None, None],
        [None, 0.5, None, "c", None, None, [True]],
    ]


@pytest.mark.parametrize("wrap", [pa.table, pd.DataFrame, lambda c: pa.table(c).to_reader(700)])
def test_one_large_table_is_cut_into_chunks(out, monkeypatch, wrap):
    monkeypatch.setattr(batches, "CHUNK_BYTES", 8_000)
    assert len(save(wrap({"x": np.arange(5000)}), out, shards=3).staged) >= 4
    assert values(out) == list(range(5000))


def test_small_integers_are_staged_at_their_own_size(out):
    (staged,) = save((np.full((64, 64), n, np.uint8) for n in range(100)), out).staged
    assert 409_600 < np.frombuffer(staged.portions[0].sizes, "<u4").sum() < 450_000
