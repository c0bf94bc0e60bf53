"""The shared-memory channels deliver in order between two real threads. Times are not judged."""

import subprocess
from pathlib import Path

PROGRAM = Path(__file__).resolve().parents[2] / "build/host/channel_latency"


def test_every_case_runs():
    ended = subprocess.run([PROGRAM, "200"], capture_output=True, text=True, timeout=300)
    assert ended.returncode == 0, ended.stderr
    names = [line.split()[0] for line in ended.stdout.splitlines()[1:]]
    assert names == ["bare_line", "line_polling", "line_sleeping", "ump_ring"]
