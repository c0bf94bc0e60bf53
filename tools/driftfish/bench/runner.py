"""Boots each system as often as the chosen benchmarks need, and gathers what they log."""

import argparse
import contextlib
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from driftfish import signals, trace
from driftfish.archive import Instance
from driftfish.bench import breakdown, linux, log, rig
from driftfish.bench.catalogue import Catalogue, machine_for
from driftfish.bench.results import LINUX, OURS, Result, Run
from driftfish.boot import boot
from driftfish.errors import STATUS_FAILURE, LaunchError
from driftfish.machine import Machine
from driftfish.profile.profiler import Profiler
from driftfish.programs import Programs
from driftfish.progress import Progress
from hake.layout import Layout

TRACED = "breakdown"
STATUS_BENCHMARK_FAILED = 1
# The workers of a scaling row wake their machine, so it would never be seen to hang.
SCALING_TIMEOUT_SECONDS = 2 * 3600

OnResults = Callable[[Sequence[Result]], None]  # is given those of each benchmark, at its end


@dataclass(frozen=True)
class Boot:
    system: str
    machine: Machine
    names: list[str]
    rig: str | None = None


def plan(
    catalogue: Catalogue, names: Sequence[str], system: str, options: argparse.Namespace
) -> list[Boot]:
    """Benchmarks that want the same machine and program share a boot, unless they have a rig."""
    boots: list[Boot] = []
    shared: list[Boot] = []
    for name in names:
        row = catalogue[name]
        usual, choices = options.machine, options.machine_choices
        if system == LINUX:
            if usual.icount:  # see Benchmark.is_on_linux()
                choices = {key: n for key, n in choices.items() if key not in ("cores", "nodes")}
            usual = replace(usual, cores=2 if row.two_sockets else 1)
            row = replace(row, two_sockets=row.two_sockets and usual.is_timed, iommu=False)
        machine = machine_for(row, usual, choices, quick=options.quick)
        machine.check()
        # A load would find its homes where earlier ones left them. Linux's boot is too dear.
        is_apart = row.rig or name == TRACED or (row.is_scaling and system == OURS)
        same = [
            each
            for each in shared
            if each.machine == machine and catalogue[each.names[0]].program == row.program
        ]
        if same and not is_apart:
            same[0].names.append(name)
        else:
            boots.append(Boot(system, machine, [name], row.rig))
            shared += [] if is_apart else boots[-1:]
    return boots


class _Console:
    """Takes a guest's output as it comes."""

    def __init__(self, progress: Progress, on_results: OnResults, around: rig.Rig) -> None:
        self.records: list[log.Record] = []
        self._progress, self._on_results, self._rig = progress, on_results, around
        self._partial = b""
        self._results: list[Result] = []

    def feed(self, data: bytes) -> None:
        *lines, self._partial = (self._partial + data).split(b"\n")
        for line in lines:
            found = list(log.records(line))
            self.records += found
            for record in found:
                self._show(record)
            text = line.decode(errors="replace").rstrip("\r")
            if text and not found and not self._rig.on_line(text):
                self._progress.print(text, sys.stderr)

    def _show(self, record: log.Record) -> None:
        if record.kind == "result":
            with contextlib.suppress(ValueError):  # the run's own account names it
                self._results.append(log.parse_result(record.text))
        elif record.kind == "note":
            self._progress.print(record.text.replace(" ", ": ", 1), sys.stderr)
        elif record.kind == "done":
            self.show_results()
            self._progress.advance()

    def show_results(self) -> None:
        self._on_results(self._results)
        self._results = []


class Runner:
    def __init__(
        self,
        layout: Layout,
        catalogue: Catalogue,
        options: argparse.Namespace,
        guest: linux.Guest | None,
        runs: list[Run],
        profiler: Profiler | None = None,
    ) -> None:
        self.runs = runs
        self.status = 0
        self._layout, self._catalogue, self._options = layout, catalogue, options
        self._programs = Programs(layout)
        self._linux, self._profiler = guest, profiler

    def run(
        self,
        boots: Sequence[Boot],
        progress: Progress,
        on_results: OnResults,
        show: Callable[[str], None],
    ) -> None:
        """A failed benchmark leaves the others to run; a time-out or a panic does not.

        What has been measured by then is kept, as it is after a signal.
        """
        for each in boots:
            if self.status not in (0, STATUS_BENCHMARK_FAILED):
                sentence = f"these benchmarks did not run: {', '.join(each.names)}"
                self.runs.append(Run({"system": each.system}, missing=[sentence]))
                continue
            try:
                self._run_one(each, progress, on_results, show)
            except LaunchError as error:
                if not self.runs:
                    raise
                progress.print(f"driftfish: error: {error}", sys.stderr)
                self.runs.append(Run({"system": each.system}, failed=each.names))
                self.status = STATUS_FAILURE

    def _run_one(
        self,
        each: Boot,
        progress: Progress,
        on_results: OnResults,
        show: Callable[[str], None],
    ) -> None:
        with rig.set_up(each.rig, each.machine, each.system) as around:
            console = _Console(progress, on_results, around)
            dump = bytearray()
            try:
                status = self._boot(each, around, console, dump)
            except signals.Signalled:
                self.runs += log.assemble(console.records).runs
                raise
            console.feed(b"\n")
            console.show_results()
        runs = log.assemble(console.records).runs
        if not runs:
            sentence = f"these benchmarks did not start: {', '.join(each.names)}"
            runs = [Run({"system": each.system}, missing=[sentence])]
        if dump and status == 0:
            cases = breakdown.cases(trace.read(bytes(dump)))
            for line in breakdown.describe(cases):
                show(line)
            runs[0].results += breakdown.results(cases, runs[0])
        self.runs += runs
        is_flawed = any(run.failed or run.missing for run in runs)
        self.status = max(self.status, status, STATUS_BENCHMARK_FAILED * is_flawed)

    def _boot(self, each: Boot, around: rig.Rig, console: _Console, dump: bytearray) -> int:
        options = self._options
        arguments = [
            "bench",
            "--log",
            "--away",
            *(["--quick"] if options.quick else []),
            *(["--workers", ",".join(map(str, options.workers))] if options.workers else []),
            *(["--warm"] if options.warm else []),
            *each.names,
        ]
        is_scaling = self._catalogue[each.names[0]].is_scaling
        timeout = options.timeout or (SCALING_TIMEOUT_SECONDS if is_scaling else None)
        if each.system != OURS:
            assert self._linux
            modules = [m for name in each.names for m in self._catalogue[name].linux_modules]
            return self._linux.boot(
                around.machine,
                arguments,
                modules,
                console=console.feed,
                timeout=timeout,
                verbose=options.verbose,
            )
        return boot(
            self._layout,
            around.machine,
            self._programs,
            [*around.servers, Instance("bench", arguments)],
            console=console.feed,
            timeout=timeout,
            verbose=options.verbose,
            trace=dump.extend if each.names == [TRACED] else None,
            profiler=self._profiler,
        )
