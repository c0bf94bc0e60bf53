"""`driftfish cc`: gcc, with the guest's headers and libraries in place of the host's."""

import os
import signal
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NoReturn

from driftfish import host
from driftfish.errors import LaunchError
from hake import compiler, flags
from hake.graph import CUSTOMARY_LIBRARIES, DEFAULT_LIBRARIES
from hake.layout import Layout

STOPS_BEFORE_LINKING = frozenset({"-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"})
TAKES_NEXT_WORD = frozenset(
    {
        *("-o", "-x", "-I", "-D", "-U", "-L", "-l", "-T", "-u", "-e", "-z", "-B", "--param"),
        *("-MF", "-MT", "-MQ", "-include", "-imacros", "-isystem", "-iquote", "-idirafter"),
        *("-Xlinker", "-Xassembler", "-Xpreprocessor"),
    }
)
# Programs are static and have a fixed address, so these mean nothing.
IGNORED = frozenset({"-pie", "-static-pie", "-rdynamic"})
# What these hold elsewhere is in the libraries that every program gets.
BUILT_IN_LIBRARIES = frozenset({"pthread", "rt", "dl", "gcc", *CUSTOMARY_LIBRARIES})

Option = tuple[str, ...]


def cc(layout: Layout, words: Sequence[str]) -> NoReturn:
    program = host.find_tool(compiler.COMMAND, package="gcc")
    command = [program, *map(str, arguments(layout, words))]
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and gcc would too
        signal.signal(number, signal.SIG_DFL)
    os.execv(program, command)


def arguments(layout: Layout, words: Sequence[str]) -> list[str | Path]:
    """gcc's arguments. The user's come after ours, so that they win."""
    options = [option for option in _options(words) if option[0] not in IGNORED]
    names = {option[0] for option in options}
    if "-shared" in names:
        raise LaunchError("there are no shared libraries; build a static one")

    ours: list[str | Path] = [*flags.GUEST, *flags.NEWLIB]
    theirs: list[str | Path] = [word for option in options for word in option]
    headers = [
        *layout.public_includes(),
        layout.newlib / "include",
        Path(compiler.include_folder()),
    ]
    includes = [word for folder in headers for word in ("-isystem", folder)]
    has_input = any(name in ("-", "-l") or not name.startswith("-") for name in names)
    if names & STOPS_BEFORE_LINKING or not has_input:
        return [*ours, *theirs, *includes]

    folders = [Path(option[1]) for option in options if option[0] == "-L"]
    folders += [layout.libraries, layout.newlib / "lib"]
    theirs = [word for option in options for word in _resolved(option, folders)]
    if "-r" in names:
        return [*ours, "-nostdlib", "-no-pie", *theirs, *includes]
    script: list[str | Path] = [] if "-T" in names else ["-T", layout.domain_linker_script]
    archives = [*map(layout.library, DEFAULT_LIBRARIES), *layout.newlib_archives]
    group: list[str | Path] = ["-Wl,--start-group", *archives, "-lgcc", "-Wl,--end-group"]
    link = compiler.adapt(flags.GUEST_LINK)
    return [*ours, *link, *script, *theirs, *includes, "-x", "none", *group]


def _options(words: Sequence[str]) -> Iterator[Option]:
    """Group each option with its value."""
    rest = iter(words)
    for word in rest:
        if word in TAKES_NEXT_WORD:
            if (value := next(rest, None)) is None:
                raise LaunchError(f"{word} needs a value")
            yield word, value
        elif word.startswith(("-l", "-L")):
            yield word[:2], word[2:]
        else:
            yield (word,)


def _resolved(option: Option, folders: Sequence[Path]) -> Sequence[str | Path]:
    """Turn -lNAME into a path, because gcc would go on to look among the host's libraries."""
    if option[0] != "-l":
        return option
    name = option[1]
    file = name[1:] if name.startswith(":") else f"lib{name}.a"
    # Out of their group, newlib's definitions would be taken before the library OS's.
    if name in ("c", "m", *DEFAULT_LIBRARIES):
        return []
    for folder in folders:
        if (folder / file).is_file():
            return ["-Xlinker", folder / file]
    if name in BUILT_IN_LIBRARIES:
        return []
    raise LaunchError(f"cannot find -l{name}: Driftfish has no {file}, nor has any -L folder")
