"""Run tfshards and its peers side by side, and print their costs and ratios as Markdown.

    make bench ARGS='--scale 0.1 --tables clicks'

Every contender's output is checked against the source. The whole run takes up to an hour on
two cores and needs 25 GB of disk. Nothing else should be running.
"""

import argparse
import itertools
import json
import operator
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.chart import bar_chart, rounded
from benchmarks.ingest import BARE, BEAM, OURS, OURS_FEWER, PACKED, Bench, Run, check
from benchmarks.measure import measure
from benchmarks.tables import TABLES, write_clicks


class Target(NamedTuple):
    name: str
    relation: str
    bound: float
    measured: float

    def row(self) -> str:
        met = _RELATIONS[self.relation](self.measured, self.bound)
        cells = self.name, f"{self.relation} {self.bound}", f"{self.measured:.2f}"
        return f"| {' | '.join(cells)} | {'met' if met else 'MISSED'} |"


_RELATIONS = {"≥": operator.ge, "≤": operator.le, "<": operator.lt}


def print_contest(table: str, runs: dict[str, Run], failed: list[str]) -> None:
    print(f"\n| `{table}` | rows | wall s | CPU s | peak MB | rows/s | / Beam | size / source |")
    print("|---|" + "--:|" * 7)
    for name, run in runs.items():
        cost = run.cost
        cells = [f"{cost.seconds:.1f}", f"{cost.cpu_seconds:.1f}", f"{cost.peak_bytes / 1e6:,.0f}"]
        cells += rounded(run.rate), f"{run.rate / runs[BEAM].rate:.2f}", f"{run.size_ratio:.2f}"
        if name == BARE:  # it reports its own CPU time, and writes nothing
            cells = ["", *cells[1:3], "", "", ""]
        print(f"| {name} | {run.rows:,} | {' | '.join(cells)} |", flush=True)
    for name in failed:
        print(f"| {name} | failed |" + " |" * 6, flush=True)


def speed_targets(bench: Bench, runs: dict[str, Run]) -> Iterator[Target]:
    ours, packed, bare = runs[OURS], runs[PACKED], runs[BARE].cost.cpu_seconds
    yield Target("ingest rate / stock Beam's", "≥", 20, ours.rate / runs[BEAM].rate)
    yield Target("ingest CPU time / a bare parse", "≤", 5, ours.cost.cpu_seconds / bare)
    yield Target("the same, packed", "≤", 4, packed.cost.cpu_seconds / bare)
    yield Target("packed size / the CSV's", "≤", 0.8, packed.size_ratio)
    # Side by side, since a shared machine's speed drifts within minutes.
    two, one = (bench.ours("clicks", ours.rows, cores=cores) for cores in (2, 1))
    yield Target("rate on 2 cores / on 1", "≥", 1.7, two.rate / one.rate)
    fewer = bench.ours("clicks", ours.rows // 10, cores=1)
    single = bench.ours("clicks", ours.rows, "--shards", 1, cores=1)
    for run, flags in ((fewer, ""), (one, ""), (single, ", `--shards 1`")):
        name = f"peak GB of one worker, {run.rows:,} rows{flags}"
        yield Target(name, "<", 1, run.cost.peak_bytes / 1e9)


def small_targets(bench: Bench) -> Iterator[Target]:
    def best(*command: object) -> float:
        return min(measure([sys.executable, *command]).seconds for _ in range(3))

    def ingest(source: Path) -> float:
        output = bench.folder / "small"
        seconds = best("-m", "beam_jobs", "ingest", source, "-o", output, "--overwrite")
        check("clicks", source, output)
        shutil.rmtree(output)
        return seconds

    importing = best("-c", "import apache_beam")
    small = ingest(bench.source("clicks", 1000))
    yield Target("a 1,000-row job / importing Beam", "≤", 2.5, small / importing)
    rows, files = bench.scaled(1_000_000), bench.scaled(5000)
    with tempfile.TemporaryDirectory(dir=bench.folder) as many:
        write_clicks(Path(many), rows, files)
        ratio = ingest(bench.source("clicks", rows)) / ingest(Path(many))
    yield Target(f"rate from {files:,} files / from 4", "≥", 0.5, ratio)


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
        print(f"| {name} | {rounded(rate)} |", flush=True)
    stock = max(rate for name, rate in rates.items() if name.startswith("stock"))
    return {"stock tf.data": stock} | {n: r for n, r in rates.items() if not n.startswith("stock")}


def read_targets(rates: dict[str, float]) -> Iterator[Target]:
    targets = {"tfreader": 1.2, "tfreader, packed": 3.5, "tfreader, packed, ids": 8}
    for name, target in targets.items():
        ratio = rates[name] / rates["stock tf.data"]
        yield Target(f"read rate of {name} / stock tf.data's", "≥", target, ratio)


def print_targets(bench: Bench, clicks: dict[str, Run], chart: Path | None) -> None:
    rates = read_rates(bench)
    if chart:
        written = {name: run.rate for name, run in clicks.items() if name not in (BARE, OURS_FEWER)}
        panels = {"CSV to TFRecord, rows/s": written, "Shuffled reading, rows/s": rates}
        chart.write_text(bar_chart(panels))
    print("\n| on `clicks` | target | measured | |\n|---|--:|--:|---|")
    for target in itertools.chain(
        read_targets(rates), speed_targets(bench, clicks), small_targets(bench)
    ):
        print(target.row(), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser("benchmarks", description=__doc__.splitlines()[0])
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--scale", type=float, default=1, help="multiplies every row count")
    parser.add_argument("--folder", type=Path, default=Path("out/bench"), help="for the tables")
    parser.add_argument("--ray-python", help="a Python that runs peers/ray_data.py")
    parser.add_argument("--tfx-python", help="a Python that runs peers/tfx_example_gen.py")
    parser.add_argument("--chart", type=Path, help="write the rates on clicks here, as SVG")
    args = parser.parse_args()
    if not 0 < args.scale <= 1:
        parser.error("--scale is above 0 and at most 1: the real flights are only so many")
    bench = Bench(args.folder.resolve(), args.scale, args.ray_python, args.tfx_python)
    for layout in ("examples", "packed"):  # compiles the kernels
        bench.ours("clicks", 1000, "--layout", layout)

    for table in args.tables:
        results = list(bench.contest(table))
        runs = {run.contender: run for run in results if isinstance(run, Run)}
        print_contest(table, runs, [name for name in results if isinstance(name, str)])
        if table == "clicks":
            print_targets(bench, runs, args.chart)


if __name__ == "__main__":
    main()
