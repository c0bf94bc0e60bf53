"""A checked interface: its types and messages."""

from dataclasses import dataclass
from enum import Enum

# The limit of a String that is declared without one, in bytes with the NUL.
DEFAULT_STRING_LIMIT = 4096


@dataclass(frozen=True)
class Integer:
    c_name: str
    size: int


@dataclass(frozen=True)
class Boolean:
    c_name: str


@dataclass(frozen=True)
class Enumeration:
    c_name: str
    members: tuple[str, ...]


@dataclass(frozen=True)
class String:
    c_name: str


@dataclass(frozen=True)
class Capability:
    c_name: str
    give_away: bool


@dataclass(frozen=True)
class Array:
    c_name: str
    element: "Type"
    count: int


@dataclass(frozen=True)
class Struct:
    c_name: str
    fields: tuple[tuple[str, "Type"], ...]


Type = Integer | Boolean | Enumeration | String | Capability | Array | Struct

BUILTINS: dict[str, Type] = {
    **{
        f"{sign}int{bits}": Integer(f"{sign}int{bits}_t", bits // 8)
        for sign in ("", "u")
        for bits in (8, 16, 32, 64)
    },
    **{name: Integer(f"{name}_t", 8) for name in ("intptr", "uintptr", "size", "errval")},
    "iref": Integer("iref_t", 4),
    "int": Integer("int32_t", 4),
    "char": Integer("char", 1),
    "bool": Boolean("bool"),
    "String": String("const char *"),
    "cap": Capability("struct capref", give_away=False),
    "give_away_cap": Capability("struct capref", give_away=True),
}

# Aliases that every interface has, unless it declares the name itself.
PREDECLARED = {"cycles": "uint64", "genpaddr": "uint64", "genvaddr": "uint64", "rsrcid": "uint32"}


def contains(type_: Type, kinds: tuple[type, ...]) -> bool:
    """Return whether a type is one of some kinds, or is made of one."""
    if isinstance(type_, Array):
        return contains(type_.element, kinds)
    if isinstance(type_, Struct):
        return any(contains(field, kinds) for _, field in type_.fields)
    return isinstance(type_, kinds)


def is_plain(type_: Type) -> bool:
    """Return whether copying a value's bytes is all that it takes to send it."""
    return not contains(type_, (String, Capability))


def size_bound(type_: Type) -> int:
    """Return a number of bytes that the C type does not exceed, padding included."""
    match type_:
        case Integer():
            return type_.size
        case Boolean():
            return 1
        case Array():
            return type_.count * size_bound(type_.element)
        case Struct():
            return sum((size_bound(field) + 7) // 8 * 8 for _, field in type_.fields)
        case Enumeration():
            return 4
    return 16


@dataclass(frozen=True, eq=False)
class Argument:
    """`T name`, `String name[limit]` or `T name[length_name, limit]`."""

    name: str
    type: Type
    is_out: bool = False
    limit: int | None = None
    length_name: str | None = None

    @property
    def is_buffer(self) -> bool:
        return self.length_name is not None


class Role(Enum):
    PLAIN = "FLOUNDER_PLAIN"
    CALL = "FLOUNDER_CALL"
    RESPONSE = "FLOUNDER_RESPONSE"


@dataclass(frozen=True)
class Message:
    name: str
    number: int
    role: Role
    arguments: tuple[Argument, ...]


@dataclass(frozen=True)
class Rpc:
    """A call and its response, whose number is the next one."""

    name: str
    arguments: tuple[Argument, ...]
    call: Message
    response: Message


@dataclass(frozen=True)
class Typedef:
    """A declared type. `renames` is the type that it is only another name for, if any."""

    type: Type
    renames: Type | None


@dataclass(frozen=True)
class Interface:
    name: str
    typedefs: tuple[Typedef, ...]
    messages: tuple[Message, ...]
    rpcs: tuple[Rpc, ...]

    @property
    def binding(self) -> str:
        return f"struct {self.name}_binding"
