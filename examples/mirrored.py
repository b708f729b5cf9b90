"""Train with Keras `fit` on every GPU of one machine, and resume in mid-epoch after a crash.

    python examples/mirrored.py DATASET --label NAME --checkpoint model.keras

The dataset has `train` and `val` splits and a numeric label. Run the same command again to resume.
Without a GPU, it runs on logical CPU devices.
"""

import argparse
import os
from pathlib import Path

import keras
import tensorflow as tf

import tfreader


class SaveEvery(keras.callbacks.Callback):
    """The optimizer counts the steps, and that count is all that the reader needs to resume."""

    def __init__(self, path: Path, steps: int) -> None:
        super().__init__()
        self.path, self.steps = path, steps

    def on_train_batch_end(self, batch: int, logs: object = None) -> None:
        if steps_taken(self.model) % self.steps == 0:
            save(self.model, self.path)


def steps_taken(model: keras.Model) -> int:
    return int(model.optimizer.iterations.numpy())


def save(model: keras.Model, path: Path) -> None:
    unfinished = path.with_suffix(".new.keras")
    model.save(unfinished)
    os.replace(unfinished, path)
    print(f"saved step {steps_taken(model)}", flush=True)


def fit_from_last_step(
    model: keras.Model, train: tfreader.Reader, epochs: int, **options: object
) -> None:
    """Keras starts only at an epoch's beginning, so a broken epoch gets a `fit` of its own."""
    steps = train.steps_per_epoch
    while (step := steps_taken(model)) < epochs * steps:
        epoch, done = divmod(step, steps)
        until = epoch + 1 if done else epochs
        model.fit(
            train.distribute(model.distribute_strategy, epochs=until, start_step=step),
            initial_epoch=epoch,
            epochs=until,
            steps_per_epoch=steps - done,
            shuffle=False,
            **options,
        )


def new_model(width: int) -> keras.Model:
    keras.utils.set_random_seed(0)
    layers = [keras.Input([width]), keras.layers.Dense(32, "tanh"), keras.layers.Dense(1)]
    model = keras.Sequential(layers)
    model.compile(keras.optimizers.SGD(0.01, momentum=0.9), "mse")
    return model


def readers(path: str, label: str, batch_size: int) -> tuple[tfreader.Reader, tfreader.Reader]:
    options = {"label": label, "stack": True, "normalize": True, "cache": "memory"}
    train = tfreader.Reader(path, "train", batch_size, remainder="drop", **options)
    return train, tfreader.Reader(path, "val", batch_size, **options)


def local_strategy(cpu_devices: int) -> tf.distribute.Strategy:
    if tf.config.list_physical_devices("GPU"):
        return tf.distribute.MirroredStrategy()
    parts = [tf.config.LogicalDeviceConfiguration()] * cpu_devices
    tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], parts)
    return tf.distribute.MirroredStrategy(tf.config.list_logical_devices("CPU"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("dataset")
    parser.add_argument("--label", required=True)
    parser.add_argument("--checkpoint", type=Path, required=True, help="a file named *.keras")
    parser.add_argument("--batch-size", type=int, default=256)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--save-every", type=int, default=100, metavar="STEPS")
    parser.add_argument("--cpu-devices", type=int, default=4)
    args = parser.parse_args()

    strategy = local_strategy(args.cpu_devices)
    train, val = readers(args.dataset, args.label, args.batch_size)
    with strategy.scope():
        resuming = args.checkpoint.exists()
        model = (
            keras.saving.load_model(args.checkpoint) if resuming else new_model(len(train.columns))
        )
    print(f"starting at step {steps_taken(model)} on {strategy.num_replicas_in_sync} replicas")
    print("training on", *strategy.extended.worker_devices)
    saver = SaveEvery(args.checkpoint, args.save_every)
    fit_from_last_step(model, train, args.epochs, callbacks=[saver], verbose=2)
    save(model, args.checkpoint)
    print(f"validation loss {model.evaluate(val.distribute(strategy), verbose=0):.6f}")


if __name__ == "__main__":
    main()
