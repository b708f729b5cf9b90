"""Which split each row goes to, as a position among the rule's names."""

import itertools
import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
import pyarrow as pa

from beam_jobs.folder.options import SplitRule
from beam_jobs.staging.keys import HASH_BITS

_GOLDEN = Fraction(618_033_989, 10**9)


def _bounds(weights: Sequence[Fraction]) -> list[Fraction]:
    """Where each share but the last ends, between 0 and 1."""
    return [part / sum(weights) for part in itertools.accumulate(weights[:-1])]


def by_ratio(rule: SplitRule, count: int, turn: int, random: np.random.Generator) -> np.ndarray:
    """Each chunk is shared out to the row. Rounding goes by `turn`, so it favours no split."""
    offset = (Fraction(1, 2) + turn * _GOLDEN) % 1
    ends = [math.floor(bound * count + offset) for bound in _bounds(rule.weights)]
    splits = np.repeat(np.arange(len(rule.names)), np.diff([0, *ends, count]))
    return random.permutation(splits) if ends else splits


def by_hash(rule: SplitRule, hashes: np.ndarray) -> np.ndarray:
    """Shares lie in the order of their names, so the order of the flag's parts does not matter."""
    order = sorted(range(len(rule.names)), key=rule.names.__getitem__)
    ends = [int(bound * 2**HASH_BITS) for bound in _bounds([rule.weights[i] for i in order])]
    return np.array(order)[np.searchsorted(np.array(ends, np.int64), hashes, "right")]


def by_threshold(rule: SplitRule, values: pa.Array) -> np.ndarray:
    """A value that equals a threshold goes to the later split."""
    if pa.types.is_floating(values.type):
        numbers = values.to_numpy()
        return np.searchsorted(np.array(rule.thresholds, numbers.dtype), numbers, "right")
    numbers = values.view(pa.int64()).to_numpy()
    return sum((numbers >= math.ceil(each) for each in rule.thresholds), np.zeros(len(values), int))
