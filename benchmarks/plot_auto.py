#!/usr/bin/env python3
"""Draws AutoBrick's curves as SVG, from the file that `pbricks-benchmark 'auto-*' --json FILE` writes."""

import json
import math
import re
from collections import defaultdict

from plotting import line, plot, text

ROW = re.compile(r"auto-(?P<first>first-)?(?P<kernel>\w+)-2\^(?P<power>\d+)")
STYLES = {
    "AutoBrick, first launch": 'stroke="#c2410c"',
    "best fixed brick, first launch": 'stroke="#c2410c" stroke-dasharray="4 4"',
    "AutoBrick, later": 'stroke="#1d4ed8"',
    "best fixed brick, later": 'stroke="#1d4ed8" stroke-dasharray="4 4"',
}
WIDTH, HEIGHT, MARGIN = 340, 260, 64

# By curve, then by the power of two of the elements: the seconds.
Panel = dict[str, dict[int, float]]


def read(lines: list[str]) -> dict[str, Panel]:
    panels: dict[str, Panel] = defaultdict(lambda: defaultdict(dict))
    for finding in map(json.loads, lines):
        row = ROW.fullmatch(finding["row"])
        if row and finding["seconds"] and finding["peer_seconds"]:
            when = "first launch" if row["first"] else "later"
            panel, power = panels[row["kernel"]], int(row["power"])
            panel[f"AutoBrick, {when}"][power] = finding["seconds"]
            panel[f"best fixed brick, {when}"][power] = finding["peer_seconds"]
    return panels


def duration(decade: int) -> str:
    thousands = min(max(decade // 3, -3), 0)
    return f"{10 ** (decade - 3 * thousands):g} {['s', 'ms', 'µs', 'ns'][-thousands]}"


def draw(title: str, panel: Panel, left: float) -> list[str]:
    powers = sorted({power for curve in panel.values() for power in curve})
    decades = [math.log10(time) for curve in panel.values() for time in curve.values()]
    low, high = math.floor(min(decades)), math.floor(max(decades)) + 1

    def x(power: int) -> float:
        return left + WIDTH * (power - powers[0]) / max(powers[-1] - powers[0], 1)

    def y(decade: float) -> float:
        return 36 + HEIGHT * (high - decade) / (high - low)

    middle = left + WIDTH / 2
    parts = [text(middle, 22, title), text(middle, y(low) + 36, "log2 of the elements")]
    parts += [text(x(power), y(low) + 18, str(power)) for power in powers]
    for decade in range(low, high + 1):
        parts.append(
            line([(left, y(decade)), (left + WIDTH, y(decade))], 'stroke="#ddd"')
        )
        parts.append(text(left - 6, y(decade) + 4, duration(decade), "end"))
    for name, curve in panel.items():
        points = [(x(power), y(math.log10(curve[power]))) for power in sorted(curve)]
        parts.append(line(points, STYLES[name] + ' stroke-width="2"'))
    return parts


def picture(panels: dict[str, Panel]) -> str:
    width, height = len(panels) * (WIDTH + MARGIN) + 20, HEIGHT + 160
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        ' font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
    ]
    for index, (title, panel) in enumerate(sorted(panels.items())):
        parts += draw(title, panel, MARGIN + index * (WIDTH + MARGIN))
    for index, (name, style) in enumerate(STYLES.items()):
        y = HEIGHT + 94 + 17 * index
        parts.append(line([(MARGIN, y), (MARGIN + 30, y)], style + ' stroke-width="2"'))
        parts.append(text(MARGIN + 38, y + 4, name, "start"))
    return "\n".join([*parts, "</svg>"])


if __name__ == "__main__":
    plot(__doc__, read, picture)
