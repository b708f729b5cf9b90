"""Fetching ahead and writing behind: in order, within bounds, and failing in time."""

import io
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from beam_jobs import storage
from beam_jobs.storage import fetchers, stretches
from beam_jobs.storage.ahead import Ahead
from beam_jobs.storage.behind import Behind, Room

LONG = 30  # seconds, which only a failing test waits


class Gated(io.BytesIO):
    """Takes nothing until it is opened, and fails on the content b"bad"."""

    def __init__(self):
        super().__init__()
        self.opened = threading.Event()

    def write(self, data):
        assert self.opened.wait(LONG)
        if data == b"bad":
            raise OSError("refused")
        return super().write(data)


def test_writes_return_at_once_and_the_callers_buffer_is_free():
    with Behind(slow := Gated(), Room(1000), buffered=0) as stream:
        stream.write(buffer := bytearray(b"ab"))
        buffer[:] = b"cd"
        stream.write(buffer)
        slow.opened.set()
    assert slow.getvalue() == b"abcd"


def test_streams_that_share_a_room_wait_once_it_is_full():
    room, slow, other = Room(10), Gated(), io.BytesIO()
    with ThreadPoolExecutor() as pool, Behind(slow, room, 0) as a, Behind(other, room, 0) as b:
        a.write(bytes(8))
        waiting = pool.submit(b.write, bytes(11))
        with pytest.raises(TimeoutError):
            waiting.result(0.05)
        slow.opened.set()
        assert waiting.result(LONG) == 11


def test_a_late_failure_is_raised_and_nothing_follows_it():
    room, slow = Room(10), Gated()
    with pytest.raises(OSError, match="refused"), Behind(slow, room, 0) as stream:
        for content in b"a", b"bad", b"c":
            stream.write(content)
        slow.opened.set()
    assert slow.getvalue() == b"a" and not room._used


def test_requests_go_side_by_side_and_no_further_than_the_bound():
    together, asked = threading.Barrier(3, timeout=LONG), []

    def fetch(number):
        asked.append(number)
        if number < 3:
            together.wait()
        if number == 8:
            raise OSError("refused")
        return bytes([number])

    with Ahead(fetch, [10] * 9, most=35) as ahead:
        assert sorted(asked) == [0, 1, 2]
        for number in 0, 1, 5, 7:
            assert ahead.take(number) == bytes([number]) and max(asked) <= number + 3
        with pytest.raises(OSError, match="refused"):
            ahead.take(8)


@pytest.mark.parametrize("seed", range(20))
def test_any_read_of_a_stretch_gives_the_files_bytes(tmp_path, monkeypatch, seed):
    dice = random.Random(seed)
    monkeypatch.setattr(stretches, "HELD_BYTES", dice.choice([1, 500, 10_000]))
    monkeypatch.setattr(stretches, "_MOST_REQUEST_BYTES", dice.choice([70, 5000]))
    contents, wanted = [dice.randbytes(1000) for _ in range(3)], []
    for number, content in enumerate(contents):
        storage.write(path := f"{tmp_path}/{number}", content, durable=False)
        ends = sorted(dice.choices([0, 1, 400, 1000], k=2))
        wanted.append((storage.store(path).stat(path), range(*ends)))
    with stretches.fetched_ahead(wanted) as found:
        for number in 0, 1, 0, 2, 2:
            model = io.BytesIO(contents[number])
            with found[number].open() as stream:
                for _ in range(30):
                    if dice.random() < 0.2:
                        stream.seek(model.seek(dice.randrange(1100)))
                    size = dice.choice([0, 1, 50, 50, 300, -1])
                    assert stream.read(size) == model.read(size)


def test_all_tasks_together_have_a_bounded_number_of_requests_under_way(monkeypatch):
    monkeypatch.setattr(fetchers, "_MOST_REQUESTS", 3)
    begun, go = threading.Semaphore(0), threading.Event()

    def request():
        begun.release()
        assert go.wait(LONG) and threading.current_thread().daemon
        return b"done"

    pool = type(fetchers.FETCHERS)()
    answers = [pool.start(request) for _ in range(8)]
    assert all(begun.acquire(timeout=LONG) for _ in range(3))
    assert not begun.acquire(timeout=0.05) and answers.pop().cancel()
    go.set()
    assert [answer.result(LONG) for answer in answers] == [b"done"] * 7
