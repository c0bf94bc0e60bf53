"""Runs QEMU, passes the guest's console on, and reads the outcome from the kernel's log."""

import contextlib
import fcntl
import functools
import os
import select
import shlex
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import FrameType

from driftfish import host
from driftfish.errors import STATUS_TIMEOUT, LaunchError, MachineStoppedError
from driftfish.folders import OUTPUT_PORT
from driftfish.kernel_log import KernelLog
from driftfish.keyboard import Keyboard

Sink = Callable[[bytes], None]

STDOUT, STDERR = 1, 2
PIPE_BYTES = 1 << 20
# A serial port writes byte by byte. Waking for each would take a host core from the guest.
GATHER_SECONDS = 0.002
# After its verdict the kernel turns the machine off. One that cannot is not waited for.
POWER_OFF_MILLISECONDS = 2000

# After a time-out, the cores have this long to say what they were doing.
REPORT_SECONDS = 3


def write_all(descriptor: int, data: bytes) -> None:
    while data:
        try:
            data = data[os.write(descriptor, data) :]
        except BlockingIOError:  # whoever shares the descriptor made it non-blocking
            select.select([], [descriptor], [])


class _OutOfTimeError(Exception):
    pass


@contextlib.contextmanager
def _deadline(seconds: float | None) -> Iterator[None]:
    """A signal, because it also interrupts a write to a reader who has stopped reading."""

    def expire(_number: int, _frame: FrameType | None) -> None:
        raise _OutOfTimeError

    signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds or 0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def run(
    ours: Sequence[str],
    theirs: Sequence[str],
    *,
    files: Sequence[int],
    console: Sink,
    timeout: float | None,
    verbose: bool,
    keyboard: Keyboard,
    trace: Sink | None,
    symbol_file: Callable[[str], Path | None],
    cores: int,
    output: Sink | None = None,
) -> int:
    """Run QEMU with our arguments, then the user's, and return the command's exit status."""
    command = [host.find_tool("qemu-system-x86_64", package="qemu-system-x86"), *ours]
    log = KernelLog(
        verbose=verbose,
        show=lambda text: write_all(STDERR, f"{text}\n".encode()),
        on_input_wanted=keyboard.start,
        symbol_file=symbol_file,
    )
    complaints = bytearray()
    # The user's own arguments may ask QEMU for output, such as a trace.
    own_output: Sink = complaints.extend
    if verbose or theirs:
        own_output = functools.partial(write_all, STDERR)

    (console_out, console_in), (log_out, log_in), (own_out, own_in) = _pipe(), _pipe(), _pipe()
    sinks = {console_out: console, log_out: log.feed, own_out: own_output}
    control, control_end = socket.socketpair()
    inherit = [log_in, control_end.detach()]
    command += ["-chardev", f"socket,id=driftfish-control,fd={inherit[1]}"]
    command += ["-mon", "chardev=driftfish-control"]
    command += ["-chardev", "stdio,id=driftfish-console,signal=off"]
    command += ["-chardev", f"file,id=driftfish-log,path={host.descriptor_path(log_in)}"]
    command += ["-serial", "chardev:driftfish-console", "-serial", "chardev:driftfish-log"]
    if trace:
        trace_out, trace_in = _pipe()
        sinks[trace_out] = trace
        inherit.append(trace_in)
        command += ["-debugcon", f"file:{host.descriptor_path(trace_in)}"]
    if output:
        output_out, output_in = _pipe()
        sinks[output_out] = output
        inherit.append(output_in)
        command += ["-chardev", f"file,id=driftfish-output,path={host.descriptor_path(output_in)}"]
        command += ["-device", f"isa-debugcon,iobase={OUTPUT_PORT},chardev=driftfish-output"]
    command += theirs
    if verbose:
        print(f"driftfish: {shlex.join(command)}", file=sys.stderr)

    with (
        control,
        keyboard.attached(),
        host.child(
            command,
            source=keyboard.guest_end,
            output=console_in,
            errors=own_in,
            inherit=[*files, *inherit],
            stop=signal.SIGKILL,
        ) as qemu,
    ):
        for end in (console_in, own_in, *inherit):
            os.close(end)
        try:
            with _deadline(timeout):
                _relay(sinks, log)
                log.finish()
                if log.status is None:
                    failure = LaunchError if qemu.wait() else MachineStoppedError
                    raise failure(_explain_silence(qemu.wait(), bytes(complaints)))
                return log.status
        except _OutOfTimeError:
            print(f"driftfish: timed out after {timeout:g} s", file=sys.stderr)
            _report_cores(control, log_out, log, cores)
            return STATUS_TIMEOUT


def _report_cores(control: socket.socket, log_out: int, log: KernelLog, cores: int) -> None:
    """An NMI makes each CPU driver log what its domains are doing."""
    with contextlib.suppress(OSError, _OutOfTimeError), _deadline(REPORT_SECONDS + cores / 8):
        control.sendall(b"nmi\n")
        while len(log.cores_reported) < cores and (data := os.read(log_out, PIPE_BYTES)):
            log.feed(data)
            time.sleep(GATHER_SECONDS)
    log.show_states(cores)


def _pipe() -> tuple[int, int]:
    ends = os.pipe()
    with contextlib.suppress(OSError):  # a larger buffer only lets the guest stall less often
        fcntl.fcntl(ends[0], fcntl.F_SETPIPE_SZ, PIPE_BYTES)
    return ends


def _relay(sinks: dict[int, Sink], log: KernelLog) -> None:
    """Copy from each pipe to its sink until QEMU has closed them all."""
    poller = select.poll()
    for source in sinks:
        poller.register(source, select.POLLIN)
    poller.register(STDOUT, 0)  # reports only that the reader has gone
    while sinks and (events := poller.poll(None if log.status is None else POWER_OFF_MILLISECONDS)):
        time.sleep(GATHER_SECONDS)
        for source, _ in events:
            if source == STDOUT:
                raise BrokenPipeError
            if data := os.read(source, PIPE_BYTES):
                sinks[source](data)
            else:
                poller.unregister(source)
                os.close(source)
                del sinks[source]


def _explain_silence(status: int, complaints: bytes) -> str:
    if status < 0:
        reason = f"QEMU was killed by signal {-status}"
    elif status > 0:
        reason = f"QEMU failed with status {status}"
    else:
        reason = "the machine stopped or reset before the run ended; --verbose shows its log"
    return f"{reason}\n{os.fsdecode(complaints)}".rstrip()
