"""A thousand small CSVs become one dataset, which is moved and then trains, normalised.

Each file has its own range of values, so only statistics of the whole can scale them.

    python examples/many_csvs.py WORK_FOLDER
"""

import shutil
import sys
from pathlib import Path

import keras
import numpy as np

import beam_jobs
import tfreader


def write_csvs(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    for number in range(1000):
        load, heat = random.normal([[100 * number], [number % 7]], [[50], [1]], (2, 10))
        table = np.stack([load, heat, load / 30_000 + heat / 2], axis=1)
        path = folder / f"sensor-{number}.csv"
        np.savetxt(path, table, "%.4f", ",", header="load,heat,wear", comments="")


def main(work: str) -> None:
    csvs, built, moved = (Path(work, name) for name in ("csv", "built", "moved"))
    write_csvs(csvs)
    beam_jobs.ingest(csvs, built, splits={"train": 9, "val": 1})
    shutil.rmtree(moved, ignore_errors=True)
    shutil.move(built, moved)

    options = {"batch_size": 100, "label": "wear", "stack": True, "normalize": True}
    train, val = (tfreader.load(moved, split, **options) for split in ("train", "val"))
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(0.1), "mse")
    model.fit(train, epochs=2, shuffle=False, verbose=0)
    print(f"trained on {model.weights[0].value.device}")
    print(f"validation error {model.evaluate(val, verbose=0):.4f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
