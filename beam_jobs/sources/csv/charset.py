"""Text encodings. Bytes that do not decode stay invalid UTF-8, so their rows can be named."""

import codecs
import functools
import math
import re
from typing import IO

import charset_normalizer

UTF8, WESTERN = "utf-8", "cp1252"

_MARKS = (
    (codecs.BOM_UTF8, UTF8),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_WIDE = ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
_AS_DIGITS = b"\0" + b"1" * 255  # not letters, whose bytes read as Chinese in the wrong order
_RUN = re.compile(rb"[\x80-\xff]{3,}")
# In Windows-1252 these are Æ to Í and Ü to ß. With a sign after it, as in `É®`, each is valid
# UTF-8 by accident.
_CHANCE_LEADS = bytes([*range(0xC6, 0xCE), *range(0xDC, 0xE0)])
# Î to Û lead Greek, Cyrillic, Hebrew and Arabic, which seldom follow a Latin letter as in `CIÓ®`.
_CHANCE_IN_WORD = re.compile(rb"[\xce-\xdb](?<=[A-Za-z].)")
_KEEP_INVALID = "tfshards.invalid"
codecs.register_error(_KEEP_INVALID, lambda error: ("\udcff", error.end))


def guess(head: bytes) -> str | None:
    """The encoding of a file's first lines: "" for ASCII, and None if it is none of ours."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    start = head[:4096]
    # The library takes a stray NUL for UTF-16, and delimiters for noise: it sees only the NULs.
    if 4 * start.count(0) > len(start) >= 4:
        shape = start[: len(start) // 4 * 4].translate(_AS_DIGITS)
        found = charset_normalizer.from_bytes(shape, threshold=math.inf, cp_isolation=_WIDE)
        if match := found.best():
            return codecs.lookup(match.encoding).name
    return "" if head.isascii() else guess_bytewise(head)


def guess_bytewise(text: bytes) -> str | None:
    """UTF-8 or Windows-1252, of text that is not all ASCII. None if it is neither."""
    valid = text.decode(UTF8, "ignore")
    invalid = len(text) - len(valid.encode())
    # One bad byte makes the library take UTF-8 for Windows-1252, which would garble every accent.
    if invalid <= 10 * (len(valid) - len(valid.encode("ascii", "ignore"))):
        return UTF8
    # Accents stand among ASCII letters, and other scripts in runs. The library refuses "créée".
    return None if 8 <= invalid <= 2 * sum(map(len, _RUN.findall(text))) else WESTERN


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


def may_be_western(data: bytes) -> bool:
    """Whether text is invalid as UTF-8, or valid in a way that Windows-1252 often is."""
    if data.isascii():
        return False
    by_chance = any(lead in data for lead in _CHANCE_LEADS) or _CHANCE_IN_WORD.search(data)
    return bool(by_chance) or not is_utf8(data)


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
