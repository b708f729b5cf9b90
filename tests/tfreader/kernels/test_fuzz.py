"""Damaged records under valid checksums: the decoders refuse them by name, or read them rightly.

For a long run: TFSHARDS_FUZZ=100000 pytest tests/tfreader/kernels/test_fuzz.py
"""

import os
import random

import pytest
import tensorflow as tf
from google.protobuf.message import DecodeError

from tests.tfreader import writer
from tfreader import DatasetError, Reader
from tfreader.format.schema import Feature, FeatureType

ROUNDS = int(os.environ.get("TFSHARDS_FUZZ", 600))
COLUMNS = {
    "n": ("int64", [1, None, -(2**40), 300]),
    "x": ("float32", [1.5, 2, None, 4]),
    "wide": ("float64", [1e300, None, 0.5, 2]),
    "flag": ("bool", [True, None, False, True]),
    "city": ("string", ["rome", "rome", None, "rome"]),
    "note": ("bytes", [b"a" * 140, b"", b"bc", None]),
    "ids": ("list<int64>", [[1, None, 70_000], [], None, [4]]),
    "words": ("list<list<string>>", [[["a", None], None], [[]], None, [["bc"], ["d"]]]),
    "image": ("float32[2,2]", [[1, 2, 3, 4], None, [5, None, 7, 8], [0, 0, 0, 0]]),
}
OPTIONS = {
    "raw": {"masks": True},
    "encoded": {
        "encode": {"city": "vocab", "note": "hash:9", "ids": "onehot", "words": "hash:9"},
        "normalize": ["x", "wide"],
        "pad": {"words": 2},
    },
}
EDGES = [b"\0", b"\x0a", b"\x12", b"\x1a", b"\x7f", b"\x80", b"\xff", b"\xff\xff\xff\x7f"]
EDGES += [b"\xff" * 9 + b"\x01", b"\x80" * 11, b"\0\0\0\x80"]


def mutated(dice, record):
    """Of the same size, so that the index still fits."""
    data = bytearray(record)
    for _ in range(dice.choice([1, 1, 1, 2, 6])):
        at, other = dice.randrange(len(data)), dice.randrange(len(data))
        match dice.randrange(5):
            case 0:
                data[at] ^= 1 << dice.randrange(8)
            case 1:
                data[at] = (data[at] + dice.choice([-2, -1, 1, 2])) % 256
            case 2:
                edge = dice.choice(EDGES)
                data[at : at + len(edge)] = edge
            case 3:
                data.insert(at, data.pop(other))
            case 4:
                data[at : at + 12] = record[other : other + 12]
        data = data.ljust(len(record), b"\0")[: len(record)]
    return bytes(data)


def assert_as_protobuf_reads(batch, records):
    for row, record in enumerate(records):
        try:
            features = tf.train.Example.FromString(record).features.feature
        except DecodeError:  # the damage is in a key or a value that we need not look into
            continue
        assert [batch["n"][row]] == (list(features["n"].int64_list.value) or [0])
        assert [batch["note"][row]] == (list(features["note"].bytes_list.value) or [b""])
        start, stop = batch["ids"].offsets[row : row + 2]
        assert stop - start == len(features["ids"].int64_list.value)


@pytest.mark.parametrize("shape", OPTIONS)
def test_no_crash_and_no_hang(shape, layout, write, tmp_path):
    types, columns = ({name: pair[i] for name, pair in COLUMNS.items()} for i in (0, 1))
    write(tmp_path, types, {"train": columns})
    schema = [Feature(name, FeatureType.parse(kind)) for name, kind in types.items()]
    whole = writer.BLOCK_RECORDS[layout](schema, list(zip(*columns.values(), strict=True)), False)
    batches = Reader(tmp_path, "train", 4, shuffle=False, **OPTIONS[shape]).numpy()
    dice, refused = random.Random(f"{shape} {layout}"), 0
    for _ in range(ROUNDS):
        records, victim = list(whole), dice.randrange(len(whole))
        records[victim] = mutated(dice, records[victim])
        with open(tmp_path / "train/0.tfrecord", "r+b") as shard:
            shard.write(b"".join(map(writer.framed, records)))
        try:
            (batch,) = batches
        except DatasetError as error:
            assert "0.tfrecord: the shard is truncated, corrupt" in str(error)
            assert "checksum" not in str(error)
            refused += 1
        else:
            assert len(batch["n"]) == 4
            if (shape, layout) == ("raw", "examples"):
                assert_as_protobuf_reads(batch, records)
    assert 0.2 * ROUNDS < refused < 0.9 * ROUNDS
