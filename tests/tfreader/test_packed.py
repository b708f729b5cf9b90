"""The packed reader picks a form for each feature from the statistics. None may change a value."""

import json

import pytest
import tensorflow as tf

from tests.tfreader import writer
from tfreader import load

pytestmark = pytest.mark.usefixtures("engine")


def read(path, **options):
    batches = list(load(path, "val", 5, **options).as_numpy_iterator())
    return {name: writer.joined(batch[name].tolist() for batch in batches) for name in batches[0]}


def write(folder, kind, columns):
    return writer.write(folder, dict.fromkeys(columns, kind), {"val": columns}, layout="packed")


def test_integers_and_fills_on_either_side_of_32_bits(tmp_path):
    edges = [2**31 - 1, 2**31, 1 - 2**31, -(2**31), -(2**31) - 1]
    columns = {str(edge): [edge, None, 0] for edge in edges}
    fills = {f"filled with {edge}": edge for edge in edges}
    write(tmp_path, "int64", columns | {name: [1, None, 0] for name in fills})
    expected = {str(edge): [edge, 0, 0] for edge in edges}
    assert read(tmp_path, fill=fills) == expected | {n: [1, fill, 0] for n, fill in fills.items()}


@pytest.mark.parametrize("limit", [None, "parts.FEW_FEATURES", "scalars._MOST_PADDED_BYTES"])
def test_strings_on_either_side_of_each_width(tmp_path, monkeypatch, limit):
    if limit:
        monkeypatch.setattr(f"tfreader.graph.packed.{limit}", 1)
    columns = {
        f"{size}{twin}": [
            *(b"\xff" * size, bytes(size), b"", None),
            *[None] * 4,  # a block without the feature
            *[twin.encode()[:size] + bytes(size // 2)] * 3,
        ]
        for size in (0, 7, 8, 9, 40, 41)
        for twin in "ab"
    }
    write(tmp_path, "bytes", columns)
    fills = {"7a": b"?", "8a": b"longer than any value", "40b": b"!" * 50}
    assert read(tmp_path, fill=fills) == {
        name: [fills.get(name, b"") if cell is None else cell for cell in cells]
        for name, cells in columns.items()
    }

    buckets = {"7a": 5, "8a": 2**40, "9a": 1000, "9b": 1000}
    encode = {name: f"hash:{count}" for name, count in buckets.items()}
    assert read(tmp_path, features=list(encode), encode=encode) == {
        name: [
            int(tf.strings.to_hash_bucket_fast(cell, count - 1)) + 1 if cell else 0
            for cell in columns[name]
        ]
        for name, count in buckets.items()
    }


@pytest.mark.parametrize(("kind", "value"), [("string", "nine byte"), ("int64", 2**40)])
def test_statistics_that_understate_a_value_cannot_cut_it_short(tmp_path, kind, value, engine):
    write(tmp_path, kind, {"a": [value]})
    path = tmp_path / "statistics.json"
    content = json.loads(path.read_text())
    figures = content["splits"]["val"]["a"]
    figures.update({"min": 1, "max": 1, "string_lengths": {"min": 1, "max": 1, "mean": 1}})
    path.write_text(json.dumps(content))
    if (engine, kind) == ("compiled", "string"):  # which gives strings no width
        assert read(tmp_path) == {"a": [value.encode()]}
        return
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"statistics say|partitions"):
        read(tmp_path)
