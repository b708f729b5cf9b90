"""Aligned columns for the terminal. Every cell is made safe to print here.

rich measures and styles the text. Its Table is not used: it takes half a second for 1,000 rows.
"""

import os
import re
import shutil
import sys
from collections.abc import Sequence

from rich.cells import cell_len, chop_cells

from tfreader.format.text import printable

_ASCII = str.maketrans("▁▂▃▄▅▆▇█…µ", "_.,:-=*#~u")
_GAP = "  "


def styled(text: str, style: str) -> str:
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb" or not sys.stdout.isatty():
        return text
    from rich.style import Style  # slow to import, and a pipe has no use for it

    return Style.parse(style).render(text)


def table(rows: Sequence[Sequence[str]], align: str, heading: bool = True) -> list[str]:
    """`align` has a < or a > for each column. On a terminal the last column is cut to fit."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    if sys.stdout.isatty():
        room = shutil.get_terminal_size().columns - sum(w + len(_GAP) for w in widths[:-1])
        if 16 <= room < widths[-1]:
            cells = [[*row[:-1], shortened(row[-1], room)] for row in cells]
    lines = [_GAP.join(map(_padded, row, widths, align)).rstrip() for row in cells]
    return [styled(lines[0], "dim"), *lines[1:]] if heading else lines


def shortened(text: str, width: int) -> str:
    return text if cell_len(text) <= width else chop_cells(text[:width], width - 1)[0] + "…"


def relative(text: str) -> str:
    """Jobs know paths in full, but those under the current folder read better without it."""
    try:
        folder = os.getcwd()
    except FileNotFoundError:
        return text
    return text if folder == "/" else re.sub(rf"(?<![^\s(]){re.escape(folder)}/", "", text)


def print_lines(lines: Sequence[str]) -> None:
    """Print in any encoding: bars fall back to ASCII, and other characters to escapes."""
    text, encoding = "\n".join(lines), sys.stdout.encoding or "utf-8"
    try:
        text.encode(encoding)
    except UnicodeEncodeError:
        text = text.translate(_ASCII).encode(encoding, "backslashreplace").decode(encoding)
    print(text)


def _padded(text: str, width: int, align: str) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if align == ">" else text + padding
