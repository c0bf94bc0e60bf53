"""`driftfish bench`: runs the benchmarks or reads their log, and shows and stores the results."""

import argparse
import contextlib
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TextIO

from driftfish import profile
from driftfish.bench import catalogue, files, linux, runner
from driftfish.bench.catalogue import SCALING, Catalogue
from driftfish.bench.efficiency import LINUX_RECORD
from driftfish.bench.results import CYCLES, INSTRUCTIONS, LINUX, OURS, Result, Results
from driftfish.bench.table import Table, figure
from driftfish.errors import LaunchError
from driftfish.profile.profiler import Profiler
from driftfish.programs import Programs
from driftfish.progress import Progress
from driftfish.timed import build
from hake.layout import Layout

Outputs = list[tuple[Path, Callable[[Results], str]]]


def bench(layout: Layout, options: argparse.Namespace) -> int:
    known = catalogue.load()
    outputs = _outputs(known, options)
    options.against = options.against or options.only
    if options.list:
        _list(known, options)
        return 0
    # Standard output belongs to a file that goes there.
    stream = sys.stderr if files.STANDARD_STREAM in dict(outputs) else sys.stdout
    with profile.requested(options, *dict(outputs)) as profiler:
        if options.from_log:
            results = _read(known, options, stream)
            status = runner.STATUS_BENCHMARK_FAILED * any(run.failed for run in results.runs)
        else:
            results, status = _measure(layout, known, options, stream, profiler)
        # A run that came to nothing leaves an earlier file alone.
        for path, render in outputs if results.systems() or status == 0 else []:
            files.write(path, render(results))
    for complaint in results.complaints():
        print(f"driftfish: {complaint}", file=sys.stderr)
    return status


def _outputs(known: Catalogue, options: argparse.Namespace) -> Outputs:
    outputs: Outputs = []
    for path, render in ((options.json, files.to_json), (options.csv, files.to_csv)):
        if path is None:
            continue
        if str(path) in known:  # as in `--json invoke`
            options.names.insert(0, str(path))
            path = files.STANDARD_STREAM
        if any(path.resolve() == other.resolve() for other, _ in outputs):
            raise LaunchError("--json and --csv need different files")
        files.check_writable(path, inputs=[options.from_log] if options.from_log else [])
        outputs.append((path, render))
    return outputs


def _chosen(known: Catalogue, options: argparse.Namespace) -> list[str]:
    """A pattern passes over those that the machine cannot run, but a name does not."""
    names = catalogue.select(list(known), options.names)
    asked = [pattern for pattern in options.names if pattern.startswith(SCALING)]
    if not options.list:
        scaling = catalogue.select(list(known), asked) if asked else []
        if not (names := [n for n in names if n in scaling or not known[n].is_scaling]):
            raise LaunchError(
                f"these take minutes, so only a name that begins with '{SCALING}' runs them"
            )
    unfit = [name for name in names if options.machine.is_timed and known[name].needs_qemu]
    for name in unfit:
        if name in options.names or unfit == names:
            raise LaunchError(f"'{name}' needs {known[name].needs_qemu}, and so QEMU")
    return [name for name in names if name not in unfit]


def _prepare_for_scaling(options: argparse.Namespace) -> None:
    """Parallel time needs a clock for each core, so the timed machine becomes the default."""
    if options.accel == "kvm":
        return
    if options.kind == "qemu":
        raise LaunchError(
            f"'{SCALING}' needs --machine timed or --accel kvm: QEMU counts the work of all cores "
            "together"
        )
    options.machine = replace(options.machine, is_timed=True, icount=False)


def _explain_scaling(options: argparse.Namespace) -> None:
    sentences = (
        []
        if "cores" in options.machine_choices
        else ["64 cores take minutes, and --cores N fewer."]
    )
    if not options.against:
        sentences.append("--against linux measures Linux too, which takes far longer.")
    if not (options.json or options.csv):
        sentences.append("--json FILE keeps the results for `driftfish plot`.")
    if sentences:
        print(f"driftfish: {' '.join(sentences)}", file=sys.stderr)


def _recorded_linux(layout: Layout, options: argparse.Namespace) -> list[Result]:
    """Its parallel efficiency, if this machine is of the kind that the record's was."""
    machine, path = options.machine, layout.root / LINUX_RECORD
    is_alike = machine.is_timed and machine.model is None and (machine.nodes or 1) == 1
    is_wanted = is_alike and not options.against and path.is_file()
    return list(files.load(path).of(LINUX).values()) if is_wanted else []


def _on_linux(known: Catalogue, names: list[str], options: argparse.Namespace) -> list[str]:
    icount = options.machine.icount and options.accel != "kvm"
    return [name for name in names if options.against and known[name].is_on_linux(icount=icount)]


def _list(known: Catalogue, options: argparse.Namespace) -> None:
    names, is_timed = _chosen(known, options), options.machine.is_timed
    unit = CYCLES if is_timed else INSTRUCTIONS
    print(f"{'benchmark':<24} {'target':>9}  what is counted, in {unit}")
    for name in names:
        row = known[name]
        target = row.cycles if is_timed else row.target
        note = f" (Linux: {row.linux})" if _on_linux(known, [name], options) else ""
        print(f"{name:<24} {figure(target):>9}  {row.what}{note}", flush=True)


def _read(known: Catalogue, options: argparse.Namespace, stream: TextIO) -> Results:
    has_machine = options.machine_choices or options.machine.is_timed
    if options.against or options.quick or options.profile or has_machine:
        raise LaunchError("--from-log boots nothing, so it takes no options for a run")
    results = files.load(options.from_log)
    if options.names:
        present = [result.benchmark for run in results.runs for result in run.results]
        wanted = set(catalogue.select(list(dict.fromkeys([*known, *present])), options.names))
        for run in results.runs:
            run.results = [result for result in run.results if result.benchmark in wanted]
    if not (systems := results.systems()):
        reasons = "".join(f"\n  {complaint}" for complaint in results.complaints())
        which = " of these benchmarks" if options.names else ""
        raise LaunchError(f"{options.from_log}: it holds no whole result{which}{reasons}")

    is_beside = systems[0] == OURS and LINUX in systems
    table = Table(
        known, lambda line: print(line, file=stream), results.of(LINUX) if is_beside else None
    )
    for run in results.runs:
        is_linux = run.fact("system") == LINUX
        table.add([] if is_beside and is_linux else run.results, is_linux=is_linux)
    table.finish()
    print(*results.descriptions(), sep="\n", file=stream, flush=True)
    for note in (note for run in results.runs for note in run.notes):
        print(note, file=sys.stderr)
    return results


def _measure(
    layout: Layout,
    known: Catalogue,
    options: argparse.Namespace,
    stream: TextIO,
    profiler: Profiler | None,
) -> tuple[Results, int]:
    is_scaling = any(pattern.startswith(SCALING) for pattern in options.names)
    if is_scaling:
        _prepare_for_scaling(options)
    options.machine.check()
    names = _chosen(known, options)
    programs = Programs(layout)
    for name in set(names) & set(options.names):
        if (program := known[name].program) and not programs.find(program):
            raise LaunchError(f"the benchmark '{name}' is not built; run make ports")
    if options.accel == "kvm":
        words = [*options.machine.boot_options, "counters"]
        options.machine = replace(options.machine, icount=False, boot_options=words)
    matched = _on_linux(known, names, options)
    if options.against and not matched:
        raise LaunchError("Linux has none of these benchmarks; see --list --against linux")
    theirs = runner.plan(known, matched, LINUX, options)
    ours = runner.plan(known, [] if options.only else names, OURS, options)
    if is_scaling:
        _explain_scaling(options)
    guest = linux.Guest(layout, options.linux_package, matched) if theirs else None
    if options.machine.is_timed:
        build.program(layout)  # with a progress bar of its own
    boots = runner.Runner(layout, known, options, guest, profiler)

    steps = [
        (f"{name} on Linux", max(known[name].seconds, 1)) for each in theirs for name in each.names
    ]
    steps += [(name, known[name].seconds) for each in ours for name in each.names]
    with contextlib.closing(Progress(steps, wanted=not options.verbose)) as progress:

        def show(line: str) -> None:
            progress.print(line, stream)

        # Linux goes first, so that each row can be shown whole as it arrives.
        alone = Table(known, show if options.only else lambda _line: None)
        boots.run(theirs, progress, lambda found: alone.add(found, is_linux=True), show)
        recorded = _recorded_linux(layout, options) if is_scaling else []
        table = Table(known, show, Results(boots.runs).of(LINUX), recorded)
        boots.run(ours, progress, table.add, show)
    results = Results(boots.runs)
    table.finish()
    for description in results.descriptions():
        print(description, file=stream, flush=True)
    return results, boots.status
