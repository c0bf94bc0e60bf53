"""Asks the compiler whether generated stubs are C."""

import subprocess

from flounder.header import header_text
from flounder.stubs import source_text
from hake import compiler, flags
from hake.layout import Layout
from hake.source import Place, write_if_changed
from hake.targets import Kind, Target
from tests.fuzz.files import ROOT


def assert_compiles(interface, folder, more=""):
    """Without a warning, under the flags of the system's own programs."""
    source = folder / "stubs.c"
    write_if_changed(folder / "if" / f"{interface.name}_defs.h", header_text(interface))
    write_if_changed(source, source_text(interface) + more)
    target = Target(Kind.APPLICATION, "stubs", Place(source), [source], includes=[folder])
    words = flags.compile_flags(target, Layout(ROOT), system=True)
    command = [compiler.COMMAND, *words, "-fsyntax-only", "-fmax-errors=5", source]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
