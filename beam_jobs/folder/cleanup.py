"""Delete what is no part of the dataset. Only files of jobs that wrote here are touched."""

import posixpath
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace

from beam_jobs import storage
from beam_jobs.folder import markers, output
from beam_jobs.folder.commit_status import after_commit
from beam_jobs.folder.job import Job
from beam_jobs.folder.names import META_NAME, list_files, marker_root, staging_root, writer_of
from beam_jobs.folder.options import Destination
from beam_jobs.folder.ownership import is_ours
from beam_jobs.progress import Advance
from beam_jobs.storage.local import unfinished_name
from tfreader.format.checksums import read_checked
from tfreader.format.manifest import MANIFEST_NAME, Manifest

_BATCH = 1_000


@dataclass(frozen=True)
class Garbage:
    number: int
    writer: str  # a fingerprint
    paths: tuple[str, ...]


def copy_to_top(folder: str, manifest: Manifest) -> None:
    for name in output.COPIED:
        if name in manifest.files:
            content = read_checked(storage.files(folder), manifest, manifest.files[name])
            if output.read_optional(storage.join(folder, name)) != content:
                storage.write(storage.join(folder, name), content)


def _staged(root: str) -> Iterator[tuple[str, str]]:
    """The writer and the path of each file that a job left under a staging root."""
    for name in list_files(root):
        if writer := writer_of(unfinished_name(name) or name, staged=True):
            yield writer, storage.join(root, name)


def _obsolete(folder: str, names: Collection[str]) -> dict[str, str]:
    """The attempts, by fingerprint, of the jobs that wrote `names` into this folder.

    Shards that were only copied or linked here have no marker and no small files, so they stay.
    """
    small = (unfinished_name(name) or name for name in names if name.startswith(f"{META_NAME}/"))
    writers = {*map(writer_of, small), *(writer for writer, _ in _staged(marker_root(folder)))}
    found = {writer: markers.read(folder, writer) for writer in writers if writer}
    obsolete = {w: attempt for marker in found.values() for w, attempt in marker.obsolete.items()}
    return obsolete | {writer: marker.attempt for writer, marker in found.items()}


def note_obsolete(job: Job, names: Collection[str]) -> None:
    """Once this job has committed, none that wrote `names` before it can."""
    folder = job.destination.output
    own = markers.read(folder, job.fingerprint)
    markers.write(folder, job.fingerprint, replace(own, obsolete=_obsolete(folder, names)))


def spared(job: Job, kept: Manifest | None) -> dict[str, str]:
    """The files of obsolete jobs that clean-up will leave behind links, with their writers."""
    folder = job.destination.output
    if storage.is_remote(folder):
        return {}
    names = list_files(folder)
    live = {job.fingerprint, *map(writer_of, kept.paths() if kept else ())}
    obsolete = _obsolete(folder, names).keys() - live
    writers = {name: writer_of(unfinished_name(name) or name) or "" for name in names}
    return {n: by for n, by in writers.items() if by in obsolete and not is_ours(folder, n, by)}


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
        is_unused = writer in unused and (meant is not None or writer not in live)
        if is_unused and is_ours(where.output, name, writer):
            unused[writer].append(storage.join(where.output, name))
    for root in sorted({marker_root(where.output), staging_root(where)}):
        for writer, path in _staged(root):
            if writer in unused:
                unused[writer].append(path)
    return unused


def leftovers(job: Job, manifest: Manifest, names: Collection[str]) -> Iterator[Garbage]:
    """Of a job that has committed. There is always one, so that clean-up's last step runs."""
    own, where = job.fingerprint, job.destination
    unused = _unused(where, manifest, names, {own, *markers.read(where.output, own).obsolete})
    marker, tops = markers.path(where.output, own), (MANIFEST_NAME, *output.COPIED)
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


def _remove_folders(where: Destination, emptied: Iterable[str], writers: Iterable[str]) -> None:
    """Those that jobs made, as far as they are empty now. Inner ones go first."""
    roots = {storage.join(where.output, META_NAME), marker_root(where.output), staging_root(where)}
    own = {storage.join(root, writer) for writer in writers for root in roots}
    users = {where.output, *(storage.join(where.output, name) for name in where.found_folders)}
    for folder in sorted({*emptied, *own, *roots} - users, reverse=True):
        storage.store(folder).remove_folder(folder)


def finish(emptied: Iterable[set[str]], job: Job, advance: Advance) -> Iterator[str]:
    """The last step of a job. Yields the dataset's folder."""
    where, own = job.destination, job.fingerprint
    with after_commit(job):
        obsolete = markers.read(where.output, own).obsolete
        _remove_folders(where, (folder for folders in emptied for folder in folders), obsolete)
        _remove_folders(where, _delete([markers.path(where.output, own)]), [own])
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
    emptied = _delete(_unused(where, manifest, names, [fingerprint])[fingerprint])
    if not where.found_output:  # a write that failed may have left a folder and no file
        emptied |= {storage.join(where.output, name) for name in output.folders_in(where.output)}
    _remove_folders(where, emptied, [fingerprint])
    if not where.found_output:
        storage.store(where.output).remove_folder(where.output)
