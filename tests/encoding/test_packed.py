import gzip
import random

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf

from beam_jobs.encoding.packed import deflated, encode_packed
from beam_jobs.schema.arrow import arrow_type
from tests.encoding.test_examples import assert_decodes_to, random_table, stock_records
from tests.tfreader.writer import packed
from tfreader.format.schema import Feature, FeatureType


def schema_of(**types):
    return tuple(Feature(name, FeatureType.parse(kind)) for name, kind in types.items())


def blocks_of(schema, values, skip=3):
    """From slices of longer arrays, since the kernels must mind Arrow's offsets."""
    columns = [
        pa.array([column[-1]] * skip + column, arrow_type(feature.type)).slice(skip)
        for feature, column in zip(schema, values, strict=True)
    ]
    return list(encode_packed(schema, columns, len(values[0])))


def content(blocks):
    return b"".join(block.data.tobytes() for block in blocks)


def features(record):
    return dict(tf.train.Example.FromString(record).features.feature)


def assert_as_documented(schema, values, folder):
    blocks, rows = blocks_of(schema, values), list(zip(*values, strict=True))
    records, start = stock_records(content(blocks), folder), 0
    for block, record in zip(blocks, records, strict=True):
        assert features(record) == features(packed(schema, rows[start : start + block.rows]))
        start += block.rows
    assert_decodes_to(values, schema, [(block.data, block.rows) for block in blocks], "packed")
    return records


@pytest.mark.parametrize("seed", range(40))
def test_records_are_those_of_a_plain_python_writer_and_read_back(seed, tmp_path):
    schema, values, _ = random_table(random.Random(seed), [0, 0, 1, 2, 3], item_nulls=True)
    assert_as_documented(schema, values, tmp_path)


def test_blocks_begin_anywhere_in_their_arrays(tmp_path, monkeypatch):
    monkeypatch.setattr("beam_jobs.encoding.packed.PACKED_ROWS", 11)
    for seed in range(10):
        schema, values, _ = random_table(random.Random(seed), [0, 1, 2], item_nulls=True)
        assert_as_documented(schema, values, tmp_path)


def test_integers_take_the_narrowest_width(tmp_path):
    widths = {0: 1, 127: 1, -128: 1, 128: 2, -129: 2, 2**15 - 1: 2, 2**15: 4, -(2**31): 4, 2**31: 8}
    schema = tuple(Feature(str(number), FeatureType("int64")) for number in widths)
    (record,) = assert_as_documented(schema, [[0, number] for number in widths], tmp_path)
    assert {n: len(features(record)[str(n)].bytes_list.value[1]) // 2 for n in widths} == widths


def test_strings_that_differ_in_one_byte_or_only_in_length_stay_apart(tmp_path):
    zeros = [bytes(size) for size in range(40)]
    ones = [text[:at] + b"\1" + text[at + 1 :] for text in zeros for at in range(len(text))]
    many = [b"%d" % number for number in range(40_000)]
    values = [[(zeros + ones) * 2, many * 3]]
    assert_as_documented(schema_of(a="list<bytes>"), values, tmp_path)


def test_lists_without_any_value(tmp_path):
    schema = schema_of(a="null", b="list<null>", c="list<list<string>>")
    assert_as_documented(schema, [[None] * 3, [[], None, [None]], [[[]], [], [None]]], tmp_path)


def test_what_lies_under_a_null_changes_no_byte():
    present = np.arange(3000) % 3 > 0
    valid = pa.py_buffer(np.packbits(present, bitorder="little"))
    full = [
        pa.array(np.where(present, 1, 2**40)),
        pa.array(np.where(present, 0, np.nan), pa.float32()),
        pa.array(["a" if there else "x" * 9000 for there in present]),
        pa.array([["a"] if there else ["x"] * 900 for there in present]),
    ]
    hiding = [pa.Array.from_buffers(a.type, 3000, [valid, *a.buffers()[1:]]) for a in full[:3]] + [
        pa.Array.from_buffers(
            full[3].type, 3000, [valid, full[3].buffers()[1]], -1, 0, [full[3].values]
        )
    ]
    schema = schema_of(a="int64", b="float32", c="string", d="list<string>")
    clean = blocks_of(schema, [column.to_pylist() for column in hiding])
    assert content(encode_packed(schema, hiding, 3000)) == content(clean)


def test_a_block_is_bounded_by_its_decoded_size():
    blocks = blocks_of(schema_of(a="string"), [["x" * 2**18] * 20])
    assert [block.rows for block in blocks] == [8, 8, 4]


def test_compression_wraps_the_record_in_another(tmp_path):
    schema = schema_of(a="int64")
    (block,) = blocks_of(schema, [[7, None] * 300])
    inner, outer = stock_records(content([block, deflated(block)]), tmp_path)
    assert len(outer) < len(inner) / 3
    assert features(outer)["tfshards#rows"].int64_list.value == [600]
    assert gzip.decompress(features(outer)["tfshards#gzip"].bytes_list.value[0]) == inner
    assert_decodes_to([[7, None] * 300], schema, [(deflated(block).data, 600)], "packed", "gzip")
