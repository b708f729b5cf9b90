"""The installed reader on Python 3.10, beside TensorFlow 2.15, Keras 2 and NumPy 1."""

import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import unquote, urlsplit

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfreader
from tests.release1.summaries import FOLDER, assert_as_recorded, digest, recorded, specs

CASES = recorded("batches.jsonl")
ORDERS = [case for case in CASES if "features" in case["options"] and not case["remote"]]
FEATURES = [case for case in CASES if "features" not in case["options"]]
REMOTE = [case for case in CASES if case["remote"] and isinstance(case["path"], str)]


def check(case, engine, root=None):
    options = {**case["options"], "engine": engine}
    reader = tfreader.Reader(root or case["path"], case["split"], case["batch_size"], **options)
    dataset = reader.dataset(**case["reading"])
    passes = 1 if "epochs" in case["reading"] else 2
    assert specs(dataset.element_spec) == case["specs"]
    assert_as_recorded((batch for _ in range(passes) for batch in dataset), case)


def test_this_is_the_floor():
    versions = sys.version, tf.__version__, keras.__version__, np.__version__
    assert [version[:4] for version in versions] == ["3.10", "2.15", "2.15", "1.26"]
    assert Path(tfreader.__file__).is_relative_to(sys.prefix)
    assert not any(map(find_spec, ["apache_beam", "beam_jobs", "pyarrow"]))


@pytest.mark.parametrize("engine", ["compiled", "graph"])
@pytest.mark.parametrize("case", ORDERS[::9] + FEATURES[::4] + FEATURES[3::4])
def test_both_engines_give_the_batches_of_release_1(case, engine):
    check(case, engine)


class Objects(BaseHTTPRequestHandler):
    """Serves the fixtures as a bucket."""

    def do_GET(self):
        content = (FOLDER / unquote(urlsplit(self.path).path.partition("/o/")[2])).read_bytes()
        if part := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
            content = content[int(part[1]) : int(part[2]) + 1]
        self.send_response(206 if part else 200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)


def test_the_storage_client_reads_beside_an_old_protobuf(monkeypatch):
    from tfreader.files import gcs  # noqa: F401 (without it, TensorFlow would go to Google)

    with ThreadingHTTPServer(("127.0.0.1", 0), Objects) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", f"http://127.0.0.1:{server.server_port}")
        try:
            check(REMOTE[0], "compiled", f"gs://bucket/{REMOTE[0]['path']}")
        finally:
            server.shutdown()


def test_the_median_of_two_datasets_is_near_that_of_each():
    def filled(path):
        reader = tfreader.Reader(path, batch_size=2000, features=["k"], fill="median", masks=True)
        (batch,) = reader.numpy()
        return batch["k"][~batch["k_present"]][0]

    assert filled(["examples", "examples-gzip"]) == pytest.approx(filled("examples"), abs=1)


def test_keras_2_trains_under_a_strategy():
    reader = tfreader.Reader("packed", batch_size=64, label="n", features=["x"], stack=True)
    strategy = tf.distribute.MirroredStrategy(["CPU:0"])
    with strategy.scope():
        model = keras.Sequential([keras.layers.Dense(1)])
        model.compile("adam", "mse")
    dataset = reader.distribute(strategy, epochs=2)
    model.fit(dataset, epochs=2, steps_per_epoch=reader.steps_per_epoch, verbose=0)
    assert model.optimizer.iterations.numpy() == 2 * reader.steps_per_epoch


def test_keras_2_saves_and_loads_the_preprocessing(tmp_path):
    options = {**recorded("served.json")["options"], "shuffle": False}
    reader = tfreader.Reader("examples", batch_size=50, **options)
    layer = reader.preprocessing()
    inputs = layer.inputs(masks=True)
    keras.Model(inputs, layer(inputs)).save(tmp_path / "model.keras")
    model = keras.models.load_model(tmp_path / "model.keras")

    raw = next(iter(tfreader.load("examples", batch_size=50, masks=True, shuffle=False)))
    served = model({name: raw[name] for name in inputs})
    assert_as_recorded([served], digest([next(iter(reader.numpy()))[0]]))
