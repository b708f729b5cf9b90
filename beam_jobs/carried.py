"""Frozen values that grow with a table's columns, and that many steps of a job receive."""

import dataclasses
import functools
import pickle
from typing import Any


class Carried:
    """A base for frozen dataclasses, which a process then pickles once and unpickles once.

    Beam does both at every stage, which takes seconds for a table of many thousand columns.
    """

    @functools.cached_property
    def _pickled(self) -> bytes:
        own: Any = self
        return pickle.dumps((type(own), [getattr(own, f.name) for f in dataclasses.fields(own)]))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self._pickled,)


@functools.lru_cache(maxsize=4)
def _unpickled(content: bytes) -> Carried:
    kind, values = pickle.loads(content)
    value = kind(*values)
    vars(value)["_pickled"] = content
    return value
