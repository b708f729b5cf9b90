import random

import numpy as np
import pytest

from tfreader.plan.blocks import Blocks
from tfreader.plan.lanes import Schedule, count_lanes, make_plan


def blocks_of(shards, *, gzip=False, root="/data", row_bytes=100):
    """`shards` lists each shard's block sizes."""
    rows = np.cumsum([0, *(size for shard in shards for size in shard)])
    starts = np.cumsum([0, *map(len, shards)])
    paths = tuple(f"{root}/{number}" for number in range(len(shards)))
    return Blocks(
        rows, rows * row_bytes, starts, paths, (gzip,) * len(shards), ((0, int(rows[-1])),)
    )


def plans(blocks, batch_size, workers, seed=0):
    lanes, rows = count_lanes(8, batch_size, workers), int(blocks.row_starts[-1])
    schedules = (
        Schedule(rows, batch_size, "keep", True, seed, lanes, w, workers) for w in range(workers)
    )
    return [make_plan(schedule, blocks) for schedule in schedules]


def lanes_of(plan):
    (supply,) = plan.supplies
    lanes = np.split(supply.spans, supply.lane_starts[1:-1])
    return [[row for first, count in lane for row in range(first, first + count)] for lane in lanes]


def random_blocks(rng):
    shards = [
        [rng.randint(1, 9) for _ in range(rng.randint(1, 6))] for _ in range(rng.randint(1, 9))
    ]
    return blocks_of(shards, gzip=rng.random() < 0.4)


def test_every_row_is_in_one_lane_and_lanes_are_even():
    rng = random.Random(0)
    for seed in range(1500):
        blocks, workers = random_blocks(rng), rng.choice([1, 2, 3, 4, 5, 8, 16])
        found = plans(blocks, workers * rng.randint(1, 12), workers, seed)
        lanes = [lane for plan in found for lane in lanes_of(plan)]
        assert sorted(row for lane in lanes for row in lane) == list(range(blocks.row_starts[-1]))
        assert max(map(len, lanes)) - min(map(len, lanes)) <= 1
        assert [len(lane) for lane in lanes] == [n for plan in found for n in plan.lane_rows]
        assert len({(plan.schedule.steps, plan.windows, plan.window_steps) for plan in found}) == 1


def test_no_span_crosses_a_shard():
    rng = random.Random(1)
    for seed in range(300):
        blocks = random_blocks(rng)
        spans = plans(blocks, 8, 1, seed)[0].supplies[0].spans
        edges = blocks.row_starts[blocks.shard_starts]
        first, last = (np.searchsorted(edges, r, "right") for r in (spans[:, 0], spans.sum(1) - 1))
        assert first.tolist() == last.tolist()


def test_lanes_are_the_same_for_every_count_that_divides_them():
    rng = random.Random(2)
    for seed in range(200):
        blocks, batch_size = random_blocks(rng), 8 * rng.randint(1, 5)
        by_count = [
            [lane for plan in plans(blocks, batch_size, workers, seed) for lane in lanes_of(plan)]
            for workers in (1, 2, 4, 8)
        ]
        assert by_count == by_count[:1] * 4


def test_a_worker_covers_about_its_share_of_one_shard():
    blocks = blocks_of([[1024] * 400])
    for plan in plans(blocks, 48, 3):
        assert blocks.covering(plan.supplies[0].spans).sum() <= 400 / 3 + 2


def test_gzip_shards_that_nearly_match_the_lanes_are_inflated_about_once():
    blocks = blocks_of([[1000] * 9 + [1000 + i % 2] for i in range(8)], gzip=True)
    edges = blocks.row_starts[blocks.shard_starts]
    for seed in range(10):
        spans = plans(blocks, 64, 1, seed)[0].supplies[0].spans
        inflated = spans.sum(1) - edges[np.searchsorted(edges, spans[:, 0], "right") - 1]
        assert inflated.sum() < 1.01 * edges[-1]


def test_object_stores_are_read_in_long_runs():
    shards = [[1024] * 2048, [1024] * 10]
    assert len(blocks_of(shards, row_bytes=1024).runs(0)) == 2058
    remote = blocks_of(shards, root="gs://bucket/data", row_bytes=1024)
    assert remote.runs(0)[:, 1].tolist() == [512 * 1024] * 4 + [10 * 1024]


def test_windows_of_large_rows_are_bounded():
    (plan,) = plans(blocks_of([[8] * 500], row_bytes=10**6), 16, 1)
    assert plan.window_steps * plan.schedule.lane_batch * 10**6 < 20e6


@pytest.mark.parametrize(
    ("batch_size", "workers", "lanes"),
    [(64, 4, 8), (12, 2, 4), (12, 3, 3), (7, 1, 1), (64, 16, 16)],
)
def test_count_lanes(batch_size, workers, lanes):
    assert count_lanes(8, batch_size, workers) == lanes
