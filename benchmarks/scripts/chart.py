"""Draws speed-ups as an SVG bar chart."""

import math
from collections.abc import Mapping

WIDTH, HEIGHT = 900, 380
LEFT, TOP, BOTTOM = 50, 50, 100


def bars(title: str, gains: Mapping[str, float]) -> str:
    """One bar for each gain, largest first. The scale is logarithmic, and bars start at 1x."""
    low = min(-1, math.floor(math.log2(min(gains.values()))))
    high = max(1, math.ceil(math.log2(max(gains.values()) * 1.2)))
    pitch = (WIDTH - LEFT - 10) / len(gains)

    def y(gain: float) -> float:
        return round(TOP + (HEIGHT - TOP - BOTTOM) * (high - math.log2(gain)) / (high - low), 1)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}"',
        '  font-family="sans-serif" font-size="12">',
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>',
        f'<text x="{LEFT}" y="28" font-size="15">{title}</text>',
    ]
    for gain in (2.0**power for power in range(low, high + 1)):
        parts.append(f'<path d="M{LEFT} {y(gain)}H{WIDTH - 10}" stroke="{"#333" if gain == 1 else "#ddd"}"/>')
        parts.append(f'<text x="{LEFT - 6}" y="{y(gain) + 4:.1f}" text-anchor="end">{gain:g}x</text>')
    for at, (name, gain) in enumerate(sorted(gains.items(), key=lambda item: -item[1])):
        x, top = round(LEFT + (at + 0.5) * pitch, 1), y(max(gain, 1))
        colour = "#2b6cb0" if gain >= 1 else "#dd6b20"
        parts.append(f'<path d="M{x} {y(1)}V{y(gain)}" stroke="{colour}" stroke-width="{0.75 * pitch:.1f}"/>')
        parts.append(f'<text x="{x}" y="{top - 4:.1f}" text-anchor="middle" font-size="10">{gain:.1f}</text>')
        place = f"translate({x + 4:.1f} {HEIGHT - BOTTOM + 10}) rotate(-55)"
        parts.append(f'<text transform="{place}" text-anchor="end">{name}</text>')
    return "\n".join([*parts, "</svg>\n"])
