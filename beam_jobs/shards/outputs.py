"""Every file that a dataset gets from its accumulators."""

import gc
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from beam_jobs.buffers import release_unused
from beam_jobs.report.content import report_content
from beam_jobs.report.page import render_report
from beam_jobs.schema.by_column import ByColumn
from beam_jobs.schema.tfmd import schema_to_pbtxt
from beam_jobs.stats.coverage import with_coverage
from beam_jobs.stats.dataset_vocabularies import (
    fold_files,
    main_vocabularies,
    unmatched_warnings,
    vocabulary_rules,
)
from beam_jobs.stats.describe import describe, shared_edges, values_at
from beam_jobs.stats.findings import find
from beam_jobs.stats.sketches.limits import LONGEST_VALUE
from beam_jobs.stats.sketches.stored import sketch_bytes
from beam_jobs.stats.sketches.summary import Accumulator
from beam_jobs.stats.tfmd_statistics import ALL_EXAMPLES, statistics_proto
from tfreader.format.files import Files
from tfreader.format.group_lengths import Groups
from tfreader.format.manifest import Label, Manifest
from tfreader.format.partitions import sketch_role
from tfreader.format.schema import Schema
from tfreader.format.statistics import (
    FINDINGS_FILE,
    REPORT_FILE,
    STATISTICS_FILE,
    FeatureStatistics,
    findings_to_bytes,
    main_split,
    statistics_to_bytes,
)
from tfreader.format.vocabulary import (
    COUNTS_FILE,
    Vocabulary,
    counts_to_bytes,
    read_vocabularies,
    vocabulary_files,
)

_LARGEST_DOMAIN = 100
_VERY_WIDE = 5000  # features


@dataclass(frozen=True)
class Earlier:
    """The version that a job changes."""

    manifest: Manifest
    files: Files
    sketches: Mapping[str, Accumulator]  # by split, of the rows that stay
    lost_rows: bool = False


def dataset_files(
    manifest: Manifest,
    accumulators: Mapping[str, Accumulator],
    write: Callable[[Mapping[str, bytes]], object],
    *,
    vocab_size: ByColumn,
    vocab_min_count: ByColumn,
    earlier: Earlier | None = None,
    groups: Groups | None = None,
) -> Manifest:
    """Make the files, and return the manifest with any new warnings.

    `write` gets contents by their roles in `manifest.files`, a few at a time to spare memory.
    `accumulators` cover the rows that the job wrote. A split without rows needs no accumulator.
    """
    schema, main = manifest.schema, main_split(manifest)
    splits = {name: Accumulator(schema, vocab_size) for name in manifest.splits}
    whole = Accumulator(schema, vocab_size)
    for name, split in splits.items():
        if earlier and name in earlier.sketches:
            split.merge(earlier.sketches[name])
        if name in accumulators:
            split.merge(accumulators[name])
        whole.merge(split)
    rules = vocabulary_rules(schema, vocab_size, vocab_min_count)
    vocabularies, warnings = main_vocabularies(
        rules, splits[main], accumulators.get(main), _earlier_vocabularies(earlier, rules)
    )
    warnings += unmatched_warnings("--vocab-size", vocab_size, rules)
    warnings += unmatched_warnings("--vocab-min-count", vocab_min_count, rules)
    manifest = _with_warnings(manifest, warnings)
    write({sketch_role(manifest, name): sketch_bytes(splits[name]) for name in splits})
    _release_if_wide(schema)
    write(
        {
            **_figure_files(manifest, splits, whole, vocabularies, groups),
            **vocabulary_files(vocabularies),
            **({COUNTS_FILE: counts_to_bytes(vocabularies)} if manifest.segments else {}),
            **fold_files(rules, splits),
        }
    )
    return manifest


def _figure_files(
    manifest: Manifest,
    splits: Mapping[str, Accumulator],
    whole: Accumulator,
    vocabularies: Mapping[str, Vocabulary],
    groups: Groups | None,
) -> dict[str, bytes]:
    schema, main, edges = manifest.schema, main_split(manifest), shared_edges(whole)

    def figures(accumulator: Accumulator) -> dict[str, FeatureStatistics]:
        return {feature.name: describe(accumulator, feature, edges) for feature in schema}

    statistics = {
        name: with_coverage(figures(split), split, vocabularies) for name, split in splits.items()
    }
    filled = {name: (splits[name], statistics[name]) for name in splits if splits[name].rows}
    overall = next(iter(filled.values()))[1] if len(filled) == 1 else figures(whole)
    findings = find(schema, overall, splits, whole, main)
    datasets = filled if len(filled) == 1 else {ALL_EXAMPLES: (whole, overall), **filled}
    # On a wide table each of these takes many times its size to make. The costliest go first.
    proto = statistics_proto(datasets)
    _release_if_wide(schema)
    page = render_report(
        report_content(manifest, splits, whole, statistics, overall, findings, groups)
    ).encode()
    pbtxt = schema_to_pbtxt(schema, [statistics[name] for name in filled], _domains(whole))
    return {
        STATISTICS_FILE: statistics_to_bytes(statistics),
        FINDINGS_FILE: findings_to_bytes(findings),
        REPORT_FILE: page,
        "schema.pbtxt": pbtxt.encode(),
        "statistics.pb": proto,
    }


def _release_if_wide(schema: Schema) -> None:
    if len(schema) > _VERY_WIDE:
        gc.collect()  # also empties Python's free lists, which keep the figures' pages in use
        release_unused()


def _earlier_vocabularies(earlier: Earlier | None, names: Iterable[str]) -> dict[str, Vocabulary]:
    """Their counts are lower bounds for the new ones, unless rows have gone."""
    if earlier is None:
        return {}
    found = read_vocabularies(earlier.files, earlier.manifest, names)
    if earlier.lost_rows:
        return {name: replace(own, counts=(0,) * len(own)) for name, own in found.items()}
    return found


def _with_warnings(manifest: Manifest, warnings: Sequence[str]) -> Manifest:
    if not warnings:
        return manifest
    labels = {
        group: tuple(label for _, label in manifest.labelled(group))
        for group in ("warnings", "notes")
    }
    new = (Label("vocabulary", manifest.version),) * len(warnings)
    labels["warnings"] = new + labels["warnings"]
    return replace(manifest, warnings=(*warnings, *manifest.warnings), labels=labels)


def _domains(whole: Accumulator) -> dict[str, list[str]]:
    """All the values of each string feature that has few, and repeats them."""
    domains = {}
    for name, summary in whole.summaries.items():
        texts, size = summary.texts, len(summary.counts.keys)
        if (
            whole.types[name].scalar == "string"
            and texts
            and texts.counts.exact
            and texts.longest <= LONGEST_VALUE
            and 0 < size <= min(_LARGEST_DOMAIN, texts.size // 2)
            and not summary.null_items  # which the shards hold as ""
        ):
            domains[name] = sorted(map(str, values_at(summary, np.arange(size))))
    return domains
