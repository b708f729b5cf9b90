import math

import numpy as np
import pyarrow as pa
import pytest

from tests.stats.datasets import open_dataset, write_dataset
from tfreader.format.errors import DatasetError
from tfreader.format.files import Files
from tfreader.format.statistics import read_findings, read_statistics
from tfreader.format.vocabulary import Vocabulary, read_vocabularies, read_vocabulary


def vocabulary(folder, feature="x"):
    return read_vocabulary(*open_dataset(folder), feature)


def test_vocabularies_come_from_train_by_frequency_and_then_value(tmp_path):
    train = {
        "x": ["b", "é", "a", "é", None, ""],
        "id": [10, -3, 9, 9, 2**63 - 1, None],
        "raw": [b"\xff", b"\xff", b"a", None, None, None],
        "tags": [["u", "v"], ["v"], [], None, None, None],
        "f": [0.5] * 6,
    }
    val = pa.table(train).slice(0, 1).set_column(0, "x", [["other"]])
    write_dataset(tmp_path, {"val": val, "train": train})
    assert read_vocabularies(*open_dataset(tmp_path), train) == {
        "x": Vocabulary(("é", "", "a", "b"), (2, 1, 1, 1), True),
        "id": Vocabulary((9, -3, 10, 2**63 - 1), (2, 1, 1, 1), True),
        "raw": Vocabulary((b"\xff", b"a"), (2, 1), True),
        "tags": Vocabulary(("v", "u"), (2, 1), True),
    }
    assert vocabulary(tmp_path, "f") is None


@pytest.mark.parametrize(
    ("limits", "values"), [({"size": 1}, "c"), ({"min_count": 2}, "cb"), ({"size": 0}, "")]
)
def test_limits_cut_a_vocabulary_and_it_says_so(tmp_path, limits, values):
    found = vocabulary(write_dataset(tmp_path, {"train": {"x": list("abbccc")}}, **limits))
    assert (found.values, found.complete) == (tuple(values), False)


def test_a_large_vocabulary_is_whole(tmp_path):
    found = vocabulary(write_dataset(tmp_path, {"train": {"x": np.arange(50_000)}}, size=50_000))
    assert (found.values, found.complete) == (tuple(range(50_000)), True)


def test_a_value_too_long_to_keep_gets_no_id(tmp_path):
    found = vocabulary(write_dataset(tmp_path, {"train": {"x": ["é" * 513] * 2 + ["é" * 512]}}))
    assert (found.values, found.complete) == (("é" * 512,), False)


def test_a_small_vocabulary_is_read_without_the_large_ones(tmp_path):
    large = [f"a rather long category, number {i}" for i in range(10_000)]
    write_dataset(tmp_path, {"train": {"a": large, "x": ["small"] * 10_000, "b": large}})
    files, manifest = open_dataset(tmp_path)
    fetched = []
    watched = Files(files.root, lambda name: fetched.append(files.read(name)) or fetched[-1])
    found = read_vocabulary(watched, manifest, "x")
    assert found.values == ("small",)
    assert sum(map(len, fetched)) < 1000


def test_an_append_merges_statistics_and_keeps_ids(tmp_path):
    old = {"x": list("aab"), "n": [1, 2, 3], "late": [None] * 3}
    new = {"x": list("ccccbbbd"), "n": [4] * 8, "late": ["v"] * 8, "added": [0.5] * 8}
    first = write_dataset(tmp_path / "1", {"train": old, "val": old})
    second = write_dataset(tmp_path / "2", {"train": new}, append_to=first, size=3)
    assert vocabulary(second) == Vocabulary(("a", "b", "c"), (2, 4, 4), False)
    assert vocabulary(second, "late").values == ("v",)
    statistics = read_statistics(*open_dataset(second))
    train, val = statistics["train"], statistics["val"]
    assert (train["n"].mean, train["n"].quantiles["0.1"], train["x"].distinct) == (38 / 11, 2, 4)
    assert (train["added"].missing, val["added"].missing, val["n"].mean) == (3, 3, 2)
    third = write_dataset(tmp_path / "3", {"train": new}, append_to=second, size=1)
    assert vocabulary(third).values == ("a", "b", "c")


def test_empty_splits_and_repeated_runs(tmp_path):
    table = pa.table({"x": ["a", "b"], "n": [1.5, 2], "l": [[1], []]})
    for name in "12":
        write_dataset(tmp_path / name, {"train": table[:0], "val": table})
    write_dataset(tmp_path / "none", {"train": table[:0]})
    for path in (tmp_path / "1").iterdir():
        assert path.read_bytes() == (tmp_path / "2" / path.name).read_bytes()
    for name in ("1", "none"):
        figures = read_statistics(*open_dataset(tmp_path / name))["train"]["n"]
        assert (figures.present, figures.missing, figures.mean) == (0, 0, None)
        assert vocabulary(tmp_path / name).values == ()


def test_findings(tmp_path):
    def split(shift):
        rng = np.random.default_rng(shift)
        return {
            "fine": rng.normal(size=1000),
            "moved": rng.normal(shift, size=1000),
            "late": [0.5 * i if shift and i < 2 else None for i in range(1000)],
            "id": [f"{shift}-{i}" for i in range(1000)],
            "same": ["k"] * 1000,
            "nothing": [None] * 1000,
            "rare": [1, 2] * 10 + [None] * 980,
            "broken": [math.nan, *rng.normal(size=999)],
        }

    write_dataset(tmp_path, {"train": split(0), "val": split(1)})
    assert [found[:2] for found in read_findings(*open_dataset(tmp_path))] == [
        ("differs", "moved"),
        ("differs", "late"),
        ("not_finite", "broken"),
        ("empty", "nothing"),
        ("constant", "same"),
        ("id_like", "id"),
        ("sparse", "late"),
        ("sparse", "rare"),
    ]


def test_splits_that_differ_alike_are_named_together(tmp_path):
    later = {"x": [1.5, None] * 200}
    write_dataset(tmp_path, {"train": {"x": [1.5, 1.5] * 200}, "val": later, "test": later})
    first = read_findings(*open_dataset(tmp_path))[0]
    assert first.detail == "train to val, test: missing 0% -> 50%"


@pytest.mark.parametrize("damage", ["missing", "damaged"])
@pytest.mark.parametrize(
    "name", ["statistics.json", "vocabularies-00000.jsonl", "sketches-0.bin.zst"]
)
def test_a_lost_file_is_named(tmp_path, name, damage):
    splits = {"train": {"x": ["a"]}}
    path = write_dataset(tmp_path, splits) / name
    path.unlink() if damage == "missing" else path.write_bytes(path.read_bytes()[:30])
    with pytest.raises(DatasetError, match=f"{name}: this file is {damage}"):
        read_statistics(*open_dataset(tmp_path))
        write_dataset(tmp_path / "next", splits, append_to=tmp_path)
