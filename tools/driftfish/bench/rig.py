"""What the host sets up around a boot, such as the NICs and the load of a network benchmark."""

import contextlib
import importlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from driftfish.archive import Instance
from driftfish.machine import Machine


@dataclass(frozen=True)
class Rig:
    machine: Machine
    # Takes each line of the console that is not a record. It returns True for one of its own.
    on_line: Callable[[str], bool | None] = lambda _line: False
    servers: Sequence[Instance] = ()  # start before the benchmark, on Driftfish only


Manager = Callable[[Machine, str], AbstractContextManager[Rig]]


def set_up(name: str | None, machine: Machine, system: str) -> AbstractContextManager[Rig]:
    """`name` is "module:function", of a context manager that takes the other two arguments.

    When it is left, it raises LaunchError if what it saw of the guest was wrong.
    """
    if name is None:
        return contextlib.nullcontext(Rig(machine))
    module, function = name.split(":")
    manager: Manager = getattr(importlib.import_module(module), function)
    return manager(machine, system)
