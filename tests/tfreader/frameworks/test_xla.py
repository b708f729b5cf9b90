import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.tfreader import writer
from tfreader import load


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    types = {"x": "float32", "city": "string", "ids": "list<int64>", "y": "float32"}
    columns = {
        "x": [n / 32 for n in range(32)],
        "city": ["a", "b"] * 16,
        "ids": [[1] * (n % 3) for n in range(32)],
        "y": [n / 16 + n % 2 for n in range(32)],
    }
    return writer.write(tmp_path_factory.mktemp("data"), types, {"train": columns}, layout="packed")


def test_a_model_trains_alike_with_and_without_xla(path):
    def trained(jit_compile):
        dataset = load(path, batch_size=8, label="y", stack=True, pad=2)
        model = keras.Sequential([keras.layers.Dense(1, kernel_initializer="zeros")])
        model.compile("sgd", "mse", jit_compile=jit_compile)
        history = model.fit(dataset, epochs=2, shuffle=False, verbose=0).history
        assert model.jit_compile == jit_compile
        return history["loss"]

    losses = trained(True)
    assert losses[1] < losses[0]
    np.testing.assert_allclose(losses, trained(False), 1e-5)


def test_what_xla_takes_badly_is_named_once_where_a_gpu_is_visible(path, mentions, monkeypatch):
    def warnings():
        return [message for message in mentions() if "XLA" in message]

    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: [])
    load(path)
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: ["GPU:0"])
    load(path, label="y", stack=True, pad=2)
    assert not warnings()
    for _ in range(2):
        load(path)
        load(path, exclude="city", pad=True)
    refused, varying = warnings()
    assert "no strings or ragged lists, even unused: 'city', 'ids'." in refused.replace(" and", ",")
    assert "each new width of 'ids'." in varying
