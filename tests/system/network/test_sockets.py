"""Sockets, the UDP echo, the launcher's network, and frames that are wrong in every way."""

import random
import socket
import struct
import urllib.request

import pytest

from driftfish import frames

PATIENCE_SECONDS = 120

SERVER = r"""
#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

int main(void)
{
    struct sockaddr_in any = {.sin_family = AF_INET, .sin_port = htons(23)}, host = any;
    int listener = socket(AF_INET, SOCK_STREAM, 0), outward = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&any, sizeof any) || listen(listener, 1))
        return 1;
    puts("listening");

    struct pollfd both[] = {{STDIN_FILENO, POLLIN}, {listener, POLLIN}};
    unsigned short port;
    if (poll(both, 2, -1) != 1 || !both[0].revents || scanf("%hu", &port) != 1)
        return 2;
    host.sin_addr.s_addr = inet_addr("10.0.2.2");
    host.sin_port = htons(port);
    sendto(socket(AF_INET, SOCK_DGRAM, 0), "out", 3, 0, (struct sockaddr *)&host, sizeof host);
    puts(connect(outward, (struct sockaddr *)&host, sizeof host) ? strerror(errno) : "reached");

    FILE *client = fdopen(accept(listener, NULL, NULL), "w");
    for (int i = 0; i < 50000; i++)
        fprintf(client, "%d\n", i);
    return 7; /* with data in the stream's buffer, and more in the socket's */
}
"""


def datagram_socket(port=0):
    bound = socket.socket(type=socket.SOCK_DGRAM)
    bound.bind(("127.0.0.1", port))
    bound.settimeout(PATIENCE_SECONDS)
    return bound


def test_the_calls_over_loopback(driftfish):
    outcome = driftfish.run("net/sockets", cores=2, timeout=600)
    assert (outcome.lines[-1], outcome.status) == ("all passed", 0)


def test_a_users_server_is_reached_and_reaches_nothing(running, free_port, tmp_path):
    (tmp_path / "mine.c").write_text(SERVER)
    port, own_port = free_port(), free_port()
    with (
        socket.create_server(("127.0.0.1", own_port)) as own_listener,
        datagram_socket(own_port) as own_datagrams,
        running("--forward", f"{port}:23", tmp_path / "mine.c") as guest,
    ):
        assert guest.read_line() == "listening"
        print(own_port, file=guest.process.stdin, flush=True)
        assert guest.read_line() == "Connection refused"
        with socket.create_connection(("127.0.0.1", port), PATIENCE_SECONDS) as client:
            assert client.makefile().read() == "".join(f"{i}\n" for i in range(50000))
        assert guest.process.wait() == 7
        for own, call in ((own_listener, socket.socket.accept), (own_datagrams, _receive)):
            own.setblocking(False)
            with pytest.raises(BlockingIOError):
                call(own)


def _receive(datagrams):
    return datagrams.recv(1 << 16)


@pytest.mark.parametrize("program", ["httpd", "udp_echo"])
def test_without_a_card_a_server_says_what_to_do(driftfish, program):
    outcome = driftfish.run(program)
    assert outcome.status == 1
    assert "no network card: try driftfish run --forward" in outcome.stdout


def test_udp_echo_through_a_forwarded_port(running, free_port):
    port, generator = free_port(), random.Random(1)
    with (
        running("--forward", f"{port}:7", "--iommu", "udp_echo") as guest,
        datagram_socket() as first,
        datagram_socket() as second,
    ):
        assert guest.read_line() == "udp_echo: listening at 10.0.2.15:7"
        for size in [65507, 0, 1, 1472, 1473, 2952, 9000, *range(2, 70)]:
            for client in (first, second):
                data = generator.randbytes(size)
                client.sendto(data, ("127.0.0.1", port))
                assert client.recvfrom(1 << 16) == (data, ("127.0.0.1", port))


GUEST = frames.Station(bytes.fromhex("02440a000301"), socket.inet_aton("10.0.3.1"))
HOST = frames.Station(bytes.fromhex("02440a000302"), socket.inet_aton("10.0.3.2"))

COUNTING_ECHO = r"""
#include <driftfish/net.h>
#include <stdio.h>

int main(void)
{
    struct sockaddr_in any = {.sin_family = AF_INET, .sin_port = htons(7)}, sender;
    int datagrams = socket(AF_INET, SOCK_DGRAM, 0), listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(datagrams, (struct sockaddr *)&any, sizeof any) ||
        bind(listener, (struct sockaddr *)&any, sizeof any) || listen(listener, 1))
        return 1;
    puts("listening");
    for (;;) {
        char text[64];
        socklen_t length = sizeof sender;
        struct driftfish_net_status status;
        int bytes = recvfrom(datagrams, text, 8, 0, (struct sockaddr *)&sender, &length);
        driftfish_net_get_status(&status);
        bytes += sprintf(text + bytes, "%lu", status.frames_rejected);
        sendto(datagrams, text, bytes, 0, (struct sockaddr *)&sender, length);
    }
}
"""


def with_ip_checksum(frame):
    header = frame[14:24] + b"\0\0" + frame[26:34]
    return frame[:24] + frames.checksum(header).to_bytes(2) + frame[26:]


def tcp_frame(segment):
    total = frames.segment_checksum(HOST.address, GUEST.address, frames.TCP, segment)
    summed = segment[:16] + total.to_bytes(2) + segment[18:]
    return frames.ip_frames(HOST, GUEST, frames.TCP, summed)[0]


def tcp_header(port, flags, words=5):
    return struct.pack("!HHIIBBHHH", port, 7, 1, 0, words << 4, flags, 1000, 0, 0)


def malformed_frames():
    good = frames.udp_frames(HOST, GUEST, (1000, 7), b"not for the echo" * 4)[0]
    return {
        "shorter than a header": good[:9],
        "only a header": good[:14],
        "cut short": good[:70],
        "too long": good + bytes(1500),
        "an unknown type": good[:12] + b"\x12\x34" + good[14:],
        "another IP version": with_ip_checksum(good[:14] + b"\x65" + good[15:]),
        "a short IP header": with_ip_checksum(good[:14] + b"\x41" + good[15:]),
        "a wrong IP checksum": good[:22] + b"\x01" + good[23:],
        "a wrong UDP checksum": good[:-1] + b"?",
        "half a UDP header": frames.ip_frames(HOST, GUEST, frames.UDP, b"\0\1\0\7")[0],
        "a closed port": frames.udp_frames(HOST, GUEST, (1000, 8), b"")[0],
        "a fragment past the end": with_ip_checksum(good[:20] + b"\x1f\xff" + good[22:]),
        "a TCP header past the end": tcp_frame(tcp_header(1000, 2, words=15)),
        "half an ICMP header": frames.ip_frames(HOST, GUEST, 1, b"\x08")[0],
        "an impossible ARP": good[:12] + frames.ARP + b"\xff" * 28,
    }


def damaged_frame(generator):
    """With checksums that let it reach the deeper layers."""
    if generator.random() < 0.5:
        words = generator.randrange(16)
        header = tcp_header(generator.randrange(1, 9000), generator.choice([2, 2, 3, 16]), words)
        options = generator.choices([0, 1, 2, 3, 4, 8, 255], k=generator.randrange(60))
        return tcp_frame(header + bytes(options))
    size = generator.choice([20, 1500, 4000])
    pieces = frames.udp_frames(HOST, GUEST, (1000, 7), bytes(size), generator.randrange(4))
    frame = bytearray(generator.choice(pieces))
    for _ in range(generator.randrange(3)):
        frame[generator.choice([14, 16, 17, 20, 21, 23, 38, 39])] = generator.randrange(256)
    return with_ip_checksum(bytes(frame))


def test_malformed_frames_are_counted_and_survived(running, free_port, tmp_path):
    (tmp_path / "counting.c").write_text(COUNTING_ECHO)
    port = free_port(2)
    with (
        datagram_socket(port + 1) as cable,
        running("--link", f"{port}:{port + 1}", tmp_path / "counting.c") as guest,
    ):
        assert guest.read_line() == "listening"
        cable.connect(("127.0.0.1", port))

        def rejected_after(*sent):
            for frame in (*sent, frames.udp_frames(HOST, GUEST, (2000, 7), b"rejected")[0]):
                cable.send(frame)
            while True:
                frame = _receive(cable)
                if answer := frames.arp_answer(frame, HOST):
                    cable.send(answer)
                elif packet := frames.Reassembler().read(frame):
                    datagram = frames.read_udp(packet)
                    if datagram and datagram[1] == 2000:
                        return int(datagram[2].removeprefix(b"rejected"))

        count = rejected_after()
        for name, frame in malformed_frames().items():
            before, count = count, rejected_after(frame)
            assert count > before, name
        generator = random.Random(1)
        for _ in range(300):
            before, count = count, rejected_after(*(damaged_frame(generator) for _ in range(30)))
            assert count >= before


def test_one_instance_for_each_card(running, free_port):
    port = free_port(3)
    with running(
        "--nics", 3, "--forward", f"{port}:80", "httpd", "--", "--status", cores=2
    ) as guest:
        places = [(0, 0), (1, 1), (2, 0)]
        assert sorted(guest.read_line() for _ in places) == [
            f"httpd: serving / at 10.0.2.15:80 on card {nic}, core {core}" for nic, core in places
        ]
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for nic, core in places:
            with direct.open(f"http://127.0.0.1:{port + nic}/.status") as page:
                assert f"core {core}\nnic {nic}\n" in page.read().decode()
