"""Examples as other writers lay them out. Protobuf's reading of each is the right one."""

import struct

import pytest
import tensorflow as tf

from tests.release1.summaries import leaves
from tests.tfreader import writer
from tfreader import Reader

TYPES = {"n": "int64", "ids": "list<int64>", "xs": "list<float32>", "name": "string"}
ROW = {"n": [300], "ids": [[1, 2]], "xs": [[0.5, 1.5]], "name": ["x" * 200]}


def field(number, payload, spare=0):
    """With `spare` needless bytes in its length."""
    digits = [len(payload) >> 7 * n & 127 for n in range(1 + (len(payload) > 127) + spare)]
    return bytes([number << 3 | 2, *(digit | 128 for digit in digits[:-1]), digits[-1]]) + payload


def entry(key, feature):
    return field(1, field(1, key.encode()) + field(2, feature))


N, IDS = field(3, field(1, b"\xac\x02")), field(3, field(1, b"\x01\x02"))
XS, NAME = field(2, field(1, struct.pack("<2f", 0.5, 1.5))), field(1, field(1, b"x" * 200))
USUAL = {"n": N, "ids": IDS, "xs": XS, "name": NAME}


def entries(**changes):
    return [entry(key, feature) for key, feature in (USUAL | changes).items()]


RECORDS = {
    "keys in reverse": field(1, b"".join(entries()[::-1])),
    "unknown keys": field(1, b"".join([entry("k" * 300, NAME), *entries(nn=XS)])),
    "unpacked lists": field(
        1,
        b"".join(
            entries(
                n=field(3, b"\x08\xac\x02"),
                ids=field(3, b"\x08\x01" + field(1, b"\x02")),
                xs=field(2, struct.pack("<BfBf", 13, 0.5, 13, 1.5)),
            )
        ),
    ),
    "a value before its key": field(
        1, b"".join([field(1, field(2, N) + field(1, b"n")), *entries()[1:]])
    ),
    "a repeated key": field(1, b"".join([entry("n", field(3, field(1, b"\x07"))), *entries()])),
    "two messages joined": b"".join(field(1, each) for each in entries()),
    "long lengths": field(1, b"".join(entries(n=field(3, field(1, b"\xac\x02", 2), 1))), 2),
}


@pytest.mark.parametrize("name", RECORDS)
def test_they_read_as_our_own_do(name, tmp_path, monkeypatch):
    def read(folder):
        writer.write(folder, TYPES, {"val": ROW}, layout="examples")
        return [(key, array.tolist()) for key, array in leaves(*Reader(folder, "val").numpy())]

    expected = read(tmp_path / "ours")
    features = tf.train.Example.FromString(RECORDS[name]).features.feature
    assert all(features[key] == tf.train.Feature.FromString(USUAL[key]) for key in USUAL)
    monkeypatch.setattr(writer, "example", lambda schema, row: RECORDS[name])
    assert read(tmp_path / "theirs") == expected
