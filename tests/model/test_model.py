"""Checks small instances of the Promela models with spin, and that each check can fail.

`make soak-models` checks larger ones. For others:
python tests/model/test_model.py moves -DCORES=3 -DSTART=2 -DOPERATIONS=0 -DMOVES=3
"""

import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

FOLDER = Path(__file__).resolve().parent
IS_SOAK = "DRIFTFISH_SOAK" in os.environ
COMPILE = ["gcc", "-O1", "-w", "-DCOLLAPSE", "-DVECTORSZ=2048", "-DMEMLIM=3500", "-o", "pan"]
MOST_BYTES = 4_000_000 * 1024
MOST_SECONDS = 3600

SAFETY, CYCLES = "-DSAFETY", "-DNP"

# For each build of a verifier: START, OPERATIONS and MOVES, and rules to break one at a time.
# A search must find an error if, and only if, it breaks a rule.
QUICK = {
    ("protocol", "", SAFETY): [
        (0, 2, 0, ""),
        (1, 2, 0, "ACCEPT_DEAD ANSWER_NEEDS_CREDIT"),
        (2, 2, 0, "RUN_SWEPT"),
    ],
    ("protocol", "", CYCLES): [(1, 2, 0, "")],
    ("moves", "-DCREDITS=2", SAFETY): [
        *[(start, 1, 1, "") for start in range(3)],
        (0, 1, 1, "NO_ROUND LATE_MARK KEEP_MARK ONE_ROUND FORGET_OLD_HOME KEEP_WAITING"),
        (0, 1, 1, "NO_PLACEHOLDER IGNORE_MARK DROP_KILL"),
        (1, 1, 1, "STALE_SCAN STALE_RETYPE EARLY_GIVE_AWAY DROP_SCAN"),
        (2, 1, 1, "MISS_STRADDLER"),
        (0, 2, 1, "OVERTAKE_KILL HIDE_KILL"),
        (2, 2, 1, "MISS_SENT_STRADDLER"),
    ],
    ("moves", "-DCORES=3", CYCLES): [
        *[(start, 0, 2, "") for start in range(3)],
        (0, 0, 2, "FORGET_HOLDERS STALE_MOVE"),
        (2, 0, 2, "ALWAYS_REFUSE NEVER_WIDEN"),
    ],
}
LONG = {
    ("protocol", "", SAFETY): [(1, 3, 0, ""), (2, 3, 0, "")],
    ("protocol", "-DCREDITS=2", SAFETY): [(1, 2, 0, ""), (1, 2, 0, "FAIL_OWN_KILL")],
    ("protocol", "-DCORES=3 -DCREDITS=2", SAFETY): [(0, 2, 0, "")],
    ("moves", "", SAFETY): [(start, 2, 2, "") for start in range(3)],
    ("moves", "-DCREDITS=2", SAFETY): [(start, 2, 1, "") for start in range(3)],
    ("moves", "-DCORES=3", SAFETY): [(start, 1, 2, "") for start in range(3)],
    ("moves", "-DCORES=3", CYCLES): [
        (start, operations, moves, "")
        for operations, moves in [(1, 1), (0, 3)]
        for start in range(3)
    ],
}
SEARCHES = LONG if IS_SOAK else QUICK
RULES_AGAINST_CYCLES = {"ALWAYS_REFUSE", "NEVER_WIDEN"}


def limit_memory():
    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))


class Verifier:
    """A model as spin compiles it, in a folder of its own."""

    def __init__(self, folder, model, options="", kind=SAFETY):
        self.folder, self.kind = folder, kind
        shutil.copytree(FOLDER, folder, dirs_exist_ok=True)
        for command in ["spin", *options.split(), "-a", f"{model}.pml"], [*COMPILE, kind, "pan.c"]:
            subprocess.run(command, cwd=folder, check=True, timeout=MOST_SECONDS)

    def search(self, **settings):
        """Return the report, and its number of errors: the exit status says nothing."""
        report = subprocess.run(
            ["./pan", "-m100000", "-w22", "-n", *(["-l"] if self.kind == CYCLES else [])],
            cwd=self.folder,
            env={name: str(value) for name, value in settings.items()},
            capture_output=True,
            text=True,
            timeout=MOST_SECONDS,
            preexec_fn=limit_memory,
        ).stdout
        errors = int(re.search(r"errors: (\d+)", report)[1])
        is_cut_short = re.search("not completed|too small|MEMLIM|out of memory", report)
        assert errors or not is_cut_short, report
        return report, errors

    def expect_no_error(self, **settings):
        report, errors = self.search(**settings)
        assert errors == 0, f"{settings}\n{report}"
        states = int(re.search(r"(\d+) states, stored", report)[1])
        print(settings, f"{states:,} states")
        assert states > 5000

    def expect(self, complaint, **settings):
        report, errors = self.search(**settings)
        assert errors > 0, f"{settings}\n{report}"
        assert f"pan:1: {complaint}" in report, f"{settings}\n{report}"


def rules():
    """What BREAK can name."""
    sources = "".join(path.read_text() for path in FOLDER.rglob("*.pml"))
    return set(re.findall(r"BREAKS\(([A-Z_]+)\)", sources))


@pytest.mark.parametrize("build", SEARCHES, ids="".join)
def test_protocol_holds_and_needs_each_rule(build, tmp_path):
    verifier = Verifier(tmp_path, *build)
    for start, operations, moves, broken in SEARCHES[build]:
        bounds = {"START": start, "OPERATIONS": operations, "MOVES": moves}
        if not broken:
            verifier.expect_no_error(**bounds)
        for rule in broken.split():
            is_cycle = rule in RULES_AGAINST_CYCLES
            complaint = "non-progress cycle" if is_cycle else "assertion violated"
            verifier.expect(complaint, BREAK=rule, **bounds)


def test_every_rule_is_described_and_broken():
    described = re.findall(r"(?m)^ \*   ([A-Z_]+) ", (FOLDER / "capops/settings.pml").read_text())
    broken = {
        rule
        for searches in [*QUICK.values(), *LONG.values()]
        for *_, names in searches
        for rule in names.split()
    }
    assert rules() == set(described) == broken


@pytest.mark.parametrize("model", ["sleep", "shootdown"])
def test_model_holds(model, tmp_path):
    Verifier(tmp_path, model).expect_no_error()


@pytest.mark.parametrize(
    ("model", "option"),
    [
        ("sleep", "-DNO_SLEEP_FENCE"),
        ("sleep", "-DSMALL_INBOX"),
        ("shootdown", "-DNO_CHANGE_FENCE"),
        ("shootdown", "-DNO_SERVING"),
    ],
)
def test_broken_model_fails(model, option, tmp_path):
    Verifier(tmp_path, model, option).expect("assertion violated")


def main(model, *options):
    settings = dict(re.findall(r"-D(\w+)=(\w+)", " ".join(options)))
    if "BREAK" in settings and settings["BREAK"] not in rules():
        sys.exit(f"no rule is called {settings['BREAK']}; capops/settings.pml lists them")
    # Only the protocol must be free of cycles: a monitor may poll for ever.
    kind = CYCLES if model in ("protocol", "moves") else SAFETY
    with tempfile.TemporaryDirectory() as folder:
        report, errors = Verifier(folder, model, " ".join(options), kind).search(**settings)
    print(report)
    sys.exit(errors > 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
