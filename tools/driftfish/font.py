"""The font for a framebuffer: GRUB's own, in the form that struct boot_screen has."""

import struct
from pathlib import Path

from driftfish.errors import LaunchError

FOLDERS = ("/usr/share/grub", "/usr/share/grub2")
FILE_NAMES = ("ascii.pf2", "unicode.pf2")
CHARACTERS = range(ord(" "), ord("~") + 1)
WIDTH, HEIGHT = 8, 16

SECTION = struct.Struct(">4sI")
INDEX_ENTRY = struct.Struct(">IBI")
GLYPH = struct.Struct(">HHhhh")


def find() -> Path:
    for path in (Path(folder, name) for name in FILE_NAMES for folder in FOLDERS):
        if path.is_file():
            return path
    raise LaunchError(f"the font {FILE_NAMES[0]} is missing; Debian's package grub-common has it")


def load() -> bytes:
    """A byte for each line of pixels of each printable ASCII character."""
    path = find()
    data = path.read_bytes()
    try:
        sections = _sections(data)
        places = {code: at for code, _, at in INDEX_ENTRY.iter_unpack(sections[b"CHIX"])}
        ascent = int.from_bytes(sections[b"ASCE"], "big")
        return b"".join(_glyph(data, places[code], ascent) for code in CHARACTERS)
    except (KeyError, IndexError, struct.error):
        raise LaunchError(f"{path} is not a PF2 font that has all of ASCII") from None


def _sections(data: bytes) -> dict[bytes, bytes]:
    sections, at = {}, 0
    while at < len(data):
        name, length = SECTION.unpack_from(data, at)
        at += SECTION.size + length
        sections[name] = data[at - length : at]
    return sections


def _glyph(data: bytes, at: int, ascent: int) -> bytes:
    """The file has only the box around the ink, and its lines follow each other without padding."""
    width, height, left, bottom, _ = GLYPH.unpack_from(data, at)
    lines = bytearray(HEIGHT)
    for bit in range(width * height):
        x, y = left + bit % width, ascent - bottom - height + bit // width
        is_ink = data[at + GLYPH.size + bit // 8] & 0x80 >> bit % 8
        if is_ink and x in range(WIDTH) and y in range(HEIGHT):
            lines[y] |= 0x80 >> x
    return bytes(lines)
