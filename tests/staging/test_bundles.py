"""Matrices and tuples give back their columns, in any order and from any slices."""

import numpy as np
import pyarrow as pa
import pytest

from beam_jobs.narrow_lists import full_bytes
from beam_jobs.staging import bundles
from beam_jobs.staging.permute import permute

KINDS = (
    *(pa.int64(), pa.float64(), pa.timestamp("us"), pa.float32(), pa.date32()),
    *(pa.string(), pa.binary(), pa.bool_(), pa.list_(pa.int64())),
)


def random_column(random, kind, rows):
    """Numbers have any bits and any count of leading zeros. Nulls lie over real values."""
    holes = random.random(rows) < random.choice([0, 0, 0.3, 1])
    if kind in (pa.string(), pa.binary()):
        lengths = random.choice([0, 1, 8, 15, 16, 17, 40, random.choice([254, 255])], rows)
        texts = [random.integers(0, 128, size, np.uint8).tobytes() for size in lengths]
        values = pa.array(texts, kind)
    elif kind in (pa.bool_(), pa.list_(pa.int64())):
        cells = [row % 2 == 0 if kind == pa.bool_() else [row] for row in range(rows)]
        return pa.array(cells, kind, mask=holes)
    else:
        words = np.frombuffer(random.bytes(rows * kind.byte_width), f"u{kind.byte_width}")
        shifts = random.integers(0, kind.bit_width + 1, rows) * (random.random(rows) < 0.8)
        values = pa.array(words >> shifts.astype(words.dtype))
    return pa.Array.from_buffers(kind, rows, [pa.array(~holes).buffers()[1], *values.buffers()[1:]])


def bits(batch):
    """NaN is not equal to itself."""
    as_integers = {pa.float32(): pa.int32(), pa.float64(): pa.int64()}
    columns = [own.view(as_integers.get(own.type, own.type)) for own in batch.columns]
    return batch.schema, pa.record_batch(columns, batch.schema.names)


@pytest.mark.parametrize("seed", range(40))
def test_bundles_give_back_their_columns(seed):
    random = np.random.default_rng(seed)
    rows, skipped = random.choice([3, 63, 64, 65, 256, 600]), random.integers(0, 10)
    kinds = [*random.choice(KINDS[:5], 16), *random.choice(KINDS, random.choice([0, 30, 160]))]
    columns = [random_column(random, kind, rows + skipped).slice(skipped) for kind in kinds]
    batch = pa.record_batch(columns, [f"c{number}" for number in range(len(columns))])
    first, second = random.permutation(rows), random.permutation(rows)

    staged = bundles.with_bundles(batch).permuted(first)
    assert staged.plain_count < staged.batch.num_columns < batch.num_columns
    assert staged.full_bytes == full_bytes(permute(batch, first))

    low, high = sorted(random.choice(rows, 2))
    parts = [staged.batch[:low], staged.batch[low:high], staged.batch[high:]]
    parts = [pa.ipc.read_record_batch(p.serialize(), p.schema) for p in parts if len(p)]
    assert bundles.have_same_bundles(parts)
    shuffled = bundles.as_columns(parts, second)
    shuffled.validate()
    assert bits(shuffled) == bits(batch.take(first[second]))

    mixed = [*parts, batch[:2], parts[0]]
    assert not bundles.have_same_bundles(mixed)
    expected = batch.take([*first, 0, 1, *first[: len(parts[0])]])
    assert bits(pa.concat_batches(list(bundles.without_bundles(mixed)))) == bits(expected)


def test_small_integers_and_short_texts_take_a_byte_more_than_their_values():
    columns = [pa.array([200, None, 0]), pa.array(["abc", None, ""])] * 8
    batch = pa.record_batch(columns, [f"c{number}" for number in range(16)])
    (tuples,) = bundles.with_bundles(batch).batch.columns
    assert tuples.to_pylist() == [b"\2\4" * 8 + b"\xc8abc" * 8, bytes(16), b"\1" * 16]


@pytest.mark.parametrize(("other", "expected"), [("a" * 255, True), ("a" * 9999, False)])
def test_a_batch_says_whether_tuples_are_most_of_its_bytes(other, expected):
    columns = [pa.array([other]), *[pa.array(["b" * 50])] * 16]
    batch = pa.record_batch(columns, [f"c{number}" for number in range(17)])
    assert bundles.with_bundles(batch).is_mostly_tuples == expected
    assert not bundles.with_bundles(batch.select([0, 1])).is_mostly_tuples
