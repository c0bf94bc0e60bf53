"""A stand-in for a physical machine: QEMU with no launcher, seen by its port and screen."""

import contextlib
import json
import os
import re
import select
import socket
import subprocess
import time
from pathlib import Path

import pytest

from driftfish import archive, firmware, font
from driftfish.programs import Programs
from hake.layout import Layout

LAYOUT = Layout(Path(__file__).resolve().parents[3])
PATIENCE_SECONDS = 300
LOOK_SECONDS = 0.25
VGA_TEXT = 0xB8000


class Server:
    def __init__(self, stack, folder, words, *, port, uefi):
        self._folder = folder
        self._uefi = uefi
        self._unread = b""
        self._limit = time.monotonic() + PATIENCE_SECONDS
        control, far_end = socket.socketpair()
        command = ["timeout", str(PATIENCE_SECONDS), "qemu-system-x86_64", "-machine", "q35"]
        command += ["-nodefaults", "-nic", "none", "-display", "none", "-no-reboot"]
        command += ["-cpu", "max", "-smp", "2", "-m", "256"]
        command += ["-chardev", f"socket,id=control,fd={far_end.fileno()}"]
        command += ["-mon", "chardev=control,mode=control"]
        if port:
            irq = 3 if port in (0x2F8, 0x2E8) else 4
            command += ["-chardev", "stdio,id=port,signal=off"]
            command += ["-device", f"isa-serial,chardev=port,iobase={port},irq={irq}"]
        if uefi:
            code, variables = firmware.find_ovmf()
            (folder / "variables").write_bytes(variables.read_bytes())
            command += ["-drive", f"if=pflash,format=raw,readonly=on,file={code}"]
            command += ["-drive", "if=pflash,format=raw,file=variables"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with far_end:
            self.qemu = subprocess.Popen(
                [*command, *map(str, words)], cwd=folder, pass_fds=[far_end.fileno()], **pipes
            )
        stack.enter_context(self.qemu)
        stack.callback(self.qemu.terminate)
        self._control = stack.enter_context(stack.enter_context(control).makefile("rw"))
        self._ask("qmp_capabilities")

    def _ask(self, command, **arguments):
        print(json.dumps({"execute": command, "arguments": arguments}), file=self._control)
        self._control.flush()
        while "return" not in (answer := json.loads(self._control.readline())):
            assert "error" not in answer
        return answer["return"]

    def read_until(self, text):
        """Return what the serial port sends, up to and including the text."""
        while text.encode() not in self._unread:
            assert select.select([self.qemu.stdout], [], [], PATIENCE_SECONDS)[0]
            data = os.read(self.qemu.stdout.fileno(), 1 << 16)
            print(data.decode(errors="replace").replace("\x1b", "^["), end="")
            assert data, f"the machine ended before it sent {text!r}"
            self._unread += data
        before, found, self._unread = self._unread.partition(text.encode())
        return (before + found).decode(errors="replace")

    def send(self, text):
        os.write(self.qemu.stdin.fileno(), text.encode())

    def monitor(self, line):
        self._ask("human-monitor-command", **{"command-line": line})

    def press(self, *keys):
        """Each is a name of QEMU's, or several joined by "-"."""
        for key in keys:
            names = [{"type": "qcode", "data": name} for name in key.split("-")]
            self._ask("send-key", keys=names, **{"hold-time": 1})

    def screen(self, address=None):
        """The screen's lines, as text; or those of a framebuffer like it at that address."""
        if self._uefi:
            self._ask("screendump", filename="screen.ppm")
            picture = (self._folder / "screen.ppm").read_bytes()
            header = re.match(rb"P6\s+(\d+)\s+(\d+)\s+255\s", picture)
            width, height = int(header[1]), int(header[2])
            if address is None:
                return _read_pixels(picture[header.end() + 2 :: 3], width)
            self._ask("pmemsave", val=address, size=width * height * 4, filename="screen.raw")
            return _read_pixels((self._folder / "screen.raw").read_bytes()[::4], width)
        self._ask("pmemsave", val=VGA_TEXT, size=80 * 25 * 2, filename="screen.vga")
        text = (self._folder / "screen.vga").read_bytes()[::2].decode("cp437").replace("\0", " ")
        return [text[at : at + 80].rstrip() for at in range(0, len(text), 80)]

    def await_screen(self, *texts):
        """A screen announces nothing, so look until it has all these texts."""
        while True:
            lines = self.screen()
            if all(text in "\n".join(lines) for text in texts):
                return lines
            assert time.monotonic() < self._limit - 10, "\n".join(lines)
            time.sleep(LOOK_SECONDS)

    def await_power_off(self):
        assert self.qemu.wait(PATIENCE_SECONDS) == 0


def _read_pixels(blues, width):
    """Match each cell with the font. Of the console's colours, only white has blue in it."""
    height = len(blues) // width
    bits = blues.translate(b"0" * 128 + b"1" * 128)
    packed = int(bits, 2).to_bytes(len(bits) // 8, "big")
    glyphs, known = font.load(), {}
    for index, code in enumerate(font.CHARACTERS):
        glyph = glyphs[index * font.HEIGHT :][: font.HEIGHT]
        known[glyph] = known[bytes(line ^ 0xFF for line in glyph)] = chr(code)
    columns = width // font.WIDTH
    size = columns * font.HEIGHT
    rows = (packed[row * size :][:size] for row in range(height // font.HEIGHT))
    return [
        "".join(known.get(row[column::columns], "\ufffd") for column in range(columns)).rstrip()
        for row in rows
    ]


@pytest.fixture
def server(tmp_path):
    with contextlib.ExitStack() as stack:
        yield lambda *words, port=None, uefi=False: Server(
            stack, tmp_path, words, port=port, uefi=uefi
        )


@pytest.fixture
def direct(tmp_path):
    """Gives QEMU's arguments for running a shipped program with no boot loader, which is quick."""

    def arguments(command, options=""):
        words = command.split()
        plan = archive.encode_plan([archive.Instance(words[0], words)])
        with (tmp_path / "archive").open("wb") as file:
            archive.write(file, Programs(LAYOUT).images() | {archive.PLAN_NAME: plan})
        return ["-kernel", LAYOUT.programs / "cpu", "-initrd", "archive", "-append", options]

    return arguments
