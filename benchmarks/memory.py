"""Peak memory of a job with one worker, on inputs that decode to far more than they store.

python benchmarks/memory.py [--folder DIR] [CASE ...]
"""

import argparse
import contextlib
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from beam_jobs.stats.sketches.limits import PEAK_BYTES_PER_VALUE, counted_values

GB = 10**9
_READ_IDS = """
import sys, tfreader
for batch in tfreader.Reader(sys.argv[1], batch_size=4096, encode={"v": "vocab"}).numpy(): pass
"""
_JOB_BYTES = 400_000_000  # of a job with the default vocabulary


def _late_texts(rows: int, size: int) -> pa.Array:
    indices = pa.array([None] * 100 + [n % 12 for n in range(rows)], pa.int32())
    return pa.DictionaryArray.from_arrays(indices, [letter * size for letter in "abcdefghijkl"])


def _lists(items: pa.Array, length: int) -> pa.Array:
    offsets = np.append(np.zeros(100), np.arange(0, len(items) + 1, length))
    return pa.ListArray.from_arrays(offsets.astype(np.int32), items)


def _write(folder: Path, column: pa.Array | pa.ChunkedArray, **options: object) -> None:
    options = {"store_schema": False, "dictionary_pagesize_limit": 10**7, **options}
    pq.write_table(pa.table({"v": column}), folder / "a.parquet", **options)


def dictionary(folder: Path) -> None:
    """100 nulls, then 8,000 dictionary texts of 200 kB."""
    _write(folder, _late_texts(8000, 200_000))


def lists(folder: Path) -> None:
    """100 empty lists, then 8,000 lists of 20,000 integers."""
    _write(folder, _lists(pa.array(np.zeros(8000 * 20_000, np.int32)), 20_000))


def text_lists(folder: Path) -> None:
    """100 empty lists, then 800 lists of 10 dictionary texts of 200 kB."""
    _write(folder, _lists(_late_texts(8000, 200_000)[100:], 10))


def _long_after_short(folder: Path, **options: object) -> None:
    long = pa.array(["x" * 300_000] * 1000)
    column = pa.chunked_array([pa.array(["short"] * 500_000), *[long] * 4])
    _write(folder, column, use_dictionary=False, **options)


def plain(folder: Path) -> None:
    """500,000 short texts, then 4,000 of 300 kB, in pages of 300 MB."""
    _long_after_short(folder)


def prefixes(folder: Path) -> None:
    """The same as DELTA_BYTE_ARRAY."""
    _long_after_short(folder, column_encoding="DELTA_BYTE_ARRAY")


def padded(folder: Path) -> None:
    """1,000 columns, and 300,000 rows of 2 cells."""
    header = ",".join(f"c{n}" for n in range(1000))
    (folder / "a.csv").write_text(f"{header}\n" + "1,2\n" * 300_000)


def own_columns(folder: Path) -> None:
    """2,000 tiny files, each with one column of its own."""
    for n in range(2000):
        (folder / f"{n:04}.csv").write_text(f"id,c{n}\n{n},1\n{n},2\n")


def _strings(rows: int, folder: Path) -> None:
    numbers = pa.array(np.random.default_rng(0).permutation(rows) + 10**15)
    _write(folder, pc.cast(numbers, pa.string()))


@dataclass(frozen=True)
class Case:
    write: Callable[[Path], None]
    flags: tuple[str, ...] = ()
    cap: int = GB
    reader_cap: int = 0  # for an epoch with the column as vocabulary ids


def _vocabulary(size: int, strings: int) -> Case:
    """Distinct strings of 16 bytes, under the need that the job states."""
    cap = _JOB_BYTES + PEAK_BYTES_PER_VALUE * min(strings, counted_values(size))
    return Case(partial(_strings, strings), ("--vocab-size", str(size)), cap, 12 * GB // 10)


CASES = {
    "dictionary": Case(dictionary),
    "lists": Case(lists),
    "text-lists": Case(text_lists),
    "plain": Case(plain),
    "prefixes": Case(prefixes),
    "padded": Case(padded, ("--short-rows", "pad")),
    "own-columns": Case(own_columns),
    "vocabulary-1M-of-1M": _vocabulary(10**6, 10**6),
    "vocabulary-1M-of-10M": _vocabulary(10**6, 10**7),
    "vocabulary-5M-of-5M": _vocabulary(5 * 10**6, 5 * 10**6),
}


def _capped(command: list[str], cap: int) -> tuple[str, int, float]:
    """How it ended, its peak bytes and its CPU seconds. It is stopped once it passes the cap."""
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    process = psutil.Process(child.pid)
    while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
        with contextlib.suppress(psutil.Error):
            if process.memory_info().rss > cap:
                process.kill()
        time.sleep(0.02)
    _, status, usage = ended
    child.returncode, peak = os.waitstatus_to_exitcode(status), 1024 * usage.ru_maxrss
    verdict = "over the cap" if peak > cap else "failed" if child.returncode else "ok"
    return verdict, peak, usage.ru_utime + usage.ru_stime


def _job(sources: Path, output: Path) -> list[str]:
    arguments = ["ingest", str(sources), "-o", str(output), "--local-workers", "1"]
    return [sys.executable, "-m", "beam_jobs", *arguments]


def _compile_kernels(folder: Path) -> None:
    """The first job on a machine takes more memory, for the compiler."""
    (folder / "a.csv").write_text("a,b\n1,x\n2,y\n")
    _write(folder, _late_texts(300, 200_000))
    subprocess.run(_job(folder / "a.*", folder / "out"), check=True, capture_output=True)


def _run(name: str, folder: Path) -> bool:
    case, sources = CASES[name], folder / "sources"
    sources.mkdir()
    # A child's peak starts at its parent's, so this process must stay small.
    writer = multiprocessing.get_context("spawn").Process(target=case.write, args=[sources])
    writer.start()
    writer.join()
    if not _report(name, [*_job(sources, folder / "out"), *case.flags], case.cap):
        return False
    reader = [sys.executable, "-c", _READ_IDS, str(folder / "out")]
    return not case.reader_cap or _report("  and reading it", reader, case.reader_cap)


def _report(name: str, command: list[str], cap: int) -> bool:
    started = time.perf_counter()
    verdict, peak, cpu = _capped(command, cap)
    print(
        f"{name:22} {peak / GB:5.2f} GB of {cap / GB:4.2f} "
        f"{time.perf_counter() - started:5.0f} s {cpu:5.0f} s of CPU  {verdict}",
        flush=True,
    )
    return verdict == "ok"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--folder", help="where to put about 4 GB of temporary files")
    args = parser.parse_args()
    if unknown := set(args.cases) - set(CASES):
        parser.error(f"there is no case {min(unknown)}")
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        _compile_kernels(Path(folder))
    passed = []
    for name in args.cases or CASES:
        with tempfile.TemporaryDirectory(dir=args.folder) as folder:
            passed.append(_run(name, Path(folder)))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
