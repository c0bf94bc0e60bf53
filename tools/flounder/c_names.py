"""Names that generated C cannot use, because the language or the system's headers have them.

The build preprocesses the headers that generated code includes, so no list is kept by hand.
"""

import functools
import re
from dataclasses import dataclass, field
from pathlib import Path

from hake.layout import Layout
from hake.source import read_text

_KEYWORDS = """
    asm auto bool break case char const continue default do double else enum extern false float for
    goto if inline int long register restrict return short signed sizeof static struct switch true
    typedef typeof union unsigned void volatile while
"""

# The implementation's names, our include guards, and what most programs take from <errno.h>.
_RESERVED = re.compile(
    "|".join(_KEYWORDS.split())
    + r"|_[A-Z_].*|FLOUNDER_INTERFACE_.*|errno"
    + r"|E(PERM|NOENT|IO|AGAIN|NOMEM|ACCES|BUSY|EXIST|INVAL|RANGE)"
)

_DIRECTIVE = re.compile(r"^#(?:(define|undef) (\w+)(\(?))?.*", re.MULTILINE)
_ATTRIBUTE = re.compile(r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)")
_TOKEN = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\w+|\S""")
_TAG_KEYWORDS = ("struct", "union", "enum")


@dataclass
class _Declared:
    macros: dict[str, bool] = field(default_factory=dict)  # whether it takes arguments
    ordinary: set[str] = field(default_factory=set)  # types, functions, variables and constants
    tags: set[str] = field(default_factory=set)  # of those that have a body


@functools.cache
def _declared() -> _Declared:
    text = read_text(Layout(Path(__file__).resolve().parents[2]).preprocessed_support)
    declared = _Declared()
    for directive, name, parenthesis in _DIRECTIVE.findall(text):
        if directive == "define":
            declared.macros[name] = bool(parenthesis)
        else:
            declared.macros.pop(name, None)
    _add_file_scope(declared, _TOKEN.findall(_ATTRIBUTE.sub("", _DIRECTIVE.sub("", text))))
    return declared


def _add_file_scope(declared: _Declared, tokens: list[str]) -> None:
    """Brackets hide names, apart from an enum's and the parentheses of `void (*name)(int)`."""
    hides: list[bool] = []
    padded = ["", "", *tokens, ""]
    for earlier, previous, token, following in zip(*(padded[i:] for i in range(4)), strict=False):
        if token == "{":
            hides.append("enum" not in (earlier, previous))
        elif token in ("(", "["):
            hides.append(following != "*" or any(hides))
        elif token in ("}", ")", "]"):
            hides.pop()
        elif previous in _TAG_KEYWORDS:
            if following == "{":
                declared.tags.add(token)
        elif not (hides and hides[-1]):
            declared.ordinary.add(token)


def is_reserved_member(name: str) -> bool:
    """Return whether a structure's member or a variable cannot have this name."""
    return _declared().macros.get(name) is False or _RESERVED.fullmatch(name) is not None


def is_reserved_tag(name: str) -> bool:
    """Return whether a structure cannot have this name."""
    return name in _declared().tags or is_reserved_member(name)


def is_reserved_global(name: str) -> bool:
    """Return whether a type, constant or function cannot have this name."""
    declared = _declared()
    is_declared = name in declared.ordinary or name in declared.macros
    return is_declared or name.startswith("flounder_") or is_reserved_member(name)
