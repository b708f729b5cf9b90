"""Text encodings. Bytes that do not decode stay invalid UTF-8, so their rows can be named."""

import codecs
import functools
from typing import IO

import numpy as np

from beam_jobs.errors import JobError
from tfreader.format.text import printable

UTF8, WESTERN = "utf-8", "cp1252"

_MARKS = (
    (codecs.BOM_UTF8, UTF8),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_KEEP_INVALID = "tfshards.invalid"
codecs.register_error(_KEEP_INVALID, lambda error: ("\udcff", error.end))


def census(data: bytes) -> tuple[int, int]:
    """The well-formed UTF-8 characters beyond ASCII, and the bytes that are not UTF-8."""
    if data.isascii():
        return 0, 0
    text = data.decode(UTF8, "ignore")
    return len(text) - len(text.encode("ascii", "ignore")), len(data) - len(text.encode())


def by_census(valid: int, invalid: int) -> str:
    """The encoding, or "" for ASCII. Windows-1252 text is seldom well-formed UTF-8 by chance."""
    return WESTERN if invalid > 10 * valid else UTF8 if valid else ""


def guess(head: bytes) -> str:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    start = head[:4096]
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) * 4 > len(start) and min(even, odd) * 20 < len(start):
        return "utf-16-be" if even > odd else "utf-16-le"
    return by_census(*census(head))


def clustered(data: bytes) -> int:
    """The bytes beyond ASCII that stand in runs of three or more."""
    edges = np.flatnonzero(np.diff(np.frombuffer(data, np.uint8) >> 7, prepend=0, append=0))
    runs = edges[1::2] - edges[::2]
    return int(runs[runs >= 3].sum())


def check_western(name: str, invalid: int, in_runs: int) -> None:
    """Accents stand among ASCII letters, while other scripts are runs of high bytes."""
    if invalid >= 8 and 2 * in_runs >= invalid:
        raise JobError(
            f"{printable(name)}: the text is neither UTF-8 nor Western European.\n"
            "Pass --encoding, such as cp1251, shift_jis or gb18030."
        )


@functools.cache
def is_bytewise(encoding: str) -> bool:
    """Whether ASCII stands for itself wherever it is, so that a file can be cut at any line."""
    if encoding in ("", UTF8):
        return True
    decoder = codecs.getincrementaldecoder(encoding)
    letters = [decoder("replace").decode(bytes([byte])) for byte in range(256)]
    return all(letters) and "".join(letters[:128]) == bytes(range(128)).decode()


def to_utf8(data: bytes, encoding: str) -> bytes:
    """Of text in a bytewise encoding."""
    if encoding in ("", UTF8) or data.isascii():
        return data
    return data.decode(encoding, _KEEP_INVALID).encode(UTF8, "surrogateescape")


def is_utf8(data: bytes) -> bool:
    if data.isascii():
        return True
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


class Transcoded:
    """A stream in an encoding that is not bytewise, read as UTF-8."""

    def __init__(self, stream: IO[bytes], encoding: str) -> None:
        self._stream = stream
        self._decoder = codecs.getincrementaldecoder(encoding)(_KEEP_INVALID)

    def read(self, size: int) -> bytes:
        """About `size` bytes; none only at the end."""
        while True:
            data = self._stream.read(size)
            text = self._decoder.decode(data, final=not data)
            if text or not data:
                return text.encode(UTF8, "surrogateescape")
