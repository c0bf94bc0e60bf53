"""Wakelocks, and what an idle core does."""

import pytest


@pytest.mark.parametrize(("cores", "options"), [(1, []), (4, []), (3, ["--icount"])])
def test_wakelocks(driftfish, cores, options):
    outcome = driftfish.run("power/wakelocks", cores=cores, options=options)
    assert outcome.status == 0
    assert outcome.lines[-1] == "ok the_power_server_counts_each_cores_locks"
