"""Files past a stated limit are refused, and below it the work is linear in their size."""

import re
import sys

import pytest

from driftfish import menu
from flounder.header import header_text
from flounder.reader import read_interface
from flounder.stubs import source_text
from hake import hakefile
from hake.graph import BuildGraph
from hake.layout import Layout
from hake.source import FILE_BYTES_MAX, SourceError
from tests.fuzz import files
from tests.fuzz.test_menu_reader import programs


def generate(path):
    interface = read_interface(path)
    return header_text(interface) + source_text(interface)


def configure(path):
    (path.parent / "a.c").touch()
    graph = BuildGraph(Layout(files.ROOT), path.parent, [], system=False)
    for target in hakefile.load(path, files.ROOT, system=False):
        graph.add_program(target, path.parent / target.name, headers=[])
    return graph.ninja.text()


READERS = {
    "t.if": generate,
    "Hakefile": configure,
    "menu.lst": lambda path: menu.plan(path, programs(), 254),
}


def repeated(pattern, count):
    """In the pattern, # is each number from 1 on, and ^ the one before."""
    return "".join(pattern.replace("#", str(n + 1)).replace("^", str(n)) for n in range(count))


def interface(body):
    return "t.if", f"interface t {{ {body} message last(); }};"


def applications(count):
    entry = 'a name = build application { target = name, cFiles = [ "a.c" ] }'
    return "Hakefile", f"let {entry} in [ " + repeated('a "t#",\n', count) + "]"


def doubling(first, step, last):
    return "Hakefile", f"let {first}\n{repeated(step, 60)} in {last}"


NESTED = "typedef struct { " + repeated("a@ f#; ", 200) + "} s#; typedef s# a#[1];"
PAST_A_LIMIT = {
    "4096 messages": interface(repeated("message m#();", 4096)),
    "32 deep": interface("typedef int a0;" + repeated("typedef a^ a#[1];", 34)),
    "255 letters": interface(f"message {'m' * 256}();"),
    "262144 fields": interface("typedef bool a0;" + repeated(NESTED.replace("@", "^"), 3)),
    "4096 entries": applications(4097),
    "too much|letters": doubling('a0 = "x"', "a# = a^ ++ a^\n", "a60"),
    "too much|elements": doubling("a0 = [ 1 ]", "a# = a^ ++ a^\n", "a60"),
    "too much|calls": doubling("f0 x = []", "f# x = f^ x ++ f^ x\n", "f60 1"),
    "too deeply": ("Hakefile", "[] ++ (" * 2000 + "[]" + ")" * 2000),
    "expected a ','|digits": ("Hakefile", f"[ {'9' * 5000} ]"),
    "127 arguments": ("menu.lst", "module client" + " a" * 128),
    "65536 instances": ("menu.lst", "module client core=0-253\n" * 259),
}


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_a_file_past_a_limit_is_refused(case):
    name, text = PAST_A_LIMIT[case]
    with files.saved(name, text.encode()) as path, pytest.raises(SourceError) as raised:
        READERS[name](path)
    assert case.partition("|")[0] in str(raised.value)
    assert re.match(r":\d+:", str(raised.value).removeprefix(str(path)))


@pytest.mark.parametrize("name", READERS)
def test_a_huge_file_is_refused_unread(name):
    with files.saved(name, b" " * (FILE_BYTES_MAX + 1)) as path:
        with path.open("ab") as file:
            file.truncate(1 << 36)
        with pytest.raises(SourceError, match=f"at most {FILE_BYTES_MAX} bytes"):
            READERS[name](path)
        path.unlink()
        path.symlink_to("/dev/zero")
        with pytest.raises(SourceError, match="not a text file"):
            READERS[name](path)


GROWING = {
    "messages": lambda n: interface(repeated("rpc r#(in int a, out bool b);", n)),
    "types": lambda n: interface("typedef int a0;" + repeated("typedef a^ a#;", n)),
    "targets": applications,
    "definitions": lambda n: ("Hakefile", "let " + repeated("a# = []\n", n) + "in a1"),
    "modules": lambda n: ("menu.lst", repeated("module client core=0-3 #\n", n)),
}


def calls_to_read(name, text):
    calls = 0

    def count(*_):
        nonlocal calls
        calls += 1

    with files.saved(name, text.encode()) as path:
        sys.setprofile(count)
        try:
            READERS[name](path)
        finally:
            sys.setprofile(None)
    return calls


@pytest.mark.parametrize("case", GROWING)
def test_work_is_linear(case):
    """Counted in function calls. The first reading also builds the parser."""
    _, base, small, large = (calls_to_read(*GROWING[case](size)) for size in (1, 1, 31, 301))
    assert large - base < 11 * (small - base)
