"""Read a dataset's files, wherever it lives, with as little imported as possible."""

from __future__ import annotations

import functools
import importlib
import os
from pathlib import Path

from tfreader.format.errors import DatasetError, StorageError
from tfreader.format.files import Files, absolute
from tfreader.format.text import printable


def is_local(path: str) -> bool:
    return "://" not in path


def locate(path: str | os.PathLike[str]) -> str:
    """The folder's name in a form that outlives a change of working directory."""
    text = os.fspath(path).removeprefix("file://")
    return absolute(text) if is_local(text) else text.rstrip("/")


def opener(path: str | os.PathLike[str]) -> Files:
    """The small files of the dataset at `path`."""
    root = locate(path)
    if is_local(root):
        return Files(root, lambda name: Path(root, name).read_bytes())
    if root.startswith("gs://") and _has_gcs_client():
        return Files(root, lambda name: _read_gcs(f"{root}/{name}"))
    return Files(root, functools.partial(_read_gfile, root))


def has_ranges(path: str) -> bool:
    """Whether `read_range` can read it. Other paths are TensorFlow's alone."""
    return is_local(path) or (path.startswith("gs://") and _has_gcs_client())


def read_range(path: str, start: int, length: int) -> bytes:
    """Bytes as they are stored, and fewer only where the file ends. Any thread may call it.

    A missing file is FileNotFoundError, and any other failure a StorageError.
    """
    if path.startswith("gs://") and _has_gcs_client():
        return _read_gcs(path, start, length)
    if not is_local(path):
        problem = f"{printable(path)}: cannot read parts of a file at this location."
        remedy = "Use a local path, or a gs:// path with google-cloud-storage installed."
        raise StorageError("wrong call", problem, remedy)
    try:
        with open(path, "rb") as file:
            file.seek(start)
            return file.read(length)
    except FileNotFoundError:
        raise
    except OSError as error:
        problem = f"{printable(path)}: {error.strerror}."
        raise StorageError("failure", problem, "Check the path and its permissions.") from None


@functools.cache
def _has_gcs_client() -> bool:
    try:
        importlib.import_module("tfreader.files.gcs")
    except ImportError:
        return False
    return True


def _read_gcs(path: str, start: int = 0, length: int | None = None) -> bytes:
    from tfreader.files import gcs

    return gcs.download(path, start, length)


def _read_gfile(root: str, name: str) -> bytes:
    try:
        import tensorflow as tf
    except ImportError:
        needs = "google-cloud-storage or TensorFlow" if root.startswith("gs://") else "TensorFlow"
        raise DatasetError(f"{root}: reading this location needs {needs}. Install it.") from None
    try:
        with tf.io.gfile.GFile(f"{root}/{name}", "rb") as file:
            return file.read()
    except tf.errors.NotFoundError:
        raise FileNotFoundError(f"{root}/{name}") from None
    except tf.errors.OpError as error:
        raise DatasetError(f"{root}/{name}: cannot be read: {error.message}") from None
