"""`make bench-scaling`: the record of parallel efficiency grows in pieces, and loses none."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from driftfish.bench import efficiency, files
from driftfish.bench.results import LINUX, OURS, Results
from driftfish.errors import LaunchError
from record import documents, scaling, scaling_tables
from tests.tools.made_up_curves import KNOWN, run_of

ROOT = Path(__file__).resolve().parents[2]
# It stands in for `driftfish bench --json FILE ... LOAD`. With a file LOAD.interrupts it does what
# the real one does at Ctrl-C, and without LOAD.json it fails.
COMMAND = """#!/bin/bash
saved=$(dirname "$0")/${!#}
if [ -e "$saved.interrupts" ]; then
    trap 'cp "$saved.json" "$3"; exit 1' TERM
    kill -TERM $PPID
    while :; do :; done
fi
cp "$saved.json" "$3"
"""
RECORDER = """import pathlib, sys
from driftfish import signals
from record import scaling
signals.install()
with signals.held():
    print(scaling.renew(pathlib.Path(sys.argv[1]), scaling.wish_for(sys.argv[2:], "", "32")))
"""


def cold(results):
    found = efficiency.curves(results.of(OURS).values()).items()
    return {efficiency.load_of(key[0]): each.percent for key, each in found if key[1] == "cold"}


def record(root, asked, working, interrupting=""):
    """Return the last two lines that it printed, and what the record then has."""
    folder = root / "build/bin"
    folder.mkdir(parents=True)
    documents.scaling_path(root, OURS).parent.mkdir(parents=True)
    (folder / "driftfish").write_text(COMMAND)
    (folder / "driftfish").chmod(0o755)
    (folder / f"scaling_{interrupting}.interrupts").touch()
    for load in working:
        results = Results([run_of(OURS, **{load: {1: 100, 32: 95}})])
        (folder / f"scaling_{load}.json").write_text(files.to_json(results))
    # With one host core, the order of the pieces says which had begun at the signal.
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))] if interrupting else []
    ended = subprocess.run(
        [*pinned, sys.executable, "-c", RECORDER, root, *asked],
        env=os.environ | {"PYTHONPATH": f"{ROOT}/tools:{ROOT}"},
        stdout=subprocess.PIPE,
        text=True,
        timeout=120,
    )
    return ended.stdout.splitlines()[-2:], set(cold(documents.scaling_record(root, OURS)))


def test_a_load_that_fails_leaves_the_others_recorded(tmp_path):
    assert record(tmp_path, ["spawn", "scaling_tar", "find"], ["spawn", "find"]) == (
        ['This records the rest: make bench-scaling ROWS="tar" WORKERS=32', "False"],
        {"spawn", "find"},
    )


def test_a_signal_keeps_what_has_finished_and_starts_no_more(tmp_path):
    loads = ["spawn", "tar", "find"]  # the dearest first
    assert record(tmp_path, loads, loads, interrupting="tar") == (
        ['This records the rest: make bench-scaling ROWS="find" WORKERS=32', "False"],
        {"spawn", "tar"},
    )


@pytest.mark.parametrize(
    ("keeps", "tar"), [(True, {1: 100, 8: 50, 32: 91}), (False, {1: 100, 32: 91})]
)
def test_new_points_replace_old_ones(keeps, tar):
    old = Results([run_of(OURS, files={1: 100, 32: 5}, tar={1: 100, 8: 50, 32: 20}, gone={1: 100})])
    new = Results([run_of(OURS, tar={1: 100, 32: 91})])
    new.runs[0].failed, new.runs[0].notes = ["scaling_find"], ["scaling_find: it began late"]
    whole = scaling.merged(old, new, keeps_other_crowds=keeps)
    assert cold(whole) == {"files": {1: 100, 32: 5}, "tar": tar}
    assert sum(len(run.results) for run in whole.runs) == len(whole.of(OURS))
    assert [run.failed + run.notes for run in whole.runs] == [[], []]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ((["fils"], "", ""), "did you mean 'files'"),
        (([], "bsd", ""), "SYSTEM is driftfish or linux"),
        (([], "", "8,many"), "WORKERS: expected a number"),
        (([], "", "128"), "WORKERS: the timed machine has 64 cores"),
    ],
)
def test_a_mistake_is_refused_before_anything_boots(words, cause):
    with pytest.raises(LaunchError, match=cause):
        scaling.wish_for(*words)


def test_the_documents_claim_only_what_is_recorded():
    loads = {"files": {32: 90, 64: 84}, "tar": {32: 90, 64: 85}, "find": {32: 99}}
    results = Results([run_of(OURS, **loads), run_of(LINUX, files={32: 16}, names={64: 7})])
    summary = scaling_tables.summary(KNOWN, results)
    assert summary.startswith("1 of 12 loads meet both targets. These miss: files.")
    assert "find" in summary.partition("not fully recorded")[2]
    rows = {row["Load"]: row for row in scaling_tables.curves(KNOWN, results)[0]}
    assert [[rows[load][cores] for cores in ("32", "64")] for load in ("files", "names")] == [
        ["90 (16)", "**84** (-)"],
        ["- (-)", "- (7)"],
    ]


def test_the_figure_shows_the_record():
    """`make bench-docs` draws it."""
    assert (ROOT / documents.SCALING_FIGURE).read_bytes().endswith(documents.scaling_seal(ROOT))
