"""Text encodings. Bytes that do not decode stay invalid UTF-8, so their rows can be named."""

import codecs
import functools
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
_WORD = re.compile(rb"[A-Za-z\x80-\xff]{4,}")
_PUNCTUATION = "„\u2018\u2019“”«»™".encode(WESTERN)
_KEEP_INVALID = "tfshards.invalid"
codecs.register_error(_KEEP_INVALID, lambda error: ("\udcff", error.end))


def _detect(data: bytes, encodings: list[str]) -> str | None:
    match = charset_normalizer.from_bytes(data, cp_isolation=encodings).best()
    return codecs.lookup(match.encoding).name if match else None


def guess(head: bytes) -> str | None:
    """The encoding of a file's first lines: "" for ASCII, and None if it is none of ours."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    if b"\0" in head[:4096]:
        units = head[: min(len(head) // 4 * 4, 4096)]
        if (found := _detect(units, [UTF8, WESTERN, *_WIDE])) in _WIDE:
            return found
    return "" if head.isascii() else guess_bytewise(head)


def guess_bytewise(text: bytes) -> str | None:
    """UTF-8 or Windows-1252, of lines that are not all ASCII. None if they are neither."""
    # The library cannot be asked this: one bad byte makes it take UTF-8 for Windows-1252.
    if is_utf8(text) or any(is_utf8(line) for line in text.splitlines() if not line.isascii()):
        return UTF8
    # It judges language, so numbers, symbols and plain ASCII would only mislead it.
    words = dict.fromkeys(_WORD.findall(text.translate(None, _PUNCTUATION)))
    accented = b" ".join(word for word in words if not word.isascii())
    return WESTERN if _detect(accented, [WESTERN]) else None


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


def western_lines_to_utf8(text: bytes) -> bytes:
    """Lines that are UTF-8 stay, as they do in the parts of the file that have no other."""
    if text.decode(UTF8, "ignore").isascii():
        return to_utf8(text, WESTERN)
    lines = text.splitlines(keepends=True)
    return b"".join(line if is_utf8(line) else to_utf8(line, WESTERN) for line in lines)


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
