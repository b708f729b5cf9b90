"""`statistics.json`: what each split holds, feature by feature."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from tfreader.format.checksums import named_file
from tfreader.format.files import Files
from tfreader.format.group_lengths import Groups
from tfreader.format.manifest import Manifest
from tfreader.format.partitions import partitions_of
from tfreader.format.splits import is_training

STATISTICS_FILE = "statistics.json"
FINDINGS_FILE = "findings.json"
REPORT_FILE = "report.html"

Value = int | float | str


class Lengths(NamedTuple):
    min: int
    max: int
    mean: float


class Histogram(NamedTuple):
    """Bin `i` holds `edges[i] <= value < edges[i + 1]`; the last also holds its upper edge.

    Every split has the same edges. The outer bins are wider where they gather a long tail.
    """

    edges: tuple[float, ...]
    counts: tuple[int, ...]


@dataclass(frozen=True)
class FeatureStatistics:
    """One feature in one split. A figure that does not apply is None, or empty.

    `present` and `missing` count rows. The figures from `min` to `top` describe `count` values:
    those that are neither null, NaN nor infinite, pooled over the items of lists and tensors.
    Booleans are 0 and 1, dates are days and timestamps are microseconds, as in the shards.
    """

    present: int
    missing: int
    count: int = 0
    min: int | float | None = None
    max: int | float | None = None
    mean: float | None = None
    std: float | None = None  # of the population
    zeros: int | None = None
    quantiles: Mapping[str, int | float] = field(default_factory=dict)  # "0.5" is the median
    histogram: Histogram | None = None
    distinct: int | None = None
    top: tuple[tuple[Value, int], ...] = ()
    nan: int | None = None
    infinite: int | None = None
    empty: int | None = None  # strings of no bytes
    string_lengths: Lengths | None = None  # in bytes
    list_lengths: Lengths | None = None  # of the outermost list
    null_items: int | None = None  # nulls inside lists
    distinct_exact: bool | None = None
    rank_error: float | None = None  # a quantile's rank is off by at most this share of `count`
    top_error: int | None = None  # a count in `top` is too low by at most this
    vocabulary_size: int | None = None  # of the dataset's vocabulary, so the same in every split
    coverage: float | None = None  # the share of `count` that is in that vocabulary
    coverage_error: float | None = None  # `coverage` is too low by at most this

    @property
    def missing_rate(self) -> float:
        return self.missing / (self.present + self.missing) if self.missing else 0.0

    def to_json(self) -> dict[str, Any]:
        data = {name: getattr(self, name) for name in _FIELDS}
        for name in _RECORDS:
            data[name] = data[name] and data[name]._asdict()
        data["top"] = [list(pair) for pair in self.top] or None
        data["quantiles"] = dict(self.quantiles) or None
        return {name: value for name, value in data.items() if value is not None}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> FeatureStatistics:
        known = {name: data[name] for name in _FIELDS if name in data}
        for name, record in _RECORDS.items():
            if name in known:
                parts = (known[name][part] for part in record._fields)
                known[name] = record(*(tuple(p) if isinstance(p, list) else p for p in parts))
        known["top"] = tuple((value, count) for value, count in known.get("top", ()))
        return cls(**known)


_FIELDS = tuple(item.name for item in fields(FeatureStatistics))
_RECORDS: dict[str, Any] = {
    "histogram": Histogram,
    "string_lengths": Lengths,
    "list_lengths": Lengths,
}

Statistics = dict[str, dict[str, FeatureStatistics]]  # by split, then by feature


class Finding(NamedTuple):
    """Something about a feature that deserves a look before training."""

    kind: str  # a key of FINDING_TITLES
    feature: str
    detail: str


# The most pressing come first.
FINDING_TITLES = {
    "differs": "Splits differ",
    "not_finite": "NaN or infinite values",
    "empty": "No values",
    "constant": "Constant",
    "id_like": "Looks like an identifier",
    "sparse": "Mostly missing",
}


def main_split(manifest: Manifest) -> str:
    """The split that vocabularies come from: `train`, one named like it, or else the first."""
    return min(manifest.splits, key=lambda name: (name != "train", not is_training(name)))


def statistics_to_bytes(statistics: Statistics) -> bytes:
    """Each feature becomes JSON only as its turn comes, which spares a wide table's memory."""
    text = json.dumps(
        {"splits": statistics},
        allow_nan=False,
        separators=(",", ":"),
        default=FeatureStatistics.to_json,
    )
    return text.encode() + b"\n"


def findings_to_bytes(findings: list[Finding]) -> bytes:
    return json.dumps([finding._asdict() for finding in findings], indent=1).encode() + b"\n"


def read_statistics(files: Files, manifest: Manifest) -> Statistics:
    """Every feature's figures in every split."""
    with named_file(files, manifest, STATISTICS_FILE) as content:
        return {
            split: {name: FeatureStatistics.from_json(data) for name, data in features.items()}
            for split, features in json.loads(content)["splits"].items()
        }


def read_findings(files: Files, manifest: Manifest) -> tuple[Finding, ...]:
    with named_file(files, manifest, FINDINGS_FILE) as content:
        return tuple(Finding(f["kind"], f["feature"], f["detail"]) for f in json.loads(content))


def info_json(
    manifest: Manifest,
    statistics: Statistics,
    findings: Iterable[Finding],
    groups: Groups | None,
    kept_versions: range,
) -> dict[str, Any]:
    """What `tfshards info --json` prints."""
    data = manifest.to_json()
    for name, split in data["splits"].items():
        split["statistics"] = {key: figures.to_json() for key, figures in statistics[name].items()}
        if groups:
            split["group_lengths"] = groups.splits[name].to_json()
    if groups:
        data["groups"] = groups.count
    data["partitions"] = {
        name: {"rows": own.rows, "shards": own.shards, "bytes": own.bytes, "splits": own.splits}
        for name, own in partitions_of(manifest).items()
    }
    data["kept_versions"] = {"oldest": kept_versions[0], "latest": kept_versions[-1]}
    return data | {"findings": [finding._asdict() for finding in findings]}
