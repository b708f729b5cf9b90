"""Values that a process pickles and unpickles only once."""

import pickle
from dataclasses import dataclass, replace

from beam_jobs.carried import Carried


@dataclass(frozen=True)
class Rules(Carried):
    names: tuple[str, ...]
    key: str = ""


def test_equal_bytes_give_one_shared_value():
    rules = Rules(("a", "b"))
    first, second = (pickle.loads(pickle.dumps(rules)) for _ in range(2))
    assert first == rules and first is second


def test_a_changed_copy_does_not_keep_the_old_bytes():
    loaded = pickle.loads(pickle.dumps(Rules(("a",))))
    assert pickle.loads(pickle.dumps(replace(loaded, key="a"))) == Rules(("a",), "a")
