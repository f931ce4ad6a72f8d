#!/usr/bin/env python3
"""Prints the everyday rows as Markdown tables, from the file that `pbricks-benchmark --json FILE` writes."""

import json
from typing import Any

from plotting import plot

# By provider, then by row, then by set.
Tables = dict[str, dict[str, dict[str, Any]]]

PLAIN = {"cpu": "OpenMP", "cuda": "plain CUDA"}
NAMES = {"openmp": "OpenMP", "fast-openmp": "OpenMP, fast math", "cuda": "plain CUDA"}


def read(lines: list[str]) -> Tables:
    tables: Tables = {}
    for finding in map(json.loads, lines):
        is_summary = finding["row"] in ("geometric-mean", "worst-row")
        if (
            finding["value"]
            and finding["provider"] in PLAIN
            and (finding["set"] or is_summary)
        ):
            row = tables.setdefault(finding["provider"], {}).setdefault(
                finding["row"], {}
            )
            row[finding["against" if is_summary else "set"]] = finding
    return tables


def ratio(finding: Any) -> str:
    if not finding:
        return ""
    figure = f"{finding['value']:.2f}"
    return f"**{figure}**" if finding["verdict"] == "SHORT" else figure


def peer_name(finding: Any) -> str:
    if not finding or not finding["peer_seconds"]:
        return ""
    name, variant = finding["against"].split()
    return str(NAMES.get(name, variant))


def markdown(tables: Tables) -> str:
    lines = []
    for provider, rows in tables.items():
        plain = PLAIN[provider]
        lines += [
            f"| Row | ms | Over {plain} | Best peer | Over it | Launches 2 to 4 |",
            "|---" * 6 + "|",
        ]
        for name, sets in rows.items():
            if plain not in sets:
                continue
            seconds, best = sets[plain]["seconds"], sets.get("best peer")
            time = f"{seconds * 1e3:.3g}" if seconds else ""
            cells = [
                name,
                time,
                ratio(sets[plain]),
                peer_name(best),
                ratio(best),
                ratio(sets.get("launches 2 to 4")),
            ]
            lines.append(f"| {' | '.join(cells)} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    plot(__doc__, read, markdown)
