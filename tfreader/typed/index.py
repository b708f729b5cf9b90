"""A split's index, shard by shard. Its files are read only as they are needed."""

from collections.abc import Iterator

import numpy as np

from tfreader.format.checksums import read_checked
from tfreader.format.errors import RESTORE, DatasetError
from tfreader.format.files import Files
from tfreader.format.manifest import INDEX_ENTRY, Manifest, Shard
from tfreader.format.text import quoted


def entries_of(index: bytes) -> np.ndarray:
    """The rows and the bytes of each block."""
    return np.frombuffer(index, "<u4").reshape(-1, 2).astype(np.int64)


def shard_indexes(files: Files, manifest: Manifest, split: str) -> Iterator[tuple[Shard, bytes]]:
    problem = f"the index of split {quoted(split)} does not fit its shards"
    misfit = DatasetError.at(files.root, problem, RESTORE)
    contents = (read_checked(files, manifest, name) for name in manifest.splits[split].index)
    entries, row_starts = entries_of(b""), np.zeros(1, np.int64)
    for shard in manifest.splits[split].shards:
        while row_starts[-1] - row_starts[0] < shard.rows:
            content = next(contents, None)
            if content is None or len(content) % INDEX_ENTRY.size:
                raise misfit
            entries = np.concatenate([entries, entries_of(content)])
            row_starts = np.append(0, entries[:, 0].cumsum())
        count = row_starts.searchsorted(row_starts[0] + shard.rows)
        own, entries, row_starts = entries[:count], entries[count:], row_starts[count:]
        rows, size = own.sum(axis=0)
        if rows != shard.rows or not own.all() or not (manifest.gzip_files or size == shard.bytes):
            raise misfit
        yield shard, own.astype("<u4").tobytes()
