"""Parsing a file with a Lark grammar, with syntax errors that say what was expected."""

from pathlib import Path

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken
from lark.lexer import PatternStr

from hake.source import Place, SourceError, read_text


def place_of(path: Path, node: Token | Tree[Token]) -> Place:
    """Return where a token starts, or a tree that was parsed with propagate_positions."""
    if isinstance(node, Token):
        return Place(path, node.line, node.column)
    return Place(path) if node.meta.empty else Place(path, node.meta.line, node.meta.column)


def subtrees(tree: Tree[Token], rule: str | None = None) -> list[Tree[Token]]:
    """Return the children that are trees, or only those of one rule."""
    return [c for c in tree.children if isinstance(c, Tree) and rule in (None, c.data)]


def tokens(tree: Tree[Token]) -> list[Token]:
    """Return the children that are tokens."""
    return [child for child in tree.children if isinstance(child, Token)]


def parse_file(parser: Lark, path: Path) -> Tree[Token]:
    """Parse with an LALR parser, or raise SourceError.

    Messages call a terminal by its name in lower case: NAME is "a name".
    """
    return parse_text(parser, path, read_text(path))


def parse_text(parser: Lark, path: Path, text: str) -> Tree[Token]:
    """Like parse_file, for text that was already read from `path`."""
    try:
        return parser.parse(text)
    except UnexpectedToken as error:
        if error.token.type == "$END":
            place = Place(path, error.token.end_line or 1, error.token.end_column or 1)
            found = "the end of the file"
        else:
            place, found = Place(path, error.line, error.column), f"'{error.token}'"
        choices = sorted({_describe(parser, name) for name in error.accepts or error.expected})
        expected = " or ".join(filter(None, [", ".join(choices[:-1]), choices[-1]]))
        raise SourceError(place, f"expected {expected}, but found {found}") from error
    except UnexpectedCharacters as error:
        place = Place(path, error.line, error.column)
        raise SourceError(place, _stray_text(text[error.pos_in_stream :])) from error


def _stray_text(rest: str) -> str:
    if rest.startswith('"'):
        return "expected a closing '\"' for this string"
    if rest.startswith("/*"):
        return "this comment is never closed"
    return f"unexpected character {rest[0]!r}"


def _describe(parser: Lark, terminal: str) -> str:
    if terminal in ("$END", "<END-OF-FILE>"):
        return "the end of the file"
    pattern = parser.get_terminal(terminal).pattern
    if isinstance(pattern, PatternStr):
        return f"'{pattern.value}'"
    words = terminal.strip("_").lower().replace("_", " ")
    return f"an {words}" if words[0] in "aeiou" else f"a {words}"
