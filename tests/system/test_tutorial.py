"""Types the tutorial's commands into a shell, and compares what they print with what it shows."""

import json
import re
import subprocess
from pathlib import Path

TUTORIAL = Path(__file__).resolve().parents[2] / "docs/tutorial.md"
SEPARATOR = "-- next command --"


def steps():
    """Each command, with the lines that are shown after it."""
    found = []
    for block in re.findall(r"^```console\n(.*?)^```", TUTORIAL.read_text(), re.S | re.M):
        for line in block.splitlines():
            if line.startswith("$ "):
                found.append(([line[2:]], []))
            elif line.startswith(">"):
                found[-1][0].append(line[2:])
            else:
                found[-1][1].append(line)
    return [("\n".join(command), shown) for command, shown in found]


def test_the_tutorial(driftfish, tmp_path):
    commands = "".join(f"{command}\necho '{SEPARATOR}'\n" for command, _ in steps())
    limited = 'driftfish() { timeout 300 "$0" "$@"; }\n'
    ended = subprocess.run(
        ["sh", "-ec", limited + commands, driftfish.path],
        cwd=tmp_path,
        env=driftfish.environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    print(ended.stdout)
    assert ended.returncode == 0
    assert "warning" not in ended.stdout
    for (command, shown), printed in zip(steps(), ended.stdout.split(SEPARATOR)[:-1], strict=True):
        lines = iter(printed.splitlines())
        for line in shown:
            # GDB's lines may follow half a line of the guest's.
            pattern = ".*".join(map(re.escape, ["", *line.split("...")]))
            assert any(re.fullmatch(pattern, each) for each in lines), f"{command}: no '{line}'"

    events = json.loads((tmp_path / "counter/counter.json").read_text())["traceEvents"]
    (lane,) = (e["tid"] for e in events if e["ph"] == "M" and e["args"]["name"] == "core 1")
    marks = [(e["tid"], e["args"]["argument"]) for e in events if e["name"] == "7.1"]
    assert marks == [(lane, 1), (lane, 2), (lane, 3)]
    assert any(e["ph"] == "f" and e["tid"] == lane for e in events)
