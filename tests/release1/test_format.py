"""Datasets that a release wrote open, whole, in every later one."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import tfreader
from tests.harness import cli, head, ingest_without_beam, write_sources

V1 = Path(__file__).parents[1] / "fixtures" / "v1"
TRAIN = [0, 1, 2, 3, 4, 6, 7, 9, 10, 11, 12, 13, 14, 15]


@pytest.fixture(params=["examples", "packed"])
def folder(request):
    return V1 / request.param


def test_the_commands_read_it(folder):
    assert "16 rows" in cli("verify", folder).out
    assert head(folder) == list(map(json.loads, (V1 / "rows.jsonl").read_text().splitlines()))
    info = tfreader.info(folder)
    assert info.splits["train"].statistics["n"].mean == pytest.approx(np.mean(TRAIN))
    assert info.vocabulary("city").values == ("Köln", "Oslo")
    assert cli("compare", folder, V1 / "examples").status == 0


def test_the_reader_gives_its_values(folder):
    (batch,) = tfreader.load(str(folder), batch_size=99, fill={"price": -1})
    assert batch["n"].numpy().tolist() == TRAIN
    assert batch["exact"].numpy().tolist() == [n / 10 for n in TRAIN]
    assert batch["price"].numpy().tolist() == [n / 4 if n % 5 else -1 for n in TRAIN]
    assert batch["day"].numpy().tolist() == [20_454 + n for n in TRAIN]
    assert batch["point"].numpy().tolist() == [[n, 0.5] for n in TRAIN]
    assert batch["tags"].to_list() == [[[], [], [b"a", b""], [b"b"]][n % 4] for n in TRAIN]
    assert batch["grid"].to_list() == [[[n], [], []] if n % 2 else [[1, 2]] for n in TRAIN]
    assert tfreader.Reader(str(folder), version=1).rows == 10


def test_a_run_resumes_in_the_order_that_it_began_in(folder):
    reader = tfreader.Reader(str(folder), batch_size=8, shuffle=True, features=["n"])
    assert [batch["n"].numpy().tolist() for batch in reader.dataset(epochs=2, start_step=1)] == [
        [15, 6, 7, 0, 2, 3],
        [14, 15, 6, 9, 10, 0, 2, 4],
        [12, 13, 7, 11, 1, 3],
    ]


def test_it_takes_an_append(folder, tmp_path):
    out = shutil.copytree(folder, tmp_path / "out")
    new = write_sources(tmp_path / "in", "n,city\n4,Lima\n5,Lima\n")
    ingest_without_beam(new, out, append=True)
    assert [row["n"] for row in head(out)] == [*TRAIN, 4]
    info = tfreader.info(out)
    assert info.splits["train"].statistics["n"].mean == pytest.approx(np.mean([*TRAIN, 4]))
    assert info.vocabulary("city").values == ("Köln", "Oslo", "Lima")
