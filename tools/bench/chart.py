"""A bar chart in SVG."""

from html import escape
from typing import NamedTuple

WIDTH, LABELS, LONGEST, ROW, TOP = 860, 400, 400, 28, 40
# Middle tones on no background, which can be read on white and on black alike.
INK, OURS, THEIRS = "#768390", "#2f81f7", "#8c959f"


class Bar(NamedTuple):
    label: str
    value: float
    ours: bool


def bars(title: str, rows: list[Bar]) -> str:
    height, largest = TOP + ROW * len(rows) + 4, max(row.value for row in rows)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"'
        f' role="img" font-family="sans-serif" font-size="14" fill="{INK}">',
        f"<title>{escape(title)}</title>",
        f'<text x="{WIDTH // 2}" y="22" text-anchor="middle" font-weight="bold">{escape(title)}</text>',
    ]
    for number, (label, value, ours) in enumerate(rows):
        top, length = TOP + ROW * number, LONGEST * value / largest
        lines += [
            f'<text x="{LABELS - 8}" y="{top + 15}" text-anchor="end">{escape(label)}</text>',
            f'<rect x="{LABELS}" y="{top}" width="{length:.1f}" height="20" fill="{OURS if ours else THEIRS}"/>',
            f'<text x="{LABELS + length + 6:.1f}" y="{top + 15}">{value:.1f}</text>',
        ]
    return "\n".join([*lines, "</svg>\n"])
