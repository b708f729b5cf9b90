import copy
import dataclasses
import pickle
import random
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

from tests.tfreader.writer import batches, joined
from tfreader import Reader, load

pytestmark = pytest.mark.usefixtures("engine")


def by_worker(reader, workers, **options):
    datasets = [reader.dataset(worker=w, num_workers=workers, **options) for w in range(workers)]
    found = [batches(dataset) for dataset in datasets]
    assert [len(steps) for steps in found] == [len(dataset) for dataset in datasets]
    return found


def global_batches(reader, workers, **options):
    return [joined(parts) for parts in zip(*by_worker(reader, workers, **options), strict=True)]


def epochs_of(steps, count):
    size = len(steps) // count
    return [steps[start : start + size] for start in range(0, len(steps), size)]


@pytest.fixture(scope="module")
def rows_203(numbered, tmp_path_factory):
    return numbered(tmp_path_factory.mktemp("data"), 203, shards=[70, 11, 122], block=[2, 1, 3])


def random_case(seed):
    rng = random.Random(seed)
    workers = [1, 2, 3, 2, 4, 1][seed % 6]
    rows = rng.choice([rng.randint(1, 12), rng.randint(13, 60), rng.randint(61, 300)])
    return (
        rows,
        rng.randint(1, 7),
        workers,
        workers * rng.randint(1, 8),
        ("none", "gzip")[seed % 4 == 3],
    )


CASES = [(13, 1, 2, 4, "none"), (1, 1, 2, 8, "none"), *map(random_case, range(6))]


@pytest.mark.parametrize("turn", range(len(CASES) // 2))
def test_each_row_once_in_equal_steps(numbered, layout, tmp_path, turn):
    rows, shards, workers, batch_size, compression = CASES[2 * turn + (layout == "examples")]
    numbered(tmp_path, rows, shards=shards, block=[3, 1, 2], compression=compression)
    reader = Reader(tmp_path, "train", batch_size, remainder="keep", seed=rows)
    full, rest = divmod(rows, batch_size)
    for epoch in epochs_of(global_batches(reader, workers, epochs=2), 2):
        assert sorted(joined(epoch)) == list(range(rows))
        assert [len(batch) for batch in epoch] == [batch_size] * full + [rest] * bool(rest)


def test_each_iteration_is_the_next_epoch_of_the_stream(rows_203):
    reader = Reader(rows_203, batch_size=16, seed=7)
    dataset = reader.dataset()
    iter(dataset)  # as Keras does
    epochs = [batches(dataset) for _ in range(3)]
    assert len(dataset) == reader.steps_per_epoch == 13
    assert joined(epochs) == batches(reader.dataset(epochs=3))
    members = [frozenset(batch) for batch in joined(epochs)]
    assert len(set(members)) == len(members)
    assert batches(load(rows_203, batch_size=16, seed=8)) != epochs[0]


def test_shuffle_mixes_sorted_rows(numbered, tmp_path):
    order = np.array(joined(batches(load(numbered(tmp_path, 8000, block=16), batch_size=200))))
    assert abs(np.corrcoef(order, np.arange(8000))[0, 1]) < 0.15
    assert np.mean(np.abs(np.diff(order)) == 1) < 0.03
    assert np.abs((order < 4000).reshape(-1, 200).mean(axis=1) - 0.5).max() < 0.25


def test_resume_at_every_step(numbered, layout, tmp_path):
    compression, rows, options, place = {
        "packed": ("none", 61, {"batch_size": 14, "lanes": 2}, {}),
        "examples": ("gzip", 53, {"batch_size": 12, "lanes": 2}, {"worker": 1, "num_workers": 2}),
    }[layout]
    reader = Reader(numbered(tmp_path, rows, shards=2, block=1, compression=compression), **options)
    whole = batches(reader.dataset(epochs=2, **place))
    for step in range(1, len(whole) + 1):
        resumed = reader.dataset(epochs=2, start_step=step, **place)
        assert len(resumed) == len(whole) - step
        assert batches(resumed) == whole[step:]


def test_resume_a_trillion_epochs_in(rows_203):
    reader, epochs = Reader(rows_203, batch_size=16), 10**12
    last = batches(reader.dataset(epochs=epochs, start_step=13 * (epochs - 1)))
    assert sorted(joined(last)) == list(range(203))


def test_the_same_global_batches_on_any_cluster(rows_203):
    reader = Reader(rows_203, batch_size=16, remainder="drop")
    whole = batches(reader.dataset(epochs=2))
    for workers, step in ((2, 0), (4, 7), (8, 11)):
        assert global_batches(reader, workers, epochs=2, start_step=step) == whole[step:]


def test_only_shuffled_training_on_several_workers_drops(write, tmp_path):
    splits = {"train": {"n": range(43)}, "val": {"n": range(43)}}
    write(tmp_path, {"n": "int64"}, splits, statistics=False)
    train = Reader(tmp_path, "train", 8)
    assert (train.steps_per_epoch, train.steps(2)) == (6, 5)
    assert Reader(tmp_path, "train", 8, shuffle=False).steps(2) == 6
    assert Reader(tmp_path, "val", 8, shuffle=True).steps(2) == 6
    assert train.dataset(worker=0, num_workers=2, epochs=1).element_spec["n"].shape == [4]
    epochs = [set(joined(epoch)) for epoch in epochs_of(global_batches(train, 2, epochs=6), 6)]
    assert {len(rows) for rows in epochs} == {40}
    assert set.union(*epochs) == set(range(43))


def test_evaluation_gives_each_worker_a_stretch(numbered, tmp_path):
    reader = Reader(numbered(tmp_path, 13, split="val"), "val", 6)
    found = by_worker(reader, 3)
    assert found == [[[0, 1], [2, 3], []], [[4, 5], [6, 7], []], [[8, 9], [10, 11], [12]]]


def test_source_order_is_kept_on_any_cluster(numbered, tmp_path):
    # With gzip, one layout is streamed and the other is read by block.
    numbered(tmp_path, 45, shards=3, block=[2, 3], shuffled=False, compression="gzip")
    reader = Reader(tmp_path, batch_size=12)
    expected = [list(range(start, min(start + 12, 45))) for start in range(0, 45, 12)] * 2
    assert batches(reader.dataset(epochs=2)) == expected
    assert global_batches(reader, 2, epochs=2, start_step=1) == expected[1:]


def test_padding_has_no_weight(write, tmp_path):
    columns = {"n": range(5), "y": list("ababa"), "w": [0.5, 1, 2, 3, 4]}
    write(tmp_path, {"n": "int64", "y": "string", "w": "float32"}, {"val": columns})
    reader = Reader(tmp_path, "val", 4, label="y", sample_weight="w", remainder="pad")
    seen = []
    for worker in range(2):
        dataset = reader.dataset(worker=worker, num_workers=2)
        assert [spec.shape for spec in tf.nest.flatten(dataset.element_spec)] == [[2]] * 3
        for x, y, w in dataset.as_numpy_iterator():
            seen += zip(x["n"].tolist(), y.tolist(), w.tolist(), strict=True)
    assert len(seen) == 8
    assert [row for row in seen if row[2]] == [
        (0, 0, 0.5),
        (1, 1, 1),
        (2, 0, 2),
        (3, 1, 3),
        (4, 0, 4),
    ]
    unlabelled = load(tmp_path, "val", 4, remainder="pad")
    assert [w.tolist() for _, w in unlabelled.as_numpy_iterator()] == [[1] * 4, [1, 0, 0, 0]]


def test_a_worker_with_several_replicas_gives_each_its_part(rows_203):
    def worker_of_two(number):
        context = tf.distribute.InputContext(2, number, num_replicas_in_sync=4)
        return SimpleNamespace(
            num_replicas_in_sync=4,
            extended=SimpleNamespace(worker_devices=("GPU:0", "GPU:1")),
            distribute_datasets_from_function=lambda build: build(context),
        )

    reader = Reader(rows_203, batch_size=16, remainder="keep")
    first, second = (batches(reader.distribute(worker_of_two(n), epochs=1)) for n in (0, 1))
    steps = [joined(first[i : i + 2] + second[i : i + 2]) for i in range(0, len(first), 2)]
    assert steps == batches(reader.dataset(epochs=1))
    assert {len(part) for part in first[:-2]} == {4}
    with pytest.raises(ValueError, match=r"does not divide among 4 replicas.\n.*use 8 or 12"):
        Reader(rows_203, batch_size=10).distribute(worker_of_two(0), epochs=1)


def test_auto_sharding_leaves_a_workers_dataset_alone(rows_203):
    dataset = Reader(rows_203).dataset(worker=1, num_workers=2, epochs=1)
    policy = dataset.options().experimental_distribute.auto_shard_policy
    assert policy == tf.data.experimental.AutoShardPolicy.OFF


def test_many_cores_and_shared_tables_give_the_same_order(rows_203, monkeypatch):
    reader = Reader(rows_203, batch_size=16, lanes=2)
    expected = batches(reader.dataset(epochs=2))
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(16))
    monkeypatch.setattr("tfreader.graph.fetch._LARGE_TABLE_BYTES", 0)
    assert batches(reader.dataset(epochs=2)) == expected


def test_long_runs_as_from_an_object_store(numbered, tmp_path, monkeypatch):
    monkeypatch.setattr("tfreader.plan.blocks._reads_ahead", lambda path: True)
    monkeypatch.setattr("tfreader.plan.blocks._REMOTE_RUN_BYTES", 500)
    reader = Reader(numbered(tmp_path, 150, shards=2, block=[3, 2]), batch_size=16, lanes=2)
    steps = batches(reader.dataset(epochs=2))
    assert [sorted(joined(epoch)) for epoch in epochs_of(steps, 2)] == [list(range(150))] * 2
    assert batches(reader.dataset(epochs=2, start_step=16)) == steps[16:]


def test_no_python_runs_in_the_graph(rows_203, tmp_path):
    dataset = Reader(rows_203, cache=tmp_path, engine="graph").dataset(epochs=1)
    variant = tf.data.experimental.to_variant(dataset)
    graph = tf.raw_ops.DatasetToGraphV2(input_dataset=variant, external_state_policy=1).numpy()
    assert b"TFRecordDatasetV2" in graph
    assert b"PyFunc" not in graph


@pytest.mark.parametrize(
    ("split", "rows"),
    [
        ("train[:10%]", range(20)),
        ("train[10%:50%]", range(20, 102)),
        ("train[-3:]+train[69:72]", [200, 201, 202, 69, 70, 71]),
    ],
)
def test_slices(rows_203, split, rows):
    assert joined(batches(load(rows_203, split, shuffle=False))) == list(rows)


def test_a_shuffled_slice_keeps_to_its_rows(rows_203):
    assert sorted(joined(batches(load(rows_203, "train[33:-50%]")))) == list(range(33, 102))


def test_datasets_end_to_end(numbered, rows_203, tmp_path):
    paths = [rows_203, numbered(tmp_path, 30, first=203, shards=2, compression="gzip")]
    assert joined(batches(load(paths, shuffle=False))) == list(range(233))
    assert sorted(joined(batches(load(paths)))) == list(range(233))


def test_datasets_mixed_by_weight(numbered, rows_203, tmp_path):
    small = numbered(tmp_path / "small", 40, first=1000, block=2)
    rare = numbered(tmp_path / "rare", 157, first=2000, block=2)
    reader = Reader([rows_203, rare, small], batch_size=20, weights=[49, 1, 50], lanes=2)
    steps = batches(reader.dataset(epochs=4))
    counts = Counter(joined(steps))
    shares = Counter(row // 1000 for row in counts.elements())
    assert len(steps) == 80
    assert np.abs(np.array([shares[0], shares[2], shares[1]]) - [784, 16, 800]).max() <= 4
    assert {counts[row] for row in range(1000, 1040)} <= {19, 20, 21}
    assert {counts[row] for row in range(203)} <= {3, 4}
    assert all(2 < sum(row < 1000 for row in batch) < 18 for batch in steps)
    assert global_batches(reader, 2, epochs=4, start_step=33) == steps[33:]


def test_a_reader_is_a_value(rows_203):
    features = ["n"]
    reader = Reader(rows_203, batch_size=16, seed=3, features=features, cache="memory")
    features.clear()
    expected = batches(reader.dataset())
    for twin in (pickle.loads(pickle.dumps(reader)), copy.deepcopy(reader)):
        assert twin == reader
        assert hash(twin) == hash(reader)
        assert batches(twin.dataset()) == expected
    assert dataclasses.replace(reader, seed=4) != reader
    assert repr(reader).endswith("batch_size=16, features=['n'], seed=3, cache='memory')")
    with pytest.raises(dataclasses.FrozenInstanceError):
        reader.seed = 4
    with_nan = Reader(rows_203, stack=True, fill=np.nan)
    assert pickle.loads(pickle.dumps(with_nan)) == with_nan


def test_any_file_system_and_any_path(numbered, tmp_path, engine):
    for folder in [tmp_path / "é [a]*?"] + ["ram://bucket/data"] * (engine == "graph"):
        numbered(folder, 20, shards=2)
        dataset = load(folder, cache=tmp_path / "cache [b]*")
        assert [sorted(joined(batches(dataset))) for _ in range(2)] == [list(range(20))] * 2


@pytest.mark.parametrize(("workers", "shuffle"), [(1, True), (2, True), (2, False)])
def test_a_batch_far_larger_than_the_rows_takes_only_their_room(
    numbered, tmp_path, workers, shuffle
):
    def read(batch_size):
        reader = Reader(path, "train", batch_size, shuffle=shuffle, remainder="keep")
        return [
            batches(reader.dataset(worker=worker, num_workers=workers, epochs=2))
            for worker in range(workers)
        ]

    path = numbered(tmp_path, 100)
    assert read(2**40) == read(208)
