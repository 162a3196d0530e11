"""The README's bar chart. It has no background, and its colours read on both white and black."""

import math
from html import escape

INK = "#7a838d"
COLOURS = ("#2f81f7", "#e0822d", "#2da160", "#a371f7")
WIDTH, HEIGHT, LEFT, TOP, BOTTOM = 840, 320, 36, 72, 290
TITLE = "Speed against the faster of PyTorch and NumPy (geometric mean of each group; 1× is level)"


def text(x: float, y: float, words: str, size: int = 14, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" font-size="{size}" text-anchor="{anchor}">{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" fill="{colour}"/>'


def draw(groups: list[str], series: dict[str, dict[str, float]]) -> str:
    """Return an SVG with a bar for each series in each group."""
    highest = max(values.get(group, 0) for values in series.values() for group in groups)
    unit, slot = (BOTTOM - TOP) / highest, (WIDTH - LEFT) / len(groups)
    bar = slot * 0.8 / len(series)
    parts = [text(0, 16, TITLE, 15, "start")]
    for tick in range(math.floor(highest) + 1):
        y, style = BOTTOM - tick * unit, 'stroke-dasharray="5 3"' if tick == 1 else 'opacity="0.25"'
        parts += [f'<path d="M{LEFT} {y:.1f}H{WIDTH}" stroke="{INK}" {style}/>', text(LEFT - 8, y + 5, f"{tick}×", anchor="end")]
    parts += [text(LEFT + (g + 0.5) * slot, BOTTOM + 21, group) for g, group in enumerate(groups)]
    for s, (name, values) in enumerate(series.items()):
        colour = COLOURS[s % len(COLOURS)]
        parts += [box(LEFT + 190 * s, 31, 12, 12, colour), text(LEFT + 190 * s + 18, 42, name, anchor="start")]
        for g, group in enumerate(groups):
            if value := values.get(group):
                x, y = LEFT + (g + 0.1) * slot + s * bar, BOTTOM - value * unit
                above = min(y, BOTTOM - unit) if value > 0.75 else y  # clear of the line at 1
                parts += [box(x + 1, y, bar - 2, BOTTOM - y, colour), text(x + bar / 2, above - 5, f"{value:.2f}", 12)]
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" fill="{INK}" role="img">'
    return "\n".join([head, f"<title>{TITLE}</title>", *parts, "</svg>\n"])
