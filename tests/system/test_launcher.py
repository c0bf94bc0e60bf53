"""What `driftfish run` takes as a program and a machine, and what it refuses."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

ECHO = r"""
#include <barrelfish/barrelfish.h>
int main(int argc, char **argv)
{
    printf("core %d:", disp_get_core_id());
    for (int i = 0; i < argc; i++)
        printf(" <%s>", argv[i]);
    printf("\n");
    return argc - 1;
}
"""

SPAWN = r"""
#include <barrelfish/barrelfish.h>
#include <barrelfish/spawn_client.h>
int main(int argc, char **argv)
{
    if (argc == 1)
        return 9;
    char *child[] = { argv[1], NULL };
    struct capref domain;
    uint8_t code;
    assert(err_is_ok(spawn_program(0, argv[1], child, NULL, 0, &domain)));
    assert(err_is_ok(spawn_wait(domain, &code, false)));
    return code;
}
"""


def write_folder(folder, files):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())
    return folder


def hakefile(**sources):
    entries = (
        f'build application {{ target = "demo/{name}", cFiles = [ "{source}" ] }}'
        for name, source in sources.items()
    )
    return f"[ {', '.join(entries)} ]"


def assert_refused(outcome, message):
    assert (outcome.status, outcome.stdout) == (125, "")
    assert message in outcome.stderr
    assert "Traceback" not in outcome.stderr


def test_arguments_output_and_status_pass_unchanged(driftfish):
    outcome = driftfish.run_source(ECHO, "a b", "", '"$x",\xe9', "--cores", name="my echo, $1")
    assert outcome.stdout == 'core 0: <my echo, $1> <a b> <> <"$x",\xe9> <--cores>\n'
    assert (outcome.status, outcome.stderr) == (4, "")


def test_the_log_goes_to_standard_error_when_asked(driftfish):
    outcome = driftfish.run_source(ECHO, options=["--verbose"])
    assert outcome.lines == ["core 0: <program>"]
    assert "driftfish: exit 0" in outcome.stderr


@pytest.mark.parametrize(
    "options",
    [
        "--firmware bios",
        "--firmware bios --memory 64M --boot-option revoke=broadcast",
        "--numa 2",
        "--icount",
        "--qemu-arg=-accel --qemu-arg=tcg,thread=single",
    ],
)
def test_other_machines(driftfish, options):
    outcome = driftfish.run_source(ECHO, cores=2, options=options.split())
    assert (outcome.status, outcome.lines) == (0, ["core 0: <program>"])


def test_a_folders_first_target_runs_and_spawns_by_name(driftfish, tmp_path):
    files = {"Hakefile": hakefile(first="spawn.c", second="echo.c"), "spawn.c": SPAWN}
    folder = write_folder(tmp_path / "my app, v2", files | {"echo.c": ECHO})
    assert driftfish.run(folder, "demo/second").lines == ["core 0: <demo/second>"]
    assert driftfish.run(folder, "first").status == 9  # its own argv[0]
    assert sorted(os.listdir(folder)) == ["Hakefile", "echo.c", "spawn.c"]


def test_a_folder_brings_its_own_interface(driftfish, tmp_path):
    files = {
        "Hakefile": """[ build application { target = "user", cFiles = [ "user.c" ],
            flounderBindings = [ "own" ], addCFlags = [ "-Wall", "-Werror" ] } ]""",
        "own.if": "interface own { typedef enum { a, b, c } letter; message say(letter l); };",
        "user.c": "#include <if/own_defs.h>\nint main(void) { int unused; return own_c; }",
    }
    outcome = driftfish.run(write_folder(tmp_path / "app", files))
    assert outcome.status == 2
    assert "warning: unused variable" in outcome.stderr


def test_a_menu_starts_programs_on_their_cores(driftfish, tmp_path):
    menu = (
        "module /x86_64/sbin/monitor\r\nmodule /x86_64/sbin/demo/unused nospawn\r\n"
        "module /x86_64/sbin/demo/echo core=1-2 x\r\n"
    )
    files = {"Hakefile": hakefile(unused="echo.c", echo="echo.c"), "echo.c": ECHO, "menu.lst": menu}
    folder = write_folder(tmp_path / "app", files)
    outcome = driftfish.run(folder, cores=3, options=["--menu", folder / "menu.lst"])
    assert sorted(outcome.lines) == ["core 1: <echo> <x>", "core 2: <echo> <x>"]
    assert outcome.status == 1


def test_an_older_header_moved_into_place_is_noticed(driftfish, tmp_path):
    main = '#include "v.h"\nint main(void) { return V; }'
    write_folder(tmp_path, {"old.h": "#define V 1", "v.h": "#define V 2", "p.c": main})
    assert driftfish.run("p.c").status == 2
    (tmp_path / "old.h").replace(tmp_path / "v.h")
    assert driftfish.run("p.c").status == 1


def test_several_runs_share_one_source(driftfish, tmp_path):
    write_folder(tmp_path, {"p.c": ECHO})
    with ThreadPoolExecutor() as pool:
        statuses = pool.map(lambda count: driftfish.run("p.c", *"x" * count).status, range(3))
    assert list(statuses) == [0, 1, 2]


def test_a_cache_that_cannot_be_made_is_done_without(driftfish, tmp_path):
    (tmp_path / "cache").touch()
    assert driftfish.run_source(ECHO).status == 0


def test_closed_standard_streams(driftfish, tmp_path):
    write_folder(tmp_path, {"p.c": ECHO})
    script = '"$0" run --timeout 120 p.c -- a b <&- >&- 2>&-'
    command = ["sh", "-c", script, driftfish.path]
    assert subprocess.run(command, cwd=tmp_path, env=driftfish.environment).returncode == 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--cores 0 tour", "from 1 to 254"),
        ("--cores 255 tour", "from 1 to 254"),
        ("--memory 8M tour", "too little memory"),
        ("--memory lots tour", "expected a size"),
        ("--cores 2 --numa 3 tour", "at least 3 cores"),
        ("--accel kvm --icount tour", "--icount needs --accel tcg"),
        ("--timeout nan tour", "positive number of seconds"),
        ("--firmware uefi --memory 64M tour", "UEFI firmware needs"),
        ("--firmware bios --medium application tour", "needs --firmware uefi"),
        ("--boot-option revoke=all tour", "expected one of revoke=broadcast"),
        ("--gdb-arg=-batch tour", "--gdb-arg needs --gdb"),
        ("--qemu-arg=-no-such-option tour", "-no-such-option"),
        ("--menu gone.lst", "gone.lst: error: cannot read it"),
        ("tour extra", "arguments go after --"),
        ("tuor", "did you mean 'tour'"),
        ("gone.c", "there is no file gone.c"),
        (".", "has no Hakefile"),
        ("/bin/sh", "not a suitable ELF file"),
    ],
)
def test_an_impossible_request(driftfish, words, message):
    assert_refused(driftfish.command("run", *words.split()), message)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("int main(void)\n{ return nothing; }", "program.c:2:10: error:"),
        ("int helper(void) { return 0; }", "undefined reference to `main'"),
    ],
)
def test_a_build_error_shows_the_diagnostic_alone(driftfish, source, message):
    outcome = driftfish.run_source(source)
    assert_refused(outcome, message)
    assert "ninja" not in outcome.stderr
    assert "-nostd" not in outcome.stderr


def test_a_program_that_outgrows_the_memory(driftfish):
    source = "char data[60 << 20] = { 1 }; int main(int argc, char **argv) { return data[argc]; }"
    assert_refused(driftfish.run_source(source, options=["--memory", "64M"]), "too little memory")


def test_a_missing_tool_is_named_with_its_package(driftfish, tmp_path):
    (tmp_path / "readlink").symlink_to(shutil.which("readlink"))
    driftfish.environment["PATH"] = str(tmp_path)
    assert_refused(driftfish.run("tour"), "package qemu-system-x86")
    assert_refused(driftfish.run_source(ECHO), "package gcc")


def test_bench_shows_a_result_beside_its_target(driftfish):
    outcome = driftfish.command("bench", "--timeout", 120, "invoke")
    name, median, _, low, high, _, target, *_ = outcome.lines[1].split()
    assert (outcome.status, name, target) == (0, "invoke", "100")
    assert 0 < int(low) <= int(median) <= int(high.replace(",", ""))
    assert_refused(driftfish.command("bench", "invok"), "did you mean 'invoke'")
