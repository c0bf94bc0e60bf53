"""`driftfish bench`: runs the shipped benchmarks, and shows each result beside its target."""

import argparse
import re
import sys
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from driftfish import breakdown, trace
from driftfish.archive import Instance
from driftfish.boot import boot
from driftfish.errors import LaunchError
from driftfish.machine import Machine
from driftfish.programs import Programs
from hake.layout import Layout
from hake.source import suggestion

RESULT_LINE = re.compile(r"result (\S+) (\d+) (\d+) (\d+) (\d+) (\S+)\s*")
TICKS = "guest instructions"  # which they are, under -icount
TRACED = Instance("bench", ["bench", "trace_point", "breakdown"])
ROW = "{:<24} {:>11} {:>11} {:>11} {:>7} {:>9} {:<4}  {}"


@dataclass(frozen=True)
class Benchmark:
    what: str
    target: int | None = None
    program: str | None = None  # one of its own, which is booted apart and only when named
    machine: Mapping[str, Any] = field(default_factory=dict)  # fields of Machine, for that boot


def load_benchmarks() -> dict[str, Benchmark]:
    rows = tomllib.loads(Path(__file__).with_name("benchmarks.toml").read_text())
    return {name: Benchmark(**row) for name, row in rows.items()}


def _figure(number: int | None) -> str:
    return "-" if number is None else f"{number:,}"


class Table:
    """Takes the guest's console, and prints a row as each result arrives."""

    def __init__(self, benchmarks: Mapping[str, Benchmark]) -> None:
        self._benchmarks = benchmarks
        self._partial = b""
        self._rows = 0
        self._met: list[bool] = []

    def feed(self, data: bytes) -> None:
        *lines, self._partial = (self._partial + data).split(b"\n")
        for line in lines:
            text = line.decode(errors="replace")
            if found := RESULT_LINE.fullmatch(text):
                self._row(found[1], [int(number) for number in found.groups()[1:5]], found[6])
            else:
                print(text, file=sys.stderr)

    def finish(self) -> None:
        if self._partial:
            self.feed(b"\n")
        if self._met:
            print(f"{sum(self._met)} of {len(self._met)} targets met by the median", flush=True)

    def _row(self, name: str, figures: list[int], unit: str) -> None:
        if not self._rows:
            print(ROW.format("benchmark", "median", "min", "max", "samples", "target", "", "unit"))
        self._rows += 1
        target = self._benchmarks[name].target if name in self._benchmarks else None
        missed = target is not None and figures[0] > target
        if target is not None:
            self._met.append(not missed)
        cells = [*map(_figure, [*figures, target]), "MISS" if missed else ""]
        print(ROW.format(name, *cells, unit.replace("ticks", TICKS)), flush=True)


def machine_for(row: Benchmark, options: argparse.Namespace) -> Machine:
    """The row's machine, except where the command line says otherwise."""
    ours: Machine = options.machine
    wishes = {**row.machine, **options.machine_choices}
    wishes["qemu_arguments"] = [*row.machine.get("qemu_arguments", []), *ours.qemu_arguments]
    return replace(ours, **wishes)


def _plan_boots(
    benchmarks: Mapping[str, Benchmark], programs: Programs, options: argparse.Namespace
) -> list[tuple[Machine, Instance]]:
    """One boot for all the rows of the program `bench`, and one for each other row."""
    common = [
        name for name in options.names if not benchmarks[name].program and name != "breakdown"
    ]
    boots = []
    if common or not options.names:
        boots.append((options.machine, Instance("bench", ["bench", *common])))
    if "breakdown" in options.names:
        boots.append((options.machine, TRACED))
    for name in options.names:
        if program := benchmarks[name].program:
            if not programs.find(program):
                raise LaunchError(f"the benchmark '{name}' is not built; run make ports")
            boots.append((machine_for(benchmarks[name], options), Instance(program, [program])))
    for machine, _ in boots:
        machine.check()
    return boots


def bench(layout: Layout, options: argparse.Namespace) -> int:
    benchmarks = load_benchmarks()
    for name in options.names:
        if name not in benchmarks:
            raise LaunchError(f"there is no benchmark '{name}'{suggestion(name, benchmarks)}")
    if options.list:
        print(f"{'benchmark':<24} {'target':>9}  what is counted, in guest instructions")
        for name in options.names or benchmarks:
            row = benchmarks[name]
            note = " (only when named)" if row.program else ""
            print(f"{name:<24} {_figure(row.target):>9}  {row.what}{note}", flush=True)
        return 0

    programs = Programs(layout)
    table = Table(benchmarks)
    status = 0
    for machine, instance in _plan_boots(benchmarks, programs, options):
        dump = bytearray()
        status = boot(
            layout,
            machine,
            programs,
            [instance],
            console=table.feed,
            timeout=options.timeout,
            verbose=options.verbose,
            trace=dump.extend if instance is TRACED else None,
        )
        if status != 0:
            break
        if dump:
            print("\n".join(breakdown.describe(trace.read(bytes(dump)))), flush=True)
    table.finish()
    return status
