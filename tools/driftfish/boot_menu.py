"""What a boot image holds and offers, whichever loader it is made for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from driftfish.archive import PLAN_NAME, Instance, encode_plan

COM_PORTS = {"com1": 0x3F8, "com2": 0x2F8, "com3": 0x3E8, "com4": 0x2E8}
LAST_UART = 0xFFF8
LEAST_SPEED, USUAL_SPEED = 50, 115200
TITLE_CHARACTERS = 70
OWN_ENTRY = "program"


@dataclass(frozen=True)
class Entry:
    name: str
    title: str
    words: Sequence[str]  # for the kernel; none needs quoting


@dataclass(frozen=True)
class Contents:
    kernel: Path
    archive: IO[bytes]
    entries: Sequence[Entry]
    usual: int  # the entry that starts by itself
    seconds: int  # until it does

    @property
    def is_launched(self) -> bool:
        return "launcher" in self.entries[self.usual].words


# By name: the title, the command, and the kernel's options.
STANDARD = {
    "shell": ("Shell", "shell", "end=off"),
    "selftest": ("Self-tests", "selftest", ""),
    "bench": ("Benchmarks", "bench --suite --large --pause 10", "counters"),
    "quick": ("Benchmarks, quick", "bench --suite --quick", "counters"),
}


def standard_plans() -> dict[str, bytes]:
    """The archive's files for the standard entries."""
    commands = (command.split() for _, command, _ in STANDARD.values())
    return {
        f"{PLAN_NAME}.{number}": encode_plan([Instance(command[0], command)])
        for number, command in enumerate(commands, start=1)
    }


def entries(own: str | None, words: Sequence[str]) -> list[Entry]:
    """The menu. `own` describes what the archive's own plan runs, if it has one."""
    menu = [] if own is None else [Entry(OWN_ENTRY, _one_line(f"Run {own}"), words)]
    for number, (name, (title, _, options)) in enumerate(STANDARD.items(), start=1):
        menu.append(Entry(name, title, [f"plan={number}", *options.split(), *words]))
    return menu


def _one_line(text: str) -> str:
    line = "".join(each if each.isprintable() and ord(each) < 0x10000 else "?" for each in text)
    return line if len(line) <= TITLE_CHARACTERS else line[: TITLE_CHARACTERS - 3] + "..."


def parse_serial(text: str) -> tuple[int, int]:
    """Return the port and the speed as boot/options.c reads them, or raise ValueError.

    Port 0 is none, and speed 0 is the firmware's.
    """
    found = re.fullmatch(r"(none|com[1-4]|0x[0-9a-f]{1,4})(?:,(keep|[0-9]{1,6}))?", text)
    if found:
        name, speed = found[1], found[2] or str(USUAL_SPEED)
        port = int(name, 16) if name.startswith("0x") else COM_PORTS.get(name, 0)
        if (0 < port <= LAST_UART or name == "none") and (
            speed == "keep" or LEAST_SPEED <= int(speed) <= USUAL_SPEED
        ):
            return port, 0 if speed == "keep" else int(speed)
    raise ValueError(
        f"expected com1 to com4, a port such as 0xe000, or none; then perhaps ,keep or a speed "
        f"from ,{LEAST_SPEED} to ,{USUAL_SPEED}; not '{text}'"
    )
