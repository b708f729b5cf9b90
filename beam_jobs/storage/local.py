"""Files on a local or mounted disk."""

import contextlib
import errno
import glob
import math
import os
import re
import shutil
import stat
import uuid
from collections.abc import Iterator
from typing import IO

from beam_jobs.errors import JobError
from beam_jobs.storage.store import FileInfo, changed
from tfreader.format.files import absolute
from tfreader.format.text import printable

_PIPE = "a pipe or a device cannot be read twice", "Save it to a file."
_DANGLING = "a link to a file that does not exist", "Fix the link, or remove it."


def unfinished_name(path: str) -> str | None:
    """The file that `path` was to become, if it is what a killed `create` left behind."""
    found = re.fullmatch(r"(.*/)?\.([^/]+)\.[0-9a-f]{8}\.partial", path)
    return (found[1] or "") + found[2] if found else None


def _info(path: str, status: os.stat_result) -> FileInfo:
    return FileInfo(path, status.st_size, str(status.st_mtime_ns))


@contextlib.contextmanager
def _descriptor(folder: str) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _listed(path: str) -> FileInfo | None:
    """None for a folder, and for what has gone since it was listed."""
    try:
        status = os.stat(path)
    except OSError as error:
        if isinstance(error, PermissionError):
            return _unreadable(error)
        return FileInfo(path, 0, "", _DANGLING) if os.path.islink(path) else None
    if stat.S_ISDIR(status.st_mode):
        return None
    return _info(path, status) if stat.S_ISREG(status.st_mode) else FileInfo(path, 0, "", _PIPE)


def _unreadable(error: OSError) -> FileInfo:
    return FileInfo(error.filename, 0, "", (str(error.strerror), "Check its permissions."))


def _make_folder(folder: str) -> None:
    try:
        os.makedirs(folder, exist_ok=True)
    except FileExistsError:
        problem = "the job needs a folder here, but a file or a broken link is in the way"
        raise JobError.at(folder, problem, "Move the file, or fix the link.") from None


class LocalStore:
    """The `Store` of plain paths."""

    def absolute(self, path: str) -> str:
        return absolute(path)

    def resolved(self, path: str) -> str:
        return os.path.realpath(path)

    def identity(self, path: str) -> str:
        with contextlib.suppress(OSError):
            status = os.stat(path)
            if status.st_ino and stat.S_ISDIR(status.st_mode):
                return f"{status.st_dev}:{status.st_ino}"
            if status.st_ino:  # some mounts make these up, so the size and the time count too
                return f"{status.st_dev}:{status.st_ino}:{status.st_size}:{status.st_mtime_ns}"
        return os.path.realpath(path)

    def stat(self, path: str) -> FileInfo | None:
        file = _listed(path)
        if file and file.problem and file.problem != _DANGLING:
            raise JobError.at(path, *file.problem)
        return None if file is None or file.problem else file

    def walk(self, folder: str, depth: float = math.inf) -> Iterator[FileInfo]:
        if not os.path.isdir(folder):
            return
        above = {os.path.dirname(folder.rstrip("/")): frozenset[str]()}
        errors: list[OSError] = []
        for parent, folders, names in os.walk(folder, onerror=errors.append, followlinks=True):
            real, chain = os.path.realpath(parent), above[os.path.dirname(parent.rstrip("/"))]
            if real in chain:  # a link to a folder that it is in
                folders.clear()
                continue
            above[parent.rstrip("/")] = chain | {real}
            if len(chain) + 1 >= depth:
                folders.clear()
            yield from filter(None, (_listed(os.path.join(parent, name)) for name in names))
        yield from map(_unreadable, errors)

    def glob(self, pattern: str) -> Iterator[FileInfo]:
        for path in glob.iglob(pattern, recursive=True):
            if file := _listed(path):
                yield file
            else:
                yield from self.walk(path)

    @contextlib.contextmanager
    def open(self, file: FileInfo) -> Iterator[IO[bytes]]:
        with open(file.path, "rb") as stream:

            def check() -> None:
                if _info(file.path, os.fstat(stream.fileno())) != file:
                    raise changed(file.path)

            check()
            try:
                yield stream
            finally:
                check()

    def read(self, path: str, start: int = 0, length: int | None = None) -> bytes:
        with open(path, "rb") as stream:
            stream.seek(start)
            return stream.read(length)

    def read_listed(self, file: FileInfo, wanted: range) -> bytes:
        with self.open(file) as stream:
            stream.seek(wanted.start)
            return stream.read(len(wanted))

    @contextlib.contextmanager
    def create(self, path: str, *, durable: bool = True) -> Iterator[IO[bytes]]:
        from beam_jobs.storage.uncached import uncached  # --help should not wait for Arrow

        folder, name = os.path.split(path)
        partial = os.path.join(folder, f".{name}.{uuid.uuid4().hex[:8]}.partial")
        try:
            _make_folder(folder)
            with uncached(partial) if durable else open(partial, "wb") as stream:
                yield stream
            os.replace(partial, path)
            if durable:
                with _descriptor(folder) as descriptor:
                    os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise JobError(
                f"{printable(path)}: no room to write it ({error.strerror}).",
                "Free some space, pass --compression gzip, or put --staging-dir on another disk.",
            ) from None
        finally:
            with contextlib.suppress(OSError):
                os.remove(partial)

    def swap(self, path: str, expected: bytes | None, content: bytes) -> bool:
        import fcntl  # Windows has none, and can still read a dataset

        folder = os.path.dirname(path)
        _make_folder(folder)
        # The lock is on the folder, and dies with the process: nothing is left to clean up.
        with _descriptor(folder) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            if (self.read(path) if self.stat(path) else None) != expected:
                return False
            with self.create(path) as stream:
                stream.write(content)
        return True

    def delete(self, paths: list[str]) -> None:
        for path in paths:
            with contextlib.suppress(FileNotFoundError):
                os.remove(path)

    def remove_folder(self, folder: str) -> None:
        with contextlib.suppress(OSError):
            os.rmdir(folder)

    def free_bytes(self, folder: str) -> tuple[int, int]:
        while not os.path.exists(folder):
            folder = os.path.dirname(folder)
        return os.stat(folder).st_dev, shutil.disk_usage(folder).free
