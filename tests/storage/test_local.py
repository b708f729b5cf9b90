import errno
import os

import pytest

from beam_jobs import JobError, storage
from beam_jobs.sources.listing import Ours, list_sources
from beam_jobs.storage.local import LocalStore

STORE = LocalStore()


def pipe(path):
    os.mkfifo(path)
    STORE.stat(path)


def broken_link(path):
    os.symlink("nowhere", path)
    list_sources([os.path.dirname(path)], [], Ours([]))


def changing_file(path):
    storage.write(path, b"1")
    with STORE.open(STORE.stat(path)):
        os.truncate(path, 0)


def full_disk(path):
    with STORE.create(path):
        raise OSError(errno.ENOSPC, "No space left on device")


def unknown_system(path):
    storage.store(f"s3:/{path}")


@pytest.mark.parametrize("fail", [pipe, broken_link, changing_file, full_disk, unknown_system])
def test_a_name_in_a_message_cannot_drive_the_terminal(tmp_path, fail):
    with pytest.raises(JobError, match=r"/\\x1b\[2Ja\.csv: "):
        fail(f"{tmp_path}/\x1b[2Ja.csv")
