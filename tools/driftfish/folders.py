"""Packs the folder of --files, and unpacks /out for --output. usr/init/folders.c has the format."""

import contextlib
import os
import stat
import struct
from collections.abc import Iterator
from pathlib import Path

from driftfish.errors import LaunchError

FILES_NAME, OUTPUT_NAME = ".files", ".output"
OUTPUT_PORT = 0xEA
RECORD = struct.Struct("<IIQ")
END = RECORD.pack(0, 0, 0)
PATH_BYTES = 1024
GUEST_OUTPUT = b"/out/"


def _walk(folder: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """Links are followed, so each folder is paired with those that it lies in."""
    pending = [(folder, frozenset({folder.resolve()}))]
    while pending:
        current, above = pending.pop()
        for path in sorted(current.iterdir()):
            status = path.stat()
            if stat.S_ISDIR(status.st_mode):
                if path.resolve() in above:
                    raise LaunchError(f"--files: {path} links to a folder that it lies in")
                pending.append((path, above | {path.resolve()}))
            elif not stat.S_ISREG(status.st_mode):
                raise LaunchError(f"--files: {path} is neither a file nor a folder")
            yield path, status


def pack(folder: Path, memory_mib: int) -> bytes:
    """The guest holds the result twice, so it may take a quarter of the memory."""
    return pack_within(folder, memory_mib << 18, f"a quarter of {memory_mib}M; raise --memory")


def pack_within(folder: Path, most_bytes: int, limit_text: str) -> bytes:
    packed = bytearray()
    try:
        for path, status in _walk(folder):
            name = b"/" + os.fsencode(path.relative_to(folder)) + b"\0"
            is_directory = stat.S_ISDIR(status.st_mode)
            if len(name) > PATH_BYTES:
                raise LaunchError(f"--files: {path} is longer than {PATH_BYTES - 1} bytes")
            if not is_directory and len(packed) + status.st_size > most_bytes:
                raise LaunchError(f"--files: {folder} holds more than {limit_text}")
            contents = b"" if is_directory else path.read_bytes()
            packed += RECORD.pack(is_directory, len(name), len(contents)) + name + contents
    except OSError as error:
        raise LaunchError(f"--files: cannot read {error.filename}: {error.strerror}") from None
    return bytes(packed + END)


def prepare(folder: Path) -> None:
    """Fail before the run, rather than lose its results."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise LaunchError(f"--output: cannot make the folder {folder}: {error.strerror}") from None
    if not os.access(folder, os.W_OK | os.X_OK):
        raise LaunchError(f"--output: cannot write to {folder}")


def _parse(stream: bytes) -> list[tuple[list[bytes], bytes | None]]:
    """Return each path's parts, and its contents unless it is a directory."""
    entries: list[tuple[list[bytes], bytes | None]] = []
    at = 0
    while at + RECORD.size <= len(stream):
        is_directory, path_bytes, size = RECORD.unpack_from(stream, at)
        if path_bytes == 0:
            return entries
        start = at + RECORD.size + path_bytes
        path, at = stream[at + RECORD.size : start - 1], start + size
        parts = path.removeprefix(GUEST_OUTPUT).split(b"/")
        if b"\0" in path or {b"", b".", b".."} & set(parts):
            break
        entries.append((parts, None if is_directory else stream[start:at]))
    raise LaunchError("--output: /out did not come back whole, so nothing was written")


def _replace(directory: int, name: bytes, contents: bytes) -> None:
    temporary = f".driftfish-{os.urandom(8).hex()}"
    descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=directory)
    try:
        with open(descriptor, "wb") as file:
            file.write(contents)
        os.replace(temporary, os.fsdecode(name), src_dir_fd=directory, dst_dir_fd=directory)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(temporary, dir_fd=directory)


def _store(folder: Path, parts: list[bytes], contents: bytes | None) -> None:
    """No link is followed, so nothing lands outside the folder."""
    directory = os.open(folder, os.O_DIRECTORY)
    try:
        for name in parts if contents is None else parts[:-1]:
            with contextlib.suppress(FileExistsError):
                os.mkdir(name, dir_fd=directory)
            inner = os.open(name, os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=directory)
            os.close(directory)
            directory = inner
        if contents is not None:
            _replace(directory, parts[-1], contents)
    finally:
        os.close(directory)


def unpack(stream: bytes, folder: Path) -> None:
    for parts, contents in _parse(stream):
        try:
            _store(folder, parts, contents)
        except OSError as error:
            path = folder / os.fsdecode(b"/".join(parts))
            raise LaunchError(f"--output: cannot write {path}: {error.strerror}") from None
