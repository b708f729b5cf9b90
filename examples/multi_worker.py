"""Train on several machines, and resume at the exact step, on a cluster of any size.

On each worker, with its own index:

    TF_CONFIG='{"cluster": {"worker": ["host0:2222", "host1:2222"]},
                "task": {"type": "worker", "index": 0}}' \\
        python examples/multi_worker.py DATASET --label NAME --checkpoint SHARED/state.npz

The dataset has `train` and `val` splits and a numeric label. Each worker uses all its GPUs, or its
CPU. The loop is a custom one, because Keras 3 `fit` does not run under this strategy.
"""

import argparse
import io

import keras
import numpy as np
import tensorflow as tf

import tfreader


class Trainer:
    def __init__(self, strategy: tf.distribute.Strategy, reader: tfreader.Reader) -> None:
        self.strategy, self.batch_size = strategy, reader.batch_size
        keras.utils.set_random_seed(0)
        with strategy.scope():
            inputs = keras.Input([len(reader.columns)])
            self.model = keras.Sequential(
                [inputs, keras.layers.Dense(32, "tanh"), keras.layers.Dense(1)]
            )
            self.optimizer = keras.optimizers.SGD(0.01, momentum=0.9)
            self.optimizer.build(self.model.trainable_variables)
        self.variables = [*self.model.variables, *self.optimizer.variables]

    def errors(self, features: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        return tf.square(self.model(features)[:, 0] - tf.cast(labels, tf.float32))

    @tf.function
    def train_step(self, batch: tuple[tf.Tensor, tf.Tensor]) -> None:
        def on_replica(features: tf.Tensor, labels: tf.Tensor) -> None:
            weights = self.model.trainable_variables
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(self.errors(features, labels)) / self.batch_size
            self.optimizer.apply(tape.gradient(loss, weights), weights)

        self.strategy.run(on_replica, batch)

    @tf.function
    def test_step(self, batch: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
        """The sum of the errors, and the number of rows."""

        def on_replica(features: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
            errors = self.errors(features, labels)
            return tf.stack([tf.reduce_sum(errors), tf.size(errors, tf.float32)])

        return self.strategy.reduce("SUM", self.strategy.run(on_replica, batch), axis=None)

    def save(self, path: str, step: int) -> None:
        content = io.BytesIO()
        np.savez(content, *(variable.numpy() for variable in self.variables), step=step)
        with tf.io.gfile.GFile(f"{path}.new", "wb") as file:
            file.write(content.getvalue())
        tf.io.gfile.rename(f"{path}.new", path, overwrite=True)
        print(f"saved step {step}", flush=True)

    def restore(self, path: str) -> int:
        """The step to start at: the reader has no other state."""
        if not tf.io.gfile.exists(path):
            return 0
        with tf.io.gfile.GFile(path, "rb") as file:
            saved = np.load(io.BytesIO(file.read()))
        for number, variable in enumerate(self.variables):
            variable.assign(saved[f"arr_{number}"])
        return int(saved["step"])


def run(strategy: tf.distribute.Strategy, args: argparse.Namespace, chief: bool) -> None:
    options = {"batch_size": args.batch_size, "label": args.label, "stack": True, "normalize": True}
    # With `remainder` set, an epoch has the same steps on one worker as on several.
    train = tfreader.Reader(args.dataset, "train", remainder="drop", cache="memory", **options)
    val = tfreader.Reader(args.dataset, "val", **options)
    trainer = Trainer(strategy, train)

    start, end = trainer.restore(args.checkpoint), args.epochs * train.steps_per_epoch
    print(f"starting at step {start} on {strategy.num_replicas_in_sync} replicas", flush=True)
    print("training on", *strategy.extended.worker_devices, flush=True)
    batches = iter(train.distribute(strategy, epochs=args.epochs, start_step=start))
    for step in range(start + 1, end + 1):
        trainer.train_step(next(batches))
        if chief and (step % args.save_every == 0 or step == end):
            trainer.save(args.checkpoint, step)

    total, rows = sum(trainer.test_step(batch).numpy() for batch in val.distribute(strategy))
    print(f"validation loss {total / rows:.6f} over {rows:.0f} rows", flush=True)


def parse(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("dataset")
    parser.add_argument("--label", required=True)
    parser.add_argument("--checkpoint", required=True, help="a file that every worker can read")
    parser.add_argument("--batch-size", type=int, default=256)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--save-every", type=int, default=100, metavar="STEPS")
    return parser.parse_args(arguments)


if __name__ == "__main__":
    arguments = parse()
    cluster = tf.distribute.MultiWorkerMirroredStrategy()
    run(cluster, arguments, chief=not cluster.cluster_resolver.task_id)
