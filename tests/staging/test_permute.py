import numpy as np
import pyarrow as pa
import pytest

from beam_jobs.staging.permute import permute


@pytest.mark.parametrize("rows", [1, 63, 64, 65, 1000])
@pytest.mark.parametrize("nulls", [0, 0.3, 1])
def test_it_agrees_with_arrows_take(rows, nulls):
    rng = np.random.default_rng(rows)
    numbers, mask = rng.integers(0, 40, rows + 5), rng.random(rows + 5) < nulls
    texts = ["é" * n + "x" * (n % 3) for n in numbers]
    columns = [
        pa.array(numbers, mask=mask).cast(kind) for kind in ("int64", "float32", "bool", "int8")
    ]
    columns += [pa.array(v, mask=mask) for v in (texts, [b""] * len(texts), [[n] for n in numbers])]
    table = pa.table([*columns, pa.nulls(rows + 5)], list("abcdefgh")).slice(5)
    order = rng.permutation(rows)
    for source in (table, pa.concat_tables([table.slice(0, rows // 2), table.slice(rows // 2)])):
        result = permute(source, order)
        result.validate(full=True)
        assert result.to_pydict() == table.take(order).to_pydict()
        assert permute(source, None).to_pydict() == table.to_pydict()
