"""The split of each row of a converted chunk."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_jobs.errors import UsageError
from beam_jobs.schema import casts
from beam_jobs.schema.date_format import respell_dates
from beam_jobs.schema.inference import MOMENTS
from beam_jobs.staging import splits
from beam_jobs.staging.convert import Converted
from beam_jobs.staging.keys import hash_keys
from beam_jobs.staging.rules import THRESHOLD, StagingRules
from tfreader.format.text import quoted


def _hashes(chunk: Converted, rules: StagingRules) -> np.ndarray:
    """Of the cells as they came, which no choice of type has rounded."""
    rows, key = chunk.rows, rules.key
    if key not in rows.columns:
        return hash_keys(pa.nulls(rows.count))
    keys, column = rows.columns[key], chunk.columns[key]
    if pa.types.is_list(keys.type):
        raise UsageError(
            f"--split-by: {quoted(key)} holds lists.", "Name a column of single values."
        )
    if key in rows.text:
        keys = respell_dates(keys, rules.features[key].date_formats)
    if column.values.null_count > keys.null_count:
        keys = pc.if_else(column.values.is_valid(), keys, pa.scalar(None, keys.type))
    return hash_keys(keys, bool(column.choice.comma_or_month))


def _compared(chunk: Converted, rules: StagingRules) -> pa.Array:
    """The most exact form of the values that are compared with the thresholds."""
    dated, key = rules.job.settings.splits.dated, rules.key
    raw, own = chunk.rows.columns[key], chunk.columns[key]
    if not dated and casts.declared_scalar(raw.type) in MOMENTS:
        raise UsageError(
            f"--split-at: {quoted(key)} holds dates.", "Give dates such as 2026-01-31."
        )
    exact = not dated and pa.types.is_int64(own.values.type)
    if exact or pa.types.is_float32(raw.type):
        return own.values if exact else raw
    return chunk.columns[THRESHOLD].values


def assign(chunk: Converted, rules: StagingRules, piece: int, number: int) -> np.ndarray:
    """Positions in `rules.splits`, for the chunk with that `number` in its piece."""
    rule, count = rules.job.settings.splits, chunk.rows.count
    if chunk.rows.split or not count:
        return np.full(count, rules.splits.index(chunk.rows.split) if count else 0)
    if rule.thresholds:
        return splits.by_threshold(rule, _compared(chunk, rules))
    if rule.column:
        return splits.by_hash(rule, _hashes(chunk, rules))
    return splits.by_ratio(rule, count, piece + number, rules.job.random(piece, number, 0, 0))
