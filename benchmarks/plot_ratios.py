#!/usr/bin/env python3
"""Draws each row's ratio to its peer as SVG, from the file that `pbricks-benchmark --json FILE` writes."""

import json
import math

from plotting import line, plot, text

LEFT, WIDTH, ROW_HEIGHT = 270, 480, 18
LOWEST, HIGHEST = -2, 4  # Powers of two.

# The label, the ratio and its target.
Bar = tuple[str, float, float]


def read(lines: list[str]) -> list[Bar]:
    return [
        (
            f"{f['provider']}: {f['row']} / {f['against'].split()[0]}",
            f["value"],
            f["target"],
        )
        for f in map(json.loads, lines)
        if f["unit"] == "x" and f["value"] and f["target"]
        if f["against"] != "unchecked" and not f["row"].startswith("auto-")
    ]


def x(ratio: float) -> float:
    power = min(max(math.log2(ratio), LOWEST), HIGHEST)
    return LEFT + WIDTH * (power - LOWEST) / (HIGHEST - LOWEST)


def picture(bars: list[Bar]) -> str:
    bottom = 40 + ROW_HEIGHT * len(bars)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LEFT + WIDTH + 70}" height="{bottom + 24}"'
        ' font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(
            LEFT + WIDTH / 2, 18, "The peer's time over ours. A tick marks the target."
        ),
    ]
    for ratio in (2.0**power for power in range(LOWEST, HIGHEST + 1)):
        parts.append(line([(x(ratio), 28), (x(ratio), bottom)], 'stroke="#ddd"'))
        parts.append(text(x(ratio), bottom + 16, f"{ratio:g}x"))
    for index, (label, ratio, target) in enumerate(bars):
        y = 40 + ROW_HEIGHT * index
        colour = "#1d4ed8" if ratio >= target else "#c2410c"
        parts += [
            text(LEFT - 8, y + 4, label, "end"),
            line([(x(1), y), (x(ratio), y)], f'stroke="{colour}" stroke-width="11"'),
            line([(x(target), y - 8), (x(target), y + 8)], 'stroke="black"'),
            text(LEFT + WIDTH + 60, y + 4, f"{ratio:.2f}x", "end"),
        ]
    return "\n".join([*parts, "</svg>"])


if __name__ == "__main__":
    plot(__doc__, read, picture)
