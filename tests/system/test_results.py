"""--output and --trace deliver what exists when the run ends, however it ends."""

import array
import contextlib
import json
import os
import re
import resource
import signal
import socket
import struct
import subprocess
from pathlib import Path

import pytest

from driftfish import guest_files, host
from driftfish.qemu import Qemu

LEAVER = Path(__file__).resolve().parents[2] / "build/tests/files_leaver"
PATIENCE_SECONDS = 120
RECORD_BYTES = 5000
SAVING = ["--output", "out", "--trace", "trace.json"]


def assert_saved(folder):
    assert (folder / "out/result").read_text() == "42"
    assert (folder / "out/open").read_text() == "never closed"
    assert not list((folder / "out").glob(".*"))
    events = json.loads((folder / "trace.json").read_text())["traceEvents"]
    assert any(event["ph"] == "X" for event in events)


class Running:
    """The program, once it has said that it is ready, and a socket at QEMU's control."""

    def __init__(self, driftfish, stack, behaviour, options):
        self.folder = driftfish.folder
        self.scratch = os.open(self.folder / "scratch", os.O_RDWR | os.O_CREAT)
        stack.callback(os.close, self.scratch)
        with socket.socket(socket.AF_UNIX) as listener:
            with contextlib.chdir(self.folder):  # a socket's whole path would be too long
                listener.bind("qmp")
            listener.listen()
            words = ["run", "--cores=2", "--memory=128M", f"--timeout={PATIENCE_SECONDS}"]
            words += ["--qemu-arg=-qmp", "--qemu-arg=unix:qmp", *options, LEAVER, "--", behaviour]
            self.launcher = subprocess.Popen(
                [driftfish.path, *words],
                cwd=self.folder,
                env=driftfish.environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=stack.enter_context((self.folder / "errors").open("w")),
                start_new_session=True,
                preexec_fn=heed_signals,
            )
            stack.enter_context(self.launcher)
            stack.callback(self.launcher.kill)
            self.await_ready()
            control = stack.enter_context(listener.accept()[0])
        peer = control.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("3i"))
        self.qemu_process = struct.unpack("3i", peer)[0]
        self.qemu = Qemu([], [], [], verbose=False)
        self.qemu.attach({}, control.fileno())

    def await_ready(self):
        assert self.launcher.stdout.readline() == b"ready\n"

    def type(self, line):
        self.qemu.send("human-monitor-command", **{"command-line": line})

    def errors(self):
        return (self.folder / "errors").read_text()

    def assert_ends(self, status):
        assert self.launcher.wait(2 * PATIENCE_SECONDS) == status, self.errors()

    def read_memory(self, address, size):
        self.qemu.call("pmemsave", val=address, size=size, filename="scratch")
        return os.pread(self.scratch, size, 0)


def heed_signals():
    """A test run in a shell's background would pass its indifference on."""
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


@pytest.fixture
def start(driftfish):
    with contextlib.ExitStack() as stack:
        yield lambda behaviour, *options: Running(driftfish, stack, behaviour, options)


@pytest.mark.parametrize("name", ["SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP"])
def test_a_signal_to_the_command_and_then_its_group_as_timeout_sends_it(start, name):
    run, number = start("spin", *SAVING), signal.Signals[name]
    run.launcher.send_signal(number)
    os.killpg(run.launcher.pid, number)
    run.assert_ends(-number)
    assert_saved(run.folder)
    assert run.errors() == ""


def test_a_signal_to_qemu_alone(start):
    run = start("spin", *SAVING)
    os.kill(run.qemu_process, signal.SIGTERM)
    run.assert_ends(125)
    assert "QEMU was sent signal 15" in run.errors()
    assert_saved(run.folder)


def test_a_second_ctrl_c_abandons_the_wait(start):
    run = start("spin", *SAVING)
    os.kill(run.qemu_process, signal.SIGSTOP)
    while run.launcher.poll() is None:
        run.launcher.send_signal(signal.SIGINT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            run.launcher.wait(0.2)
    run.assert_ends(-signal.SIGINT)
    assert run.errors() == "driftfish: interrupted again, so not all results may be saved\n"


def test_a_closed_pipe(start):
    run = start("spin", *SAVING, "--icount")
    run.launcher.stdout.close()
    run.assert_ends(-signal.SIGPIPE)
    assert_saved(run.folder)


def test_a_time_out(start):
    run = start("spin", *SAVING)
    run.launcher.send_signal(signal.SIGALRM)  # as its timer would
    run.assert_ends(124)
    # The console prints "ready" before it answers, so the program may not have gone on yet.
    assert re.search("core 0: files_leaver (is running|waits for)", run.errors())
    assert_saved(run.folder)


def test_a_time_out_before_the_system_has_started(driftfish):
    outcome = driftfish.run("true", options=[*SAVING, "--qemu-arg=-S"], timeout=0.1)
    assert outcome.status == 124
    assert outcome.stderr.count("nothing to save, since the system had not started") == 2


def test_a_program_that_holds_all_memory(start):
    run = start("hoard", *SAVING)
    run.await_ready()
    run.launcher.terminate()
    run.assert_ends(-signal.SIGTERM)
    assert_saved(run.folder)
    assert (run.folder / "out/log").read_text() == "x" * 2001


def test_a_panic(start):
    run = start("spin", *SAVING)
    run.type("mce 0 1 0xb200000000000000 5 0 0")
    run.assert_ends(125)
    assert "panic: core 0: machine check" in run.errors()
    assert_saved(run.folder)


def test_a_reset(start):
    run = start("spin", *SAVING)
    run.type("system_reset")
    run.assert_ends(125)
    assert "the machine stopped or reset" in run.errors()
    assert_saved(run.folder)


def test_a_guest_that_qemu_has_stopped_is_noticed_but_not_one_that_is_paused(start):
    words = ["-device", "pvpanic", "-action", "panic=pause"]
    run = start("spin", *(f"--qemu-arg={word}" for word in words))
    for line in ("stop", "cont", "o /b 0x505 1"):
        run.type(line)
    run.assert_ends(125)
    assert "(guest-panicked)" in run.errors()


@pytest.mark.parametrize("firmware", ["direct", "bios", "uefi"])
def test_a_fault(driftfish, firmware):
    outcome = driftfish.run("files_leaver", "fault", options=[*SAVING, "--firmware", firmware])
    assert outcome.status == 139
    assert_saved(driftfish.folder)


@pytest.mark.parametrize("last", ["quit", "kill"])
def test_leaving_gdb(driftfish, last):
    commands = ["break say_ready", "continue", last]
    words = ["-nx", "-batch", *(f"-ex={command}" for command in commands)]
    options = [*SAVING, "--gdb", *(f"--gdb-arg={word}" for word in words)]
    assert driftfish.run("files_leaver", "spin", options=options).status == 0
    assert_saved(driftfish.folder)


def test_files_of_every_shape(driftfish):
    assert driftfish.run("files_leaver", "shapes", cores=2, options=SAVING).status == 0
    assert_saved(driftfish.folder)
    out = driftfish.folder / "out"
    with (out / "sparse").open("rb") as sparse:
        assert sparse.read(6) == b"first\0"
        assert sparse.seek(-5, os.SEEK_END) == (1 << 40) - 5
        assert sparse.read() == b"\0last"
    assert (out / "sparse").stat().st_blocks * 512 < 128 << 10
    (out / "sparse").unlink()
    assert (out / "hole").read_bytes() == bytes(3 << 20)
    assert (out / "mapped").read_text() == "mapped"
    assert (out / "linked").read_text() == "42"
    assert not (out / "removed").exists()
    assert (out / "large").read_bytes() == array.array("I", range(2 << 20)).tobytes()
    many = {path.name: path.read_text() for path in (out / "many").iterdir()}
    assert many == {str(number): f"/out/many/{number}" for number in range(1000)}
    found = host.capture(["find", "deep", "-type", "f", "-printf", "%d %f %s"], out)
    assert found == (0, "201 bottom 7")


def test_the_tree_is_whole_wherever_the_machine_stops(start):
    run = start("churn", "--output", "out", "--verbose")
    # The log has a pipe of its own, so "ready" can overtake it.
    while not (found := re.search(r"tree at (\w+), page table at (\w+)\n", run.errors())):
        assert run.launcher.poll() is None
    places = found.groups()
    for _ in range(150):
        run.qemu.call("stop")
        tree = guest_files.Tree(run.read_memory, *(int(place, 16) for place in places))
        out = tree.list(tree.list(tree.root)[b"out"])
        numbers = sorted(map(int, tree.list(out[b"renamed"])))
        assert numbers == list(range(numbers[0], numbers[0] + 20))
        assert contents(tree, out[b"replaced"]) == b"whole"
        assert len(contents(tree, out[b"log"])) % RECORD_BYTES == 0
        for name in (b"log", b"grown"):
            assert contents(tree, out[name]).count(b"x") == tree.size(out[name])
        run.qemu.call("cont")
    run.launcher.terminate()
    run.assert_ends(-signal.SIGTERM)
    assert [path.read_text() for path in (run.folder / "out/renamed").iterdir()] == ["kept"] * 20


def contents(tree, file):
    return b"".join(data for _, data in tree.extents(file, tree.size(file)))


def test_a_trace_that_cannot_be_written_is_refused_before_the_run(driftfish):
    outcome = driftfish.run("examples/hello", options=["--trace", "absent/trace.json"])
    assert (outcome.status, outcome.stdout) == (125, "")
    assert "--trace: cannot write to absent/trace.json" in outcome.stderr
