"""Runs `driftfish bench` for the record, several boots at a time: a busy host moves no count."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from driftfish.bench import files
from driftfish.bench.catalogue import Catalogue
from driftfish.bench.results import Results
from record.documents import MAIN

MOST_AT_ONCE = 4
BOOT_TIMEOUT_SECONDS = 1800
# These have the same target on any number of cores.
CORE_COUNTS = (2, 4, 64)
BY_CORES = ["xcore_revoke_private", "xcore_revoke_1_sharer", "xcore_rpc", "xcore_rpc_with_cap"]

Job = tuple[str, list[str]]  # the part of the record, and the command's arguments


def recorded(known: Catalogue) -> list[str]:
    return [name for name, row in known.items() if row.recorded]


def _groups(known: Catalogue, names: Sequence[str]) -> list[list[str]]:
    """Those that share a boot stay together, so each finds what it does in a whole run."""
    groups: dict[str | bool, list[str]] = {}
    for name in names:
        row = known[name]
        groups.setdefault(name if row.program else row.two_sockets, []).append(name)
    return list(groups.values())


def _run(root: Path, arguments: Sequence[str]) -> tuple[Results, bool]:
    with tempfile.TemporaryDirectory(prefix="driftfish-record.") as folder:
        output = Path(folder, "results.json")
        command = [str(root / "build/bin/driftfish"), "bench", "--json", str(output), *arguments]
        ended = subprocess.run(
            [*command, "--timeout", str(BOOT_TIMEOUT_SECONDS)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        shown = " ".join(arguments[:4]) + (" ..." if arguments[4:] else "")
        verdict = f"FAILED\n{ended.stderr}" if ended.returncode else "done"
        print(f"driftfish bench {shown}: {verdict}", flush=True)
        return files.load(output) if output.is_file() else Results(), ended.returncode == 0


def _gather(
    root: Path, jobs: Sequence[Job], alone: Sequence[Job] = ()
) -> tuple[dict[str, Results], bool]:
    with ThreadPoolExecutor(min(MOST_AT_ONCE, len(os.sched_getaffinity(0)))) as pool:
        outcomes = list(pool.map(lambda job: _run(root, job[1]), jobs))
    outcomes += [_run(root, arguments) for _, arguments in alone]
    parts = {MAIN: Results()}
    for (part, _), (results, _) in zip([*jobs, *alone], outcomes, strict=True):
        parts.setdefault(part, Results()).runs.extend(results.runs)
    return parts, all(has_run for _, has_run in outcomes)


def for_check(root: Path, known: Catalogue, names: Sequence[str]) -> tuple[Results, bool]:
    """The results, and whether every run succeeded."""
    parts, has_run = _gather(root, [(MAIN, group) for group in _groups(known, names)])
    return parts[MAIN], has_run


def for_record(
    root: Path, known: Catalogue, names: Sequence[str]
) -> tuple[dict[str, Results], bool]:
    """The parts of the record with these benchmarks' whole boots, and whether all succeeded."""
    jobs: list[Job] = []
    alone: list[Job] = []  # the host generates their load
    for group in _groups(known, recorded(known)):
        if not set(group) & set(names):
            continue
        against = ["--against", "linux"] if any(known[name].linux for name in group) else []
        (alone if known[group[0]].rig else jobs).append((MAIN, [*against, *group]))
    if set(BY_CORES) & set(names):
        jobs += [(f"cores-{n}", ["--cores", str(n), *BY_CORES]) for n in reversed(CORE_COUNTS)]
    return _gather(root, jobs, alone)
