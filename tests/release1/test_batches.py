"""Release 1's runs resume, and its models get the ids and elements that they know."""

import pickle

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfreader
from tests.harness import cli
from tests.release1.summaries import FOLDER, assert_as_recorded, keras_inputs, recorded, specs
from tfreader.plan import blocks


@pytest.mark.parametrize("engine", ["compiled", "graph"])
@pytest.mark.parametrize("case", recorded("batches.jsonl"))
def test_the_batches(case, engine, monkeypatch):
    if case["remote"]:
        monkeypatch.setattr(blocks, "_reads_ahead", lambda path: True)
    options = {**case["options"], "engine": engine}
    reader = tfreader.Reader(case["path"], case["split"], case["batch_size"], **options)
    dataset = reader.dataset(**case["reading"])
    passes = 1 if "epochs" in case["reading"] else 2
    assert specs(dataset.element_spec) == case["specs"]
    assert_as_recorded((batch for _ in range(passes) for batch in dataset), case)
    if engine == "compiled":
        arrays = reader.numpy(**case["reading"])
        assert_as_recorded((batch for _ in range(passes) for batch in arrays), case)


@pytest.mark.parametrize("case", recorded("readers/batches.jsonl"), ids=lambda case: case["name"])
def test_a_pickled_reader(case):
    reader = pickle.loads((FOLDER / "readers" / f"{case['name']}.pickle").read_bytes())
    assert pickle.loads(pickle.dumps(reader)) == reader
    assert repr(reader).startswith("Reader(path=")
    assert_as_recorded(reader.dataset(epochs=2, start_step=1), case)


def test_a_saved_model():
    case = recorded("served.json")
    layer = tfreader.Reader("examples", **case["options"]).preprocessing()
    assert keras_inputs(layer.inputs()) == case["inputs"]
    assert keras_inputs(layer.inputs(masks=True)) == case["masked_inputs"]

    def tensor(name, values):
        _, _, dtype, ragged = case["inputs"][name]
        values = [np.nan if value is None else value for value in values]
        return (tf.ragged.constant if ragged else tf.constant)(values, dtype)

    model = keras.models.load_model("served.keras")
    outputs = model({name: tensor(name, values) for name, values in case["rows"].items()})
    np.testing.assert_allclose(outputs, case["outputs"], atol=1e-5)


def test_a_run_of_several_epochs_is_a_graph_that_serialises_and_checkpoints(tmp_path):
    dataset = tfreader.Reader("examples", features=["n"]).dataset(epochs=2)
    graph = tf.raw_ops.DatasetToGraphV2(
        input_dataset=tf.data.experimental.to_variant(dataset),
        external_state_policy=2,  # fail
    )
    assert b"PyFunc" not in graph.numpy()
    first, second = iter(dataset), iter(dataset)
    next(first)
    saved = tf.train.Checkpoint(place=first).write(str(tmp_path / "place"))
    tf.train.Checkpoint(place=second).read(saved)
    assert [b["n"].numpy().tolist() for b in second] == [b["n"].numpy().tolist() for b in first]


@pytest.mark.parametrize("name", ["examples", "examples-gzip", "packed", "packed-gzip"])
def test_the_datasets_and_their_sketches(name):
    assert "857 rows" in cli("verify", name).out
    assert cli("compare", name, "examples").status == 0
