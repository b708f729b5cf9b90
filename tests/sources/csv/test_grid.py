"""The tokenizer takes 64 bytes at a time, so every mark is tried at every place among them."""

import csv
import io

import numpy as np
import pytest

from beam_jobs.sources.csv.dialect import Dialect
from beam_jobs.sources.csv.grid import Grid, count_marks


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("rest", ["", ",b", ',"c,d",e', '"f,g', "," * 70])
def test_cells_are_those_of_pythons_csv(end, rest):
    for size in range(1, 135):
        text = f"{'a' * size}{rest}{end}" * 2 + f"z{end}"
        assert count_marks(text.encode(), Dialect(",")) == (3, text.count(","))
        rows = list(csv.reader(io.StringIO(text, newline="")))
        width = len(rows[0])
        columns = Grid.of(text.encode(), Dialect(",")).columns(np.arange(3), range(width))
        found = [[column[row].as_py() or "" for column in columns] for row in range(3)]
        assert found == [row + [""] * (width - len(row)) for row in rows]
