import numpy as np
import tensorflow as tf

from tests.tfreader import writer
from tfreader import Reader

BUCKETS = 2**63 - 1


def ids_of(folder, kind, values):
    writer.write(folder, {"x": kind}, {"val": {"x": values}}, layout="examples", block=100)
    (batch,) = Reader(folder, "val", len(values), encode={"x": f"hash:{BUCKETS}"}).numpy()
    return batch["x"].tolist()


def expected(texts):
    return (tf.strings.to_hash_bucket_fast(texts, BUCKETS - 1) + 1).numpy().tolist()


def test_strings_of_every_length_hash_as_in_tensorflow(tmp_path):
    random = np.random.default_rng(0)
    texts = [random.bytes(size) for size in [*range(1, 301), 4096, 100_001] for _ in range(3)]
    assert ids_of(tmp_path, "bytes", [b"", *texts]) == [0, *expected(texts)]


def test_integers_hash_as_their_digits(tmp_path):
    powers = [sign * 10**n + step for n in range(19) for sign in (1, -1) for step in (0, -1)]
    numbers = [-(2**63), 2**63 - 1, *powers]
    assert ids_of(tmp_path, "int64", numbers) == expected(list(map(str, numbers)))
