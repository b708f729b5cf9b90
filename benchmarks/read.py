"""Time shuffled tf.data batches from tfreader and from a stock pipeline. Prints JSON.

    python -m benchmarks.read FOLDER

FOLDER is that of `benchmarks.read_arrays`, with `wide-examples` and `wide-packed` too. A contender
is timed from a new iterator to its last batch. The stock pipeline gets the best of serial and
parallel interleave, autotune on and off, and one or many threads an op. It may yield in any order,
and its shuffle buffer is smaller than tfreader's windows. In a pass that is not timed, raw features
and hashed ids must add up to the checksum of a plain, unshuffled read of the `examples` shards.
"""

import functools
import itertools
import json
import logging
import sys
import time
from pathlib import Path

import tensorflow as tf

import tfreader
from benchmarks.check import checksum
from benchmarks.shapes import BATCH, LAYOUTS, SHAPES
from tfreader.files import locate, opener
from tfreader.format.manifest import Manifest, read_manifest
from tfreader.format.schema import WIRE_KINDS

TRIAL_ROWS = 600_000
SHUFFLE_BUFFER = 10_000
SETTINGS = (("serial", "parallel"), ("autotune off", "autotune on"), ("many threads", "one thread"))
DEFAULTS = {
    "int64_list": (tf.int64, 0),
    "float_list": (tf.float32, 0.0),
    "bytes_list": (tf.string, ""),
}


def scalar_specs(manifest: Manifest) -> dict[str, tf.io.FixedLenFeature]:
    return {
        feature.name: tf.io.FixedLenFeature([], *DEFAULTS[WIRE_KINDS[feature.type.scalar]])
        for feature in manifest.schema
        if not feature.type.levels and feature.type.scalar != "null"
    }


def shard_paths(root: str, manifest: Manifest, split: str) -> list[str]:
    return [shard.location(root) for shard in manifest.splits[split].shards]


def stock(
    root: str, manifest: Manifest, split: str, batch_size: int, *settings: bool
) -> tf.data.Dataset:
    parallel, autotune, one_thread = settings
    paths, specs = shard_paths(root, manifest, split), scalar_specs(manifest)
    codec = "GZIP" if manifest.gzip_files else ""
    options = tf.data.Options()
    options.autotune.enabled, options.deterministic = autotune, False
    if one_thread:
        options.threading.max_intra_op_parallelism = 1
    return (
        tf.data.Dataset.from_tensor_slices(paths)
        .shuffle(len(paths))
        .interleave(
            lambda path: tf.data.TFRecordDataset(path, codec),
            cycle_length=8,
            num_parallel_calls=tf.data.AUTOTUNE if parallel else None,
        )
        .shuffle(SHUFFLE_BUFFER)
        .batch(batch_size)
        .map(lambda rows: tf.io.parse_example(rows, specs), num_parallel_calls=tf.data.AUTOTUNE)
        .prefetch(tf.data.AUTOTUNE)
        .with_options(options)
    )


def time_epoch(dataset: tf.data.Dataset, rows: int) -> float:
    start, seen = time.perf_counter(), 0
    iterator = iter(dataset)
    while seen < rows:
        batch = next(iterator)
        seen += (batch[1] if isinstance(batch, tuple) else batch["label"]).shape[0]
    seconds = time.perf_counter() - start
    if seen != rows or next(iterator, None) is not None:
        raise SystemExit(f"A contender yielded more than the split's {rows:,} rows.")
    return seconds


def fastest_stock(
    root: str, manifest: Manifest, split: str, batch_size: int
) -> tuple[str, tf.data.Dataset]:
    """The winner of a trial on the first batches, and its settings."""
    batches, trials = min(TRIAL_ROWS, manifest.splits[split].rows) // batch_size, []
    for settings in itertools.product((False, True), repeat=3):
        dataset = stock(root, manifest, split, batch_size, *settings)
        name = ", ".join(
            ["stock", *(names[on] for names, on in zip(SETTINGS, settings, strict=True))]
        )
        trials.append((time_epoch(dataset.take(batches), batches * batch_size), name, dataset))
    return min(trials)[1:]


def _id_columns(features: dict[str, tf.Tensor], label: tf.Tensor) -> dict[str, tf.Tensor]:
    ids = tf.unstack(features["sparse"], axis=1)
    return {"label": label, **{f"c{number}": column for number, column in enumerate(ids)}}


def check(root: str, manifest: Manifest, datasets: dict[str, tf.data.Dataset]) -> None:
    specs = scalar_specs(manifest)
    records = tf.data.TFRecordDataset(shard_paths(root, manifest, "train")).batch(BATCH)

    def plain(wanted: dict[str, tf.io.FixedLenFeature]) -> tf.data.Dataset:
        return records.map(lambda rows: tf.io.parse_example(rows, wanted), num_parallel_calls=2)

    raw = checksum(plain(specs))
    ids = checksum(plain({name: s for name, s in specs.items() if name[0] not in "if"}), ids=True)
    for name, dataset in datasets.items():
        if "vocabulary" in name:
            continue
        dataset, expected = (dataset.map(_id_columns), ids) if "ids" in name else (dataset, raw)
        if checksum(dataset) != expected:
            raise SystemExit(f"{name!r} did not read the rows that {root} holds.")
        if checksum(dataset.take(1)) == checksum(dataset.take(1)):
            raise SystemExit(f"{name!r} began two epochs with the same batch.")


def rates(datasets: dict[str, tf.data.Dataset], rows: int) -> dict[str, float]:
    """The better of two epochs. Taking turns spreads any disturbance over all contenders."""
    rounds = [{name: time_epoch(each, rows) for name, each in datasets.items()} for _ in range(2)]
    return {name: rows / min(turn[name] for turn in rounds) for name in datasets}


def seconds_to_first_batch(path: Path, method: str) -> float:
    """With the building of the reader and its dataset. The best of three."""

    def once() -> float:
        start = time.perf_counter()
        batches = iter(getattr(tfreader.Reader(path, batch_size=BATCH), method)())
        next(batches)
        return time.perf_counter() - start

    return min(once() for _ in range(3))


def main() -> None:
    folder = Path(sys.argv[1])
    logging.getLogger("tfreader").setLevel(logging.ERROR)
    root = locate(folder / "examples")
    manifest = read_manifest(opener(root))
    setting, best = fastest_stock(root, manifest, "train", BATCH)
    datasets = {"stock tf.data": best}
    for layout in LAYOUTS:
        load = functools.partial(tfreader.load, folder / layout, "train")
        datasets |= {f"{layout}, {name}": load(BATCH, **shape) for name, shape in SHAPES.items()}
        datasets[f"{layout}, ids, batch 65,536"] = load(65_536, **SHAPES["ids"])
    datasets["packed, ids, graph engine"] = load(BATCH, engine="graph", **SHAPES["ids"])
    check(root, manifest, datasets)
    found = rates(datasets, manifest.splits["train"].rows)
    for layout in LAYOUTS:
        lists = tfreader.Reader(folder / f"lists-{layout}", batch_size=BATCH)
        found |= rates({f"{layout}, lists of ids": lists.dataset()}, lists.rows)
    first = {
        method: [
            max(seconds_to_first_batch(folder / f"{table}{at}", method) for at in LAYOUTS)
            for table in ("", "wide-")
        ]
        for method in ("dataset", "numpy")
    }
    print(json.dumps({"stock": setting, "rates": found, "first": first}))


if __name__ == "__main__":
    main()
