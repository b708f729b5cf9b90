import random

import numpy as np
import pytest

from beam_jobs.folder.options import WriteSettings
from beam_jobs.shards import deal
from beam_jobs.shards.plan import shard_counts
from beam_jobs.staging.stager import Portion

MB = 10**6


def simulated(rng):
    """Runs, and the rows of each block by its file and offset."""
    portions, blocks, row = [], {}, 0
    for file in range(rng.randint(1, 12)):
        offset = 0
        for _ in range(rng.randint(1, 3)):
            rows = rng.choice([1, 2, 17, 640, 5000])
            sizes = [rng.randint(1, 99) for _ in range(rng.randint(1, min(rows, 64)))]
            packed = np.array(sizes, "<u4").tobytes()
            portions.append(
                (file, Portion("train", rows, rows * rng.choice([9, 9, 900]), 0, offset, packed))
            )
            for number, size in enumerate(sizes):
                low, high = (row + rows * n // len(sizes) for n in (number, number + 1))
                blocks[file, offset], offset = (size, range(low, high)), offset + size
            row += rows
    return portions, blocks, row


def fetched(window, blocks):
    for file, offset, size, skip, count in window.tolist():
        rows, at = [], offset
        while at < offset + size:
            assert len(rows) < skip + count, "a block is fetched for nothing"
            rows, at = rows + list(blocks[file, at][1]), at + blocks[file, at][0]
        assert at == offset + size
        assert 0 <= skip < len(blocks[file, offset][1])
        assert 0 < count <= len(rows) - skip
        yield from rows[skip : skip + count]


@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.parametrize("seed", range(60))
def test_each_row_is_dealt_once_to_shards_that_differ_by_one(seed, shuffle, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(deal, "WINDOW_BYTES", rng.choice([5_000, 100_000, 10**9]))
    portions, blocks, total = simulated(rng)
    count = min(rng.choice([1, 2, 7, 16, 150]), total)
    shards = [
        [row for window in windows for row in fetched(window, blocks)]
        for windows in deal.deal(portions, count, shuffle)
    ]
    rows = [row for shard in shards for row in shard]
    assert (sorted(rows) if shuffle else rows) == list(range(total))
    assert len(shards) == count
    assert max(map(len, shards)) - min(map(len, shards)) <= 1


@pytest.mark.parametrize("shuffle", [True, False])
def test_one_shard_of_many_gigabytes_is_written_in_small_windows(shuffle):
    portion = Portion("train", 128_000, 50 * MB, 0, 0, np.full(64, 50 * MB // 64, "<u4").tobytes())
    (windows,) = deal.deal([(file, portion) for file in range(200)], 1, shuffle)
    sizes = [window[:, deal.SIZE].sum() for window in windows]
    assert max(sizes) < 1.1 * deal.WINDOW_BYTES
    assert sum(sizes) < 1.05 * 200 * 50 * MB


@pytest.mark.parametrize(
    ("settings", "train", "expected"),
    [
        (WriteSettings(), 1 * MB, (1, 1)),
        (WriteSettings(), 30 * MB, (3, 1)),
        (WriteSettings(), 700 * MB, (8, 1)),
        (WriteSettings(), 7000 * MB, (32, 3)),
        (WriteSettings(shards=20), 1 * MB, (20, 2)),
        (WriteSettings(shard_size=100 * MB), 1010 * MB, (11, 2)),
    ],
)
def test_shard_counts(settings, train, expected):
    sizes = {"train": (10**6, train), "val": (10**5, train // 10), "test": (0, 0)}
    assert tuple(shard_counts(sizes, settings).values()) == (*expected, 0)
