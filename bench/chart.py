"""The README's bar chart. It has no background, and its colours read on both white and black."""

import math
from html import escape

INK, AHEAD, BEHIND = "#7a838d", "#2f81f7", "#e0822d"
WIDTH, LABELS, TOP, ROW = 900, 190, 34, 19
TITLE = "Tenon's speed against the best peer (1× is level, and orange is a loss)"

Bars = dict[str, float]


def text(x: float, y: float, words: str, anchor: str = "start", style: str = 'font-size="12"') -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {style}>{escape(words)}</text>'


def panel(title: str, bars: Bars, left: float, top: float, unit: float) -> list[str]:
    zero, bottom = left + LABELS, top + (len(bars) + 1) * ROW
    parts = [text(left, top + 13, title, style='font-size="14" font-weight="bold"')]
    for row, (name, ratio) in enumerate(bars.items(), 1):
        y, colour = top + row * ROW, BEHIND if round(ratio, 2) < 1 else AHEAD
        parts += [
            text(zero - 6, y + 13, name, "end"),
            f'<rect x="{zero:.1f}" y="{y + 2:.1f}" width="{ratio * unit:.1f}" height="{ROW - 4}" fill="{colour}"/>',
            text(zero + max(ratio, 1) * unit + 4, y + 13, f"{ratio:.2f}"),
        ]
    return [*parts, f'<path d="M{zero + unit:.1f} {top + ROW}V{bottom}" stroke="{INK}" stroke-dasharray="5 3"/>']


def draw(columns: list[dict[str, Bars]]) -> str:
    """Return an SVG with columns of titled panels, all on one scale."""
    width = WIDTH / len(columns)
    unit = (width - LABELS - 40) / math.ceil(max(ratio for column in columns for bars in column.values() for ratio in bars.values()))
    parts, height = [text(0, 16, TITLE, style='font-size="15"')], 0
    for index, column in enumerate(columns):
        top = TOP
        for title, bars in column.items():
            parts += panel(title, bars, index * width, top, unit)
            top += (len(bars) + 2) * ROW
        height = max(height, top - ROW)
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" fill="{INK}" role="img">'
    return "\n".join([head, f"<title>{TITLE}</title>", *parts, "</svg>\n"])
