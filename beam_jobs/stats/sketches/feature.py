"""All that is known of one feature, in bounded memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from beam_jobs.schema.inference import TEXTS
from beam_jobs.stats.sketches.arrays import numbers_of
from beam_jobs.stats.sketches.band import merge_numbers, summarise_numbers
from beam_jobs.stats.sketches.frequent import Counts
from beam_jobs.stats.sketches.limits import Limits
from beam_jobs.stats.sketches.values import Numbers, Texts
from tfreader.format.schema import FeatureType

Part = TypeVar("Part", Numbers, Texts)
BATCH = 1 << 19  # values summarised at once; the scratch space is many times their size
_BYTES_BATCH = 1 << 24  # bytes, such as pixels, are counted without scratch space


class Summary(NamedTuple):
    """One feature. A part that does not apply to its type is None."""

    present: int = 0
    null_items: int = 0
    lengths: Numbers | None = None  # of the outermost lists
    numbers: Numbers | None = None
    texts: Texts | None = None

    @classmethod
    def empty(cls, feature_type: FeatureType) -> Summary:
        scalar = feature_type.scalar
        return cls(
            lengths=Numbers() if feature_type.levels else None,
            numbers=None if scalar in (*TEXTS, "null") else Numbers(),
            texts=Texts() if scalar in TEXTS else None,
        )

    @property
    def counts(self) -> Counts:
        values = self.numbers or self.texts
        return values.counts if values else Counts()

    @property
    def size(self) -> int:
        """Values that are neither null, NaN nor infinite."""
        values = self.numbers or self.texts
        return values.size if values else 0

    def add(self, column: pa.Array, limits: Limits) -> Summary:
        present, null_items, lengths, numbers, texts = self
        present += len(column) - column.null_count
        if lengths is not None:
            sizes = numbers_of(pc.list_value_length(column))
            lengths = merge_numbers(lengths, summarise_numbers(sizes, limits), limits)
        while pa.types.is_list(column.type):
            column = column.flatten()
            null_items += column.null_count
        step = _BYTES_BATCH if column.type == pa.uint8() else BATCH
        for start in range(0, len(column), step):
            batch = column if len(column) <= step else column.slice(start, step)
            if numbers is not None:
                numbers = merge_numbers(
                    numbers, summarise_numbers(numbers_of(batch), limits), limits
                )
            if texts is not None:
                texts = texts.add(batch, limits)
        return Summary(present, null_items, lengths, numbers, texts)

    def merge(self, other: Summary, limits: Limits) -> Summary:
        return Summary(
            self.present + other.present,
            self.null_items + other.null_items,
            _merge(merge_numbers, self.lengths, other.lengths, limits),
            _merge(merge_numbers, self.numbers, other.numbers, limits),
            _merge(Texts.merge, self.texts, other.texts, limits),
        )


def _merge(
    merge: Callable[[Part, Part, Limits], Part],
    left: Part | None,
    right: Part | None,
    limits: Limits,
) -> Part | None:
    return merge(left, right, limits) if left and right else left or right
