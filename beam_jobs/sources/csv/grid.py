"""CSV text divided into records and cells."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from beam_jobs.buffers import allocate
from beam_jobs.sources.csv import general_tokenizer, tokenizer
from beam_jobs.sources.csv.dialect import ALIGNED, WHITESPACE, Dialect
from beam_jobs.sources.text_lines import bytes_address
from tfreader.kernels.memory import PADDING, address


def count_marks(data: bytes, dialect: Dialect) -> tuple[int, int]:
    """The line ends in some text, and the most delimiters that it can hold."""
    lines, marks = tokenizer.count(bytes_address(data), len(data), dialect.mark[0])
    return lines, marks + (data.count(b"\t") if dialect.by_blanks else 0)


def _rules(dialect: Dialect) -> tuple[np.ndarray, general_tokenizer.Rules]:
    _, quote, escape, spaced = dialect.codes()
    gap = {WHITESPACE: 1, ALIGNED: 2}.get(dialect.delimiter, 0)
    rules = general_tokenizer.Rules(gap, quote, escape, spaced, dialect.padded, dialect.escaped)
    return np.frombuffer(dialect.mark, np.uint8), rules


def walk(text: bytes, inside: bool, dialect: Dialect) -> tuple[bool, int, int, int]:
    """Follow whole lines from inside a record or from its start, as `tokenizer.walk` does."""
    if not (dialect.escaped or (dialect.quote and dialect.quote.encode() in text)):
        return inside, 0, 0 if inside else len(text), -1
    if dialect.is_common:
        return tokenizer.walk(bytes_address(text), len(text), inside, *dialect.codes())
    return general_tokenizer.walk(bytes_address(text), len(text), inside, *_rules(dialect))


class Grid:
    """`texts` are runs of whole records, each ending with a line end, with these marks in all."""

    def __init__(self, texts: Sequence[bytes], dialect: Dialect, lines: int, delimiters: int):
        self.text = allocate(sum(map(len, texts)))
        at = 0
        for text in texts:
            self.text[at : at + len(text)] = np.frombuffer(text, np.uint8)
            at += len(text)
        self.cells = allocate(2 * (lines + delimiters + 1), np.int32).reshape(-1, 2)
        starts, firsts = allocate(lines + 2, np.int32), allocate(lines + 2, np.int32)
        flags = allocate(lines + 1)
        outputs = address(self.cells), starts, firsts, flags
        if dialect.is_common:
            records = tokenizer.tokenize(address(self.text), at, *dialect.codes(), *outputs)
        else:
            records = general_tokenizer.tokenize(address(self.text), at, *_rules(dialect), *outputs)
        self.starts, self.firsts = starts[: records + 1], firsts[:records]
        self.widths, self.flags = np.diff(firsts[: records + 1]), flags[:records]

    @classmethod
    def of(cls, text: bytes, dialect: Dialect) -> "Grid":
        return cls([text], dialect, *count_marks(text, dialect))

    def record(self, record: int) -> list[bytes]:
        first = self.firsts[record]
        spans = self.cells[first : first + self.widths[record]].tolist()
        base = spans[0][0]
        text = self.text[base : spans[-1][1]].tobytes()
        return [text[start - base : end - base] for start, end in spans]

    def last_cell_is_empty(self, records: np.ndarray) -> np.ndarray:
        last = self.cells[self.firsts[records] + self.widths[records] - 1]
        return last[:, 0] == last[:, 1]

    def columns(self, records: np.ndarray, positions: Sequence[int]) -> list[pa.Array]:
        """Some columns of some records as strings, in which an empty cell is null."""
        rows, wanted = len(records), np.array(positions, np.int64)
        cells, firsts, widths = address(self.cells), self.firsts[records], self.widths[records]
        totals = np.zeros(wanted.max(initial=0) + 1, np.int64)
        tokenizer.measure_columns(cells, firsts, widths, totals)
        sizes = totals[wanted].tolist()
        offsets = allocate(len(wanted) * (rows + 1), np.int32).reshape(len(wanted), rows + 1)
        data = [pa.allocate_buffer(size + PADDING) for size in sizes]
        filled = np.empty((len(wanted), -(-rows // 64)), np.int64)
        targets = np.array([buffer.address for buffer in data], np.int64)
        chosen = self.starts[records], firsts, widths, wanted
        tokenizer.gather_columns(address(self.text), cells, *chosen, offsets, targets, filled)
        texts = (buffer.slice(0, size) for buffer, size in zip(data, sizes, strict=True))
        kind = pa.string()
        return [
            pa.Array.from_buffers(kind, rows, buffers)
            for buffers in zip(_each_row(filled), _each_row(offsets), texts, strict=True)
        ]


def _each_row(matrix: np.ndarray) -> list[pa.Buffer]:
    whole, size = pa.py_buffer(matrix), matrix.shape[1] * matrix.itemsize
    return [whole.slice(row * size, size) for row in range(len(matrix))]
