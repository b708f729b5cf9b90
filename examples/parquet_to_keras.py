"""A Parquet file of columns a, b, c and target trains a Sequential model with three inputs.

python examples/parquet_to_keras.py WORK_FOLDER
"""

import sys
from pathlib import Path

import keras
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import beam_jobs
import tfreader


def main(work: str) -> None:
    Path(work).mkdir(parents=True, exist_ok=True)
    source, shards = Path(work, "table.parquet"), Path(work, "shards")
    a, b, c = np.random.default_rng(0).normal(size=(3, 100))
    pq.write_table(pa.table({"a": a, "b": b, "c": c, "target": a + 2 * b - c}), source)

    beam_jobs.ingest(source, shards, overwrite=True)
    dataset = tfreader.load(shards, batch_size=4, label="target", stack=True)

    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(0.1), "mse")
    model.fit(dataset, epochs=3, shuffle=False, verbose=0)
    print(f"trained on {model.weights[0].value.device}")
    weights = model.get_weights()[0].ravel().tolist()
    print(f"cardinality {dataset.cardinality()}, weights {[round(w, 2) for w in weights]}")


if __name__ == "__main__":
    main(*sys.argv[1:])
