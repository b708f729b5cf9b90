"""Where a CSV file's table starts, and whether its first row is a header."""

import itertools
import re
from collections.abc import Iterator, Sequence

import numpy as np

from beam_jobs.schema import spelling
from beam_jobs.sources.csv.sample import Sample

_MOST_TITLE_ROWS = 50
_GLANCE = 5  # rows
_WORD = re.compile(rb"[\w\s\x80-\xff]+")
_YEARS = range(1800, 2200)
_MISSING, _TEXT, _NUMBER, _MOMENT, _BOOL = range(5)


def _kinds(bits: np.ndarray) -> np.ndarray:
    kinds = np.full(bits.shape, _TEXT)
    kinds[bits & (spelling.BOOL | spelling.UNTIDY) == spelling.BOOL] = _BOOL
    kinds[bits & spelling.NUMBER != 0] = _NUMBER
    kinds[bits & (spelling.MOMENT | spelling.SHORT_YEAR) != 0] = _MOMENT
    kinds[bits & spelling.MISSING != 0] = _MISSING
    return kinds


def _column_kinds(body: np.ndarray) -> np.ndarray:
    """What most values of each column are."""
    present = (body != _MISSING).sum(axis=0)
    kinds = np.where(present > 0, _TEXT, _MISSING)
    for kind in (_NUMBER, _MOMENT, _BOOL):
        kinds[2 * (body == kind).sum(axis=0) > present] = kind
    return kinds


def _integers(cells: Sequence[bytes], columns: np.ndarray) -> list[int] | None:
    chosen = [cells[column].strip() for column in columns]
    whole = all(cell.isdigit() and len(cell) < 19 for cell in chosen)
    return [int(cell) for cell in chosen] if whole else None


def _is_evenly_spaced(numbers: list[int] | None) -> bool:
    steps = {b - a for a, b in itertools.pairwise(numbers or ())}
    return len(steps) == 1 and steps != {0}


def _is_numbered(
    cells: Sequence[bytes], rows: list[Sequence[bytes]], columns: np.ndarray, named: bool
) -> bool:
    """Whether numbers in a first row are names: years, or the 0, 1, 2 that pandas writes."""
    numbers = _integers(cells, columns)
    if not numbers or not rows:
        return False
    below = [_integers(row, columns) for row in rows]
    if all(n in _YEARS for n in numbers) and len(set(numbers)) == len(numbers):
        steady = len(numbers) > 2 and _is_evenly_spaced(numbers)
        if steady and not any(map(_is_evenly_spaced, below)):
            return True
        return not any(n in _YEARS for row in below for n in row or ())
    if not _is_evenly_spaced(numbers) or any(map(_is_evenly_spaced, below)):
        return False
    counts_up = numbers == list(range(len(cells))) and (len(cells) > 3 or not any(below))
    return named or counts_up


def _is_like_its_column(cell: bytes, column: list[bytes]) -> bool:
    """For text: a category that comes again, or a code of the same length as all the others."""
    is_code = len(cell) >= 6 and sum(c in b"0123456789" for c in cell) >= 2
    return cell in column or (is_code and {len(value) for value in column if value} == {len(cell)})


def _is_shaped_like(cell: bytes, column: list[bytes]) -> bool:
    """For paths, addresses and ids, whose punctuation no name would share."""
    shape = _WORD.sub(b"", cell)
    return len(shape) > 1 and 2 * sum(_WORD.sub(b"", v) == shape for v in column) > len(column)


def _is_plainly_a_header(sample: Sample, record: int, body: np.ndarray, width: int) -> bool:
    """Nothing but text, above several columns of numbers. It saves most of a small file's cost."""
    bits = sample.bits(np.append(record, body[:_GLANCE]), width, lenient=True)
    numbers = (bits[1:] & spelling.NUMBER).all(axis=0)
    return not bits[0].any() and int(numbers.sum()) >= 2


def judge(sample: Sample, record: int) -> str:
    """Whether a record is a header: "sure", "likely" (where all is text) or "none"."""
    width = int(sample.grid.widths[record])
    body = sample.body(record, width)
    if len(body) > _GLANCE and _is_plainly_a_header(sample, record, body, width):
        return "sure"
    kinds = _kinds(sample.bits(np.append(record, body), width, lenient=True))
    first, columns = kinds[0], _column_kinds(kinds[1:])
    typed = (columns > _TEXT) & (first != _MISSING)
    unlike = int((typed & (first != columns)).sum())
    alike = int((typed & (first == columns)).sum())
    if unlike and unlike >= alike:
        return "sure"

    cells = sample.cells(record)
    rows = [row for row in map(sample.cells, body[:30]) if list(row) != list(cells)]
    if _is_numbered(cells, rows, np.flatnonzero(first == _NUMBER), unlike > 0):
        return "sure"
    if alike or ((first == _NUMBER) | (first == _MOMENT)).sum() * 2 >= width:
        return "none"
    gaps = (columns > _TEXT) & (first == _MISSING)
    if any(
        cells[column].strip().upper() in (b"NA", b"N/A", b"NAN", b"NULL", b"\\N")
        for column in np.flatnonzero(gaps).tolist()
    ):
        return "none"
    if 2 * sum(_is_shaped_like(c, [row[i] for row in rows]) for i, c in enumerate(cells)) >= width:
        return "none"
    like = sum(
        bool(cell) and _is_like_its_column(cell, [row[column] for row in rows])
        for column, cell in enumerate(cells)
    )
    return "none" if len(rows) >= 8 and 2 * like >= width else "likely"


def _filled(sample: Sample, record: int) -> int:
    return sum(bool(cell.strip()) for cell in sample.cells(record))


def _candidates(sample: Sample, records: list[int]) -> Iterator[int]:
    """Records that may be the first of the table though something stands above them."""

    def is_full(record: int) -> bool:
        fits = sample.width - 1 <= sample.grid.widths[record] <= sample.width
        return fits and _filled(sample, record) > max(sample.width // 2, 1)

    first = sample.line(records[0]).lstrip(b'" ')
    if is_full(records[0]) and sample.regular[0]:
        if first.startswith(b"#"):
            yield next((r for r in records if not sample.line(r).startswith(b"#")), records[0])
        if not sample.cells(records[0])[0].strip().endswith(b":"):
            return
    # Lines such as `Exported:,2026-01-31` can be as wide as the table, but a gap follows them.
    yield from (b for a, b in itertools.pairwise(records[:10]) if b > a + 1 and is_full(b))
    yield from itertools.islice(filter(is_full, records[1:]), 1)


def locate(sample: Sample) -> tuple[int, str]:
    """The table's first record and its verdict. Only comments can stand above rows of data."""
    records = sample.records[:_MOST_TITLE_ROWS].tolist()
    verdict = judge(sample, records[0])
    if sample.width > 1:
        for record in _candidates(sample, records):
            above = records[: records.index(record)]
            # Rows are never passed over as a title if they could be a table themselves.
            if not above or (
                verdict == "sure" and sample.regular[: len(above)].all() and len(above) > 3
            ):
                continue
            found = judge(sample, record)
            if all(sample.line(r).startswith(b"#") for r in above) and not sample.regular[0]:
                return record, found
            gap = record > above[-1] + 1
            titles = all(_filled(sample, r) == 1 and sample.cells(r)[0] for r in above)
            if found == "sure" or (found == "likely" and (gap or (titles and sample.width > 2))):
                return record, found
    return records[0], verdict
