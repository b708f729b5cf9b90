"""A table is converted in small batches, whatever its first rows are like."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from beam_jobs.objects.batches import BATCH_BYTES, table_batches
from beam_jobs.schema.evidence import Place

LONG = "x" * 100_000
TEXTS = ["a"] * 2000 + [LONG] * 300
CODED = pa.DictionaryArray.from_arrays([0] * 2000 + [1] * 300, ["a", LONG])
VECTORS = [np.zeros(1, np.int8)] * 2000 + [np.zeros(12_500, np.int8)] * 300
ROWS = len(TEXTS)

TABLES = {
    "texts": lambda: pa.table({"v": pa.chunked_array([TEXTS[:2100], TEXTS[2100:]])}),
    "dictionary": lambda: pa.table({"v": CODED}),
    "views": lambda: pa.table({"v": pa.array(TEXTS, pa.string_view())}),
    "lists": lambda: pa.table({"v": VECTORS}),
    "list of texts": lambda: pa.table({"v": pa.ListArray.from_arrays(range(ROWS + 1), CODED)}),
    "fixed lists": lambda: pa.table({"v": pa.FixedSizeListArray.from_arrays(CODED, 1)}),
    "list views": lambda: pa.table({"v": pa.array(VECTORS, pa.list_view(pa.int8()))}),
    "struct": lambda: pa.table({"v": pa.StructArray.from_arrays([CODED], ["text"])}),
    "map": lambda: pa.table({"v": pa.MapArray.from_arrays(range(ROWS + 1), range(ROWS), TEXTS)}),
    "pandas objects": lambda: pd.DataFrame({"v": pd.Series(TEXTS, dtype=object)}),
    "pandas texts": lambda: pd.DataFrame({"v": pd.Series(TEXTS, dtype="string[pyarrow]")}),
    "pandas categories": lambda: pd.DataFrame({"v": pd.Categorical(TEXTS)}),
    "pandas arrays": lambda: pd.DataFrame({"v": VECTORS}),
}


@pytest.mark.parametrize("case", TABLES)
def test_late_large_rows_come_in_small_batches(case):
    batches = list(table_batches(TABLES[case]()[3:], Place("table", 1, "row")))
    counts = [batch.count for batch in batches]
    assert [batch.start.position for batch in batches] == np.cumsum([1, *counts[:-1]]).tolist()
    assert sum(counts) == ROWS - 3
    long_rows = np.diff(np.maximum(np.cumsum([3, *counts]), 2000))
    assert max(long_rows) * len(LONG) < 1.1 * BATCH_BYTES
    assert len(batches) < 12
