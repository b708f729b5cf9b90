"""Train a linear classifier with JAX, on batches of NumPy arrays.

    python examples/jax_loop.py DATASET --label NAME

The label is a string. It needs no TensorFlow.
"""

import argparse

import jax
import jax.numpy as jnp

import tfreader

RATE = 0.1


def cross_entropy(weights: dict, features: jax.Array, labels: jax.Array) -> jax.Array:
    logs = jax.nn.log_softmax(features @ weights["matrix"] + weights["bias"])
    return -jnp.take_along_axis(logs, labels[:, None], axis=1).mean()


@jax.jit
def train_step(weights: dict, features: jax.Array, labels: jax.Array) -> tuple[dict, jax.Array]:
    loss, slopes = jax.value_and_grad(cross_entropy)(weights, features, labels)
    return jax.tree.map(lambda weight, slope: weight - RATE * slope, weights, slopes), loss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("dataset")
    parser.add_argument("--label", required=True)
    parser.add_argument("--features", nargs="+", help="names or globs; the default is all")
    parser.add_argument("--batch-size", type=int, default=256)
    parser.add_argument("--epochs", type=int, default=3)
    args = parser.parse_args()

    options = {"label": args.label, "features": args.features, "stack": True, "normalize": True}
    # A shorter last batch would make JAX compile the step again.
    reader = tfreader.Reader(args.dataset, "train", args.batch_size, remainder="drop", **options)
    batches = reader.numpy()  # each iteration is the next epoch

    columns, classes = len(reader.columns), len(reader.classes)
    weights = {"matrix": jnp.zeros((columns, classes)), "bias": jnp.zeros(classes)}
    for epoch in range(1, args.epochs + 1):
        total = 0.0
        for features, labels in batches:
            weights, loss = train_step(weights, features, labels)
            total += loss
        print(f"epoch {epoch}: loss {total / len(batches):.5f}")
    print("trained on", *weights["matrix"].devices())


if __name__ == "__main__":
    main()
