"""Features as the kernels take them."""

from collections.abc import Sequence

import numpy as np

from tfreader.format.packed import ROWS_KEY
from tfreader.format.schema import WIRE_KINDS, Feature
from tfreader.kernels.blocks.work import STORED
from tfreader.kernels.examples import BYTES, FLOAT, INT
from tfreader.kernels.lookup import Lookup

_KINDS = {"bytes_list": BYTES, "float_list": FLOAT, "int64_list": INT}


class Wanted:
    """The features to decode, and the keys that hold them. `ROWS_KEY` is key 0."""

    def __init__(self, features: Sequence[Feature]) -> None:
        numbers = {ROWS_KEY: 0}

        def first_of(keys: list[str]) -> int:
            for key in keys:
                numbers.setdefault(key, len(numbers))
            return numbers[keys[0]] if keys else 0

        def stored(feature: Feature) -> tuple[int, ...]:
            kind, levels = feature.type, range(1, feature.type.levels + 1)
            key = first_of([feature.name])
            lengths = first_of([feature.lengths_key(level) for level in levels[:-1]])
            nulls = first_of([feature.nulls_key(level) for level in levels])
            tag = _KINDS.get(WIRE_KINDS.get(kind.scalar, ""), 0)
            return tag, kind.levels, kind.size if kind.shape else 0, key, lengths, nulls

        self.features = features
        self.stored = np.array(list(map(stored, features)), STORED)
        self.most_levels = 1 + max((feature.type.levels for feature in features), default=0)
        self.keys, self.key_count = Lookup(list(numbers), sparse=True), len(numbers)
