"""The C parameters that stand for an interface's arguments."""

from collections.abc import Sequence

from flounder import model
from flounder.model import Argument


def declare(c_type: str, name: str) -> str:
    """Return a declaration such as `int x` or `char *x`."""
    return f"{c_type}{name}" if c_type.endswith("*") else f"{c_type} {name}"


def variable(argument: Argument) -> str:
    """Return an argument's name in C. The prefix keeps it clear of keywords and macros."""
    return f"{'out' if argument.is_out else 'in'}_{argument.name}"


def length_variable(argument: Argument) -> str:
    """Return the C name of a buffer's length."""
    return f"length_{variable(argument)}"


def _by_value(argument: Argument) -> list[str]:
    name, type_ = variable(argument), argument.type
    if argument.is_buffer:
        return [f"const {type_.c_name} *{name}", f"size_t {length_variable(argument)}"]
    if isinstance(type_, model.Array):
        is_const = type_.element.c_name.startswith("const")
        return [f"{'' if is_const else 'const '}{type_.c_name} {name}"]
    return [declare(type_.c_name, name)]


def _by_reference(argument: Argument) -> list[str]:
    name, type_ = variable(argument), argument.type
    if argument.is_buffer:
        return [f"{type_.c_name} *{name}", f"size_t *{length_variable(argument)}"]
    return [f"char *{name}" if isinstance(type_, model.String) else f"{type_.c_name} *{name}"]


def message_parameters(arguments: Sequence[Argument]) -> str:
    """Return what follows the leading parameters of a function that sends or handles a message."""
    return "".join(f", {text}" for argument in arguments for text in _by_value(argument))


def rpc_parameters(arguments: Sequence[Argument]) -> str:
    """Return what follows the binding in a function that makes or serves a call."""
    groups = (_by_reference(each) if each.is_out else _by_value(each) for each in arguments)
    return "".join(f", {text}" for group in groups for text in group)


def forwarded(arguments: Sequence[Argument]) -> str:
    """Return the names of message_parameters(), to pass them on."""
    return "".join(
        f", {variable(each)}" + (f", {length_variable(each)}" if each.is_buffer else "")
        for each in arguments
    )
