"""Bulk channels over TCP: between two cards, between two guests, and with a peer that lies."""

import socket
import struct

PATIENCE_SECONDS = 120
MOVE, REPLY, BIND, ASSIGN = 0, 6, 7, 8
HALF_TRUST = 2
GREETING = b"DF-BULK\0" + struct.pack("<II", 1, 0)
BROKEN = "closed: The other end broke the channel's rules"
GONE = "closed: The other end of the channel is gone"


def test_every_kind_of_transfer_carries_its_data(driftfish, free_port):
    port = free_port(2)
    cable = ["--link", f"{port}:{port + 1}", "--link", f"{port + 1}:{port}"]
    outcome = driftfish.run("net/bulk_peers", cores=2, options=cable, timeout=600)
    assert (outcome.lines, outcome.status) == (["all passed"], 0)


def test_a_block_client_uses_another_guests_server(running, free_port, programs, tmp_path):
    port = free_port(2)
    (tmp_path / "server.lst").write_text(
        "module block_server disk 1500\nmodule block_bridge export disk 5000\n"
    )
    (tmp_path / "client.lst").write_text(
        "module block_bridge import disk 10.0.3.1 5000\nmodule block_client\n"
    )
    client_words = ["--menu", tmp_path / "client.lst", programs / "block_client"]
    with (
        running("--link", f"{port + 1}:{port}", *client_words) as client,
        running("--link", f"{port}:{port + 1}", "--menu", tmp_path / "server.lst") as server,
    ):
        assert client.read_line() == "the blocks came back"
        server.stop()  # and no packet says so
        assert client.read_line() == "all passed"
        assert client.process.wait() == 0


def message(kind, pool=0, buffer=0, rest=b""):
    return struct.pack("<BBHI48s", kind, 0, pool, buffer, rest)


def assignment(size, count):
    return message(ASSIGN, 64, rest=struct.pack("<4I3Q", 1, 2, 3, HALF_TRUST, 0, size, count))


def move(offset, length, pool=64, buffer=0):
    return message(MOVE, pool, buffer, struct.pack("<QQ", offset, length)) + b"meta"


def status_of_reply(stream):
    kind, status = struct.unpack_from("<B7xQ", stream.read(56))
    assert kind == REPLY
    return status


def test_a_peers_bad_records_close_only_its_channel(running, free_port, programs):
    port = free_port()
    cases = [
        (move(10, 2, buffer=1) + b"hi", ["moved hi with meta", GONE]),
        (move(0, 4097), [BROKEN]),
        (move(0, 2**64 - 1), [BROKEN]),
        (move(2**64 - 1, 2), [BROKEN]),
        (move(0, 0, buffer=2), [BROKEN]),
        (move(0, 0, pool=65), [BROKEN]),
        (move(0, 0, pool=65535), [BROKEN]),
        ((move(0, 1) + b"a") * 2, ["moved a with meta", BROKEN]),
        (message(200), [BROKEN]),
        (message(REPLY), [BROKEN]),
        (move(0, 4096) + bytes(100), [GONE]),
    ]
    with running("--forward", f"{port}:5000", programs / "bulk_sink") as guest:
        for records, lines in cases:
            assert guest.read_line() == "listening"
            with socket.create_connection(("127.0.0.1", port), PATIENCE_SECONDS) as stranger:
                stranger.sendall(b"GET / HTTP/1.1\r\n")
                assert stranger.makefile("rb").read().startswith(GREETING[:12])
            with socket.create_connection(("127.0.0.1", port), PATIENCE_SECONDS) as peer:
                stream = peer.makefile("rb")
                peer.sendall(GREETING + message(BIND))
                assert stream.read(16) == GREETING[:12] + struct.pack("<I", 4)
                assert status_of_reply(stream) == 0
                for size, count in ((4095, 1), (4096, 0), (2**30, 2**16), (2**63, 2), (4096, 2)):
                    peer.sendall(assignment(size, count))
                    assert (status_of_reply(stream) == 0) == ((size, count) == (4096, 2))
                peer.sendall(records)
                peer.shutdown(socket.SHUT_WR)
                assert [guest.read_line() for _ in lines] == lines
