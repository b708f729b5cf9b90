"""The size of shards, judged from a sample."""

import numpy as np
import pyarrow as pa
import pytest

from beam_jobs.encoding.layouts import encoded, encoded_size
from tfreader.format.schema import Feature, FeatureType


@pytest.mark.parametrize("empty", [0, 1])
def test_a_wide_table_whose_columns_alternate_is_judged_well(empty):
    full, none = pa.array(np.arange(50, dtype=np.float32)), pa.nulls(50, pa.float32())
    columns = {f"x{n}": none if n % 2 == empty else full for n in range(1024)}
    batch = pa.record_batch(columns | {"text": ["a" * 5000] * 50})
    kinds = ["float32"] * 1024 + ["string"]
    schema = tuple(map(Feature, batch.schema.names, map(FeatureType, kinds)))
    size = sum(len(block.data) for block in encoded(schema, batch, "examples", "none"))
    assert encoded_size(schema, batch, "examples", "none") == pytest.approx(size, rel=0.1)
