"""The pages of a Parquet column chunk, which pyarrow does not show.

What is damaged, or is not understood, raises one of DOUBTS.
"""

import io
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

DOUBTS = (ValueError, LookupError, TypeError, RecursionError)

# The format's numbers for kinds of pages, and for encodings.
DATA, DICTIONARY, DATA_V2 = 0, 2, 3
PLAIN, RLE, DELTA_LENGTHS, DELTA_PREFIXES = 0, 3, 6, 7
INDICES = (2, 8)

_DETAILS = {DATA: 5, DICTIONARY: 7, DATA_V2: 8}  # the field of a header that describes each kind
_CODECS = {
    "SNAPPY": "snappy",
    "GZIP": "gzip",
    "BROTLI": "brotli",
    "ZSTD": "zstd",
    "LZ4": "lz4_raw",
    "LZ4_RAW": "lz4_raw",
}
# With these, a page that decompresses to too few bytes is refused. With others its end is unset.
CHECKED_CODECS = ("UNCOMPRESSED", "SNAPPY", "ZSTD")
_MOST_BYTES = 2**31  # sizes are int32
_HADOOP_FRAME = struct.Struct(">II")

# Types in Thrift's compact protocol.
_TRUE, _FALSE, _INTEGERS, _BINARY, _STRUCT = 1, 2, (4, 5, 6), 8, 12


def _read(stream: IO[bytes], size: int) -> bytes:
    if not 0 <= size < _MOST_BYTES or len(data := stream.read(size)) < size:
        raise ValueError("a page is cut short")
    return data


def _varint(stream: IO[bytes]) -> int:
    value = 0
    for shift in range(0, 70, 7):
        (byte,) = stream.read(1)
        value |= (byte & 127) << shift
        if byte < 128:
            return value
    raise ValueError("a number never ends")


def _signed(stream: IO[bytes]) -> int:
    value = _varint(stream)
    return (value >> 1) ^ -(value & 1)


def _fields(stream: IO[bytes]) -> dict[int, Any]:
    """A Thrift struct, by field number."""
    fields: dict[int, Any] = {}
    number = 0
    while (mark := stream.read(1)) != b"\0":
        (byte,) = mark
        step, kind = divmod(byte, 16)
        number = number + step if step else _signed(stream)
        if kind in _INTEGERS:
            fields[number] = _signed(stream)
        elif kind in (_TRUE, _FALSE):
            fields[number] = kind == _TRUE
        elif kind == _BINARY:
            fields[number] = _read(stream, _varint(stream))
        elif kind == _STRUCT:
            fields[number] = _fields(stream)
        else:
            raise ValueError("a page header has a field of an unknown type")
    return fields


def _from_hadoop(data: memoryview, size: int) -> bytes | pa.Buffer:
    """LZ4 in frames that each start with their two sizes. Some writers left the frames out."""
    frames, rest = [], data
    while len(rest) >= _HADOOP_FRAME.size:
        frame_size, stored = _HADOOP_FRAME.unpack_from(rest)
        rest = rest[_HADOOP_FRAME.size :]
        if stored > len(rest) or frame_size > size:
            break
        frames.append(pa.decompress(rest[:stored], frame_size, "lz4_raw"))
        rest = rest[stored:]
    return b"".join(frames) if frames else pa.decompress(data, size, "lz4_raw")


def _decompressed(data: memoryview, size: int, codec: str) -> np.ndarray:
    content: Any = data
    if len(data) and codec == "SNAPPY":  # which starts with its size
        is_sound = _varint(io.BytesIO(data[:5])) == size
    else:
        is_sound = len(data) == size or (len(data) > 0 and codec != "UNCOMPRESSED")
    if not (is_sound and 0 <= size < _MOST_BYTES):
        raise ValueError("a page has a wrong size")
    try:
        if len(data) and codec in _CODECS:
            content = pa.decompress(data, size, _CODECS[codec])
        elif len(data) and codec != "UNCOMPRESSED":  # pyarrow has no name for the one that is left
            content = _from_hadoop(data, size)
    except OSError as error:  # a codec's complaint, which must not pass for the disk's
        raise ValueError(str(error)) from None
    return np.frombuffer(memoryview(content).toreadonly(), np.uint8)


@dataclass(frozen=True)
class Page:
    kind: int
    size: int  # when decompressed
    details: dict[int, Any]
    stored: memoryview
    codec: str
    checksum: int | None = None

    def checked(self) -> "Page":
        if self.checksum is not None and zlib.crc32(self.stored) != self.checksum % 2**32:
            raise ValueError("a page fails its checksum")
        return self

    @property
    def entries(self) -> int:
        """Its values, nulls and empty lists."""
        return self.details[1]

    @property
    def encoding(self) -> int:
        return self.details[4 if self.kind == DATA_V2 else 2]

    def content(self) -> np.ndarray:
        return _decompressed(self.stored, self.size, self.codec)

    def sections(self, repeated: bool, optional: bool) -> list[np.ndarray]:
        """The repetition levels, the definition levels and the values of a data page."""
        if self.kind == DATA_V2:
            first, both = self.details[6], self.details[6] + self.details[5]
            if not 0 <= first <= both <= min(len(self.stored), self.size) or (
                first and not repeated
            ):
                raise ValueError("levels do not fit their page")
            levels = np.frombuffer(self.stored[:both], np.uint8)
            codec = self.codec if self.details.get(7, True) else "UNCOMPRESSED"
            values = _decompressed(self.stored[both:], self.size - both, codec)
            return [levels[:first], levels[first:], values]
        rest, sections = self.content(), []
        for present, encoding in ((repeated, self.details[4]), (optional, self.details[3])):
            if present and encoding != RLE:
                raise ValueError("levels are in an obsolete encoding")
            end = 4 + int.from_bytes(rest[:4].tobytes(), "little") if present else 0
            if end > len(rest):
                raise ValueError("levels do not fit their page")
            sections.append(rest[4:end])
            rest = rest[end:]
        return [*sections, rest]


def read_page(stream: IO[bytes], codec: str) -> Page:
    """The next data page or dictionary page."""
    header = _fields(stream)
    kind, size, stored = header[1], header[2], header[3]
    content = memoryview(_read(stream, stored))
    return Page(kind, size, header[_DETAILS[kind]], content, codec, header.get(4))


def start_of(chunk: pq.ColumnChunkMetaData) -> int:
    return min(filter(None, (chunk.dictionary_page_offset, chunk.data_page_offset)), default=0)


def of_chunk(stream: IO[bytes], chunk: pq.ColumnChunkMetaData, buffer_bytes: int) -> Iterator[Page]:
    """The pages of a column chunk. Several of these can share a stream."""
    stored = pa.PythonFile(stream, "r").get_stream(start_of(chunk), chunk.total_compressed_size)
    buffered = io.BufferedReader(stored, min(chunk.total_compressed_size, buffer_bytes))
    left = chunk.num_values
    while left > 0:
        page = read_page(buffered, chunk.compression)
        if page.kind != DICTIONARY:
            if not 0 <= page.entries <= left:
                raise ValueError("a page has more values than its column")
            left -= page.entries
        yield page
        del page  # it may be large, and so may the next
