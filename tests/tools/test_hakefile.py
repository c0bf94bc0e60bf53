"""The Hakefile language, as a user's folder sees it."""

import pytest

from hake import hakefile
from hake.source import SourceError


@pytest.fixture
def load(tmp_path, write):
    for name in ("app/a.c", "app/b.c", "app/notes.txt", "app/own.if", "root/if/shared.if"):
        write(name)

    def load_text(text, system=False):
        return hakefile.load(write("app/Hakefile", text), tmp_path / "root", system=system)

    return load_text


def application(fields=""):
    return f'[ build application {{ target = "a", cFiles = [ "a.c" ]{fields} }} ]'


def summary(targets):
    return [(target.name, [source.name for source in target.sources]) for target in targets]


def test_an_empty_list_builds_nothing(load):
    assert load("-- nothing\n[ {- at {- all -} -} ]") == []


def test_every_field_of_an_application(load, tmp_path):
    (target,) = load("""
        [ build application {
            target = "examples/x", cFiles = [ "a.c", "b.c" ],
            addCFlags = [ "-DTEXT=\\"a -- b {- c\\"" ], addIncludes = [ "include", "/if" ],
            flounderBindings = [ "own" ], flounderExtraDefs = [ ("shared", ["rpcclient"]) ],
            addLibraries = libDeps [ "bench", "vfs" ], architectures = allArchitectures,
            mackerelDevices = [ "e1000" ], libraryOs = Config.libbarrelfish_pmap_array } ]""")
    assert summary([target]) == [("examples/x", ["a.c", "b.c"])]
    assert target.c_flags == ['-DTEXT="a -- b {- c"']
    assert target.includes == [tmp_path / "app/include", tmp_path / "root/if"]
    assert target.bindings == [tmp_path / "app/own.if"]
    assert target.interfaces == [tmp_path / "app/own.if", tmp_path / "root/if/shared.if"]
    assert list(target.libraries) == ["bench", "vfs"]


def test_find_takes_the_folders_own_files(load, write):
    write("app/deeper/c.c")
    write("app/.#a.c")
    text = '[ build application { target = "a", cFiles = (find withSuffices [".c"]) } ]'
    assert summary(load(text)) == [("a", ["a.c", "b.c"])]


def test_find_takes_another_folders_c_files(load, write):
    write("app/deeper/c.c")
    write("app/deeper/c.h")
    text = '[ build application { target = "a", cFiles = [ "a.c" ] ++ find (cInDir "deeper") } ]'
    assert summary(load(text)) == [("a", ["a.c", "c.c"])]
    with pytest.raises(SourceError, match=r"cannot list .*gone: No such file"):
        load(text.replace("deeper", "gone"))


def test_other_architectures_and_kinds_are_not_even_checked(load):
    text = """[
        build application { target = "x", cFiles = [ "arm.c" ], architectures = [ "armv7" ] },
        build drivermodule { whatever = unknown 1 },
        build library { target = "l", cFiles = [ "gone.c" ] },
        build application { target = "x", cFiles = [ "a.c" ], architectures = [ "x86_64" ] } ]"""
    assert summary(load(text)) == [("x", ["a.c"])]


def test_let_with_several_definitions(load):
    text = """
        let plain name = build application { target = prefix ++ name,
        cFiles = [ name ++ ".c" ] }
        \tprefix =
               "tests/"
            both first second = build application {
                target = first, cFiles = [ first ++ ".c" ] ++ [ second ++ ".c" ] }
        in [ plain "a" ] ++ [ both "b" "a" ]"""
    assert summary(load(text)) == [("tests/a", ["a.c"]), ("b", ["b.c", "a.c"])]


def test_an_interface_beside_the_hakefile_wins(load, write):
    own = write("app/shared.if")
    assert load(application(', flounderBindings = [ "shared" ]'))[0].bindings == [own]


def test_a_missing_interface_stops_only_the_systems_build(load, capsys):
    text = application(', flounderDefs = [ "octopus" ]')
    assert load(text)[0].interfaces == []
    assert "warning: there is no octopus.if" in capsys.readouterr().err
    with pytest.raises(SourceError, match=r"no octopus\.if"):
        load(text, system=True)


def test_as_windows_saves_it(load):
    text = "\ufeff-- caf\xe9\r\n" + application().replace(", ", ",\r\n\t")
    assert summary(load(text)) == [("a", ["a.c"])]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "1:1: error: expected .*but found the end of the file"),
        ('[ build application { target = "a" ]', "1:36: error: expected .*'}'.*but found ']'"),
        ('[ build application {\n target = "a"\n cFiles = [] } ]', "3:9: error: expected .*','"),
        ('[ build application { target = "a } ]', "1:32: error: expected a closing"),
        ("[\n  {- open ]", "2:3: error: expected a '-}'"),
        (application(",\n cfiles = []"), "2:2: error: .*did you mean 'cFiles'"),
        (application(",\n cFiles = []"), "2:2: error: 'cFiles' is given twice"),
        (application(', addCFlags = "-O3"'), "expected a list"),
        (application(", addCFlags = [ 3 ]"), "expected a string"),
        (application(', addCFlags = [ "-a" "-b" ]'), "expected a ','"),
        (application(', flounderExtraDefs = [ "own" ]'), "expected a pair"),
        (application().replace("a.c", "gone.c"), "1:48: error: there is no file .*gone.c"),
        (application().replace('"a"', '"../a"'), "expected a target such as"),
        (application().replace("build", "biuld"), "1:3: error: .*did you mean 'build'"),
        ('[ build application { cFiles = [ "a.c" ] } ]', "expected a field target"),
        ('[ build application { target = "a" } ]', "expected cFiles"),
        ("let a = a in a", "depends on itself"),
        ('[ "a" ]', "expected build application"),
        ("[]".encode("utf-16"), "UTF-16"),
    ],
)
def test_a_mistake_is_named_with_its_place(load, text, message):
    with pytest.raises(SourceError, match=f"Hakefile:.*{message}"):
        load(text)
