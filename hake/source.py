"""Reading the text files that people write, and pointing at mistakes in them."""

import codecs
import difflib
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

FILE_BYTES_MAX = 1 << 20
SUGGESTED_LETTERS_MAX = 100  # comparing words takes quadratic time


@dataclass(frozen=True)
class Place:
    """A file, and where known a line and column in it, counted from 1."""

    path: Path
    line: int | None = None
    column: int | None = None

    def __str__(self) -> str:
        return ":".join(str(part) for part in (self.path, self.line, self.column) if part)


class SourceError(Exception):
    """A mistake in an input file. Its text is the whole message for the user."""

    def __init__(self, place: Place, message: str) -> None:
        super().__init__(f"{place}: error: {message}")


def read_start(path: Path, size: int) -> bytes:
    """Return up to `size` bytes of a file, unless they show that it is UTF-16."""
    try:
        with path.open("rb") as file:
            data = file.read(size)
    except OSError as error:
        raise SourceError(Place(path), f"cannot read it: {error.strerror}") from error
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise SourceError(Place(path), "the file is UTF-16; save it as UTF-8")
    return data


def read_text(path: Path) -> str:
    """Return a file's text with Unix line ends and without a byte-order mark.

    Bytes that are not UTF-8 survive as surrogates, as they do in file names.
    """
    data = read_start(path, FILE_BYTES_MAX + 1)
    if b"\0" in data:
        raise SourceError(Place(path), "this is not a text file")
    if len(data) > FILE_BYTES_MAX:
        raise SourceError(Place(path), f"expected a file of at most {FILE_BYTES_MAX} bytes")
    return data.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n").replace("\r", "\n")


def write_if_changed(path: Path, text: str) -> None:
    """Replace a file in one step. An unchanged one keeps its time, so nothing is rebuilt."""
    data = text.encode("utf-8", "surrogateescape")
    if path.is_file() and path.read_bytes() == data:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(path.name + ".partial")
    partial.write_bytes(data)
    partial.replace(path)


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return the end of a message about an unknown word: the nearest known one, or them all."""
    choices = sorted(known)
    if nearest := difflib.get_close_matches(word[:SUGGESTED_LETTERS_MAX], choices, n=1):
        return f"; did you mean '{nearest[0]}'?"
    return f"; expected one of {', '.join(choices)}" if choices else ""


def run_reporting_errors(main: Callable[[], None]) -> None:
    """Run a generator's main function. A SourceError ends it with its message and status 1."""
    try:
        main()
    except SourceError as error:
        sys.exit(str(error))
