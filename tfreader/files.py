"""Read a dataset's small files, wherever it lives, with as little imported as possible."""

from __future__ import annotations

import functools
import os
from pathlib import Path
from typing import Any

from tfreader.format.errors import DatasetError
from tfreader.format.files import Files, absolute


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
    if root.startswith("gs://") and (client := _storage_client()) is not None:
        return Files(root, functools.partial(_read_gcs, client, root))
    return Files(root, functools.partial(_read_gfile, root))


def _storage_client() -> Any:
    try:
        from google.auth.exceptions import DefaultCredentialsError
        from google.cloud.storage import Client
    except ImportError:
        return None
    if os.environ.get("STORAGE_EMULATOR_HOST"):
        return Client.create_anonymous_client()
    try:
        return Client(project=None)
    except DefaultCredentialsError:
        return Client.create_anonymous_client()  # enough for a public bucket


def _read_gcs(client: Any, root: str, name: str) -> bytes:
    from google.api_core import exceptions
    from google.auth.exceptions import GoogleAuthError

    bucket, _, key = f"{root}/{name}".removeprefix("gs://").partition("/")
    try:
        return client.bucket(bucket).blob(key).download_as_bytes()
    except exceptions.NotFound:
        if not _has_bucket(client, bucket):
            raise DatasetError(
                f"{root}: the bucket {bucket} does not exist.\nCheck its name."
            ) from None
        raise FileNotFoundError(f"{root}/{name}") from None
    except (exceptions.Forbidden, exceptions.Unauthorized, GoogleAuthError) as error:
        raise DatasetError(
            f"{root}/{name}: access was refused ({getattr(error, 'code', error)}).\n"
            "Run `gcloud auth application-default login` as an account that may read the bucket."
        ) from None
    except exceptions.RetryError:
        raise DatasetError(
            f"{root}/{name}: Cloud Storage kept failing.\nCheck the network, and try again."
        ) from None


def _has_bucket(client: Any, bucket: str) -> bool:
    from google.api_core import exceptions

    try:
        list(client.list_blobs(bucket, max_results=1))  # needs no right to the bucket's settings
    except exceptions.GoogleAPIError as error:
        return not isinstance(error, exceptions.NotFound)
    return True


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
