"""The grammar of Hakefiles: a small part of Haskell."""

import functools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from lark import Lark, Token, Tree
from lark.lark import PostLex

from hake.parsing import parse_text
from hake.source import Place, SourceError, read_text

GRAMMAR = r"""
    ?start: expression

    ?expression: let | concatenation
    let: _LET definition (_NEW_DEFINITION definition)* _IN expression
    definition: NAME+ "=" expression
    ?concatenation: call ("++" call)*
    ?call: atom+
    ?atom: name | string | number | list | tuple | record | "(" expression ")"

    name: NAME
    string: STRING
    number: NUMBER
    list: "[" (expression ("," expression)* ","?)? "]"
    tuple: "(" expression ("," expression)+ ")"
    record: atom "{" (field ("," field)* ","?)? "}"
    field: NAME "=" expression

    _LET: "let"
    _IN: "in"
    _NEW_DEFINITION: ";"
    NAME: /[A-Za-z_][A-Za-z0-9_']*(\.[A-Za-z_][A-Za-z0-9_']*)*/
    STRING: /"([^"\\\n]|\\.)*"/
    NUMBER: /[0-9]{1,30}/

    %ignore /\s+/
"""

# An unclosed string matches too, or else each quote in it would start another search.
_STRING_OR_COMMENT = re.compile(r'"([^"\\\n]|\\.)*"?|--.*|\{-')
_BLOCK_MARK = re.compile(r"\{-|-\}")


class _Layout(PostLex):
    """Separates the definitions of a let: a line that starts `name ... =` begins a new one."""

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        tokens = list(stream)
        enclosing: list[str] = []
        for index, token in enumerate(tokens):
            if enclosing[-1:] == ["let"] and _starts_later_definition(tokens, index):
                yield Token.new_borrow_pos("_NEW_DEFINITION", token, token)
            if token in ("let", "(", "[", "{"):
                enclosing.append(token)
            elif token in ("in", ")", "]", "}") and enclosing:
                enclosing.pop()
            yield token


def _starts_later_definition(tokens: Sequence[Token], index: int) -> bool:
    previous, first = tokens[index - 1], tokens[index]
    if previous.line == first.line or previous in ("let", ";"):
        return False
    for after in range(index, len(tokens)):
        if tokens[after].type != "NAME" or tokens[after].line != first.line:
            return after > index and tokens[after] == "="
    return False


def _blank_comments(path: Path, text: str) -> str:
    """Turn comments into spaces. They nest, which is beyond the lexer's regular expressions."""
    characters = list(text)
    position = 0
    while found := _STRING_OR_COMMENT.search(text, position):
        position = _block_end(path, text, found.start()) if found[0] == "{-" else found.end()
        if not found[0].startswith('"'):
            span = slice(found.start(), position)
            characters[span] = re.sub(".", " ", text[span])
    return "".join(characters)


def _block_end(path: Path, text: str, start: int) -> int:
    depth = 0
    for mark in _BLOCK_MARK.finditer(text, start):
        depth += 1 if mark[0] == "{-" else -1
        if depth == 0:
            return mark.end()
    place = Place(path, text.count("\n", 0, start) + 1, start - text.rfind("\n", 0, start))
    raise SourceError(place, "expected a '-}' to close this comment")


@functools.cache
def _parser() -> Lark:
    return Lark(GRAMMAR, parser="lalr", lexer="basic", postlex=_Layout(), propagate_positions=True)


def parse(path: Path) -> Tree[Token]:
    """Return a Hakefile's expression, or raise SourceError."""
    return parse_text(_parser(), path, _blank_comments(path, read_text(path)))
