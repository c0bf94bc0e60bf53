"""`driftfish run`: boots one program, or what a menu lists."""

import argparse
import functools

from driftfish import emulator, menu
from driftfish.archive import Instance
from driftfish.boot import boot
from driftfish.errors import LaunchError
from driftfish.programs import Programs, base_name
from hake.layout import Layout


def run(layout: Layout, options: argparse.Namespace) -> int:
    if options.gdb:
        raise LaunchError("--gdb is not supported")
    if options.program is None and options.menu is None:
        raise LaunchError("there is no shell; name a PROGRAM, such as tour, or give a --menu")
    if options.menu and options.arguments:
        raise LaunchError("with --menu, a program's arguments go on its line of the menu")
    options.machine.check()

    programs = Programs(layout)
    first = "" if options.program is None else programs.supply(options.program)
    for companion in options.companions:
        programs.supply(companion)
    if options.menu:
        plan = menu.plan(options.menu, programs, options.machine.core_limit())
    else:
        plan = [Instance(first, [base_name(first), *options.arguments])]
    return boot(
        layout,
        options.machine,
        programs,
        plan,
        console=functools.partial(emulator.write_all, emulator.STDOUT),
        timeout=options.timeout,
        verbose=options.verbose,
    )
