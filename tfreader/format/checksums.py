"""Reading the small files that a manifest names. None is used before its checksum has passed."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from tfreader.format.errors import RESTORE, DatasetError
from tfreader.format.files import Files
from tfreader.format.manifest import MANIFEST_NAME, Manifest, read_manifest


def check(files: Files, manifest: Manifest, name: str, checksum: int) -> None:
    """Release 1 recorded no checksums, so its files pass."""
    if (manifest.checksums or {}).get(name, checksum) != checksum:
        raise files.damaged(name, "its checksum is not the manifest's")


def read_checked(files: Files, manifest: Manifest, name: str) -> bytes:
    try:
        content = files.read(name)
    except FileNotFoundError:
        raise files.missing(name) from None
    check(files, manifest, name, zlib.crc32(content))
    return content


@contextmanager
def named_file(files: Files, manifest: Manifest, role: str) -> Iterator[bytes]:
    """The content of one of `manifest.files`. A failure to find or parse it is a DatasetError."""
    if role not in manifest.files:
        raise DatasetError(f"{files.shown(MANIFEST_NAME)}: it names no {role}.", RESTORE)
    content = read_checked(files, manifest, manifest.files[role])
    try:
        yield content
    except DatasetError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, OSError, EOFError, zlib.error) as e:
        raise files.damaged(manifest.files[role], str(e)) from None


def read_version(files: Files, version: int | None) -> Manifest:
    """The manifest of a version, or with None that of the latest."""
    latest = read_manifest(files)
    return latest if version is None else earlier_version(files, latest, version)


def earlier_version(files: Files, latest: Manifest, version: int) -> Manifest:
    if version == latest.version:
        return latest
    if not 1 <= version < latest.version:
        problem = f"no version {version}; the latest is {latest.version}"
        raise DatasetError.at(files.root, problem)
    name = latest.history[version - 1]
    return Manifest.from_bytes(read_checked(files, latest, name), files.shown(name))
