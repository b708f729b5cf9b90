"""`to_arrow` and `to_pandas` give back what went in."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import beam_jobs
import tfreader
from beam_jobs import storage
from tests.adoption.records import write
from tests.harness import environment, head, ingest_without_beam, manifest_of, stock_examples
from tests.tfreader.typed.tables import FORMS, assert_same, random_table, written
from tfreader.compiled import fetch
from tfreader.typed import decoder

FIXTURES = Path(__file__).parents[2] / "fixtures"
NUMBERS = pa.table({"n": range(10_000), "word": [f"w{n}" for n in range(10_000)]})


@pytest.fixture(scope="module", params=FORMS, ids="-".join)
def numbers(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("numbers")
    return written(folder, NUMBERS, request.param, split_at={"n": 9_000}, shards=2)


@pytest.mark.parametrize("seed", range(32))
def test_a_random_table_comes_back_whole_and_in_slices(tmp_path, monkeypatch, seed):
    table, types = random_table(seed)
    folder = written(
        tmp_path, table, FORMS[seed % 4], types=types, shards=min(len(table), 1 + seed % 3)
    )
    if seed & 4:
        monkeypatch.setattr(decoder, "_DECODED_BYTES", 1)
    assert_same(tfreader.to_arrow(folder), table)
    low, high = sorted(np.random.default_rng(seed).integers(0, len(table) + 1, 2).tolist())
    assert_same(tfreader.to_arrow(folder, rows=slice(low, high)), table[low:high])
    assert tfreader.to_pandas(folder).shape == table.shape


@pytest.mark.parametrize(
    ("split", "rows", "expected"),
    [
        ("val", None, range(9_000, 10_000)),
        ("train[50%:]", 3, range(4_500, 4_503)),
        ("val[:2]+train[-2:]", None, [9_000, 9_001, 8_998, 8_999]),
        ("val+train", slice(999, 1_002), [9_999, 0, 1]),
        ("train", slice(-2, None), [8_998, 8_999]),
        ("val", 10**9, range(9_000, 10_000)),
        ("val", 0, []),
    ],
)
def test_splits_and_rows(numbers, split, rows, expected):
    found = tfreader.to_arrow(numbers, split, ["w*", "n"], rows)
    assert found == NUMBERS.select(["word", "n"]).take(pa.array(expected, pa.int64()))


def test_a_wrong_call_says_what_to_give(numbers):
    for options, message in [
        ({"columns": "wrd"}, "Did you mean 'word'"),
        ({"columns": []}, "names no feature"),
        ({"split": "vall"}, "Did you mean 'val'"),
        ({"rows": -1}, "cannot be negative"),
        ({"rows": slice(0, 9, 2)}, "without a step"),
        ({"rows": [1]}, "a number or a slice"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            tfreader.to_arrow(numbers, **options)


def test_only_the_blocks_of_the_rows_are_read(tmp_path, monkeypatch):
    folder, sizes, read = written(tmp_path, NUMBERS), [], fetch.read_range
    monkeypatch.setattr(fetch, "read_range", lambda *a: sizes.append(a[2]) or read(*a))
    assert tfreader.to_arrow(folder, rows=slice(5_000, 5_002)) == NUMBERS[5_000:5_002]
    assert 0 < sum(sizes) < manifest_of(folder)["splits"]["train"]["shards"][0]["bytes"] / 9


@pytest.mark.parametrize("form", FORMS, ids="-".join)
def test_a_changed_byte_names_its_shard(tmp_path, form):
    folder = written(tmp_path, NUMBERS[:200], form, shards=2)
    shard = sorted(folder.glob("train/*"))[1]
    content = shard.read_bytes()
    for at in (0, len(content) // 3, len(content) // 2):
        shard.write_bytes(content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :])
        with pytest.raises(tfreader.DatasetError, match=shard.name):
            tfreader.to_arrow(folder, columns="n")


def test_text_that_is_not_utf8_is_damage(tmp_path):
    content = write(tmp_path / "shard", [{"s": [b"\xff"]}]).read_bytes()
    features = tfreader.info(written(tmp_path, "s\nx\n")).schema
    with pytest.raises(tfreader.DatasetError, match=r"there: .* not UTF-8 \(feature 's'\)"):
        blocks = [decoder.Block(content, 1, 0, 1)]
        list(decoder.Decoder(features, "examples", "none").decode("there", blocks))


@pytest.mark.parametrize("form", FORMS[::2], ids="-".join)
def test_columns_that_an_append_added_or_gave_a_type(tmp_path, form):
    first = pa.table({"n": [1], "late": [None], "tags": pa.array([[]], pa.list_(pa.null()))})
    second = pa.table({"late": ["x"], "tags": [[4, None]], "pair": [[1.5, 2.0]]})
    assert tfreader.to_arrow(written(tmp_path, first, form)).to_pydict() == first.to_pydict()
    types = {"tags": "list<int64>"}
    folder = written(tmp_path, {"b.parquet": second}, form, append=True, types=types)
    assert tfreader.to_arrow(folder).to_pylist() == [
        {"n": 1, "late": None, "tags": [], "pair": None},
        {"n": None, "late": "x", "tags": [4, None], "pair": [1.5, 2.0]},
    ]


def test_adopted_shards(tmp_path):
    def field(number, content):
        return bytes([number << 3 | 2, len(content)]) + content

    unpacked = field(
        1, field(1, field(1, b"ids") + field(2, field(3, b"\x08\x07\x08\x09\x08\x01")))
    )
    rows = [
        {"pair": [1.0, 2.0], "n": [1], "ids": [5, 6], "other": [b"x"]},
        {"n": int, "pair": float, "ids": int},
        unpacked,
        {"n": None, "pair": None},
    ]
    beam_jobs.adopt(write(tmp_path / "a.gz", rows, "GZIP"), tmp_path / "out", exclude="other")
    assert tfreader.to_arrow(tmp_path / "out").to_pydict() == {
        "ids": [[5, 6], [], [7, 9, 1], None],
        "n": [1, None, None, None],
        "pair": [[1.0, 2.0], None, None, None],
    }
    assert tfreader.info(tmp_path / "out").splits["train"].statistics["ids"].missing == 1


def test_saved_arrays_have_their_dtypes(tmp_path):
    image = np.arange(250, 256, dtype=np.uint8).reshape(2, 3)
    beam_jobs.save([{"image": image, "half": np.float16(0.1), "id": np.uint64(2**63)}], tmp_path)
    found = tfreader.to_arrow(tmp_path)
    assert found.schema.types == [pa.list_(pa.list_(pa.uint8(), 3), 2), pa.float16(), pa.uint64()]
    assert found.to_pylist() == [{"image": image.tolist(), "half": np.float16(0.1), "id": 2**63}]
    assert tfreader.to_pandas(tmp_path)["id"].dtype == "UInt64"


def test_pandas_keeps_integers_that_have_gaps(tmp_path):
    text = (
        f"n,ok,x,s,at,day\n{2**62 + 1},true,0.5,a,2026-01-31 14:05,2026-01-31\n7,,,,,\n,no,1,b,,\n"
    )
    frame = tfreader.to_pandas(written(tmp_path, text))
    kinds = ["Int64", "boolean", "Float32", "string", "datetime64[us]", "date32[day][pyarrow]"]
    assert list(map(str, frame.dtypes)) == kinds
    assert frame["n"].tolist() == [2**62 + 1, 7, pd.NA]
    assert frame["at"][0] == pd.Timestamp("2026-01-31 14:05")
    assert frame.iloc[1].isna().tolist() == [False, *[True] * 5]


@pytest.mark.parametrize("name", ["examples", "examples-gzip", "packed", "packed-gzip"])
def test_what_release_1_wrote(name):
    stored = [row for shard in stock_examples(FIXTURES / "release1/examples") for row in shard]
    found = tfreader.to_arrow(FIXTURES / "release1" / name).sort_by("n")
    stored.sort(key=lambda row: row["n"])
    assert found["n"].to_pylist() == [row["n"][0] for row in stored]
    assert str(found["x"].to_pylist()) == str([row.get("x", [None])[0] for row in stored])
    assert found["c"].cast("binary").to_pylist() == [row.get("c", [None])[0] for row in stored]


@pytest.mark.parametrize("form", [FORMS[1], FORMS[2]], ids="-".join)
def test_a_dataset_in_a_bucket(tmp_path, proxy, form):
    local = written(tmp_path, NUMBERS, form, shards=2)
    for path in filter(Path.is_file, local.rglob("*")):
        storage.write(f"{proxy.folder}/{path.relative_to(local)}", path.read_bytes())
    assert tfreader.to_arrow(proxy.folder, "train[10%:]") == NUMBERS[1_000:]
    assert head(proxy.folder) == NUMBERS.to_pylist()
    ingest_without_beam(proxy.folder, tmp_path / "again", shuffle=False, piece_size=40_000)
    assert tfreader.to_arrow(tmp_path / "again") == NUMBERS


def test_neither_tensorflow_nor_beam_is_imported():
    code = (
        "import sys, tfreader; print(len(tfreader.to_pandas(sys.argv[1])),"
        "{'tensorflow', 'apache_beam', 'beam_jobs'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, FIXTURES / "v1/packed"]
    assert subprocess.check_output(command, env=environment(), text=True) == "14 set()\n"
