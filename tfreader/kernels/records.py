"""Reading the framing of a TFRecord stream."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np

from tfreader.kernels.crc import masked_crc
from tfreader.kernels.memory import address, kernel, load32, load64

FRAMING = 16  # a length and its checksum before a record, and a checksum after it
_HEADER = 12


class FramingError(ValueError):
    """A stream is not a whole run of TFRecords."""


@dataclass(frozen=True)
class Records:
    """Checked records. Record i, with its framing, is `data[offsets[i]:offsets[i + 1]]`."""

    data: bytes
    offsets: np.ndarray

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> bytes:
        return self.data[self.offsets[index] + _HEADER : self.offsets[index + 1] - 4]


@kernel
def _frame(start: int, size: int, offsets: np.ndarray) -> tuple[int, int]:
    """Find whole records. Returns their count, and the next one's size or -1 if it is damaged."""
    count = at = offsets[0] = 0
    while at + _HEADER <= size:
        length = load64(start + at)
        if load32(start + at + 8) & 0xFFFFFFFF != masked_crc(start + at, np.int64(8)):
            return count, -1
        if not 0 <= length < 2**31:
            return count, -1
        if at + FRAMING + length > size:
            return count, FRAMING + length
        body = start + at + _HEADER
        if load32(body + length) & 0xFFFFFFFF != masked_crc(body, length):
            return count, -1
        at += FRAMING + length
        count += 1
        offsets[count] = at
    return count, 0


def starts_a_record(head: bytes) -> bool:
    """Whether a file's first bytes are a length and its checksum."""
    start = address(np.frombuffer(head, np.uint8))
    return len(head) >= _HEADER and _frame(start, _HEADER, np.empty(1, np.int64))[1] > 0


def is_sound(block: bytes | memoryview) -> bool:
    """Whether some bytes are whole records that pass their checksums."""
    offsets = np.empty(len(block) // FRAMING + 1, np.int64)
    count, _ = _frame(address(np.frombuffer(block, np.uint8)), len(block), offsets)
    return bool(offsets[count] == len(block))


def read_records(stream: IO[bytes], step: int = 1 << 22) -> Iterator[Records]:
    """The records of an uncompressed stream, about `step` bytes at a time."""
    rest, seen, wanted = b"", 0, 0
    while more := stream.read(max(step, wanted)):
        data = rest + more
        offsets = np.empty(len(data) // FRAMING + 1, np.int64)
        count, wanted = _frame(address(np.frombuffer(data, np.uint8)), len(data), offsets)
        if count:
            yield Records(data, offsets[: count + 1])
        seen += count
        if wanted < 0:
            raise FramingError(f"record {seen + 1:,} fails its checksum")
        rest = data[offsets[count] :]
    if rest:
        raise FramingError(f"it is cut short in record {seen + 1:,}")
