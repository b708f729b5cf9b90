"""Whether bytes are text."""

import pyarrow as pa

from beam_jobs.schema.utf8 import as_strings


def test_only_a_slices_own_bytes_decide_whether_it_is_text():
    values = pa.array([b"\xff", b"a", None, "é".encode(), b"\xc3", b"\xa9"])
    assert as_strings(values[1:3]).to_pylist() == ["a", None]
    assert as_strings(values[1:4]).to_pylist() == ["a", None, "é"]
    assert as_strings(values[:2]) is None
    assert as_strings(values[4:]) is None  # a character cut in two
