"""Where the system's servers run, and what they promise on several cores."""

import pytest


def where(driftfish, server, *options, cores=4):
    outcome = driftfish.run("placement/where", server, cores=cores, options=options)
    assert outcome.status == 0
    return outcome.lines


@pytest.mark.parametrize(
    ("options", "serving"),
    [
        ([], "0 1 2 3"),
        (["--memory", "64M"], "0 0 0 0"),
        (["--memory", "116M"], "0 0 2 2 4 4 6 6"),
        (["--place", "nameserver=1,3"], "3 1 1 3"),
        (["--place", "nameserver=nodes", "--numa", "2"], "0 0 2 2"),
        (["--place", "nameserver=1,3", "--numa", "2"], "1 1 3 3"),
    ],
)
def test_each_core_is_served_by_the_nearest_instance(driftfish, options, serving):
    assert where(driftfish, "nameserver", *options, cores=len(serving.split())) == [serving]


def test_a_menu_places_servers_and_the_command_line_overrides_it(driftfish):
    menu = driftfish.folder / "menu.lst"
    menu.write_text("place nameserver=1 files=2\r\nplace devices=3\r\nmodule where files\r\n")
    program = driftfish.path.parents[1] / "tests/placement/where"
    words = ["run", "--timeout", "120", "--menu", menu, program]
    assert driftfish.command(*words).lines == ["2 2 2 2"]
    assert driftfish.command(*words, "--place", "files=1").lines == ["1 1 1 1"]


@pytest.mark.parametrize(
    ("options", "serving"), [([], "0 1 2"), (["--place", "console=1-2"], "2 1 2")]
)
def test_a_writer_that_prints_much_drives_the_console_from_its_own_core(
    driftfish, options, serving
):
    written = [f"{core} {line}" for core in range(3) for line in range(40)]
    assert where(driftfish, "console", *options, cores=3) == [*written, serving]


def test_the_first_instance_stands_in_for_one_that_has_no_memory(driftfish):
    assert where(driftfish, "starved", "--memory", "96M", cores=2) == ["0 1"]


@pytest.mark.parametrize("options", [[], ["--place", "nameserver=2"]])
def test_no_core_finds_a_stale_name(driftfish, options):
    outcome = driftfish.run("placement/names", cores=4, options=options)
    assert (outcome.status, outcome.lines[-1]) == (0, "all passed")


@pytest.fixture
def timed(tmp_path):
    """Options for a machine whose runs repeat exactly, and on which compute.h is quick to run."""
    model = tmp_path / "model.toml"
    model.write_text("[instructions]\nclflush = 20000\n")
    return ["--machine", "timed", "--model", model]


def test_a_crowd_on_core_0_holds_up_no_other_core(driftfish, timed):
    outcome = driftfish.run("placement/crowded", cores=2, options=timed)
    loads = [line.split()[1:] for line in outcome.lines if line.startswith("load ")]
    slowdown = {name: int(crowded) / int(idle) for name, idle, crowded in loads}
    assert max(slowdown["names"], slowdown["console"], slowdown["spawn_here"]) < 1.1
    assert slowdown["spawn_there"] < 6  # it would be over 20 if each of the crowd had a turn first


@pytest.mark.parametrize("kind", ["greedy", "fleeting", "spinning"])
def test_a_spawn_bomb_does_not_stall_ps_or_mem(driftfish, timed, kind):
    outcome = driftfish.run("placement/bomb", kind, cores=2, options=[*timed, "--memory", "64M"])
    results = [line.split()[1:] for line in outcome.lines if line.startswith(("ps ", "mem "))]
    assert len(results) == 2
    for listed, milliseconds in results:
        assert int(listed) > 10
        assert int(milliseconds) < 500
