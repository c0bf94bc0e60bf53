"""Turns the CSV of `sim scale`, on standard input, into an SVG with one panel per workload."""

import csv
import math
import sys
from collections import defaultdict

PANEL_WIDTH, PANEL_HEIGHT = 200, 200
LEFT, TOP, GAP = 56, 64, 32
TARGET = 90
# Colour and dashes, in the order of the protocols' first rows.
STYLES = [("#0072b2", "none"), ("#009e73", "7 3"), ("#8a8a8a", "2 3"), ("#d55e00", "none")]

Curves = dict[str, list[tuple[int, float]]]


def text(x: float, y: float, words: object, anchor: str = "middle", more: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}" {more}>{words}</text>'


def line(
    points: list[tuple[float, float]], colour: str, dashes: str = "none", width: int = 2
) -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return (
        f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{width}" '
        f'stroke-dasharray="{dashes}"/>'
    )


def height_of(efficiency: float) -> float:
    return TOP + PANEL_HEIGHT * (1 - efficiency / 100)


def panel(left: int, title: str, curves: Curves) -> list[str]:
    sizes = sorted({cores for curve in curves.values() for cores, _ in curve})
    span = math.log2(sizes[-1] / sizes[0]) or 1
    across = {cores: left + PANEL_WIDTH * math.log2(cores / sizes[0]) / span for cores in sizes}
    parts = [text(left + PANEL_WIDTH / 2, TOP - 12, title, more='font-weight="bold"')]
    for level in (0, 25, 50, 75, TARGET, 100):
        y = height_of(level)
        parts.append(line([(left, y), (left + PANEL_WIDTH, y)], "#dddddd", width=1))
        if left == LEFT:
            parts.append(text(left - 8, y + 4, f"{level}%", "end"))
    parts += [text(x, height_of(0) + 18, cores) for cores, x in across.items()]
    for curve, style in zip(curves.values(), STYLES, strict=True):
        parts.append(line([(across[cores], height_of(value)) for cores, value in curve], *style))
    return parts


def plot(rows: list[dict[str, str]]) -> str:
    workloads: dict[str, Curves] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        point = (int(row["cores"]), float(row["efficiency"]))
        workloads[row["workload"]][row["protocol"]].append(point)
    width = LEFT + len(workloads) * (PANEL_WIDTH + GAP)
    bottom = height_of(0)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + 80:g}" '
        'font-family="sans-serif" font-size="12">',
        f'<rect width="{width}" height="{bottom + 80:g}" fill="white"/>',
        text(width / 2, 24, "Parallel efficiency, simulated", more='font-size="15"'),
        text(width / 2, bottom + 38, "cores"),
    ]
    for index, (title, curves) in enumerate(workloads.items()):
        parts += panel(LEFT + index * (PANEL_WIDTH + GAP), title, curves)
    x = LEFT
    for name, style in zip(next(iter(workloads.values())), STYLES, strict=True):
        parts += [line([(x, bottom + 60), (x + 28, bottom + 60)], *style)]
        parts += [text(x + 34, bottom + 64, name, "start")]
        x += 70 + 7 * len(name)
    return "\n".join([*parts, "</svg>"])


if __name__ == "__main__":
    print(plot(list(csv.DictReader(sys.stdin))))
