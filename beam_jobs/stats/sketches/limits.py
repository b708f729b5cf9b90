"""How much each feature's sketches may hold. Features share a budget, so wide tables stay small."""

import math
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from tfreader.format.schema import SCALARS, FeatureType
from tfreader.format.text import byte_size

LONGEST_VALUE = 1024  # bytes of a string that are kept; longer ones are still counted
BYTES_PER_VALUE = 64  # on average over a full table of frequent values
# What a job takes at its peak for each value that it counts. benchmarks/memory.py checks it.
PEAK_BYTES_PER_VALUE = 300
_NOTABLE_BYTES = 500_000_000

# Up to a number of features: the bits that choose a register, and the points of a run.
_SIZES = ((256, 16, 2048), (1024, 15, 1024), (4096, 14, 1024), (8192, 13, 512), (math.inf, 12, 512))
# Types that may be categories. A text label beside 784 integer pixels keeps its whole limit.
_BUDGETS = {"string": "text", "bytes": "text", "int64": "integer", "date": "integer"}


class Limits(NamedTuple):
    values: int  # distinct values that are counted
    registers: int  # of HyperLogLog, whose standard error is 1.04 / sqrt(registers)
    points: int  # in a run of the quantile sketch


def limits_by_scalar(types: Collection[FeatureType], vocab_size: int) -> dict[str, Limits]:
    width = max(len(types), 1)
    registers, points = next((1 << bits, size) for most, bits, size in _SIZES if width <= most)
    wanted = counted_values(vocab_size)
    sharing = Counter(_BUDGETS.get(feature_type.scalar) for feature_type in types)

    def values(scalar: str) -> int:
        if scalar in _BUDGETS:
            return max(256, wanted * 64 // max(sharing[_BUDGETS[scalar]], 64))
        return 32_768 if width <= 64 else max(64, 2**19 // width)

    return {scalar: Limits(values(scalar), registers, points) for scalar in SCALARS}


def counted_values(vocab_size: int) -> int:
    """Counting several times as many values as a vocabulary takes keeps its last places right."""
    return max(32_768, 3 * vocab_size)


def memory_warnings(vocab_size: int) -> list[str]:
    """What so large a vocabulary needs, where that is enough to matter."""
    most = PEAK_BYTES_PER_VALUE * counted_values(vocab_size)
    if most < _NOTABLE_BYTES:
        return []
    return [
        f"With --vocab-size {vocab_size}, each worker needs up to about {byte_size(most)} more "
        f"memory for each feature of text or integers: {PEAK_BYTES_PER_VALUE} bytes for each of "
        f"its distinct values, up to {counted_values(vocab_size):,} of them. "
        "If the machine has less, lower --vocab-size or use fewer workers."
    ]
