"""A .if file gives C that compiles or a message with its place, however it is saved."""

from hypothesis import example, given
from hypothesis import strategies as st

from flounder import model
from flounder.header import header_text
from flounder.reader import read_interface
from flounder.stubs import source_text
from hake.source import SourceError
from tests.fuzz import files
from tests.fuzz.compiling import assert_compiles

SAMPLE = (files.ROOT / "tests/fuzz/varied.if").read_text().replace("varied", "t")
WORDS = [*'{}()[];,@"9a', "/*", "//", "typedef ", "struct ", "out ", "String ", "cap ", "0x", "\n"]
# Alone or joined by "_", these are keywords, macros, the library's names or the generator's own.
AWKWARD = """
    a b err sent values results received head words in_a out_a length_in_a a_t a_call a__tx i0 t
    bind binding self create cap size int uint8_t struct call EOF EDOM MIN PAGE_SIZE stdin assert
    thread lmp length BASE in_t_a_t chan tx_vtbl _ default putchar
"""
awkward_names = st.sampled_from(AWKWARD.split())


@st.composite
def interfaces(draw, name, names):
    """The text of an interface whose syntax is right. Each name comes from names()."""
    types = [*model.BUILTINS, "cycles"]
    lines = []

    def a_type():
        return draw(st.sampled_from(types[::-1]))

    def several(make, least=0):
        return [make() for _ in range(draw(st.integers(least, 3)))]

    def argument(direction):
        bound = draw(st.sampled_from(["", "", f"[{names()}, 3]"]))
        type_ = a_type()
        return f"{direction}{type_} {names()}{'[9]' if type_ == 'String' else bound}"

    for kind in draw(st.lists(st.sampled_from(["rename", "array", "struct", "enum"]), max_size=5)):
        if kind == "struct":
            shape = f"struct {{ {' '.join(several(lambda: f'{a_type()} {names()};', 1))} }}"
        else:
            shape = f"enum {{ {', '.join(several(names, 1))} }}" if kind == "enum" else a_type()
        types.append(names())
        lines.append(f"typedef {shape} {types[-1]}{'[2]' if kind == 'array' else ''};")
    for is_rpc in draw(st.lists(st.booleans(), min_size=1, max_size=3)):
        directions = st.sampled_from(["in ", "out "] if is_rpc else [""])
        arguments = ", ".join(map(argument, draw(st.lists(directions, max_size=3))))
        lines.append(f"{'rpc' if is_rpc else 'message'} {names()}({arguments});")
    return f"interface {name} {{\n" + "".join(f"    {line}\n" for line in lines) + "};\n"


def numbered_names():
    numbers = iter(range(1000))
    return lambda: f"n{next(numbers)}"


def compiles_or_is_refused(name, content):
    with files.saved(f"{name}.if", content) as path:
        try:
            interface = read_interface(path)
        except SourceError as error:
            files.assert_names_its_place(error, path)
        else:
            assert_compiles(interface, path.parent)


def outcome(content, folder="plain"):
    with files.saved("t.if", content, folder) as path:
        try:
            interface = read_interface(path)
        except SourceError as error:
            return str(error).partition(": error: ")[2]
        return header_text(interface), source_text(interface)


@given(st.data())
def test_any_shape_compiles_or_is_refused(data):
    compiles_or_is_refused("t", data.draw(interfaces("t", numbered_names())).encode())


@given(st.data(), awkward_names)
def test_any_names_compile_or_are_refused(data, name):
    plain = numbered_names()
    text = data.draw(interfaces(name, lambda: data.draw(st.just(plain()) | awkward_names)))
    compiles_or_is_refused(name, text.encode())


@example(b"interface t { typedef String pair[2]; message m(pair p); rpc r(in pair p); };")
@given(files.damaged(SAMPLE, WORDS))
def test_a_damaged_file_compiles_or_is_refused(content):
    compiles_or_is_refused("t", content)


@given(st.data(), files.folders)
def test_how_it_is_saved_changes_nothing(data, folder):
    text = data.draw(interfaces("t", numbered_names()))
    assert outcome(data.draw(files.savings(text, "//")), folder) == outcome(text.encode())
