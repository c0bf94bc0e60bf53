"""Wakelocks, and what an idle core does."""

import pytest


@pytest.mark.parametrize(("cores", "options"), [(1, []), (4, []), (3, ["--icount"])])
def test_wakelocks(driftfish, cores, options):
    outcome = driftfish.run("power/wakelocks", cores=cores, options=options)
    assert outcome.status == 0
    assert outcome.lines[-1] == "ok the_power_server_counts_each_cores_locks"


def test_a_core_polls_exactly_while_it_is_locked(driftfish):
    outcome = driftfish.run("power/idle", "polling", cores=2, options=["--icount"])
    assert (outcome.status, outcome.lines) == (0, ["halts", "polls", "halts"])


def test_idle_cores_take_no_ticks(driftfish, tmp_path):
    def interrupts(milliseconds):
        log = tmp_path / f"interrupts-{milliseconds}"
        options = ["--icount", *(f"--qemu-arg={word}" for word in ("-d", "int", "-D", log))]
        assert driftfish.run("power/idle", milliseconds, cores=16, options=options).status == 0
        return log.read_text().count("Servicing hardware INT")

    short, long = interrupts(2000), interrupts(4000)
    assert short > 0
    assert long - short <= 2
