"""Lets many clients connect to a forwarded port at once.

QEMU listens with a backlog of one and has no option for it, so of a hundred connections made
together some would wait for seconds. Linux lets a parent borrow its child's socket, and listening
on that again sets the backlog.
"""

import contextlib
import ctypes
import os
import socket
from collections.abc import Collection
from pathlib import Path

from driftfish.network import LOOPBACK

SYS_PIDFD_GETFD = 438


def widen(qemu: int, ports: Collection[int]) -> None:
    """Where the host does not allow it, the backlog stays as it is."""
    with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
        process = os.pidfd_open(qemu)
        stack.callback(os.close, process)
        for entry in Path(f"/proc/{qemu}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):  # it has been closed since
                if os.readlink(entry).startswith("socket:"):
                    _widen_if_ours(process, int(entry.name), ports)


def _widen_if_ours(process: int, descriptor: int, ports: Collection[int]) -> None:
    copy = ctypes.CDLL(None).syscall(SYS_PIDFD_GETFD, process, descriptor, 0)
    if copy < 0:
        return
    with socket.socket(fileno=copy) as borrowed:
        listens = borrowed.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN)
        if listens and borrowed.getsockname() in [(LOOPBACK, port) for port in ports]:
            borrowed.listen(socket.SOMAXCONN)
