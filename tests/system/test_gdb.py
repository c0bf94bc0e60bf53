"""Drives the GDB that `driftfish run --gdb` starts."""

import os
import pty
import re
import select
import subprocess

import pytest

PROGRAM = r"""
#include <barrelfish/barrelfish.h>
struct slot { char clashes_with_the_kernels; } own_slot;
struct capref frame, copy, spare, root;
struct frame_identity identity;
__attribute__((noipa)) void ready(void) {}
int main(int argc, char **argv)
{
    root = cap_root;
    frame_alloc(&frame, 8192, NULL);
    slot_alloc(&copy);
    slot_alloc(&spare);
    cap_mint(copy, frame, CAPRIGHTS_READ, 0);
    frame_identify(frame, &identity);
    ready();
    if (argc > 1)
        puts("spinning");
    while (argc > 1)
        ready();
    return 7 + own_slot.clashes_with_the_kernels;
}
"""

# Built under two names, so that both have `ready` at one address.
TWINS = r"""
#include <barrelfish/barrelfish.h>
#include <barrelfish/spawn_client.h>
__attribute__((noipa)) void ready(void) {}
int main(int argc, char **argv)
{
    struct capref twin;
    uint8_t code = 0;
    if (argc == 1) {
        spawn_program(1, "twin", (char *[]){ "twin", "second", NULL }, NULL, 0, &twin);
        spawn_wait(twin, &code, false);
    }
    ready();
    return code;
}
"""


def debug(driftfish, *commands, source=PROGRAM, name="debugged", options=()):
    """Return the outcome, and what each command printed."""
    words = ["-nx", "-batch"]
    for command in commands:
        words += ["-ex", "echo @@\\n", "-ex", command]
    options = ["--gdb", *options, *(f"--gdb-arg={word}" for word in words)]
    outcome = driftfish.run_source(source, name=name, cores=2, options=options)
    assert "Python Exception" not in outcome.stderr
    return outcome, dict(zip(["start", *commands], outcome.stdout.split("@@\n"), strict=True))


def test_capabilities_cspaces_and_the_database(driftfish):
    outcome, said = debug(
        driftfish,
        *("break ready", "continue", "backtrace", "output/x identity.base"),
        *("cap frame", "cap copy", "cap spare", "cap root", "cap 0x101", "cap 0x7fff00"),
        *(
            "cap own_slot.clashes_with_the_kernels + 1.5",
            "cspace",
            "cspace spawnd",
            "cspace nobody",
        ),
        *("mdb", "thread 2", "mdb 0", "print this_core.config.id", "delete", "c"),
        name="my, program",
    )
    assert re.search(r"main \(argc=1, .*my, program.c:\d+", said["start"])
    assert re.search(r"#0  ready .*\n#1 .* main ", said["backtrace"])
    frame = f"Frame {said['output/x identity.base']}, 8 KiB"
    assert f"{frame}, all rights" in said["cap frame"]
    assert f"{frame}, read\n" in said["cap copy"]
    assert "empty" in said["cap spare"]
    assert "L1CNode" in said["cap root"]
    assert "Dispatcher" in said["cap 0x101"]
    assert "CSpace of my, program on core 0" in said["cspace"]
    assert said["cspace"].count(frame) == 2
    assert "Frame_Mapping" in said["cspace"]
    assert "CSpace of spawnd on core 0" in said["cspace spawnd"]
    assert frame not in said["cspace spawnd"]
    assert re.search(rf"^ *{frame}, .*, 2 copies$", said["mdb"], re.M)
    assert re.search(r"^  +\w+ 0x", said["mdb"], re.M)
    assert "Mapping database of core 1" in said["mdb 0"]
    assert "= 1" in said["print this_core.config.id"]
    for complaint in ("no L2 CNode in slot 32767", "Expected a capref", "mem_serv, monitor"):
        assert complaint in outcome.stderr
    assert outcome.status == 7


@pytest.mark.parametrize("name", ["debugged", "twin"])
def test_a_breakpoint_stops_in_one_program_only(driftfish, tmp_path, name):
    (tmp_path / "twin.c").write_text(TWINS)
    commands = [f"program {name}", "break ready", "continue", "cspace", "c"]
    outcome, said = debug(driftfish, *commands, source=TWINS, options=["--with", "twin.c"])
    assert f"CSpace of {name} on core" in said["cspace"]
    assert "Breakpoint" not in said["c"]
    assert outcome.status == 0


def test_a_breakpoint_in_the_kernel(driftfish):
    _, said = debug(
        driftfish, "break mdb_insert", "continue", "list", "cap this_core.sched.current->root + 1"
    )
    assert re.search(r"Breakpoint 2.* mdb_insert .* at kernel/mdb/\S+:\d+", said["continue"])
    assert re.search(r"^\d+\t.*slot", said["list"], re.M)
    assert said["cap this_core.sched.current->root + 1"].startswith("L2CNode")


@pytest.mark.parametrize("argument", ["--version", "--no-such-option"])
def test_a_gdb_that_never_connects_leaves_no_machine(driftfish, argument):
    outcome = driftfish.run("tour", options=["--gdb", f"--gdb-arg={argument}"])
    assert "stopped before the program ended" in outcome.stderr


def test_a_machine_that_does_not_start_is_reported(driftfish):
    outcome, _ = debug(driftfish, options=["--qemu-arg=-no-such-option"])
    assert outcome.status == 125
    assert "-no-such-option" in outcome.stderr


def test_ctrl_c_at_a_terminal_interrupts_the_guest_alone(driftfish, tmp_path):
    def read_until(text):
        seen = b""
        while text not in seen:
            assert select.select([terminal], [], [], 120)[0], seen
            seen += os.read(terminal, 4096)

    (tmp_path / "p.c").write_text(PROGRAM)
    terminal, other_end = pty.openpty()
    words = ["run", "--cores=1", "--timeout=120", "--gdb", "--gdb-arg=-nx", "p.c", "--", "spin"]
    with subprocess.Popen(
        [driftfish.path, *words],
        cwd=tmp_path,
        env=driftfish.environment | {"TERM": "dumb"},
        preexec_fn=lambda: os.login_tty(other_end),
        pass_fds=[other_end],
    ) as command:
        try:
            read_until(b"(gdb) ")
            for keys, answer in (
                (b"continue\n", b"spinning"),
                (b"\x03", b"(gdb) "),
                (b"mdb 0\n", b"database of core 0"),  # any domain may have been interrupted
                (b"quit\n", b"(y or n)"),
                (b"y\n", b"stopped before the program ended"),
            ):
                os.write(terminal, keys)
                read_until(answer)
            assert command.wait(120) == 0
        finally:
            command.kill()
