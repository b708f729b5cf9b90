"""From the row counts of all staged files to the work of each shard."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from beam_jobs.carried import Carried
from beam_jobs.errors import JobError
from beam_jobs.folder.job import Job
from beam_jobs.folder.options import SHARD_BYTES, WriteSettings
from beam_jobs.folder.space import check_space
from beam_jobs.progress import PLANNED_ROWS, Advance
from beam_jobs.shards.deal import deal
from beam_jobs.shards.shares import missed_shares
from beam_jobs.staging.named import all_splits, without_training
from beam_jobs.staging.rejects import Rejects, RejectsTask, check_total, plan_rejects
from beam_jobs.staging.stager import Portion, Staged
from tfreader.format.element import Leaf
from tfreader.format.groups import Grouping
from tfreader.format.schema import FeatureType, Schema
from tfreader.format.splits import is_trained_on
from tfreader.format.text import counted, quoted

# By default a dataset has a multiple of this many shards, for writers and readers to share,
_ROUND = 8
_LEAST_SHARD_BYTES = 8_000_000  # as far as each has this size.


@dataclass(frozen=True)
class Contents(Carried):
    """What a job's staged rows are. Every kind of source ends in this and in `Staged` files."""

    job: Job
    schema: Schema
    splits: tuple[str, ...]
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    files: Mapping[str, str] = field(default_factory=dict)  # written already, by role
    leaves: tuple[Leaf, ...] = ()
    adopted: bool = False
    empty_lists: tuple[str, ...] = ()
    grouping: Grouping | None = None
    # By split, the files of its groups in order, with their checksums. They are written already.
    group_files: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    thinned: Mapping[str, int] = field(default_factory=dict)  # rows that each split has lost
    presplit: bool = False  # some sources went to the rule's splits without the rule


@dataclass(frozen=True)
class Planned:
    """What a job adds to one partition."""

    name: str
    rows: Mapping[str, int]  # by split
    rejected: tuple[str, ...] = ()
    rejected_rows: int = 0
    dropped_rows: int = 0


@dataclass(frozen=True)
class Outline:
    """What the commit must find written."""

    contents: Contents
    partitions: tuple[Planned, ...]
    warnings: tuple[tuple[str, str], ...] = ()  # the plan's own, each after its kind


@dataclass(frozen=True)
class ShardTask:
    order: int  # among all the job's shards
    split: str
    number: int
    count: int  # of shards in the split
    windows: list[np.ndarray]
    partition: str


def shard_counts(sizes: Mapping[str, tuple[int, int]], settings: WriteSettings) -> dict[str, int]:
    """From each split's rows and estimated bytes. No shard is empty."""
    largest = max((size for _, size in sizes.values()), default=0)
    if settings.shards:
        most = settings.shards
    elif largest >= _ROUND * _LEAST_SHARD_BYTES:
        most = -(-largest // (SHARD_BYTES * _ROUND)) * _ROUND
    else:
        most = largest // _LEAST_SHARD_BYTES

    def count(size: int) -> int:
        if settings.shard_size:
            return -(-size // settings.shard_size)
        return round(most * size / largest) if size < largest else most

    return {name: min(max(count(size), 1), rows) for name, (rows, size) in sizes.items()}


def _how_to_add_to_train(contents: Contents) -> str:
    grouping = contents.grouping
    if grouping and (grouping.timeline or contents.job.settings.splits.thresholds):
        # With --into, a model would train on rows that are later than those it is tested on.
        return (
            "The split train ends at the first value of --split-at. To move that boundary, ingest "
            "the dataset's folder into a new one, grouped and ordered as before, with a later "
            "--split-at."
        )
    return "Pass --into SPLIT to choose where rows go."


def _warnings(
    contents: Contents, rows: Mapping[str, int], rejected: int
) -> Iterator[tuple[str, str]]:
    job = contents.job
    if job.change.merged:  # no row is new
        return
    if rejected:
        count = counted(rejected, "bad row")
        yield "rejected", f"Set aside {count}, with reasons, in the folder rejected/."
    if not job.destination.append:
        rule = job.settings.splits
        for name in (name for name, count in rows.items() if not count):
            is_whole = job.settings.groups and rule.is_by_ratio and name in rule.names
            why = (
                "groups stay whole, and they are too few or too large to give it one"
                if is_whole
                else "no row was assigned to it"
            )
            yield "split", f"Split {name} is empty: {why}."
        if rule.by_name:
            yield from (("split", text) for text in without_training(contents.splits))
        if not contents.presplit:
            dealt = {name: count + contents.thinned.get(name, 0) for name, count in rows.items()}
            yield from (("split", text) for text in missed_shares(job.settings, dealt))
    elif not any(rows.values()):
        yield "split", "This append added no row."
    elif not any(count for name, count in rows.items() if is_trained_on(name)):
        yield "split", f"This append added no row to train. {_how_to_add_to_train(contents)}"


def _dealt(
    portions: list[tuple[int, Portion]], count: int, job: Job
) -> Iterator[tuple[int, int, list[np.ndarray]]]:
    """The number of each shard of a split, their count, and its windows."""
    settings = job.settings
    chosen: dict[int, list[tuple[int, Portion]]] = {}
    for staged_id, portion in portions:
        if portion.shard is not None:
            chosen.setdefault(portion.shard, []).append((staged_id, portion))
    for number in sorted(chosen):
        yield number, settings.shards or count, next(deal(chosen[number], 1, settings.shuffle))
    if portions and not chosen:
        for number, windows in enumerate(deal(portions, count, settings.shuffle, job.is_coarse)):
            yield number, count, windows


def least_bytes(kind: FeatureType) -> int:
    """What Arrow takes for a missing value."""
    if kind.levels:
        return 4
    return {"int64": 8, "float64": 8, "timestamp": 8, "bool": 0, "null": 0}.get(kind.scalar, 4)


def check_rows(job: Job, files: Sequence[Staged], good: int) -> Rejects:
    """Refuse a job with too many bad rows, or a new dataset with no good one. Sums up the bad."""
    dropped = sum(file.dropped for file in files)
    bad = check_total([file.rejects for file in files], good + dropped, job.settings.max_bad_rows)
    if not good and not job.destination.append:
        if dropped:
            problem = f"No row is left, with {counted(dropped, 'row')} dropped."
            raise JobError(problem, "Check the columns of --drop-missing or --downsample.")
        if first := bad.first:
            raise JobError(
                f"Every row is bad. {first.place}: {first.reason}.",
                f"{first.remedy}, or check the flags.",
            )
        raise JobError("The sources hold no rows.", "Check that they are the right ones.")
    return bad


def emptied(partition: str) -> JobError:
    """A delivery that was cut short is likelier than a day without rows."""
    return JobError(
        f"Partition {quoted(partition)} has changed, and its sources hold no rows.",
        "Check the sources. If the partition is meant to be empty, drop it.",
    )


Portions = dict[str, list[tuple[int, Portion]]]  # by split, each with the id of its staged file


def _portions(staged: Iterable[Staged], contents: Contents) -> Portions:
    portions: Portions = {name: [] for name in contents.splits}
    width = sum(least_bytes(feature.type) for feature in contents.schema)
    for file in staged:
        for portion in file.portions:
            # A window holds every feature, also those that the portion's own files lack.
            least = width * portion.rows
            whole = portion if portion.memory >= least else replace(portion, memory=least)
            portions[portion.split].append((file.id, whole))
    return portions


def _sizes(portions: Portions) -> dict[str, tuple[int, int]]:
    """Each split's rows and estimated bytes."""
    return {
        name: (sum(portion.rows for _, portion in own), sum(portion.encoded for _, portion in own))
        for name, own in portions.items()
    }


def _shard_tasks(partitions: Mapping[str, Portions], job: Job) -> Iterator[ShardTask]:
    """A split's shards are numbered through all the partitions."""
    counts = {name: shard_counts(_sizes(own), job.settings) for name, own in partitions.items()}
    totals = sum(map(Counter, counts.values()), Counter[str]())
    order, firsts = 0, Counter[str]()
    for partition, portions in partitions.items():
        for split, count in counts[partition].items():
            for number, among, windows in _dealt(portions[split], count, job):
                of_others = totals[split] - count
                place = firsts[split] + number, among + of_others
                yield ShardTask(order, split, *place, windows, partition)
                order += 1
            firsts[split] += count


def plan(
    files: Iterable[Staged], contents: Contents, advance: Advance
) -> Iterator[Outline | ShardTask | RejectsTask]:
    job, staged = contents.job, sorted(files, key=lambda file: (file.order, file.id))
    contents = replace(contents, splits=all_splits(job, contents.splits, staged))
    by_partition: dict[str, list[Staged]] = {name: [] for name in job.change.written}
    for file in staged:
        by_partition[file.partition or job.change.written[0]].append(file)
    partitions = {name: _portions(own, contents) for name, own in by_partition.items()}
    rows, sizes = dict.fromkeys(contents.splits, 0), dict.fromkeys(contents.splits, 0)
    planned, rejects = [], list[RejectsTask]()
    for name, own in by_partition.items():
        own_sizes = _sizes(partitions[name])
        for split, (count, size) in own_sizes.items():
            rows[split] += count
            sizes[split] += size
        tasks = plan_rejects([(file.id, file.rejects) for file in own], len(rejects))
        rejects += tasks
        counts = {split: count for split, (count, _) in own_sizes.items()}
        paths = tuple(job.rejected_name(task.number) for task in tasks)
        rejected, dropped = sum(f.rejects.count for f in own), sum(f.dropped for f in own)
        planned.append(Planned(name, counts, paths, rejected, dropped))
    total = sum(rows.values())
    bad = check_rows(job, staged, total)
    for each in planned:
        if each.name in job.change.removed and not any(each.rows.values()):
            raise emptied(each.name)
    check_space(job, staged=0, shards=sizes)
    advance(PLANNED_ROWS, total)

    yield Outline(contents, tuple(planned), tuple(_warnings(contents, rows, bad.count)))
    yield from rejects
    yield from _shard_tasks(partitions, job)
