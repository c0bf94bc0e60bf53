"""Checks that a file is a Driftfish program, and reads the part of it that is loaded."""

import mmap
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from driftfish.errors import LaunchError

MAGIC = b"\x7fELF"
CLASS_64_LITTLE_ENDIAN = b"\x02\x01"
ET_EXEC, EM_X86_64 = 2, 62
PT_LOAD, PT_DYNAMIC, PT_INTERP, PT_NOTE = 1, 2, 3, 4
NOTE_NAME = b"Driftfish"

HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
SEGMENT = struct.Struct("<IIQQQQQQ")
NOTE = struct.Struct("<III")


class _Header(NamedTuple):
    identity: bytes
    kind: int
    machine: int
    version: int
    entry: int
    segments_offset: int
    sections_offset: int
    flags: int
    header_bytes: int
    segment_bytes: int
    segment_count: int
    section_bytes: int
    section_count: int
    section_names: int


class _Segment(NamedTuple):
    kind: int
    flags: int
    offset: int
    address: int
    physical_address: int
    file_bytes: int
    memory_bytes: int
    alignment: int


class _UnsuitableError(Exception):
    pass


def read_program(path: Path, *, needs_note: bool = True) -> bytes:
    """Return the file without the symbols and debug sections that follow its segments."""
    with path.open("rb") as file:
        if file.read(len(MAGIC)) != MAGIC:
            raise LaunchError(
                f"{path} is not an ELF file; expected a Driftfish program, a .c file or a folder "
                "with a Hakefile"
            )
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as image:
            try:
                return _loaded_part(image, needs_note)
            except _UnsuitableError as reason:
                raise LaunchError(f"{path} is not a suitable ELF file: {reason}") from None


def _loaded_part(image: mmap.mmap, needs_note: bool) -> bytes:
    if len(image) < HEADER.size:
        raise _UnsuitableError("it is truncated")
    header = _Header._make(HEADER.unpack_from(image))
    if header.identity[4:6] != CLASS_64_LITTLE_ENDIAN or header.machine != EM_X86_64:
        raise _UnsuitableError("it is not for x86-64")
    if header.kind != ET_EXEC:
        raise _UnsuitableError("it is not a static executable; pass its source instead")
    table_end = header.segments_offset + header.segment_count * SEGMENT.size
    if header.segment_bytes != SEGMENT.size or table_end > len(image):
        raise _UnsuitableError("it is truncated or damaged")

    table = image[header.segments_offset : table_end]
    segments = [_Segment._make(fields) for fields in SEGMENT.iter_unpack(table)]
    end = max(HEADER.size, table_end, *(s.offset + s.file_bytes for s in segments if s.file_bytes))
    if end > len(image):
        raise _UnsuitableError("it is truncated")
    kinds = {segment.kind for segment in segments}
    if kinds & {PT_DYNAMIC, PT_INTERP}:
        raise _UnsuitableError("it is dynamically linked; pass its source instead")
    if PT_LOAD not in kinds:
        raise _UnsuitableError("it has nothing to load")
    notes = (name for s in segments if s.kind == PT_NOTE for name in _note_names(image, s))
    if needs_note and NOTE_NAME not in notes:
        raise _UnsuitableError("it was not built for Driftfish; pass its source instead")

    # An empty segment may still name an offset, which the guest's loader checks.
    end = max(end, *(min(s.offset, len(image)) for s in segments))
    bare = header._replace(sections_offset=0, section_count=0, section_names=0)
    return HEADER.pack(*bare) + image[HEADER.size : end]


def _note_names(image: mmap.mmap, segment: _Segment) -> Iterator[bytes]:
    alignment = 8 if segment.alignment == 8 else 4
    notes = image[segment.offset : segment.offset + segment.file_bytes]
    position = 0
    while position + NOTE.size <= len(notes):
        name_bytes, content_bytes, _ = NOTE.unpack_from(notes, position)
        position += NOTE.size
        yield notes[position : position + name_bytes].rstrip(b"\0")
        for length in (name_bytes, content_bytes):
            position += length + -(position + length) % alignment
