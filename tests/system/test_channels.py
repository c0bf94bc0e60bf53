"""Generated stubs and raw channels, on one core and between cores."""

import re
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs/chan"


@pytest.mark.parametrize(("cores", "server_core"), [(1, 0), (2, 1), (8, 7)])
@pytest.mark.parametrize("program", ["stubs", "failures", "raw"])
def test_every_check_passes(driftfish, program, cores, server_core):
    checks = re.findall(r"RUN\((\w+)\)", (PROGRAMS / f"{program}.c").read_text())
    outcome = driftfish.run(f"chan/{program}", server_core, cores=cores)
    assert outcome.lines == [f"ok {check}" for check in checks]
    assert outcome.status == 0
