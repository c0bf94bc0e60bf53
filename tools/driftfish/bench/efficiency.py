"""The results of the `scaling_` rows as curves of parallel efficiency, and their table."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from driftfish.bench.catalogue import SCALING
from driftfish.bench.results import Result

COLD, WARM = PASSES = ("cold", "warm")
POINT = re.compile(rf"{SCALING}_\w+/({COLD}|{WARM})/([1-9]\d{{0,3}})", re.ASCII)
# The least acceptable efficiency in percent, by the number of cores.
TARGETS = {32: 90, 64: 85}
# What Linux gave on the timed machine with its default model, relative to the tree's root.
LINUX_RECORD = Path("usr/bench/record/scaling-linux.json")
ROW = "{:<21} {:<16} {:<4} {:>13} {}"


@dataclass
class Curve:
    """One pass of one load, by the number of cores at work."""

    percent: dict[int, int] = field(default_factory=dict)
    times: dict[int, Result] = field(default_factory=dict)

    @property
    def alone(self) -> Result | None:
        """The time of the smallest crowd, which the others are measured against."""
        return self.times[min(self.times)] if self.times else None

    def misses(self, cores: int) -> bool:
        return self.percent[cores] < TARGETS.get(cores, 0)


Curves = Mapping[tuple[str, str], Curve]  # by benchmark and pass


def load_of(benchmark: str) -> str:
    return benchmark.removeprefix(f"{SCALING}_")


def is_point(result: Result) -> bool:
    return bool(POINT.fullmatch(result.name))


def curves(results: Iterable[Result]) -> Curves:
    found: dict[tuple[str, str], Curve] = {}
    for result in results:
        if point := POINT.fullmatch(result.name):
            curve = found.setdefault((result.benchmark, point[1]), Curve())
            if result.unit == "percent":
                curve.percent[int(point[2])] = result.median
            else:
                curve.times[int(point[2])] = result
    return found


class EfficiencyTable:
    """Shows a load's rows at once, above those of the peer with this name."""

    def __init__(self, show: Callable[[str], None], peer: str, theirs: Iterable[Result]) -> None:
        self._show, self._peer, self._theirs = show, peer, curves(theirs)
        self._columns: list[int] = []

    def add(self, results: Iterable[Result], system: str, *, has_target: bool) -> list[bool]:
        """Return whether each target that applies was met."""
        own = curves(results)
        crowds = {cores for curve in own.values() for cores in curve.percent}
        if not crowds <= set(self._columns):
            self._columns = sorted(crowds.union(self._columns, [1]))
            cells = "".join(f"{cores:>5}" for cores in self._columns)
            self._show(ROW.format("efficiency by cores", "system", "pass", "base time", cells))
        met = []
        for key, curve in own.items():
            judged = [n for n in curve.percent if n in TARGETS and has_target]
            met += [not curve.misses(cores) for cores in judged]
            self._row(key, system, curve, "MISS" if any(map(curve.misses, judged)) else "")
        for key in (key for key in own if key in self._theirs):
            self._row(key, self._peer, self._theirs[key], "")
        return met

    def _row(self, key: tuple[str, str], system: str, curve: Curve, verdict: str) -> None:
        cells = (f"{curve.percent[n]}%" if n in curve.percent else "-" for n in self._columns)
        time, unit = (f"{curve.alone.median:,}", curve.alone.unit) if curve.alone else ("-", "")
        text = f"{''.join(f'{cell:>5}' for cell in cells)} {verdict:<4}  {unit}"
        self._show(ROW.format(key[0], system, key[1], time, text).rstrip())
