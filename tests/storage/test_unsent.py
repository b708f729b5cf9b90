"""The buffer of an upload, against the client's own."""

import random

import pytest
from google.cloud.storage.fileio import SlidingBuffer

from beam_jobs.storage.unsent import Unsent


def outcome(buffer, method, arguments):
    try:
        result = getattr(buffer, method)(*arguments)
    except ValueError:
        result = "refused"
    return result, buffer.tell(), len(buffer)


@pytest.mark.parametrize("seed", range(10))
def test_it_behaves_as_the_clients_buffer_does(seed):
    dice, ours, theirs = random.Random(seed), Unsent(), SlidingBuffer()
    for _ in range(300):
        calls = {
            "write": [dice.randbytes(dice.randrange(30))],
            "read": [dice.choice([-1, 0, 1, 7, 40])],
            "seek": [theirs.tell() - dice.randrange(-2, 20)],
            "flush": [],
        }
        call = dice.choice(list(calls.items()))
        assert outcome(ours, *call) == outcome(theirs, *call)
