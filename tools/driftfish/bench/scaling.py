"""What `driftfish bench` does differently for the `scaling_` rows: their machine, their cost to
the host, and the record of Linux that stands beside them."""

import argparse
from collections.abc import Sequence
from dataclasses import replace

from driftfish.bench import files
from driftfish.bench.catalogue import SCALING, Catalogue
from driftfish.bench.efficiency import LINUX_RECORD
from driftfish.bench.results import LINUX, OURS, Result
from driftfish.bench.runner import Boot
from driftfish.errors import LaunchError
from driftfish.machine import MAX_TIMED_CORES
from hake.layout import Layout

# The host's seconds for a boot of 64 cores. A row's own are for all of the usual crowds there.
BOOT_SECONDS = {OURS: 15, LINUX: 140}
USUAL_WORKERS = 2 * MAX_TIMED_CORES - 1
LINUX_DEARER = 3


def is_asked_for(options: argparse.Namespace) -> bool:
    return any(pattern.startswith(SCALING) for pattern in options.names)


def choose_machine(options: argparse.Namespace) -> None:
    """Parallel time needs a clock for each core, so the timed machine becomes the default."""
    if options.accel == "kvm":
        return
    if options.kind == "qemu":
        raise LaunchError(
            f"'{SCALING}' needs --machine timed or --accel kvm: QEMU counts the work of all cores "
            "together"
        )
    options.machine = replace(options.machine, is_timed=True, icount=False)


def check_options(options: argparse.Namespace) -> None:
    if (options.workers or options.warm) and not is_asked_for(options):
        raise LaunchError(f"--workers and --warm are for '{SCALING}', or one of its loads")
    cores = options.cores or MAX_TIMED_CORES
    if options.workers and (most := max(options.workers)) > cores:
        raise LaunchError(f"{most} workers need a core each, and the machine has {cores}")


def host_seconds(known: Catalogue, boot: Boot, options: argparse.Namespace) -> float:
    """Roughly. The emulator does one core's work after another's, so it grows with the workers."""
    cores = boot.machine.cores
    usual = [] if options.quick else [1 << n for n in range(cores.bit_length())]
    workers = sum({1, *(options.workers or [*usual, cores])}) * (2 if options.warm else 1)
    loads = sum(known[name].seconds for name in boot.names) * workers / USUAL_WORKERS
    booting = BOOT_SECONDS[boot.system] * max(cores, 8) / MAX_TIMED_CORES
    return booting + loads * (LINUX_DEARER if boot.system == LINUX else 1)


def advice(known: Catalogue, boots: Sequence[Boot], options: argparse.Namespace) -> list[str]:
    """What a user should know before waiting."""
    loads = [boot for boot in boots if known[boot.names[0]].is_scaling and boot.machine.is_timed]
    minutes = round(sum(host_seconds(known, boot, options) for boot in loads) / 60)
    lines = []
    if minutes > 1:
        lines.append(
            f"this takes one host core about {minutes} minutes; --cores, --workers or a load's "
            "name make it shorter, and Ctrl-C keeps the loads that have finished"
        )
    if minutes > 1 and not (options.json or options.csv):
        lines.append("--json FILE would keep the results for `driftfish plot`")
    return lines


def recorded_linux(layout: Layout, options: argparse.Namespace) -> list[Result]:
    """Its parallel efficiency, if this machine is of the kind that the record's was."""
    machine, path = options.machine, layout.root / LINUX_RECORD
    is_alike = machine.is_timed and machine.model is None and (machine.nodes or 1) == 1
    is_wanted = is_asked_for(options) and is_alike and not options.against and path.is_file()
    return list(files.load(path).of(LINUX).values()) if is_wanted else []
