"""The compiled parser of Examples, against protobuf."""

import random
import struct

import numpy as np
import pytest
from google.protobuf.message import DecodeError

from beam_jobs.encoding.parse import SCALARS, ExampleParser, ParseError
from tests.adoption.records import example, filled
from tfreader.format.schema import FeatureType
from tfreader.kernels.records import Records


def parse(messages):
    """As `filled` gives them. The parser looks at no framing."""
    framed = [bytes(12) + message + bytes(4) for message in messages]
    parser, rows = ExampleParser(), []
    for parsed in parser.parse(Records(b"".join(framed), np.cumsum([0, *map(len, framed)]))):
        some = [{} for _ in range(len(parsed.records))]
        for key, number in parser.numbers.items():
            for kind in set(parsed.kinds[number][parsed.counts[number] > 0].tolist()):
                column = parsed.column(number, FeatureType(SCALARS[kind], 1))
                for row, values in zip(some, column.to_pylist(), strict=True):
                    row.update({key: values} if values else {})
        rows += some
    return rows


def random_example(rng, keys):
    makers = (
        lambda: rng.choice([0, -1, 2**63 - 1, -(2**63), rng.getrandbits(rng.randint(1, 62))]),
        lambda: rng.choice([0.0, float("inf"), rng.random()]),
        lambda: rng.randbytes(rng.choice([0, 1, 5, 200])),
    )
    row = {}
    for key in rng.sample(range(keys), rng.randint(0, min(keys, 6))):
        values = [makers[key % 3]() for _ in range(rng.choice([0, 1, 1, 2, 40]))]
        row["é" * (key % 70) + str(key)] = values or rng.choice([None, int, float, bytes])
    return example(row)


@pytest.mark.parametrize("keys", [1, 9, 400])
def test_random_examples(keys):
    rng = random.Random(keys)
    messages = [random_example(rng, keys) for _ in range(700)]
    assert parse(messages) == list(map(filled, messages))


def field(number, content):
    return bytes([number << 3 | 2, len(content)]) + content


def test_other_spellings_that_protobuf_allows():
    def entry(*parts):
        return field(1, field(1, b"".join(parts)))

    unpacked = field(3, b"\x08\x05\x08\xac\x02" + field(1, b"\x07"))
    floats = field(2, b"\x0d" + struct.pack("<f", 1.5) + b"\x0d" + struct.pack("<f", 2))
    messages = [
        entry(field(1, b"n"), field(2, unpacked)),
        entry(field(2, floats), field(1, b"f")),
        example({"n": [1], "f": [1.0]}) + example({"n": [2, 3]}),
        entry(field(1, b"n")),
        b"",
    ]
    assert parse(messages) == list(map(filled, messages))
    assert parse(messages)[:2] == [{"n": [5, 300, 7]}, {"f": [1.5, 2]}]


def test_a_damaged_message_is_refused_or_read_as_protobuf_reads_it():
    rng, refused = random.Random(0), 0
    for _ in range(1500):
        message = bytearray(example({"a": [1, -2], "bb": [0.5], "c": [b"xyz", b""]}))
        message[rng.randrange(len(message))] = rng.choice([0, 1, 8, 10, 13, 18, 26, 127, 128, 255])
        message = bytes(message[: rng.choice([len(message), rng.randrange(len(message))])])
        try:
            (found,) = parse([message])
        except ParseError:
            refused += 1
            continue
        try:
            assert repr(sorted(found.items())) == repr(sorted(filled(message).items()))
        except DecodeError:
            pytest.fail(f"{message!r} is no Example")
    assert 500 < refused < 1400
