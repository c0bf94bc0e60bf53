"""Where the user wants the system's servers, from --place and a menu's `place` lines.

usr/init/placement.c reads the result, and places the servers that it does not name.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from driftfish.archive import PLACEMENT_NAME
from driftfish.machine import MAX_CORES
from hake.source import suggestion

SPREADING_SERVERS = ("nameserver", "files", "console")
SINGLE_SERVERS = ("devices",)
RULES = ("all", "nodes", "sockets")


@dataclass(frozen=True)
class Request:
    """A server, and either one of RULES or ascending cores."""

    server: str
    rule: str = ""
    cores: tuple[int, ...] = ()

    def check(self, core_count: int) -> None:
        """Raise ValueError if the machine lacks one of the cores."""
        if self.cores:
            check_core(self.cores[-1], core_count)


def check_core(core: int, core_count: int) -> None:
    """Raise ValueError if the machine lacks the core."""
    if core >= MAX_CORES:
        raise ValueError(f"there is no core {core}: a machine has at most {MAX_CORES}")
    if core >= core_count:
        raise ValueError(f"core {core} needs --cores {core + 1}, but there are {core_count}")


def parse_cores(text: str) -> list[range] | None:
    """Read a list such as 0,2-3."""
    ranges = []
    for part in text.split(","):
        found = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", part)
        if not found or not (cores := range(int(found[1]), int(found[2] or found[1]) + 1)):
            return None
        ranges.append(cores)
    return ranges


def parse(text: str) -> Request:
    """Read SERVER=WHERE, or raise ValueError."""
    server, has_where, where = text.partition("=")
    if not has_where:
        raise ValueError(f"expected SERVER=CORES, such as files=0-3, not '{text}'")
    if server not in (servers := SPREADING_SERVERS + SINGLE_SERVERS):
        hint = suggestion(server, servers)
        raise ValueError(f"there is no server '{server}' to place{hint}")
    if where in RULES:
        request = Request(server, where)
    elif ranges := parse_cores(where):
        check_core(max(cores[-1] for cores in ranges), MAX_CORES)
        request = Request(server, cores=tuple(sorted({core for each in ranges for core in each})))
    else:
        raise ValueError(f"expected cores such as 0,2-3, or all, nodes or sockets, not '{where}'")
    if server in SINGLE_SERVERS and len(request.cores) != 1:
        raise ValueError(f"{server} runs on one core, such as {server}=1, not on '{where}'")
    return request


def files(requests: Iterable[Request]) -> Mapping[str, bytes]:
    """Return what goes into the archive. The last request for a server counts."""
    rules = {each.server: each.rule or ",".join(map(str, each.cores)) for each in requests}
    encoded = "".join(f"{server}\0{rule}\0" for server, rule in rules.items()).encode()
    return {PLACEMENT_NAME: encoded} if rules else {}
