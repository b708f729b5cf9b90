"""The readers' figures and targets, on the datasets of `clicks` that a contest has kept."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks import tables
from benchmarks.chart import rounded
from benchmarks.ingest import Bench
from benchmarks.measure import measure
from benchmarks.shapes import LAYOUTS
from benchmarks.targets import Target

STOCK = "stock tf.data"


def _write_other_tables(bench: Bench) -> None:
    """A table with lists of ids, and one of 2,000 columns. Both are kept for later runs."""
    for make, rows, batch_rows in ((tables.lists, 5_000_000, 125_000), (tables.wide, 20_000, 5000)):
        source = bench.folder / f"{make.__name__}-source"
        for layout in LAYOUTS:
            if not (output := bench.folder / f"{make.__name__}-{layout}").exists():
                if not source.exists():
                    tables.write_table(make, source, bench.scaled(rows), 2, "parquet", batch_rows)
                flags = ["-o", output, "--layout", layout]
                measure([sys.executable, "-m", "beam_jobs", "ingest", source, *flags])


def _run(module: str, folder: Path) -> Any:
    return json.loads(measure([sys.executable, "-m", module, folder]).printed)


def measure_reading(bench: Bench) -> tuple[Any, Any]:
    """Prints the rates. Returns all figures of tf.data datasets, and of NumPy batches."""
    _write_other_tables(bench)
    datasets = _run("benchmarks.read", bench.folder)
    arrays = _run("benchmarks.read_arrays", bench.folder)
    print(f"\n| rows/s ({datasets['stock']}) | `dataset()` | `numpy()` |\n|---|--:|--:|")
    for name in datasets["rates"] | arrays["rates"]:
        cells = (
            rounded(f["rates"][name]) if name in f["rates"] else "" for f in (datasets, arrays)
        )
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return datasets, arrays


def read_targets(datasets: Any, arrays: Any) -> Iterator[Target]:
    for name, bound in {"examples, raw": 4, "examples, ids": 10, "packed, ids": 20}.items():
        ratio = datasets["rates"][name] / datasets["rates"][STOCK]
        yield Target(f"`dataset()`, {name} / {STOCK}", "≥", bound, ratio)
    rates = arrays["rates"]
    yield Target("packed, ids / pyarrow", "≥", 1.2, rates["packed, ids"] / rates["pyarrow, ids"])
    for layout in LAYOUTS:
        ids, bucket = rates[f"{layout}, ids"], arrays["bucket"][layout]
        vocabulary = rates[f"{layout}, vocabulary ids"]
        yield Target(f"{layout}: vocabulary ids / hashed", "≥", 0.7, vocabulary / ids)
        yield Target(f"{layout}: 2 cores / 1", "≥", 1.7, ids / rates[f"{layout}, ids, 1 core"])
        yield Target(f"{layout}: % of CPU outside kernels", "<", 5, 100 * arrays["gil"][layout])
        yield Target(f"{layout}: bucket / disk", "≥", 0.6, bucket["bucket"] / bucket["local"])
        yield Target(f"{layout}: bytes fetched / stored", "≤", 1.1, bucket["fetched"])
    for method, (narrow, wide) in datasets["first"].items():
        yield Target(f"seconds to the first batch of `{method}()`, 40 columns", "<", 0.2, narrow)
        yield Target("the same, 2,000 columns", "<", 1, wide)
    for name, size in arrays["peak"].items():
        yield Target(f"peak GB of `numpy()`, {name}", "<", 0.5, size / 1e9)
