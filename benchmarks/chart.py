"""A bar chart as SVG, for light and dark pages."""

from collections.abc import Mapping
from xml.sax.saxutils import escape

_STYLE = (
    "text{font:13px system-ui,sans-serif;fill:#24292f}rect{fill:#afb8c1}.ours{fill:#0969da}"
    ".title{font-weight:600}@media(prefers-color-scheme:dark){text{fill:#e6edf3}"
    "rect{fill:#57606a}.ours{fill:#4493f8}}"
)
_LEFT, _BARS, _LINE = 190, 420, 24


def rounded(rate: float) -> str:
    return f"{float(f'{rate:.3g}'):,.0f}"


def bar_chart(panels: Mapping[str, Mapping[str, float]]) -> str:
    """Rates by contender, under each title."""
    marks, y = [], 0
    for title, rates in panels.items():
        y += _LINE
        marks.append(f'<text class="title" y="{y}">{escape(title)}</text>')
        for name, rate in sorted(rates.items(), key=lambda item: -item[1]):
            y, width = y + _LINE, max(_BARS * rate / max(rates.values()), 1)
            kind = "ours" if name.startswith(("tfshards", "examples", "packed")) else "peer"
            marks += [
                f'<text x="{_LEFT - 8}" y="{y}" text-anchor="end">{escape(name)}</text>',
                f'<rect class="{kind}" x="{_LEFT}" y="{y - 13}" width="{width:.1f}" height="17"/>',
                f'<text x="{_LEFT + width + 6:.1f}" y="{y}">{rounded(rate)}</text>',
            ]
        y += _LINE // 2
    size = f'width="{_LEFT + _BARS + 80}" height="{y}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size}><style>{_STYLE}</style>'
    return "\n".join([head, *marks, "</svg>\n"])
