"""The benchmark's three indexes agree on every query. Times are reported, never judged."""

import subprocess
from pathlib import Path

PROGRAM = Path(__file__).resolve().parents[2] / "build/host/mdb-speed"


def test_indexes_agree():
    ended = subprocess.run([PROGRAM, "4096"], capture_output=True, text=True, timeout=600)
    assert ended.returncode == 0, ended.stderr
    assert len(ended.stdout.splitlines()) == 1 + 2 * 3
