"""Turns if/errors/*.errors into enum err_code and the table of its descriptions."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lark import Lark

from generate import c_text
from hake.parsing import parse_file, place_of, subtrees, tokens
from hake.source import Place, SourceError

CODE_BITS = 12
SUCCESS = "SYS_ERR_OK"

GRAMMAR = r"""
    start: group*
    group: "group" NAME "{" (NAME DESCRIPTION)* "}"

    NAME: /[A-Za-z_][A-Za-z0-9_]*/
    DESCRIPTION: /"([^"\\\n]|\\["\\])*"/
    %ignore /\s+/
    %ignore /\/\/[^\n]*/
"""


@dataclass(frozen=True)
class ErrorCode:
    name: str
    description: str  # a C string literal
    place: Place


def load(paths: Sequence[Path]) -> list[ErrorCode]:
    """Return the files' codes in order. A code's number is its index."""
    parser = Lark(GRAMMAR, parser="lalr")
    codes: dict[str, ErrorCode] = {}
    for path in paths:
        for group in subtrees(parse_file(parser, path)):
            prefix, *words = tokens(group)
            for name, description in zip(words[::2], words[1::2], strict=True):
                _add(codes, ErrorCode(prefix + name, description, place_of(path, name)))
    if not codes:
        raise SourceError(Place(paths[0]), f"expected at least {SUCCESS}")
    return list(codes.values())


def _add(codes: dict[str, ErrorCode], code: ErrorCode) -> None:
    if not codes and code.name != SUCCESS:
        raise SourceError(code.place, f"the first code must be {SUCCESS}, because it is 0")
    if earlier := codes.get(code.name):
        raise SourceError(code.place, f"{code.name} is already declared at {earlier.place}")
    if len(codes) == 1 << CODE_BITS:
        raise SourceError(code.place, f"too many codes: they must fit {CODE_BITS} bits")
    codes[code.name] = code


def header(codes: Sequence[ErrorCode]) -> str:
    parts = [
        c_text.enum("err_code", (code.name for code in codes)),
        c_text.comment("X(name, description) for every code, in numerical order from 0."),
        c_text.x_macro("ERR_CODE_TABLE", ((code.name, code.description) for code in codes)),
    ]
    return c_text.header_file("errors/codes.h", "if/errors", [], parts)
