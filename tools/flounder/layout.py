"""How a message's arguments become the words, spans and capabilities that the runtime sends.

A span is a string, a buffer or a plain array. Span i has its element count in word i; every
scalar then takes one word of its own, so no padding ever leaves the sender.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from flounder import model
from flounder.model import Argument, Type


@dataclass(frozen=True)
class Part:
    """One scalar, span or capability. `path` leads to it from its argument, as in `.a[2].b`."""

    argument: Argument
    path: str
    type: Type
    index: int  # among the message's words, spans or capabilities

    @property
    def is_buffer(self) -> bool:
        return self.argument.is_buffer

    @property
    def is_string(self) -> bool:
        return isinstance(self.type, model.String)

    @property
    def element(self) -> Type:
        """What a span consists of. An array is a single element."""
        return model.BUILTINS["char"] if self.is_string else self.type

    @property
    def limit(self) -> int:
        """How many elements a span may have."""
        return self.argument.limit or (model.DEFAULT_STRING_LIMIT if self.is_string else 1)


@dataclass(frozen=True)
class Layout:
    spans: tuple[Part, ...]
    scalars: tuple[Part, ...]
    caps: tuple[Part, ...]

    @property
    def word_count(self) -> int:
        return len(self.spans) + len(self.scalars)


def part_count(type_: Type) -> int:
    """Return how many parts a value of this type is sent as."""
    if isinstance(type_, model.Struct):
        return sum(part_count(field) for _, field in type_.fields)
    if isinstance(type_, model.Array) and not model.is_plain(type_):
        return type_.count * part_count(type_.element)
    return 1


def _leaves(type_: Type, path: str) -> Iterator[tuple[str, Type]]:
    if isinstance(type_, model.Struct):
        for name, field in type_.fields:
            yield from _leaves(field, f"{path}.{name}")
    elif isinstance(type_, model.Array) and not model.is_plain(type_):
        for index in range(type_.count):
            yield from _leaves(type_.element, f"{path}[{index}]")
    else:
        yield path, type_


def layout_of(arguments: Sequence[Argument]) -> Layout:
    """Split arguments into parts."""
    spans: list[Part] = []
    caps: list[Part] = []
    scalars: list[tuple[Argument, str, Type]] = []
    for argument in arguments:
        leaves = [("", argument.type)] if argument.is_buffer else _leaves(argument.type, "")
        for path, type_ in leaves:
            if argument.is_buffer or isinstance(type_, model.String | model.Array):
                spans.append(Part(argument, path, type_, len(spans)))
            elif isinstance(type_, model.Capability):
                caps.append(Part(argument, path, type_, len(caps)))
            else:
                scalars.append((argument, path, type_))
    numbered = (Part(*scalar, index) for index, scalar in enumerate(scalars, len(spans)))
    return Layout(tuple(spans), tuple(numbered), tuple(caps))
