"""The programs that an image's menu offers."""

import pytest

from driftfish import boot_menu

BROKEN = '#include <stdio.h>\nint main(void) { puts("a bit has flipped"); return 3; }\n'


@pytest.mark.parametrize(
    ("cores", "options"), [(1, ["--memory", "64M"]), (6, ["--numa", 3])], ids=["small", "nodes"]
)
def test_the_self_test_passes_on_one_screen(driftfish, cores, options):
    outcome = driftfish.run("selftest", cores=cores, options=options)
    assert (outcome.status, outcome.lines[-1]) == (0, "selftest: PASSED, 11 of 11 checks are ok")
    assert len(outcome.lines) < 24
    assert max(map(len, outcome.lines)) <= 80


def test_a_failed_check_is_explained_and_the_rest_run(driftfish, tmp_path):
    """A user's program hides the shipped one that a check runs."""
    (tmp_path / "tour.c").write_text(BROKEN)
    outcome = driftfish.run("selftest", "revocation", "files", spawns=[tmp_path / "tour.c"])
    assert outcome.lines[1].endswith("FAILED")
    assert outcome.lines[2:4] == ["    it ended with status 3", "    a bit has flipped"]
    assert (outcome.status, outcome.lines[-1]) == (1, "selftest: FAILED, 1 of 2 checks are ok")


@pytest.mark.parametrize("entry", ["bench", "quick"])
def test_the_benchmarks_commands_give_a_log_that_can_be_read(driftfish, tmp_path, entry):
    _, command, word = boot_menu.STANDARD[entry]
    outcome = driftfish.run(*command.split(), "invoke", options=["--icount", "--boot-option", word])
    assert outcome.status == 0
    (tmp_path / "capture").write_text(outcome.stdout)
    table = driftfish.command("bench", "--from-log", "capture")
    assert (table.status, "invoke" in table.stdout) == (0, True)
