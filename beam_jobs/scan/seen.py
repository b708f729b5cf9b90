"""The list of the files that a dataset was made from, which keeps an append from doubling rows."""

import gzip
import json
import zlib
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields

from beam_jobs import storage
from beam_jobs.errors import JobError
from beam_jobs.folder.names import SOURCES_NAME
from beam_jobs.folder.options import Destination
from beam_jobs.folder.output import found_manifest
from beam_jobs.sources.listing import Source
from beam_jobs.storage import FileInfo
from tfreader.format.checksums import named_file
from tfreader.format.text import counted, listed, printable

_START_BYTES = 1 << 16


@dataclass(frozen=True, slots=True)
class Seen:
    path: str  # as the user spelt it
    size: int
    version: str
    # Only where the path led through a link, which may lead elsewhere by now:
    target: str = ""
    start: int = 0  # the CRC of the file's first bytes

    @classmethod
    def of(cls, file: FileInfo) -> "Seen":
        target = storage.resolved(file.path)
        through_link = () if target == file.path else (target, _start(file))
        return cls(file.path, file.size, file.version, *through_link)


def _start(file: FileInfo) -> int:
    return zlib.crc32(storage.read(file.path, 0, _START_BYTES))


def read_seen(where: Destination) -> list[Seen]:
    """Of the dataset that is being appended to, if there is one."""
    if not where.append or SOURCES_NAME not in (manifest := found_manifest(where)).files:
        return []
    known = [field.name for field in fields(Seen)]
    with named_file(storage.files(where.output), manifest, SOURCES_NAME) as content:
        entries = json.loads(gzip.decompress(content))
        return [Seen(**{key: entry[key] for key in known if key in entry}) for entry in entries]


def seen_to_bytes(seen: Iterable[Seen]) -> bytes:
    entries = [asdict(each) for each in seen]
    for entry in entries:
        if not entry["target"]:
            del entry["target"], entry["start"]
    return gzip.compress(json.dumps(entries).encode(), 1, mtime=0)


def unseen(sources: list[Source], seen: list[Seen]) -> list[Source]:
    """Raises if a source that was seen has changed."""
    if not seen:
        return sources
    by_identity = {storage.identity(each.target or each.path): each for each in seen}
    by_link = {(each.path, each.size, each.start): each for each in seen if each.target}
    links = {path for path, _, _ in by_link}

    def earlier(file: FileInfo) -> Seen | None:
        found = by_identity.get(storage.identity(file.path))
        if found is None and file.path in links:  # the link may lead to a copy now
            return by_link.get((file.path, file.size, _start(file)))
        return found

    new, changed = [], []
    for source in sources:
        before = earlier(source.file)
        if before is None:
            new.append(source)
        elif (before.size, before.version) != (source.file.size, source.file.version):
            changed.append(printable(source.name))
    if changed:
        raise JobError(
            f"{listed(changed, 3)}: {counted(len(changed), 'source')} changed "
            "since the dataset took in its rows, and an append cannot replace them.\n"
            "Leave out what changed, or write the dataset again with --overwrite."
        )
    return new
