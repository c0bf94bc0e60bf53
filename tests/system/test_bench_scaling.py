"""`driftfish bench scaling` on a few cores. The loads check their work; no test judges a time."""

import shutil
import signal
import subprocess
from pathlib import Path

from driftfish.bench import catalogue, efficiency, files, log

BUILD = Path(__file__).resolve().parents[2] / "build"
LOADS = catalogue.loads(catalogue.load())
FAILS_ON_CORE_1 = """#include <barrelfish/barrelfish.h>
int main(void) { return disp_get_core_id() == 1; }
"""


def crowds_of(run):
    return {key: list(curve.percent) for key, curve in efficiency.curves(run.results).items()}


def logged(outcome):
    (run,) = log.read(outcome.stdout.encode()).runs
    return run


def run_script(driftfish, script, spawns=()):
    (driftfish.folder / "in").mkdir()
    (driftfish.folder / "in/script").write_text(script)
    return driftfish.run("shell", "/script", cores=2, options=["--files", "in"], spawns=spawns)


def test_every_load_does_its_work(driftfish):
    run = logged(
        driftfish.run(
            "bench", "--log", "--workers", 2, "--warm", *LOADS, cores=4, options=["--icount"]
        )
    )
    assert (run.failed, run.missing) == ([], [])
    assert crowds_of(run) == {
        (name, its_pass): [4] if name == "scaling_revoke" else [1, 2]
        for name in LOADS
        for its_pass in efficiency.PASSES
    }


def test_the_command_chooses_the_timed_machine_and_starts_the_workers_together(driftfish, tmp_path):
    words = ["scaling_find", "scaling_revoke", "--cores=3", "--workers=3", "--memory=256M"]
    outcome = driftfish.command("bench", *words, "--warm", "--json=r.json", timeout=600)
    assert outcome.status == 0
    run, other = files.load(tmp_path / "r.json").runs
    # A worker that began late would have a note too.
    assert (run.notes, other.notes) == ([], ["scaling_revoke: it is left out: it needs 4 cores"])
    for its_pass in efficiency.PASSES:
        curve = efficiency.curves(run.results)["scaling_find", its_pass]
        assert curve.alone.unit == "modelled cycles"
        assert curve.percent == {
            cores: 100 * curve.alone.median // curve.times[cores].median for cores in (1, 3)
        }
        cells = [f"{curve.alone.median:,}", *(f"{n}%" for n in curve.percent.values())]
        row = ["scaling_find", "Driftfish", its_pass, *cells, "modelled", "cycles"]
        assert row in [line.split() for line in outcome.lines]
    assert any(line.split()[:3] == ["scaling_find", "Linux,", "recorded"] for line in outcome.lines)


def test_ctrl_c_keeps_the_loads_that_have_finished(tmp_path):
    words = ["scaling_find", "scaling_spawn", "--cores=2", "--memory=256M", "--timeout=600"]
    command = [BUILD / "bin/driftfish", "bench", *words, "--csv", tmp_path / "r.csv"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        assert any(line.startswith(b"scaling_find") for line in process.stdout)
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert process.returncode == -signal.SIGINT
    assert crowds_of(files.load(tmp_path / "r.csv").runs[0])["scaling_find", "cold"] == [1, 2]


def test_the_guest_refuses_a_crowd_without_cores(driftfish):
    script = "".join(f"scaling find {crowds}\n" for crowds in ("3", "0", "1,", "1x", "1 2"))
    outcome = run_script(driftfish, script)
    assert outcome.stdout.count("A crowd has from 1 to 2 workers") == 5


def test_a_failed_worker_fails_its_row_and_leaves_nothing_behind(driftfish, tmp_path):
    (tmp_path / "true.c").write_text(FAILS_ON_CORE_1)
    script = "bench --log scaling_spawn scaling_names\nps\nls /tmp\n"
    outcome = run_script(driftfish, script, spawns=["true.c"])
    run = logged(outcome)
    assert run.failed == ["scaling_spawn"]
    assert {result.benchmark for result in run.results} == {"scaling_names"}
    assert "a worker failed in the crowd of 2" in outcome.stdout + outcome.stderr
    _, _, afterwards = outcome.stdout.rpartition("\nend 2 ")
    assert ("shell" in afterwards, "scaling" in afterwards) == (True, False)


def test_a_failed_worker_fails_its_row_on_linux(tmp_path):
    program = shutil.copy(BUILD / "host/bench-linux", tmp_path)
    Path(f"{program}-true").symlink_to(shutil.which("false"))
    command = [program, "--log", "scaling_spawn", "scaling_find"]
    (run,) = log.read(subprocess.run(command, capture_output=True, timeout=600).stdout).runs
    assert run.failed == ["scaling_spawn"]
    assert {result.benchmark for result in run.results} == {"scaling_find"}


def test_a_crowd_that_memory_cannot_hold_is_left_out(driftfish):
    options = ["--memory", "128M", "--icount", "--with", "scaling"]
    run = logged(driftfish.run("bench", "--log", "scaling_memory", cores=2, options=options))
    assert (run.failed, crowds_of(run)["scaling_memory", "cold"]) == ([], [1])
    assert "scaling_memory: crowds of 2 or more are left out: they need 104 MiB free" in run.notes
