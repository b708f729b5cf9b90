"""Train a small DLRM on a click log, and save it with its preprocessing.

    python examples/dlrm.py DATASET served.keras

The dataset has a 0/1 `label`, counts `i*`, floats `f*` and categories `c*`. The saved model takes
those raw features by name.
"""

import sys

import keras
import numpy as np
from keras import layers, ops

import tfreader

WIDTH = 8


def click_reader(path: str, batch_size: int = 1024, buckets: int = 10_000) -> tfreader.Reader:
    return tfreader.Reader(
        path,
        "train",
        batch_size,
        label="label",
        encode={"i*": "log1p", "c*": f"hash:{buckets}"},
        normalize=True,
        stack={"dense": ["i*", "f*"], "sparse": ["c*"]},
    )


def dlrm(reader: tfreader.Reader) -> keras.Model:
    sizes = [reader.vocab_sizes[name] for name in reader.columns["sparse"]]
    dense = keras.Input([len(reader.columns["dense"])], name="dense")
    sparse = keras.Input([len(sizes)], dtype="int64", name="sparse")

    # Keras would call the first unnamed Dense layer "dense", which is an input's name.
    hidden = layers.Dense(32, "relu", name="hidden")(dense)
    bottom = layers.Dense(WIDTH, "relu", name="bottom")(hidden)
    # One table holds every feature's embeddings, each from its own offset.
    embedded = layers.Embedding(sum(sizes), WIDTH)(sparse + np.cumsum([0, *sizes[:-1]]))
    vectors = layers.Concatenate(axis=1)([ops.expand_dims(bottom, 1), embedded])
    pairs = layers.Flatten()(layers.Dot(axes=2)([vectors, vectors]))
    top = layers.Dense(32, "relu", name="top")(layers.Concatenate()([bottom, pairs]))
    click = layers.Dense(1, "sigmoid", name="click")(top)
    return keras.Model({"dense": dense, "sparse": sparse}, click)


def train(reader: tfreader.Reader, epochs: int) -> tuple[keras.Model, list[float]]:
    keras.utils.set_random_seed(0)
    model = dlrm(reader)
    model.compile(keras.optimizers.Adam(0.01), "binary_crossentropy")
    history = model.fit(reader.dataset(), epochs=epochs, shuffle=False, verbose=2)
    print(f"trained on {model.weights[0].value.device}")
    return model, history.history["loss"]


def for_serving(model: keras.Model, reader: tfreader.Reader) -> keras.Model:
    preprocessing = reader.preprocessing()
    raw = preprocessing.inputs()
    return keras.Model(raw, model(preprocessing(raw)))


if __name__ == "__main__":
    clicks = click_reader(sys.argv[1])
    for_serving(train(clicks, epochs=2)[0], clicks).save(sys.argv[2])
