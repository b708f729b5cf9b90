"""What the readers are asked for, as options of `tfreader.Reader`."""

from typing import Any

BUCKETS, BATCH = 1_000_000, 4096
LAYOUTS = ("examples", "packed")


def _as_ids(encoding: str) -> dict[str, Any]:
    """As examples/dlrm.py takes `clicks`: a dense matrix, a matrix of ids, and a label."""
    return {
        "label": "label",
        "encode": {"i*": "log1p", "c*": encoding},
        "normalize": True,
        "stack": {"dense": ["i*", "f*"], "sparse": ["c*"]},
    }


SHAPES = {"raw": {}, "ids": _as_ids(f"hash:{BUCKETS}"), "vocabulary ids": _as_ids("vocab")}
