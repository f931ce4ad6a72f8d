"""What the scripts that draw or tabulate the benchmark's figures share."""

import argparse
import sys
from collections.abc import Callable
from html import escape
from typing import TypeVar

Data = TypeVar("Data")


def text(x: float, y: float, words: str, anchor: str = "middle") -> str:
    return (
        f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'
    )


def line(points: list[tuple[float, float]], style: str) -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{path}" fill="none" {style}/>'


def plot(
    description: str | None,
    read: Callable[[list[str]], Data],
    picture: Callable[[Data], str],
) -> None:
    """Prints the picture of the file that the command line names."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("findings", type=argparse.FileType())
    try:
        data = read(parser.parse_args().findings.readlines())
    except (ValueError, KeyError, TypeError) as error:
        sys.exit(f"that is not the benchmark's JSON: {error}")
    if not data:
        sys.exit("the file has no timed row for this plot")
    print(picture(data))
