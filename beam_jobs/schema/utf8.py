"""Whether strings or bytes are UTF-8."""

import numpy as np
import pyarrow as pa

from beam_jobs.buffers import offsets_of


def _is_ascii(values: pa.Array) -> bool:
    """One pass over all their bytes, where Arrow would make a call for each value."""
    text = values.buffers()[2]
    if not len(values) or not text:
        return True
    bounds = offsets_of(values)
    return np.frombuffer(text, np.uint8)[bounds[0] : bounds[-1]].max(initial=0) < 128


def as_strings(binary: pa.Array) -> pa.Array | None:
    """Bytes as strings, or None unless all are UTF-8."""
    try:
        return binary.view(pa.string()) if _is_ascii(binary) else binary.cast(pa.string())
    except pa.ArrowInvalid:
        return None
