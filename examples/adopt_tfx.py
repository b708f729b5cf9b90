"""Adopt what TFX's ExampleGen wrote of the Chicago taxi trips, and learn how they were paid.

    python examples/adopt_tfx.py EXAMPLES_FOLDER OUT

EXAMPLES_FOLDER holds Split-train and Split-eval, as in the test data of tensorflow/tfx.
"""

import sys

import keras

import beam_jobs
import tfreader

# Only the eval split has a Prcard, so the training split's values would not do.
CLASSES = ["Cash", "Credit Card", "Dispute", "No Charge", "Pcard", "Prcard", "Unknown"]


def main(examples: str, out: str) -> None:
    print(beam_jobs.adopt(examples, out, overwrite=True).splits)

    options = {
        "batch_size": 128,
        "label": "payment_type",
        "classes": CLASSES,
        "features": ["fare", "tips", "trip_miles", "trip_seconds", "pickup_l*"],
        "encode": {"tips": "log1p"},
        "stack": True,
        "normalize": True,
    }
    train, evaluation = (tfreader.load(out, split, **options) for split in ("train", "eval"))

    keras.utils.set_random_seed(0)
    classes = keras.layers.Dense(len(CLASSES), "softmax")
    model = keras.Sequential([keras.layers.Dense(16, "relu"), classes])
    model.compile(
        keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy", metrics=["accuracy"]
    )
    model.fit(train, epochs=2, shuffle=False, verbose=0)
    print(f"trained on {model.weights[0].value.device}")
    print(f"eval accuracy {model.evaluate(evaluation, verbose=0)[1]:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
