"""Files that are written past the page cache."""

import errno
import os
import random

import pytest

from beam_jobs import storage
from beam_jobs.errors import JobError
from beam_jobs.storage import uncached

BLOCK = 8192


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(uncached, "BLOCK_BYTES", BLOCK)


def write_in_parts(path, content):
    dice, at = random.Random(len(content)), 0
    with storage.store(path).create(path) as stream:
        while at < len(content):
            part = bytearray(content[at : at + dice.choice([0, 1, 700, BLOCK, 3 * BLOCK + 1])])
            at += stream.write(part)
            part[:] = bytes(len(part))  # the caller may use its buffer again


@pytest.mark.parametrize("size", [0, 1, BLOCK - 1, BLOCK, BLOCK + 1, 2 * BLOCK, 50 * BLOCK + 513])
def test_a_file_of_any_size_has_its_bytes(tmp_path, size):
    content = random.Random(size).randbytes(size)
    write_in_parts(f"{tmp_path}/file", content)
    assert (tmp_path / "file").read_bytes() == content


@pytest.mark.parametrize("refused", ["the flag", "the write"])
def test_a_disk_that_must_use_its_cache_still_gets_the_file(tmp_path, monkeypatch, refused):
    fcntl = pytest.importorskip("fcntl")
    real = fcntl.fcntl

    def without_flags(descriptor, command, flags=0):
        if flags:
            raise OSError(errno.EINVAL, "Invalid argument")
        return real(descriptor, command, flags)

    if refused == "the flag":
        monkeypatch.setattr(fcntl, "fcntl", without_flags)
    else:
        monkeypatch.setattr(uncached, "BLOCK_BYTES", BLOCK + 1)  # no disk takes such a block
    content = random.Random(0).randbytes(9 * BLOCK)
    write_in_parts(f"{tmp_path}/file", content)
    assert (tmp_path / "file").read_bytes() == content


def test_a_disk_that_fills_up_behind_the_writer_leaves_no_file(tmp_path, monkeypatch):
    def full(self, block):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(uncached._Disk, "write", full)
    with pytest.raises(JobError, match="no room to write it"):
        write_in_parts(f"{tmp_path}/file", bytes(20 * BLOCK))
    assert not os.listdir(tmp_path)
