"""Time shuffled reading by tfreader and by stock tf.data, on the same rows in one run.

    python -m benchmarks.read EXAMPLES [--packed PACKED] [--json]

Every contender gives all scalar features as dense tensors, and is timed from a new iterator to its
last batch. The stock pipeline gets the best of serial and parallel interleave, autotune on and off,
and one or many threads an op. It may yield in any order, and its shuffle buffer is smaller than
tfreader's windows. In a pass that is not timed, every contender's rows must add up to the checksum
of a plain, unshuffled read of the EXAMPLES shards.
"""

import argparse
import functools
import itertools
import json
import logging
import time
from dataclasses import dataclass

import tensorflow as tf

import tfreader
from benchmarks.check import BUCKETS, checksum
from tfreader.files import locate, opener
from tfreader.format.manifest import Manifest, read_manifest
from tfreader.format.schema import WIRE_KINDS

TRIAL_ROWS = 600_000
SHUFFLE_BUFFER = 10_000
IDS = "tfreader, packed, ids"
SETTINGS = (("serial", "parallel"), ("autotune off", "autotune on"), ("many threads", "one thread"))
DEFAULTS = {
    "int64_list": (tf.int64, 0),
    "float_list": (tf.float32, 0.0),
    "bytes_list": (tf.string, ""),
}


@dataclass(frozen=True, order=True)
class Timing:
    seconds: float
    cpu_seconds: float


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


def time_epoch(dataset: tf.data.Dataset, rows: int) -> Timing:
    start, cpu_start, seen = time.perf_counter(), time.process_time(), 0
    iterator = iter(dataset)
    while seen < rows:
        seen += next(iter(next(iterator).values())).shape[0]
    timing = Timing(time.perf_counter() - start, time.process_time() - cpu_start)
    if seen != rows or next(iterator, None) is not None:
        raise SystemExit(f"A contender yielded more than the split's {rows:,} rows.")
    return timing


def fastest_stock(
    root: str, manifest: Manifest, split: str, batch_size: int
) -> dict[str, tf.data.Dataset]:
    """The winner of a trial on the first batches, by its name."""
    batches, trials = min(TRIAL_ROWS, manifest.splits[split].rows) // batch_size, []
    for settings in itertools.product((False, True), repeat=3):
        dataset = stock(root, manifest, split, batch_size, *settings)
        name = ", ".join(
            ["stock", *(names[on] for names, on in zip(SETTINGS, settings, strict=True))]
        )
        trials.append((time_epoch(dataset.take(batches), batches * batch_size), name, dataset))
    _, name, dataset = min(trials)
    return {name: dataset}


def contenders(
    root: str, packed: str | None, split: str, batch_size: int
) -> dict[str, tf.data.Dataset]:
    """By name. Each has been checked."""
    manifest = read_manifest(opener(root))
    if manifest.layout != "examples":
        raise SystemExit(f"{root} is {manifest.layout}. Pass such a dataset as --packed.")
    specs, rows = scalar_specs(manifest), manifest.splits[split].rows
    codec = "GZIP" if manifest.gzip_files else ""
    records = tf.data.TFRecordDataset(shard_paths(root, manifest, split), codec).batch(4096)
    plain = records.map(lambda rows: tf.io.parse_example(rows, specs), num_parallel_calls=2)
    expected = functools.cache(functools.partial(checksum, plain))
    expected(ids=False)  # it also brings the shards into the page cache, for the trial

    found = fastest_stock(root, manifest, split, batch_size)
    ours = functools.partial(
        tfreader.load, split=split, batch_size=batch_size, features=list(specs), shuffle=True
    )
    found["tfreader"] = ours(root)
    if packed:
        strings = [name for name, spec in specs.items() if spec.dtype == tf.string]
        found["tfreader, packed"] = ours(packed)
        found[IDS] = ours(packed, encode=dict.fromkeys(strings, f"hash:{BUCKETS}"))

    for name, dataset in found.items():
        if checksum(dataset) != expected(ids=name == IDS):
            raise SystemExit(f"{name!r} did not read the rows that {root} holds.")
        if rows > batch_size and checksum(dataset.take(1)) == checksum(dataset.take(1)):
            raise SystemExit(f"{name!r} began two epochs with the same batch.")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("examples", help="a dataset in the examples layout")
    parser.add_argument("--packed", help="the same rows in the packed layout")
    parser.add_argument("--split", default="train")
    parser.add_argument("--batch-size", type=int, default=4096)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--json", action="store_true", help="print only rows/s by name")
    args = parser.parse_args()
    logging.getLogger("tfreader").setLevel(logging.ERROR)

    root = locate(args.examples)
    rows = tfreader.Reader(root, args.split).rows
    datasets = contenders(root, args.packed, args.split, args.batch_size)
    # Taking turns spreads any disturbance over all contenders.
    rounds = [{k: time_epoch(d, rows) for k, d in datasets.items()} for _ in range(args.repeats)]
    best = {name: min(timings[name] for timings in rounds) for name in datasets}
    if args.json:
        print(json.dumps({name: rows / timing.seconds for name, timing in best.items()}))
        return
    baseline = min(timing for name, timing in best.items() if name.startswith("stock"))
    print(f"{rows:,} rows, batch {args.batch_size:,}, best of {args.repeats}")
    print(f"{'':46}{'rows/s':>12}{'CPU µs/row':>12}{'/ best stock':>14}")
    for name, timing in best.items():
        rate, cost = rows / timing.seconds, timing.cpu_seconds / rows * 1e6
        print(f"{name:46}{rate:12,.0f}{cost:12.2f}{baseline.seconds / timing.seconds:14.2f}")


if __name__ == "__main__":
    main()
