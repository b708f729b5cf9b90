"""Delete what is no part of the dataset. Only files of jobs that wrote here are touched."""

import posixpath
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace

from beam_jobs import storage
from beam_jobs.progress import Advance
from beam_jobs.shards import markers, output
from beam_jobs.shards.commit_status import after_commit
from beam_jobs.shards.job import META_NAME, Job, staging_root, writer_of
from beam_jobs.shards.options import Destination
from beam_jobs.storage.local import unfinished_name
from tfreader.format.manifest import MANIFEST_NAME, STAGING_NAME, Manifest

_BATCH = 1_000


@dataclass(frozen=True)
class Garbage:
    number: int
    writer: str  # a fingerprint
    paths: tuple[str, ...]


def list_files(folder: str) -> dict[str, int]:
    """Sizes by relative name."""
    return {f.path[len(folder) + 1 :]: f.size for f in storage.store(folder).walk(folder)}


def copy_to_top(folder: str, manifest: Manifest) -> None:
    for name in output.COPIED:
        if name in manifest.files:
            content = storage.read(storage.join(folder, manifest.files[name]))
            if output.read_optional(storage.join(folder, name)) != content:
                storage.write(storage.join(folder, name), content)


def note_obsolete(job: Job, names: Collection[str]) -> None:
    """Once this job has committed, none that wrote `names` before it can.

    Shards that were only copied or linked here have no marker and no small files, so they stay.
    """
    folder = job.destination.output
    traces = (name for name in names if name.startswith((f"{META_NAME}/", f"{STAGING_NAME}/")))
    found = {
        writer: markers.read(folder, writer)
        for writer in {writer_of(unfinished_name(name) or name) for name in traces}
        if writer
    }
    obsolete = {w: attempt for marker in found.values() for w, attempt in marker.obsolete.items()}
    obsolete |= {writer: marker.attempt for writer, marker in found.items()}
    own = markers.read(folder, job.fingerprint)
    markers.write(folder, job.fingerprint, replace(own, obsolete=obsolete))


def _unused(
    where: Destination, manifest: Manifest | None, names: Iterable[str], writers: Collection[str]
) -> dict[str, list[str]]:
    """Each writer's files that `manifest` has no use for."""
    # Earlier versions keep their statistics, though the latest manifest does not name them.
    live = set(map(writer_of, manifest.paths())) if manifest else set()
    unused: dict[str, list[str]] = {writer: [] for writer in writers}
    for name in names:
        meant = unfinished_name(name)
        writer = writer_of(meant or name) or ""
        temporary = meant is not None or name.startswith(STAGING_NAME + "/")
        if writer in unused and (temporary or writer not in live):
            unused[writer].append(storage.join(where.output, name))
    if where.staging_dir:
        root = staging_root(where)
        for name in list_files(root):
            if (writer := writer_of(unfinished_name(name) or name, staged=True) or "") in unused:
                unused[writer].append(storage.join(root, name))
    return unused


def leftovers(job: Job, manifest: Manifest, names: Collection[str]) -> Iterator[Garbage]:
    """Of a job that has committed. There is always one, so that clean-up's last step runs."""
    own, where = job.fingerprint, job.destination
    unused = _unused(where, manifest, names, {own, *markers.read(where.output, own).obsolete})
    marker, tops = job.path(markers.marker_name(own)), (MANIFEST_NAME, *output.COPIED)
    unused[own] = [path for path in unused[own] if path != marker]
    yield Garbage(0, own, tuple(job.path(name) for name in names if unfinished_name(name) in tops))
    batches = (
        (writer, tuple(paths[start : start + _BATCH]))
        for writer, paths in sorted(unused.items())
        for start in range(0, len(paths), _BATCH)
    )
    yield from (Garbage(number, *batch) for number, batch in enumerate(batches, 1))


def _delete(paths: Iterable[str]) -> set[str]:
    """Returns the folders that they were in."""
    paths = list(paths)
    for remote in (False, True):
        if some := [path for path in paths if storage.is_remote(path) == remote]:
            storage.store(some[0]).delete(some)
    return set(map(posixpath.dirname, paths))


def _is_still_obsolete(writer: str, job: Job) -> bool:
    """A job that is run again writes the same names again."""
    folder = job.destination.output
    noted = markers.read(folder, job.fingerprint).obsolete.get(writer)
    if noted is None or markers.read(folder, writer).attempt not in ("", noted):
        return False
    manifest = output.current(folder)[1]
    return manifest is not None and (
        manifest.fingerprint == job.fingerprint or writer not in map(writer_of, manifest.paths())
    )


def delete(garbage: Garbage, job: Job, advance: Advance) -> Iterator[set[str]]:
    with after_commit(job):
        wanted = garbage.writer == job.fingerprint or _is_still_obsolete(garbage.writer, job)
        yield _delete(garbage.paths if wanted else ())


def _prune(where: Destination, folders: Iterable[str]) -> None:
    ours = [storage.join(where.output, name) for name in (META_NAME, STAGING_NAME)]
    for folder in {*folders, *ours, staging_root(where)} - {where.output}:
        storage.store(folder).prune(folder)


def finish(emptied: Iterable[set[str]], job: Job, advance: Advance) -> Iterator[str]:
    """The last step of a job. Yields the dataset's folder."""
    where = job.destination
    with after_commit(job):
        _prune(where, (folder for folders in emptied for folder in folders))
        _prune(where, _delete([job.path(markers.marker_name(job.fingerprint))]))
    yield where.output


def withdraw(where: Destination, fingerprint: str) -> None:
    """Remove one job's files, as far as the dataset has no use for them."""
    content, manifest = output.current(where.output)
    names = list_files(where.output)
    # Only a job that found no dataset writes the copies before it commits.
    if manifest and (manifest.fingerprint == fingerprint or not where.found_digest):
        copy_to_top(where.output, manifest)
    elif content is None:
        for name in output.COPIED:
            own = output.read_optional(storage.join(where.output, META_NAME, fingerprint, name))
            if own is not None and own == output.read_optional(storage.join(where.output, name)):
                _delete([storage.join(where.output, name)])
    _prune(where, _delete(_unused(where, manifest, names, [fingerprint])[fingerprint]))
    if not where.found_folder:
        storage.store(where.output).prune(where.output)
