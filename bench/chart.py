"""Draw the ratios that race.py saved. usage: chart.py RESULTS.json > CHART.svg"""

import json
import sys
from html import escape
from pathlib import Path

LEFT, WIDTH, TOP, ROW = 350, 900, 70, 30


def text(x: float, y: float, words: str, size: int = 13, anchor: str = "start") -> str:
    place = f'x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"'
    return f'<text {place} font-size="{size}">{escape(words)}</text>'


def main(path: str) -> None:
    saved = json.loads(Path(path).read_text())
    rows = [row for row in saved["results"] if row["ratio"]]
    unit = (WIDTH - LEFT - 130) / max(row["ratio"] for row in rows)
    bottom = TOP + ROW * len(rows)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 28}"'
        ' font-family="DejaVu Sans, Verdana, sans-serif" fill="#222">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        text(16, 28, "Times faster than the fastest peer", 17),
        text(16, 49, saved["machine"]),
    ]
    for index, row in enumerate(rows):
        y, length = TOP + ROW * index, unit * row["ratio"]
        parts += [
            text(LEFT - 10, y + 16, row["work"], anchor="end"),
            f'<rect x="{LEFT}" y="{y}" width="{length:.0f}" height="22" fill="#2563d0"/>',
            text(LEFT + length + 8, y + 16, f"{row['ratio']:.1f}× {row['peer']}"),
        ]
    parts += [
        f'<path d="M{LEFT + unit:.0f} {TOP - 6}V{bottom}" stroke="#222" stroke-dasharray="3 3"/>',
        text(LEFT + unit, bottom + 16, "peer", 12, "middle"),
    ]
    print("\n".join([*parts, "</svg>"]))


if __name__ == "__main__":
    main(*sys.argv[1:])
