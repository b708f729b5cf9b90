"""Which files a dataset may delete.

A file that lies in the dataset's own folder is its own. One that is reached through a link may be
another dataset's too, since a copy of a dataset has the same names and the same links. So it needs
proof that a job of this very folder wrote it. There are two kinds:

- A job in a folder that has links *signs* its fingerprint with the folder's identity. It then
  shares no name with any other dataset's job.
- Files are *tagged* with an extended attribute, which follows them if they are moved behind a link
  later. Not every disk can hold one.
"""

import contextlib
import os
from typing import IO

from beam_jobs import storage
from beam_jobs.folder.names import META_NAME, digest
from tfreader.format.manifest import STAGING_NAME

_TAG = "user.tfshards.dataset"
_SIGNATURE_DIGITS = 6


def _home(output: str) -> str:
    """Unlike a device's number, these outlast a restart."""
    return digest([os.path.realpath(output), os.stat(output).st_ino])


def _has_linked_folder(output: str) -> bool:
    if storage.is_remote(output) or not os.path.isdir(output):
        return False
    with os.scandir(output) as entries:
        links = [each.path for each in entries if each.is_symlink() and each.name != STAGING_NAME]
    return any(map(os.path.isdir, links))


def _signed(fingerprint: str, output: str) -> str:
    start = fingerprint[:-_SIGNATURE_DIGITS]
    return start + digest([start, _home(output)])[:_SIGNATURE_DIGITS]


def sign(fingerprint: str, output: str) -> str:
    """Without links it stays as it is, so that a job writes the same bytes in any folder."""
    return _signed(fingerprint, output) if _has_linked_folder(output) else fingerprint


def tag(output: str, stream: IO[bytes]) -> None:
    if not storage.is_remote(output) and hasattr(os, "setxattr"):
        with contextlib.suppress(OSError):
            os.setxattr(stream.fileno(), _TAG, _home(output).encode())


def _is_tagged(output: str, name: str) -> bool:
    with contextlib.suppress(OSError, AttributeError):
        return os.getxattr(storage.join(output, name), _TAG).decode() == _home(output)
    return False


def is_ours(output: str, name: str, writer: str) -> bool:
    """Of a file under `output` whose name has the fingerprint `writer`."""
    if storage.is_remote(output):
        return True
    folder = os.path.dirname(name)
    real, home = os.path.realpath(storage.join(output, folder)), os.path.realpath(output)
    if real == storage.join(home, folder):
        return True
    neighbour = os.path.dirname(real)
    if neighbour != home and os.path.isdir(storage.join(neighbour, META_NAME, writer)):
        return False  # it lies in a dataset that uses it
    return writer == _signed(writer, output) or _is_tagged(output, name)
