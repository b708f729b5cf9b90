"""A Kedro pipeline: one node makes rows, one builds the reader, and one trains.

python examples/kedro_pipeline.py OUT [sequential|parallel]
"""

import dataclasses
import sys

import numpy as np
import pyarrow as pa
import yaml
from kedro.io import DataCatalog, SharedMemoryDataCatalog
from kedro.pipeline import Node, Pipeline
from kedro.runner import ParallelRunner, SequentialRunner

import tfreader

# In a project, this is conf/base/catalog.yml.
CATALOG = """
points:
  type: tfshards_kedro.ShardsDataset
  filepath: data/points
  save_args: {shuffle: true}
  load_args: {batch_size: 50}
"""


def make_points() -> pa.Table:
    x, y = np.random.default_rng(0).normal(100, 20, (2, 1000))
    return pa.table({"x": x, "y": y, "score": (x - y) / 20})


def build_reader(points: tfreader.Reader) -> tfreader.Reader:
    """The result is in no catalog, so it passes through Kedro's MemoryDataset."""
    return dataclasses.replace(points, label="score", stack=True, normalize=True)


def train(reader: tfreader.Reader) -> float:
    import keras  # only in the process that trains

    model = keras.Sequential([keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(0.1), "mse")
    history = model.fit(reader.dataset(), epochs=3, shuffle=False, verbose=0).history
    print(f"trained on {model.weights[0].value.device}")
    return history["loss"][-1]


PIPELINE = Pipeline(
    [
        Node(make_points, None, "points"),
        Node(build_reader, "points", "reader"),
        Node(train, "reader", "loss"),
    ]
)


def main(out: str, runner: str = "sequential") -> None:
    config = yaml.safe_load(CATALOG)
    config["points"]["filepath"] = out
    if runner == "parallel":
        running, catalog = ParallelRunner(), SharedMemoryDataCatalog.from_config(config)
    else:
        running, catalog = SequentialRunner(), DataCatalog.from_config(config)
    print(f"loss {running.run(PIPELINE, catalog)['loss'].load():.4f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
