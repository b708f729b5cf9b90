"""Match a split's index to its shards."""

import numpy as np

from beam_jobs import storage
from beam_jobs.folder.output import read_optional
from tfreader.format.manifest import INDEX_ENTRY, Split
from tfreader.typed.index import entries_of


def block_ends(folder: str, split: Split) -> list[np.ndarray] | None:
    """For each shard, the rows and bytes up to the end of each block. None if they do not fit."""
    content = b"".join(read_optional(storage.join(folder, name)) or b"" for name in split.index)
    if len(content) % INDEX_ENTRY.size:
        return None
    entries = entries_of(content)
    rows, wanted = np.cumsum([0, *entries[:, 0]]), np.cumsum([0, *(s.rows for s in split.shards)])
    if rows[-1] != wanted[-1] or not np.isin(wanted, rows).all():
        return None
    parts = np.split(entries, np.searchsorted(rows, wanted[1:-1]))
    return [np.cumsum(part, axis=0) for part in parts][: len(split.shards)]
