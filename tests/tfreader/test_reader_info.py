import json
import subprocess
import sys

import pytest

from tests.stats.datasets import write_dataset
from tfreader.format.errors import DatasetError
from tfreader.info import info

MARKUP = "<img src=x>\x1b[2J"


@pytest.fixture
def dataset(tmp_path):
    table = {"n": [1, 2, None, 6], "f": [0.5] * 4, MARKUP: [MARKUP] * 4}
    return write_dataset(tmp_path, {"train": table, "val": table}, warnings=(MARKUP,))


def test_values_are_typed(dataset):
    found = info(dataset)
    figures = found.splits["val"].statistics["n"]
    assert (found.rows, found.splits["train"].rows, found.schema[0].type.scalar) == (8, 4, "int64")
    assert (figures.mean, figures.missing_rate, figures.quantiles["0.5"]) == (3, 0.25, 2)
    assert found.vocabulary("n").values == (1, 2, 6)
    assert json.loads(json.dumps(found.to_json()))["splits"]["val"]["statistics"]["n"]["max"] == 6
    assert repr(found).endswith("3 features, 8 rows (train 4, val 4)>")


def test_a_notebook_gets_data_as_text(dataset):
    page = info(dataset)._repr_html_()
    assert "1 to 6, mean 3" in page
    assert "&lt;img src=x&gt;\\x1b[2J" in page
    assert "<img" not in page and "\x1b" not in page


def test_mistakes_are_explained(dataset):
    with pytest.raises(ValueError, match="Did you mean 'n'"):
        info(dataset).vocabulary("N")
    with pytest.raises(ValueError, match="'f' is float64"):
        info(dataset).vocabulary("f")
    with pytest.raises(DatasetError, match="no finished dataset"):
        info(dataset / "absent")


def test_nothing_heavy_is_imported(dataset):
    code = "import sys, tfreader; print(tfreader.info(sys.argv[1]).rows, *sys.modules)"
    rows, *modules = subprocess.check_output(
        [sys.executable, "-c", code, dataset], text=True
    ).split()
    assert rows == "8"
    assert not {"tensorflow", "apache_beam", "numba", "pyarrow"} & set(modules)
