"""Run tfshards and its peers side by side, and print their costs and ratios as Markdown.

    make bench ARGS='--scale 0.1 --tables clicks'

Every contender's output is checked against the source. The whole run takes about half an hour on
two cores and needs 25 GB of disk. Nothing else should be running.
"""

import argparse
import itertools
import json
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.chart import bar_chart
from benchmarks.ingest import BARE, BEAM, OURS, PACKED, Bench, Run
from benchmarks.measure import measure
from benchmarks.tables import TABLES, write_clicks

# What is compared, the target, and what was measured.
Target = tuple[str, str, float]


def print_contest(runs: list[Run]) -> None:
    beam = next(run for run in runs if run.contender == BEAM)
    print(
        f"\n| `{beam.table}` | rows | wall s | CPU s | peak MB | rows/s | / Beam | size / source |"
    )
    print("|---|" + "--:|" * 7)
    for run in runs:
        cost, size = run.cost, f"{run.size_ratio:.2f}" if run.size_ratio else ""
        print(
            f"| {run.contender} | {run.rows:,} | {cost.seconds:.1f} | {cost.cpu_seconds:.1f} "
            f"| {cost.peak_bytes / 1e6:,.0f} | {float(f'{run.rate:.3g}'):,.0f} "
            f"| {run.rate / beam.rate:.2f} | {size} |",
            flush=True,
        )


def speed_targets(bench: Bench, runs: dict[str, Run]) -> Iterator[Target]:
    ours, packed, bare = runs[OURS], runs[PACKED], runs[BARE].cost.cpu_seconds
    yield "ingest rate / stock Beam's", "≥ 20", ours.rate / runs[BEAM].rate
    yield "ingest CPU time / a bare parse", "≤ 5", ours.cost.cpu_seconds / bare
    yield "the same, packed", "≤ 4", packed.cost.cpu_seconds / bare
    yield "packed size / the CSV's", "≤ 0.8", packed.size_ratio
    one, two = bench.ours("clicks", ours.rows, cores=1), ours
    if len(os.sched_getaffinity(0)) != 2:
        two = bench.ours("clicks", ours.rows, cores=2)
    yield "rate on 2 cores / on 1", "≥ 1.7", two.rate / one.rate
    fewer = bench.ours("clicks", ours.rows // 10, cores=1)
    single = bench.ours("clicks", ours.rows, "--shards", 1, cores=1)
    for run, flags in ((fewer, ""), (one, ""), (single, ", `--shards 1`")):
        yield f"peak GB of one worker, {run.rows:,} rows{flags}", "< 1", run.cost.peak_bytes / 1e9


def small_targets(bench: Bench) -> Iterator[Target]:
    def best(*command: object) -> float:
        return min(measure([sys.executable, *command]).seconds for _ in range(3))

    def ingest(source: Path) -> float:
        return best(
            "-m", "beam_jobs", "ingest", source, "-o", bench.folder / "small", "--overwrite"
        )

    small = ingest(bench.source("clicks", 1000))
    yield "a 1,000-row job / importing Beam", "≤ 2.5", small / best("-c", "import apache_beam")
    rows, many = bench.scaled(1_000_000), bench.folder / "many"
    write_clicks(many, rows, files=bench.scaled(5000))
    yield (
        "rate from 5,000 files / from 4",
        "≥ 0.5",
        ingest(bench.source("clicks", rows)) / ingest(many),
    )
    for folder in (many, bench.folder / "small"):
        shutil.rmtree(folder)


def read_rates(bench: Bench) -> dict[str, float]:
    """Of the two datasets that the contest has kept."""
    folders = [bench.folder / "examples", bench.folder / "packed"]
    flags = ["--packed", folders[1], "--repeats", 2, "--json"]
    rates = json.loads(
        measure([sys.executable, "-m", "benchmarks.read", folders[0], *flags]).printed
    )
    for folder in folders:
        shutil.rmtree(folder)
    print("\n| reading `clicks`, shuffled | rows/s |\n|---|--:|")
    for name, rate in rates.items():
        print(f"| {name} | {float(f'{rate:.3g}'):,.0f} |", flush=True)
    stock = max(rate for name, rate in rates.items() if name.startswith("stock"))
    return {"stock tf.data": stock} | {n: r for n, r in rates.items() if not n.startswith("stock")}


def read_targets(rates: dict[str, float]) -> Iterator[Target]:
    targets = {"tfreader": "≥ 1.2", "tfreader, packed": "≥ 3.5", "tfreader, packed, ids": "≥ 8"}
    for name, target in targets.items():
        yield f"read rate of {name} / stock tf.data's", target, rates[name] / rates["stock tf.data"]


def print_targets(bench: Bench, clicks: dict[str, Run], chart: Path | None) -> None:
    rates = read_rates(bench)
    if chart:
        written = {name: run.rate for name, run in clicks.items() if name != BARE}
        panels = {"CSV to TFRecord, rows/s": written, "Shuffled reading, rows/s": rates}
        chart.write_text(bar_chart(panels))
    print("\n| on `clicks` | target | measured |\n|---|--:|--:|")
    for name, target, value in itertools.chain(
        read_targets(rates), speed_targets(bench, clicks), small_targets(bench)
    ):
        print(f"| {name} | {target} | {value:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser("benchmarks", description=__doc__.splitlines()[0])
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--scale", type=float, default=1, help="multiplies every row count")
    parser.add_argument("--folder", type=Path, default=Path("out/bench"), help="for the tables")
    parser.add_argument("--ray-python", help="a Python that runs peers/ray_data.py")
    parser.add_argument("--tfx-python", help="a Python that runs peers/tfx_example_gen.py")
    parser.add_argument("--chart", type=Path, help="write the rates on clicks here, as SVG")
    args = parser.parse_args()
    bench = Bench(args.folder.resolve(), args.scale, args.ray_python, args.tfx_python)
    for layout in ("examples", "packed"):  # compiles the kernels
        bench.ours("clicks", 1000, "--layout", layout)

    for table in args.tables:
        runs = {run.contender: run for run in bench.contest(table)}
        print_contest(list(runs.values()))
        if table == "clicks":
            print_targets(bench, runs, args.chart)


if __name__ == "__main__":
    main()
