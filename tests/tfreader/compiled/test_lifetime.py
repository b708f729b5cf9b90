"""Threads, forks and Ctrl-C, and who owns a batch's memory."""

import gc
import multiprocessing
import signal
import subprocess
import sys
import threading
import tracemalloc
import weakref

import pytest

from tests.storage import buckets
from tests.tfreader import writer
from tests.tfreader.writer import batches, joined
from tfreader import Reader, load
from tfreader.kernels.blocks import inflate

ROWS = 4000
WAITS = """
import sys, tfreader
batches = tfreader.Reader(sys.argv[1]).numpy()
try:
    next(iter(batches))
except KeyboardInterrupt:
    print("stopped", {"tensorflow", "pyarrow", "apache_beam"} & set(sys.modules))
"""


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return writer.numbered(tmp_path_factory.mktemp("data"), ROWS, layout="packed", block=20)


def our_threads():
    return {thread for thread in threading.enumerate() if thread.name == "tfreader"}


@pytest.mark.parametrize("method", ["numpy", "dataset"])
def test_an_abandoned_iterator_leaves_no_thread(path, method):
    gc.collect()
    before = our_threads()
    iterator = iter(getattr(Reader(path, batch_size=8), method)())
    next(iterator)
    started = our_threads() - before
    assert started
    del iterator
    for thread in started:
        thread.join(30)
    assert not our_threads() - before


def test_an_iterator_outlives_its_dataset_and_two_run_side_by_side(path):
    dataset = load(path, batch_size=500, shuffle=False)
    first, second = dataset.as_numpy_iterator(), dataset.map(lambda x: x).as_numpy_iterator()
    del dataset
    gc.collect()
    pairs = [(a["n"].tolist(), b["n"].tolist()) for a, b in zip(first, second, strict=True)]
    assert joined(a for a, _ in pairs) == joined(b for _, b in pairs) == list(range(ROWS))


def test_a_dropped_dataset_frees_its_engine(path):
    from tfreader.frameworks.tf_data import _DATASETS

    gc.collect()
    before = set(_DATASETS)
    dataset = load(path, batch_size=1000)
    assert len(batches(dataset)) == 4
    assert set(_DATASETS) - before
    del dataset
    gc.collect()
    assert not set(_DATASETS) - before


@pytest.mark.parametrize("method", ["numpy", "dataset"])
def test_batches_that_are_kept_never_change(tmp_path, method):
    """They are large enough for their memory to be used again, once they are let go."""
    writer.numbered(tmp_path, 40_000, layout="packed", block=4000)
    reader = Reader(tmp_path, batch_size=10_000, engine="compiled")
    kept = [(b["n"], b["n"].__array__().copy()) for b in getattr(reader, method)(epochs=2)][::3]
    assert len(list(getattr(reader, method)(epochs=5))) == 20
    assert all((batch.__array__() == copy).all() for batch, copy in kept)


def test_heavy_batches_are_not_made_far_ahead(tmp_path):
    columns = {"ids": [[1]] * 256}
    writer.write(tmp_path, {"ids": "list<int64>"}, {"train": columns}, layout="packed", block=256)
    arrays, batch_bytes = Reader(tmp_path, batch_size=8, pad=500_000).numpy(), 8 * 500_000 * 8
    tracemalloc.start()
    try:
        assert sum(batch["ids"].nbytes == batch_bytes for batch in arrays) == 32
        assert tracemalloc.get_traced_memory()[1] < 8 * batch_bytes
    finally:
        tracemalloc.stop()


def test_a_batch_that_fails_takes_no_other_with_it(tmp_path):
    columns = {"n": range(9), "y": [0, 1, 1, None, 1, 1, 1, 1, 1]}
    writer.write(tmp_path, dict.fromkeys(columns, "int64"), {"val": columns}, layout="packed")
    dataset = load(tmp_path, "val[:8]", 2, label="y").ignore_errors().map(lambda x, _: x)
    assert batches(dataset) == [[0, 1], [4, 5], [6, 7]]


def test_a_table_that_no_cache_kept_lives_while_a_kernel_reads_it(tmp_path, monkeypatch):
    """That befalls the loser, when two threads first inflate a record at once."""
    made, find = [], inflate._find

    def uncached():
        made.append(weakref.ref(table := inflate.Lookup([inflate.GZIP_KEY])))
        return table

    def checked(works, pieces, address):
        assert address in {table.address for ref in made if (table := ref())}
        return find(works, pieces, address)

    monkeypatch.setattr(inflate, "_key", uncached)
    monkeypatch.setattr(inflate, "_find", checked)
    writer.numbered(tmp_path, 9, layout="packed", compression="gzip")
    assert [b["n"].tolist() for b in Reader(tmp_path, shuffle=False).numpy()] == [list(range(9))]


def test_batches_are_writable_and_apart(path):
    found = list(Reader(path, batch_size=1000, shuffle=False).numpy())
    found[0]["n"][:] = -1
    assert joined(batch["n"].tolist() for batch in found[1:]) == list(range(1000, ROWS))


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
def test_a_forked_child_carries_on_from_its_parents_batch(path):
    reader = Reader(path, batch_size=8)
    expected = [batch["n"].tolist() for batch in reader.numpy()]
    iterator, context = iter(reader.numpy()), multiprocessing.get_context("fork")
    next(iterator)

    def rest():
        return [batch["n"].tolist() for batch in iterator]

    ours, theirs = context.Pipe()
    child = context.Process(target=lambda: theirs.send(rest()), daemon=True)
    child.start()
    assert ours.poll(60)
    assert ours.recv() == rest() == expected[1:]
    child.join()


def test_ctrl_c_ends_a_process_that_waits_for_a_silent_bucket(path, proxy):
    asked, over = threading.Event(), threading.Event()

    def stall(request):
        if (request.name or "").endswith(".tfrecord") and request.is_download:
            asked.set()
            over.wait()

    command = [sys.executable, "-c", WAITS, buckets.upload(path, proxy.folder)]
    proxy.rule = stall
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert asked.wait(120)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=30)[0] == "stopped set()\n"
        finally:
            over.set()
            process.kill()
