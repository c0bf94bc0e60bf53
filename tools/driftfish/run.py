"""`driftfish run`: boots one program, or what a menu lists."""

import argparse
import functools
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from driftfish import emulator, folders, menu, placement, profile
from driftfish.archive import Instance
from driftfish.boot import SHELL, boot
from driftfish.errors import LaunchError
from driftfish.programs import Programs, base_name
from hake.layout import Layout

if TYPE_CHECKING:
    from driftfish.debugger import Tether


def run(layout: Layout, options: argparse.Namespace) -> int:
    if options.gdb_arg and not options.gdb:
        raise LaunchError("--gdb-arg needs --gdb")
    if options.program is None and options.menu is None:
        options.program = SHELL
    if options.menu and options.arguments:
        raise LaunchError("with --menu, a program's arguments go on its line of the menu")
    if options.menu and options.driver:
        raise LaunchError("with --menu, write authority=devices on the driver's line of the menu")
    if options.gdb and options.machine.is_timed:
        raise LaunchError("--machine timed cannot take --gdb: Bochs's stub serves only one core")
    options.machine.check()

    programs = Programs(layout, cflags=options.cflags, for_gdb=options.gdb)
    first = "" if options.program is None else programs.supply(options.program)
    for companion in options.companions:
        programs.supply(companion)
    if options.menu:
        plan = menu.plan(options.menu, programs, options.machine.core_limit())
    else:
        arguments = [base_name(first), *options.arguments]
        plan = [Instance(first, arguments, claims_devices=options.driver)]
    plan = [replace(instance, environment=options.env) for instance in plan]
    start = functools.partial(_start, layout, options, programs, plan, _places(options))
    if options.gdb:
        from driftfish.debugger import debug  # start-up time counts

        has_results = bool(options.output or options.trace)
        return debug(layout, programs, plan[-1].program, options.gdb_arg, start, has_results)
    return start(None)


def _places(options: argparse.Namespace) -> list[placement.Request]:
    core_count = options.machine.core_limit()
    for request in options.place:
        try:
            request.check(core_count)
        except ValueError as error:
            raise LaunchError(f"cannot place {request.server}: {error}") from None
    return [*(menu.places(options.menu, core_count) if options.menu else []), *options.place]


def _start(
    layout: Layout,
    options: argparse.Namespace,
    programs: Programs,
    plan: list[Instance],
    places: list[placement.Request],
    debugger: "Tether | None",
) -> int:
    folder = folders.pack(options.files, options.machine.memory_mib) if options.files else None
    if options.output:
        from driftfish import output  # start-up time counts

        output.prepare(options.output)
    with profile.requested(options, options.trace) as profiler:
        return boot(
            layout,
            options.machine,
            programs,
            plan,
            console=functools.partial(emulator.write_all, emulator.STDOUT),
            timeout=options.timeout,
            verbose=options.verbose,
            trace=_trace_writer(options.trace) if options.trace else None,
            places=places,
            folder=folder,
            output=options.output,
            profiler=profiler,
            debugger=debugger,
        )


def _trace_writer(path: Path) -> emulator.Sink:
    from driftfish import trace  # start-up time counts

    trace.prepare(path)
    return lambda dump: trace.write_json(trace.read(dump), path)
