"""The UDP half of --forward.

With restrict=on, QEMU drops every datagram from the guest, even an answer on a forwarded port. So
the launcher joins each private network, and passes on only what answers a sender on loopback.
"""

import array
import contextlib
import functools
import itertools
import selectors
import signal
import socket
import struct
import threading
from collections.abc import Iterator

from driftfish import backlog, frames
from driftfish.network import LOOPBACK, Network, private_mac

# Where QEMU puts the host and its first DHCP client.
HOST = frames.Station(bytes.fromhex("52550a000202"), socket.inet_aton("10.0.2.2"))
GUEST_ADDRESS = socket.inet_aton("10.0.2.15")
DATAGRAM_BYTES = 1 << 16
CREDENTIALS = struct.Struct("3i")  # the sender's process, user and group
SO_ATTACH_FILTER = 26
# Classic BPF: keep a frame whose byte 23, the IP protocol, says UDP. TCP then costs us nothing.
ONLY_UDP = [(0x30, 0, 0, 23), (0x15, 0, 1, frames.UDP), (0x06, 0, 0, 1 << 16), (0x06, 0, 0, 0)]


class _Relay:
    def __init__(self, nic: int, cable: socket.socket, host_ports: list[int]) -> None:
        self._guest = frames.Station(
            bytes.fromhex(private_mac(nic).replace(":", "")), GUEST_ADDRESS
        )
        self._cable = cable
        self._narrow_ports = host_ports
        cable.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        self._numbers = itertools.count()
        self._reassembler = frames.Reassembler()
        self._senders: dict[tuple[int, int], tuple[socket.socket, tuple[str, int]]] = {}

    def pass_in(self, port: socket.socket, guest_port: int) -> None:
        data, sender = port.recvfrom(DATAGRAM_BYTES)
        self._senders[guest_port, sender[1]] = port, sender
        ports = sender[1], guest_port
        for frame in frames.udp_frames(HOST, self._guest, ports, data, next(self._numbers)):
            self._cable.send(frame)

    def pass_out(self) -> None:
        frame, notes, _, _ = self._cable.recvmsg(
            DATAGRAM_BYTES, socket.CMSG_SPACE(CREDENTIALS.size)
        )
        if self._narrow_ports and notes:  # the guest asks for its address, so QEMU is listening
            backlog.widen(CREDENTIALS.unpack(notes[0][2])[0], self._narrow_ports)
            self._narrow_ports = []
        packet = self._reassembler.read(frame)
        datagram = (
            frames.read_udp(packet) if packet and packet.destination == HOST.address else None
        )
        if datagram and datagram[:2] in self._senders:
            port, sender = self._senders[datagram[:2]]
            port.sendto(datagram[2], sender)


def _keep_only_udp(cable: socket.socket) -> None:
    program = array.array("B", b"".join(struct.pack("HBBI", *step) for step in ONLY_UDP))
    reference = struct.pack("HP", len(ONLY_UDP), program.buffer_info()[0])
    with contextlib.suppress(OSError):  # it only saves time
        cable.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, reference)


def _serve(selector: selectors.BaseSelector) -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())  # they are the main thread's
    while True:
        for key, _ in selector.select():
            if key.data is None:
                return
            with contextlib.suppress(OSError):  # no room, so it is lost, as datagrams may be
                key.data()


@contextlib.contextmanager
def relayed(network: Network) -> Iterator[tuple[list[str], list[int]]]:
    """Relay while the context lasts. It gives QEMU's further arguments and descriptors."""
    words, descriptors = [], []
    with contextlib.ExitStack() as stack:
        selector = stack.enter_context(selectors.DefaultSelector())
        for nic in range(network.private_nics()):
            cable, far_end = map(stack.enter_context, socket.socketpair(type=socket.SOCK_DGRAM))
            cable.setblocking(False)
            _keep_only_udp(cable)
            relay = _Relay(nic, cable, [each.host_port for each in network.forwards_to(nic)])
            selector.register(cable, selectors.EVENT_READ, relay.pass_out)
            for forward in network.forwards_to(nic):
                port = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
                port.bind((LOOPBACK, forward.host_port))
                port.setblocking(False)
                action = functools.partial(relay.pass_in, port, forward.guest_port)
                selector.register(port, selectors.EVENT_READ, action)
            name = f"driftfish-udp{nic}"
            words += ["-netdev", f"socket,id={name},fd={far_end.fileno()}"]
            words += ["-netdev", f"hubport,id={name}-port,hubid={nic},netdev={name}"]
            descriptors.append(far_end.fileno())

        stop, stopped = map(stack.enter_context, socket.socketpair())
        selector.register(stopped, selectors.EVENT_READ)
        thread = threading.Thread(target=_serve, args=(selector,), daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(stop.send, b"\0")
        yield words, descriptors
