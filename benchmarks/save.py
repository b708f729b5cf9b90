"""The time and peak memory of `beam_jobs.save` and of adopting, each in a process of its own.

    python -m benchmarks.save [--scale 0.1] [--cases float32-images adopt]

A case of images saves 5 GB, and needs 13 GB of disk. Each result's statistics are checked against
the source.
"""

import argparse
import itertools
import json
import math
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import beam_jobs
import tfreader
from benchmarks.measure import Cost, measure
from benchmarks.tables import clicks

IMAGE, IMAGE_BYTES, ROWS = (224, 224, 3), 5e9, 1_000_000
_DISTINCT_IMAGES = 100
CASES = ("float32-images", "uint8-images", "frames", "dicts", "adopt", "ingest-records")


def images(dtype: str, scale: float, means: list[float]) -> Iterator[Any]:
    """Some random ones over and over, so that making them costs nothing."""
    random, shape = np.random.default_rng(0), (_DISTINCT_IMAGES, *IMAGE)
    some = (
        random.integers(0, 256, shape, dtype) if dtype == "uint8" else random.random(shape, dtype)
    )
    pairs = itertools.cycle([(image, float(image.mean(dtype=np.float64))) for image in some])
    for image, mean in itertools.islice(pairs, math.ceil(scale * IMAGE_BYTES / some[0].nbytes)):
        means.append(mean)
        yield {"checked": image}


def tables(form: str, scale: float, means: list[float]) -> Iterator[Any]:
    """One block of the `clicks` table over and over, so that making it costs nothing."""
    block = clicks(10_000, np.random.default_rng(0)).rename_columns({"i0": "checked"})
    elements = block.to_pylist() if form == "dicts" else [block.to_pandas()]
    for _ in range(math.ceil(scale * ROWS / len(block))):
        means.append(float(np.mean(block["checked"])))
        yield from elements


def save(case: str, scale: float, out: str) -> None:
    means: list[float] = []
    dtype, _, kind = case.partition("-")
    beam_jobs.save((images if kind else tables)(dtype, scale, means), out)
    print(np.mean(means))


def checked(case: str, command: list[object], out: Path, mean: float | None) -> tuple[Cost, int]:
    cost = measure([sys.executable, *command])
    mean = float(cost.printed) if mean is None else mean
    figures = json.loads(
        measure([sys.executable, "-m", "beam_jobs", "info", out, "--json"]).printed
    )
    found = figures["splits"]["train"]["statistics"]["checked"]["mean"]
    if not math.isclose(found, mean, rel_tol=1e-6):
        raise SystemExit(f"{case}: the dataset's mean is {found}, and the source's {mean}.")
    return cost, tfreader.info(out).rows


def run(case: str, scale: float, folder: Path) -> tuple[Cost, int]:
    """Its cost and its rows."""
    out, first = folder / "out", folder / "first"
    saving: list[object] = ["-m", "benchmarks.save", "--scale", scale, "--child"]
    if case not in ("adopt", "ingest-records"):
        return checked(case, [*saving, case, out], out, None)
    mean = float(measure([sys.executable, *saving, "frames", first]).printed)
    command = case.partition("-")[0]
    return checked(case, ["-m", "beam_jobs", command, first / "train", "-o", out], out, mean)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--folder", help="for temporary files")
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        save(args.child[0], args.scale, args.child[1])
        return
    print("| case | rows | wall s | CPU s | peak MB | rows/s |\n|---|" + "--:|" * 5)
    for case in args.cases:
        with tempfile.TemporaryDirectory(dir=args.folder) as folder:
            cost, rows = run(case, args.scale, Path(folder))
        print(
            f"| {case} | {rows:,} | {cost.seconds:.1f} | {cost.cpu_seconds:.1f} "
            f"| {cost.peak_bytes / 1e6:,.0f} | {rows / cost.seconds:,.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
