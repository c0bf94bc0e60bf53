"""Keeps GDB on one program at a time, although all of them are linked at the same address."""

import os
from collections.abc import Mapping

import gdb

from in_gdb.kernel import NAME_BYTES, PLATFORM_MEMORY, Kernel

GUARD = "$_in_program()"


def quoted(path: str) -> str:
    return '"' + path.replace("\\", "\\\\").replace('"', '\\"') + '"'


class Programs(gdb.Function):
    """Whether the core is in the kernel, or runs the program whose symbols are loaded."""

    def __init__(self, kernel: Kernel, files: Mapping[str, str], first: str) -> None:
        super().__init__("_in_program")
        self.files = files
        self.chosen = first
        self._kernel = kernel
        self.choose(first)
        gdb.events.breakpoint_created.connect(self._guard)
        gdb.events.breakpoint_modified.connect(self._guard)
        gdb.events.stop.connect(self._warn_of_stranger)

    def choose(self, name: str) -> None:
        matches = [known for known in self.files if name in (known, os.path.basename(known))]
        if not matches:
            raise gdb.GdbError(f"There is no program {name}; expected {', '.join(self.files)}.")
        self.chosen = name if name in matches else matches[0]
        gdb.execute(f"file {quoted(self.files[self.chosen])}", to_string=True)

    def invoke(self, *_arguments: gdb.Value) -> bool:
        if gdb.newest_frame().pc() >= PLATFORM_MEMORY:
            return True
        return self._running() == os.fsencode(os.path.basename(self.chosen))[:NAME_BYTES]

    def _running(self) -> bytes:
        try:
            dispatcher = self._kernel.running()
        except gdb.MemoryError:  # the firmware is running
            return b""
        return b"" if dispatcher is None else self._kernel.name_of(dispatcher)

    def _guard(self, point: gdb.Breakpoint) -> None:
        condition = point.condition
        if point.visible and GUARD not in (condition or ""):
            point.condition = f"{GUARD} && ({condition})" if condition else GUARD

    def _warn_of_stranger(self, _event: gdb.StopEvent) -> None:
        if not self.invoke() and (name := self._running().decode(errors="replace")):
            print(f"This core runs {name}, but the symbols are {self.chosen}'s: see `program`.")
