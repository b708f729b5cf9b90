import io
import random
import struct

import google_crc32c
import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf

from beam_jobs.encoding.examples import encode_examples
from beam_jobs.schema.arrow import arrow_type
from tfreader.format.schema import Feature, FeatureType
from tfreader.kernels.crc import crc32c
from tfreader.kernels.records import FramingError, read_records
from tfreader.typed.decoder import Block, Decoder

INTS = [0, 1, -1, 127, 128, 2**14, 2**21, 2**28 - 1, 2**28, 2**35, 2**63 - 1, -(2**63)]
NAMES = ["a", "größe (µm)", "名前", "n" * 15, "n" * 110, "long " * 60, "x/y.z"]


def scalar(kind, rng):
    if kind in ("int64", "timestamp"):
        return rng.choice([*INTS, rng.getrandbits(rng.randrange(1, 63))])
    if kind == "date":
        return rng.randint(-(2**31), 2**31 - 1)
    if kind == "bool":
        return rng.random() < 0.5
    if kind == "float32":
        return float(np.float32(rng.choice([0.0, -0.0, float("inf"), 1e-40, rng.gauss(0, 1e9)])))
    if kind == "float64":
        return rng.choice([0.1, -1e300, 5e-324, rng.random()])
    size = rng.choice([0, 1, 15, 16, 17, 100, 111, 127, 128, 20_000, rng.randrange(130)])
    return "é" * (size // 2) + "x" * (size % 2) if kind == "string" else rng.randbytes(size)


def value(kind, depth, rng, nulls):
    if rng.random() < nulls:
        return None
    if not depth:
        return scalar(kind, rng)
    return [value(kind, depth - 1, rng, nulls) for _ in range(rng.choice([0, 1, 2, 9]))]


def random_table(rng, depths, item_nulls):
    kinds = ["int64", "bool", "float32", "float64", "string", "bytes", "timestamp", "date"]
    rows = rng.choice([1, 7, 130, 1100])
    schema, values = [], []
    for number in range(rng.randint(1, 8)):
        kind, depth = rng.choice(kinds), rng.choice(depths) if rows < 1000 else 0
        schema.append(Feature(f"{rng.choice(NAMES)}{number}", FeatureType(kind, depth)))
        nulls = rng.choice([0, 0.3, 1])
        inner = nulls / 2 if item_nulls else 0
        values.append(
            [None if rng.random() < nulls else value(kind, depth, rng, inner) for _ in range(rows)]
        )
    return tuple(schema), values, rows


def encode(schema, values, rows, skip=3):
    """From slices of longer arrays, since the kernels must mind Arrow's offsets."""
    columns = [
        pa.array([column[-1]] * skip + column, arrow_type(feature.type)).slice(skip)
        for feature, column in zip(schema, values, strict=True)
    ]
    blocks = list(encode_examples(schema, columns, rows))
    assert sum(block.rows for block in blocks) == rows
    return b"".join(block.data.tobytes() for block in blocks)


def stock_records(content, folder):
    (folder / "shard").write_bytes(content)
    return tf.data.TFRecordDataset(str(folder / "shard")).batch(10**4).get_single_element().numpy()


def assert_decodes_to(values, schema, blocks, layout, compression="none"):
    """`blocks` are pairs of bytes and rows."""
    wanted = [Block(content, rows, 0, rows) for content, rows in blocks]
    batches = [arrays for _, arrays in Decoder(schema, layout, compression).decode("", wanted)]
    for feature, column, *arrays in zip(schema, values, *batches, strict=True):
        assert pa.concat_arrays(arrays) == pa.array(column, arrow_type(feature.type))


def stock_feature(kind, items):
    if kind == "float32":
        return tf.train.Feature(float_list=tf.train.FloatList(value=items))
    if kind in ("string", "bytes"):
        items = [item.encode() if kind == "string" else item for item in items]
        return tf.train.Feature(bytes_list=tf.train.BytesList(value=items))
    if kind == "float64":
        items = [struct.unpack("q", struct.pack("d", item))[0] for item in items]
    return tf.train.Feature(int64_list=tf.train.Int64List(value=map(int, items)))


@pytest.mark.parametrize("seed", range(30))
def test_stock_tensorflow_and_protobuf_decode_what_went_in(seed, tmp_path):
    schema, values, rows = random_table(random.Random(seed), [0, 0, 1], item_nulls=False)
    records = stock_records(encode(schema, values, rows), tmp_path)
    assert len(records) == rows
    for row, record in enumerate(records):
        expected = {
            feature.name: stock_feature(feature.type.scalar, cell if feature.type.depth else [cell])
            for feature, column in zip(schema, values, strict=True)
            if (cell := column[row]) is not None
        }
        assert dict(tf.train.Example.FromString(record).features.feature) == expected


@pytest.mark.parametrize("seed", range(20))
def test_nested_lists_with_null_items_read_back(seed):
    schema, values, rows = random_table(random.Random(seed), [1, 2, 3], item_nulls=True)
    assert_decodes_to(values, schema, [(encode(schema, values, rows), rows)], "examples")


def test_tensorflows_fast_parser_takes_large_and_empty_strings(tmp_path):
    texts, numbers = ["", "x" * 2**20, None, "é"], [-(2**63), None, 2**63 - 1, 0]
    schema = (Feature("s", FeatureType("string")), Feature("n", FeatureType("int64")))
    records = stock_records(encode(schema, [texts, numbers], 4), tmp_path)
    parsed = tf.io.parse_example(
        records,
        {
            "s": tf.io.FixedLenFeature([], tf.string, "absent"),
            "n": tf.io.FixedLenFeature([], tf.int64, 42),
        },
    )
    assert parsed["s"].numpy().tolist() == [b"", b"x" * 2**20, b"absent", "é".encode()]
    assert parsed["n"].numpy().tolist() == [-(2**63), 42, 2**63 - 1, 0]


def test_crc32c_agrees_with_googles_at_every_length():
    data = random.Random(0).randbytes(70_000)
    for size in (*range(70), 575, 576, 577, 4095, 4096, 12_289, 69_999):
        part = data[1 : 1 + size]
        assert crc32c(part) == google_crc32c.value(part)
        assert crc32c(part[size // 3 :], crc32c(part[: size // 3])) == google_crc32c.value(part)


def test_records_of_stock_tensorflow_are_read_and_any_damage_is_found(tmp_path):
    written = [b"", b"a", b"b" * 40]
    with tf.io.TFRecordWriter(str(tmp_path / "shard")) as writer:
        for record in written:
            writer.write(record)
    content = (tmp_path / "shard").read_bytes()

    def read(data):
        return [some[i] for some in read_records(io.BytesIO(data), 20) for i in range(len(some))]

    assert read(content) == written
    for at in range(len(content)):
        with pytest.raises(FramingError):
            read(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
    with pytest.raises(FramingError, match="cut short in record 3"):
        read(content[:-1])
