"""What statistics cost in an ingest job, how close they are, and whether their memory is flat.

python benchmarks/statistics_cost.py job 'clicks/*.csv' [--piece-size 8MB] [--check]
python benchmarks/statistics_cost.py memory [--job]

`job` runs a real job and charges to statistics all CPU time that threads spend in them. With
--check it then reads the sources whole, and fails unless each figure is within its bound.
`memory` feeds distinct strings to one accumulator or, with --job, to `tfshards ingest`.
"""

import argparse
import functools
import glob
import resource
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

import beam_jobs
import tfreader
from beam_jobs.schema.arrow import arrow_type
from beam_jobs.shards import outputs
from beam_jobs.stats.describe import describe
from beam_jobs.stats.sketches.summary import Accumulator
from tfreader.format.schema import Feature, FeatureType
from tfreader.format.vocabulary import has_vocabulary

MOST_CPU_SHARE = 0.3
BOUNDS = {
    "mean": 1e-9,
    "std": 1e-9,
    "rank": 0.01,
    "distinct": 0.02,
    "top count": 2 / 32_768,
    "vocabulary": 0.01,
}
METHODS = ("add", "merge", "to_bytes", "from_bytes")


def meter():
    """Wrap the entry points of the statistics. Gives a list that fills with (name, seconds)."""
    spent, inside = [], threading.local()

    def timed(function):
        @functools.wraps(function)
        def call(*args, **kwargs):
            if getattr(inside, "busy", False):
                return function(*args, **kwargs)
            inside.busy, start = True, time.thread_time()
            try:
                return function(*args, **kwargs)
            finally:
                inside.busy = False
                spent.append((function.__name__, time.thread_time() - start))

        return call

    for name in METHODS:
        setattr(Accumulator, name, timed(getattr(Accumulator, name)))
    outputs.dataset_files = timed(outputs.dataset_files)
    return spent


def run_job(pattern, options, check):
    spent = meter()
    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()
        beam_jobs.ingest([pattern], f"{folder}/out", **options)
        total = time.process_time() - start
        dataset = tfreader.info(f"{folder}/out")
        right = not check or check_figures(dataset, pattern)
    seconds = Counter()
    for name, amount in spent:
        seconds[name] += amount
    if not {"add", "dataset_files"} <= set(seconds):
        sys.exit("The statistics ran out of sight of this process, so they were not measured.")
    for name, amount in [*seconds.items(), ("statistics", seconds.total()), ("job", total)]:
        print(f"{name:14} {1e6 * amount / dataset.rows:6.2f} µs a row  {amount / total:6.1%}")
    return right and seconds.total() <= MOST_CPU_SHARE * total


def read_source(path):
    if path.endswith(".parquet"):
        return pa.parquet.read_table(path)
    return pa.csv.read_csv(path, convert_options=pa.csv.ConvertOptions(strings_can_be_null=True))


def check_figures(dataset, pattern):
    table = pa.concat_tables(map(read_source, sorted(glob.glob(pattern))))
    worst = Counter()
    for feature in dataset.schema:
        column = table[feature.name].cast(arrow_type(feature.type), safe=False)
        worst |= Counter(errors(dataset.splits["train"].statistics[feature.name], column))
        if has_vocabulary(feature.type):
            worst |= Counter(vocabulary=uncovered(dataset.vocabulary(feature.name), column))
    for name, bound in {"exact figures": 0, **BOUNDS}.items():
        print(f"{name:14} worst error {worst[name]:.2g}, bound {bound:.2g}")
    return all(error <= BOUNDS.get(name, 0) for name, error in worst.items())


def uncovered(vocabulary, column):
    """The share of values that the best vocabulary of this size has and this one lacks."""
    distinct, counts = pc.value_counts(column.drop_null()).flatten()
    chosen = counts.filter(pc.is_in(distinct, pa.array(vocabulary.values, distinct.type)))
    ordered = np.sort(counts.to_numpy())
    return (ordered[-len(vocabulary) :].sum() - chosen.to_numpy().sum()) / ordered.sum()


def errors(figures, column):
    values = column.drop_null()
    if figures.min is not None:
        values = pc.add(values, 0)  # -0.0 and 0.0 are one value
    distinct, counts = pc.value_counts(values).flatten()
    top = pa.array([value for value, _ in figures.top]).cast(distinct.type)
    truth = counts.take(pc.index_in(top, distinct)).to_numpy()
    found = {
        "exact figures": int(figures.missing != column.null_count),
        "distinct": abs(figures.distinct / len(distinct) - 1),
        "top count": np.abs(truth - [n for _, n in figures.top]).max(initial=0) / len(values),
    }
    if figures.min is None:
        return found
    ordered = np.sort(values.to_numpy()).astype(np.float64)
    exact = ordered[0], ordered[-1], np.count_nonzero(ordered == 0)
    found["exact figures"] += (figures.min, figures.max, figures.zeros) != exact
    shares, points = np.array(list(figures.quantiles), float), list(figures.quantiles.values())
    low, high = (ordered.searchsorted(points, side) / len(ordered) for side in ("left", "right"))
    found["rank"] = np.abs(shares - shares.clip(low, high)).max()
    found["mean"] = abs(figures.mean - ordered.mean()) / (ordered.std() or 1)
    found["std"] = abs(figures.std - ordered.std()) / (ordered.std() or 1)
    return found


def run_memory(batch=250_000):
    feature = Feature("id", FeatureType("string"))
    accumulator, peaks = Accumulator((feature,)), []
    for rows in range(batch, 30_000_001, batch):
        ids = pa.array(np.arange(rows - batch, rows) + 10**15).cast(pa.string())
        accumulator.add(pa.table({"id": ids}))
        if rows in (1_000_000, 3_000_000, 10_000_000, 30_000_000):
            peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
            print(
                f"{rows:>10,} distinct strings: peak {peaks[-1]:.0f} MiB, "
                f"sketch {len(accumulator.to_bytes()) / 1e6:.2f} MB, "
                f"counted {describe(accumulator, feature, {}).distinct / rows - 1:+.2%}"
            )
    return peaks[-1] <= 1.1 * peaks[0]


def run_memory_of_jobs(rows_a_file=1_000_000):
    with tempfile.TemporaryDirectory() as folder:
        paths = [f"{folder}/{number:02}.csv" for number in range(30)]
        for number, path in enumerate(paths):
            with open(path, "w") as file:
                first = 10**15 + number * rows_a_file
                file.write("id\n")
                file.writelines(f"u{n}\n" for n in range(first, first + rows_a_file))
        peaks = []
        for count in (1, 3, 10, 30):
            flags = [
                "-o",
                f"{folder}/out",
                "--overwrite",
                "--header",
                "yes",
                "--local-workers",
                "1",
            ]
            command = [sys.executable, "-m", "beam_jobs", "ingest", *paths[:count], *flags]
            subprocess.run(command, check=True, capture_output=True)
            peaks.append(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
            figures = tfreader.info(f"{folder}/out").splits["train"].statistics["id"]
            print(
                f"{figures.present:>10,} distinct strings: peak so far {peaks[-1]:.0f} MiB, "
                f"counted {figures.distinct / figures.present - 1:+.2%}"
            )
    # The job's own buffers, a piece and a window, are still filling at the smaller sizes.
    return peaks[-1] <= 1.25 * peaks[-2]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(dest="command", required=True)
    job = commands.add_parser("job")
    job.add_argument("pattern", help="CSV or Parquet files of strings and finite numbers")
    job.add_argument("--piece-size")
    job.add_argument("--shards", type=int)
    job.add_argument("--check", action="store_true")
    commands.add_parser("memory").add_argument("--job", action="store_true")
    args = parser.parse_args()
    if args.command == "memory":
        return run_memory_of_jobs() if args.job else run_memory()
    options = {"piece_size": args.piece_size, "shards": args.shards}
    return run_job(args.pattern, {k: v for k, v in options.items() if v}, args.check)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
