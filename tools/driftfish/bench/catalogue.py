"""The benchmarks that there are, as benchmarks.toml lists them, and the machines that suit them."""

import fnmatch
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from driftfish.errors import LaunchError
from driftfish.machine import MAX_TIMED_CORES, Machine
from hake.source import suggestion

CATALOGUE = Path(__file__).parents[1] / "benchmarks.toml"
TWO_SOCKETS_CORES = 8
# QEMU gives its own processor model hyperthreads only under Intel's name.
TWO_SOCKETS = [
    *("-smp", f"{TWO_SOCKETS_CORES},sockets=2,cores=2,threads=2"),
    *("-cpu", "max,vendor=GenuineIntel"),
]
# The timed machine has no hyperthreads.
TWO_TIMED_SOCKETS = {"cores": 4, "nodes": 2}
# The name of all rows that begin so, and of their program; and what those rows have in common.
SCALING = "scaling"
SCALING_ROW: dict[str, Any] = {
    "program": SCALING,
    "machine": {"cores": MAX_TIMED_CORES, "memory_mib": 4096},
    "recorded": False,
    "timed": False,
}


@dataclass(frozen=True)
class Benchmark:
    """benchmarks.toml explains the fields."""

    what: str
    cycles: int | None = None
    target: int | None = None
    program: str | None = None
    machine: Mapping[str, Any] = field(default_factory=dict)
    model: str | None = None
    two_sockets: bool = False
    needs_qemu: str | None = None
    iommu: bool = False
    rig: str | None = None
    linux: str | None = None
    linux_modules: Sequence[str] = ()
    most_of_linux: float | None = None
    repeats: bool = True
    recorded: bool = True
    timed: bool = True
    seconds: float = 0.2

    @property
    def is_scaling(self) -> bool:
        return self.program == SCALING

    def is_on_linux(self, *, icount: bool) -> bool:
        """Under QEMU's -icount, Linux hangs as it starts a second core."""
        needs_cores = self.two_sockets or self.machine.get("cores", 1) > 1
        return bool(self.linux) and not (icount and needs_cores)


Catalogue = Mapping[str, Benchmark]


def load() -> dict[str, Benchmark]:
    rows = tomllib.loads(CATALOGUE.read_text())
    return {
        name: Benchmark(**row, **(SCALING_ROW if name.startswith(SCALING) else {}))
        for name, row in rows.items()
    }


def loads(known: Catalogue) -> list[str]:
    """The rows that measure parallel efficiency."""
    return [name for name, row in known.items() if row.is_scaling]


def select(known: Sequence[str], patterns: Sequence[str]) -> list[str]:
    """The names that match the patterns, in the patterns' order, or all if there is none."""
    chosen: list[str] = []
    for pattern in patterns or ["*"]:
        matches = fnmatch.filter(known, f"{SCALING}_*" if pattern == SCALING else pattern)
        if not matches and patterns:
            if (row := f"{SCALING}_{pattern}") in known:
                raise LaunchError(f"the load '{pattern}' is called {row}")
            hint = suggestion(pattern, [*known, SCALING])
            raise LaunchError(f"there is no benchmark '{pattern}'{hint}")
        chosen += matches
    return list(dict.fromkeys(chosen))


def machine_for(
    row: Benchmark, usual: Machine, choices: Mapping[str, int], *, quick: bool = False
) -> Machine:
    """The row's machine, except for the command line's `choices` and its arguments for QEMU."""
    wishes = dict(row.machine)
    if quick and not row.is_scaling:  # it is there for 1 GiB pages, and zeroing those takes long
        wishes.pop("memory_mib", None)
    if row.iommu:
        wishes["network"] = replace(usual.network, iommu=True)
    if usual.is_timed:
        if row.model and usual.model is None:
            wishes["model"] = CATALOGUE.with_name(row.model)
        wishes |= TWO_TIMED_SOCKETS if row.two_sockets and "cores" not in choices else {}
        wishes |= {**choices, "qemu_arguments": usual.qemu_arguments}
        return replace(usual, **wishes)
    arguments = list(wishes.get("qemu_arguments", []))
    given = {word.lstrip("-") for word in usual.qemu_arguments}
    if row.two_sockets and "cores" not in choices and "smp" not in given:
        wishes["cores"] = TWO_SOCKETS_CORES
        arguments += TWO_SOCKETS
    wishes |= {**choices, "qemu_arguments": [*arguments, *usual.qemu_arguments]}
    return replace(usual, **wishes)
