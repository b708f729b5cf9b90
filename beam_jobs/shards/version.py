"""A dataset's next version: its manifest, and the small files that that names."""

import posixpath
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from beam_jobs import storage
from beam_jobs.errors import JobError
from beam_jobs.folder.garbage import spared
from beam_jobs.folder.job import Job, MetaWriter
from beam_jobs.folder.names import writer_of
from beam_jobs.folder.seen import read_seen, seen_to_bytes
from beam_jobs.shards.index import block_ends
from beam_jobs.shards.ledgers import Written
from beam_jobs.shards.outputs import Earlier, dataset_files
from beam_jobs.shards.plan import Outline
from beam_jobs.shards.segments import (
    Added,
    as_rewrite,
    earlier_segments,
    lists_segments,
    written_segments,
)
from beam_jobs.shards.totals import summed_groups, summed_sketch, with_sketches
from beam_jobs.stats.sketches.stored import read_sketch
from tfreader.format.checksums import read_checked
from tfreader.format.element import common
from tfreader.format.files import Files
from tfreader.format.group_lengths import GROUPS_FILE, read_groups
from tfreader.format.manifest import Label, Manifest, Segment, joined_splits
from tfreader.format.partitions import SOURCES_FILE, in_order
from tfreader.format.text import counted, listed, printable
from tfreader.format.versions import difference_bytes, earlier_version, oldest_version

_MOST_KEPT = 50  # warnings and notes of earlier versions


def _alone(outline: Outline, segments: Sequence[Segment], old: Manifest | None) -> Manifest:
    """As if the job had made the dataset."""
    contents, job, settings = outline.contents, outline.contents.job, outline.contents.job.settings
    warnings = [*outline.warnings, *(("source", text) for text in contents.warnings)]
    warnings += [("old_files", text) for text in _spared_warnings(job, old)]
    manifest = Manifest(
        schema=contents.schema,
        splits=joined_splits(contents.splits, ()),
        fingerprint=job.fingerprint,
        layout=settings.layout,
        compression=settings.compression,
        shuffled=settings.shuffle,
        warnings=tuple(text for _, text in warnings),
        notes=contents.notes,
        labels={
            "warnings": tuple(Label(kind, 1) for kind, _ in warnings),
            "notes": (Label("source", 1),) * len(contents.notes),
        },
        options=settings.recorded,
        leaves=contents.leaves,
        adopted=contents.adopted,
        empty_lists=contents.empty_lists,
        files=contents.files,
        grouping=contents.grouping,
    )
    return _holding(manifest, segments)


def _holding(manifest: Manifest, segments: Sequence[Segment]) -> Manifest:
    return replace(
        manifest,
        splits=joined_splits(manifest.splits, segments),
        segments=tuple(segments),
        rejected=tuple(path for segment in segments for path in segment.rejected),
        rejected_rows=sum(segment.rejected_rows for segment in segments),
        dropped_rows=sum(segment.dropped_rows for segment in segments),
    )


def _after(old: Manifest, new: Manifest, history: tuple[str, ...]) -> Manifest:
    texts, labels = {}, {}
    for group in ("warnings", "notes"):
        said = [(text, Label(label.kind, old.version + 1)) for text, label in new.labelled(group)]
        for text, label in old.labelled(group)[:_MOST_KEPT]:
            prefix = f"Version {old.version}: " if label.version == old.version else ""
            said.append((prefix + text, label))
        texts[group] = tuple(text for text, _ in said)
        labels[group] = tuple(label for _, label in said)
    return replace(
        new,
        splits={**old.splits, **new.splits},
        shuffled=old.shuffled,
        leaves=common(new.schema, [(old.schema, old.leaves), (new.schema, new.leaves)]),
        version=old.version + 1,
        history=history,
        warnings=texts["warnings"],
        notes=texts["notes"],
        labels=labels,
    )


def _inherited_checksums(files: Files, old: Manifest) -> dict[str, int]:
    """Release 1 kept none. Its indexes and history get theirs here, if they look sound."""
    known = dict(old.checksums or {})
    for split in old.splits.values():
        if names := [name for name in split.index if name not in known]:
            known |= {name: zlib.crc32(read_checked(files, old, name)) for name in names}
            if block_ends(files.root, split) is None:
                others = f", or one of {listed(names[1:], 3)} is" if names[1:] else ""
                raise files.damaged(names[0], f"the index does not fit the shards' rows{others}")
    for version in range(oldest_version(files, old), old.version):
        if (name := old.history_of(version)) not in known:
            earlier_version(files, old, version)  # raises unless it parses
            known[name] = zlib.crc32(files.read(name))
    return known


def _spared_warnings(job: Job, kept: Manifest | None) -> Iterator[str]:
    """Of the old files that clean-up will leave."""
    if not (left := spared(job, kept)):
        return
    globs = {
        f"{storage.resolved(job.path(posixpath.dirname(name)))}/*{writer}*"
        for name, writer in left.items()
    }
    yield (
        f"Left {counted(len(left), 'file')} of the old dataset in a linked folder, since another "
        f"dataset may use them. If none does, delete {listed(map(printable, sorted(globs)), 3)}."
    )


def _rewritten(
    files: Files, old: Manifest, added: Added, earlier: Sequence[Segment], meta: MetaWriter
) -> Iterator[Segment]:
    """The segments of a compaction."""
    merged, sources = meta.job.change.merged, defaultdict[str | None, list[Segment]](list)
    for segment in earlier:
        sources[merged.get(segment.partition)].append(segment)
    for place, segment in enumerate(added.segments):
        own, groups = sources[segment.partition], ""
        if old.grouping:
            groups = meta.write(f"groups-{place}.json", summed_groups(files, old, own).to_bytes())
        yield as_rewrite(segment, own, groups)


def _with_sources(files: Files, old: Manifest, new: Manifest, meta: MetaWriter) -> Manifest:
    """A job that read no source keeps their list, unless it has to name other partitions there."""
    merged, path = meta.job.change.merged, new.files.get(SOURCES_FILE)
    if not path or path != old.files.get(SOURCES_FILE) or (old.segments and not merged):
        return new
    seen = (
        each
        if each.dropped
        else replace(each, partition=merged.get(each.partition, each.partition))
        for each in read_seen(files, old)
    )
    path = meta.write(SOURCES_FILE, seen_to_bytes(seen))
    return replace(new, files={**new.files, SOURCES_FILE: path})


def _changed(
    files: Files, old: Manifest, new: Manifest, added: Added, meta: MetaWriter
) -> tuple[Manifest, Earlier]:
    """`new` with the segments of `old` that stay. Also gives the statistics of those."""
    job, earlier = meta.job, earlier_segments(files, old, meta)
    removed = set(job.change.removed)
    kept = [segment for segment in earlier if segment.partition not in removed]
    own = _rewritten(files, old, added, earlier, meta) if job.change.merged else added.segments
    if len(kept) == len(earlier):
        sketches = {name: read_sketch(files, old, name) for name in old.splits}
    else:
        kept, size = with_sketches(kept, old, meta), job.settings.vocab_size
        sketches = {name: summed_sketch(files, old, kept, name, size) for name in old.splits}
    retained = map(old.history_of, range(oldest_version(files, old), old.version))
    new = _after(old, new, (*retained, job.meta_name(f"manifest-{old.version}.json")))
    new = _with_sources(files, old, _holding(new, in_order([*kept, *own])), meta)
    if not new.rows:
        problem = "that would leave the dataset without any row"
        raise JobError.at(files.root, problem, "Check the new sources, or raise --keep-last.")
    return new, Earlier(old, files, sketches, lost_rows=len(kept) < len(earlier))


def _checksums(files: Files, manifest: Manifest, known: Mapping[str, int]) -> dict[str, int]:
    """Small files that an earlier step or release 1 wrote are read for theirs."""
    small = {*manifest.files.values(), *(segment.groups for segment in manifest.segments)}
    small.update(path for segment in manifest.segments for path in segment.sketches.values())
    unknown = {
        name: zlib.crc32(files.read(name)) for name in small - known.keys() if writer_of(name)
    }
    return {name: known[name] for name in manifest.paths() & known.keys()} | unknown


def next_version(
    outline: Outline, written: Sequence[Written], rejected: Mapping[str, int], old: Manifest | None
) -> Manifest:
    """Every file that it names is written. `rejected` has the checksums of the bad rows' files."""
    job, settings = outline.contents.job, outline.contents.job.settings
    files, meta = storage.files(job.destination.output), MetaWriter(job)
    added = written_segments(outline, written, meta, old)
    manifest, earlier = _alone(outline, added.segments, old), None
    if old:
        manifest, earlier = _changed(files, old, manifest, added, meta)
    if not lists_segments(job, old):
        manifest = replace(manifest, segments=())
    elif manifest.grouping:
        groups = summed_groups(files, manifest, manifest.segments)
        path = meta.write("groups-total.json", groups.to_bytes())
        manifest = replace(manifest, files={**manifest.files, GROUPS_FILE: path})

    paths: dict[str, str] = {}
    manifest = dataset_files(
        manifest,
        added.accumulators,
        lambda contents: paths.update(meta.write_all(contents)),
        vocab_size=settings.vocab_size,
        vocab_min_count=settings.vocab_min_count,
        earlier=earlier,
        groups=read_groups(files, manifest),
    )
    known = {**(_inherited_checksums(files, old) if old else {}), **rejected, **meta.checksums}
    for checksums in outline.contents.group_files.values():
        known.update(checksums)
    manifest = replace(manifest, files={**manifest.files, **paths})
    manifest = replace(manifest, checksums=_checksums(files, manifest, known))
    return _with_history(old, manifest, meta) if old else manifest


def _with_history(old: Manifest, new: Manifest, meta: MetaWriter) -> Manifest:
    """A version that release 1 can read is kept whole."""
    content = difference_bytes(old, new) if old.segments else old.to_bytes()
    path = meta.write(f"manifest-{old.version}.json", content)
    return replace(new, checksums={**(new.checksums or {}), path: meta.checksums[path]})
