"""Both engines give the order of `specification.py`, from a disk and from a bucket."""

import random

import pytest

from tests.storage import buckets
from tests.tfreader import writer
from tests.tfreader.specification import Stored, epoch_order
from tfreader import Reader
from tfreader.format.manifest import INDEX_ENTRY


def random_dataset(dice, folder, layout, first, split):
    rows, block = dice.randint(30, 400), [dice.randint(1, 5) for _ in range(3)]
    shards, compression = dice.randint(1, 5), dice.choice(["none", "none", "gzip"])
    options = {"shards": shards, "block": block, "compression": compression, "layout": layout}
    writer.numbered(folder, rows, first=first, **options)
    entries = INDEX_ENTRY.iter_unpack((folder / "train/index").read_bytes())
    wanted = range(rows)[split]
    return rows, {
        "shards": [
            [len(each) for each in writer.cycle_cut(shard, block)]
            for shard in writer.cut(range(rows), shards)
        ],
        "size": sum(size for _, size in entries),
        "start": wanted.start,
        "stop": wanted.stop,
        "gzip": compression == "gzip" and layout == "examples",
    }


def check(seed, tmp_path, layout, batches_of, place=lambda folder: folder, remote=False):
    dice, datasets, paths, first = random.Random(seed), [], [], 0
    start, stop = dice.choice([(0, 999), (dice.randint(0, 9), -dice.randint(1, 9))])
    for number in range(dice.choice([1, 1, 2, 3])):
        folder = tmp_path / str(number)
        rows, stored = random_dataset(dice, folder, layout, first, slice(start, stop))
        datasets.append(Stored(**stored, remote=remote))
        paths.append(place(folder))
        first += rows
    lanes, shuffle = dice.choice([1, 2, 4, 6]), dice.random() < 0.75
    options = {"batch_size": lanes * dice.choice([1, 2]), "lanes": lanes, "shuffle": shuffle}
    options["seed"] = dice.randint(-5, 2**40)
    if shuffle and len(paths) > 1 and dice.random() < 0.6:
        options["weights"] = [dice.uniform(0.01, 1) for _ in paths]
    remainder = dice.choice(["keep", "drop"])
    workers = dice.choice([count for count in (1, 2, 3) if lanes % count == 0])
    worker, expected = dice.randrange(workers), []
    full = sum(each.stop - each.start for each in datasets) // options["batch_size"]
    for epoch in range(2):
        steps = epoch_order(datasets, epoch, **options)[: full if remainder == "drop" else None]
        own = steps.reshape(len(steps), workers, -1)[:, worker]
        expected += [batch[batch >= 0].tolist() for batch in own]
    step = dice.choice([0, dice.randrange(len(expected))])
    reader = Reader(paths, f"train[{start}:{stop}]", remainder=remainder, **options)
    found = batches_of(reader, worker=worker, num_workers=workers, epochs=2, start_step=step)
    assert found == expected[step:]


def from_numpy(reader, **options):
    return [batch["n"].tolist() for batch in reader.numpy(**options)]


def from_tf_data(reader, **options):
    return writer.batches(reader.dataset(**options))


@pytest.mark.parametrize("seed", range(30))
def test_numpy(seed, tmp_path, layout):
    check(seed, tmp_path, layout, from_numpy)


@pytest.mark.parametrize("seed", range(30, 35))
def test_tf_data(seed, tmp_path, layout, engine):
    check(seed, tmp_path, layout, from_tf_data)


@pytest.mark.parametrize("seed", [35, 36])
def test_tf_data_in_the_runs_of_a_bucket(seed, tmp_path, layout, engine, monkeypatch):
    """TensorFlow's client cannot be pointed at the emulator, so a disk stands in."""
    monkeypatch.setattr("tfreader.plan.blocks._reads_ahead", lambda path: True)
    check(seed, tmp_path, layout, from_tf_data, remote=True)


@pytest.mark.parametrize("seed", range(40, 44))
def test_from_a_bucket(seed, tmp_path, layout, proxy):
    def uploaded(folder):
        return buckets.upload(folder, f"{proxy.folder}/{folder.name}")

    check(seed, tmp_path, layout, from_numpy, uploaded, remote=True)
