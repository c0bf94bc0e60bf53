"""What a menu.lst starts."""

import pytest

from driftfish import menu, placement
from driftfish.programs import Programs
from hake.layout import Layout
from hake.source import SourceError


@pytest.fixture
def plan(tmp_path, write):
    shipped = ["monitor", "examples/hello", "tour"]
    write("build/x86_64/programs.txt", "\n".join(shipped))
    for name in shipped:
        write(f"build/x86_64/sbin/{name}")
    programs = Programs(Layout(tmp_path))
    programs.supplied = {"tests/server": b"", "client": b"", "serial": b""}

    def plan_of(text):
        instances = menu.plan(write("menu.lst", text), programs, 4)
        return [(i.program, i.core, i.arguments, i.awaited) for i in instances]

    return plan_of


def test_a_customary_menu_starts_only_its_applications(plan):
    text = """\ufefftimeout 0
        title\tA test
        root (nd)
        kernel /x86_64/sbin/elver loglevel=4
        module /x86_64/sbin/cpu loglevel=4
        module /x86_64/sbin/init
        module /x86_64/sbin/monitor
        module /x86_64/sbin/spawnd boot
        module /x86_64/sbin/e1000n auto
        modulenounzip /skb_ramfs.cpio.gz nospawn
        # module /x86_64/sbin/tour
        module\t/x86_64/sbin/tests/server core=1 port#1 # the server
        module /x86_64/sbin/client core=0,2-3 spawnflags=1 "a
        module /x86_64/sbin/tour nospawn
        mmap map 0x0 0x1000 1""".replace("\n", "\r\n")
    assert plan(text) == [
        ("tests/server", 1, ["server", "port#1"], False),
        *(("client", core, ["client", '"a'], True) for core in (0, 2, 3)),
    ]


def test_core_counts_only_among_the_first_two_arguments(plan):
    assert plan("module client a core=1 core=2") == [("client", 1, ["client", "a", "core=2"], True)]


def test_a_program_is_also_found_by_its_base_name(plan):
    assert plan("module /x86_64/sbin/hello") == [("examples/hello", 0, ["hello"], True)]


def test_a_users_own_service_starts_but_does_not_end_the_run(plan):
    assert plan("module client\nmodule serial auto") == [
        ("client", 0, ["client"], True),
        ("serial", 0, ["serial", "auto"], False),
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("modul client", ":2: error: unknown command 'modul'; did you mean 'module'"),
        ("module", ":2: error: expected a program's path"),
        ("module /x86_64/sbin/clinet", ":2: error: there is no program 'clinet'.*'client'"),
        ("module client core=4", ":2: error: core 4 needs --cores 5"),
        ("module client core=0-999999999", ":2: error: core 999999999 needs"),
        ("module client core=3-1", ":2: error: expected core=1"),
        ("module client core=0, 1", ":2: error: expected core=1"),
        ("module client nospawn", ": error: no module line starts an application"),
    ],
)
def test_a_mistake_is_named_with_its_line(plan, line, message):
    with pytest.raises(SourceError, match=f"menu.lst{message}"):
        plan(f"title A test\n{line}\n")


def test_place_lines_name_the_cores_of_servers(write):
    text = "\ufeffplace\tfiles=2-3,0 console=1 # here\r\nmodule a\r\nplace nameserver=nodes"
    assert placement.files(menu.places(write("menu.lst", text), 4)) == {
        ".placement": b"files\x000,2,3\0console\x001\0nameserver\0nodes\0"
    }


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("place", "expected SERVER=CORES"),
        ("place files 1", "expected SERVER=CORES, such as files=0-3, not 'files'"),
        ("place file=1", "there is no server 'file' to place; did you mean 'files'"),
        ("place spawnd=1", "there is no server 'spawnd' to place; expected one of console"),
        ("place files=", "expected cores such as 0,2-3, or all, nodes or sockets, not ''"),
        ("place files=3-1", "expected cores such as"),
        ("place files=4", "core 4 needs --cores 5"),
        ("place files=0-999999999", "there is no core 999999999"),
        ("place devices=all", "devices runs on one core"),
        ("place console=2", "console has been placed already"),
        ("plcae files=1", "unknown command 'plcae'; did you mean 'place'"),
    ],
)
def test_a_mistake_in_placement_is_named_with_its_line(write, line, message):
    with pytest.raises(SourceError, match=f"menu.lst:2: error: {message}"):
        menu.places(write("menu.lst", f"place console=1\n{line}\n"), 4)
