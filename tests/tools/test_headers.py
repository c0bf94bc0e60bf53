"""Every public header compiles alone, twice and in any company, and keeps everyday names free."""

import subprocess
from pathlib import Path

import pytest

from hake import compiler, flags

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
FOLDERS = [*sorted(ROOT.glob("lib/*/include")), BUILD / "include"]
HEADERS = [str(path.relative_to(folder)) for folder in FOLDERS for path in folder.rglob("*.h")]

# Programs written for Barrelfish also include these, whoever supplies them.
EXPECTED = """
    barrelfish/event_mutex.h barrelfish/event_queue.h barrelfish/lmp_endpoints.h if/monitor_defs.h
    arch/x86/barrelfish/perfmon.h arch/x86/barrelfish_kpi/perfmon_amd.h numa.h
    math.h unistd.h signal.h sys/types.h sys/time.h sys/mman.h sys/resource.h
"""
ALL_HEADERS = sorted({*HEADERS, *EXPECTED.split()})

EVERYDAY_NAMES = """
    frame binding my_core_id barrier handler info systime state buffer buf count counter result
    server client channel chan message msg request reply lock mutex cond sem queue list node next
    data size length core cores id iref name ws waitset thread threads start end stop done ready
    connected bound exported cap slot page pages region memory heap stack endpoint ring pool error
"""


def compile_texts(folder, texts):
    sources = [folder / f"{number}.c" for number in range(len(texts))]
    for source, text in zip(sources, texts, strict=True):
        source.write_text(text)
    command = [
        compiler.COMMAND,
        "-fsyntax-only",
        "-std=gnu99",
        *flags.SYSTEM_WARNINGS,
        *flags.GUEST,
    ]
    command += [*flags.NEWLIB, *(f"-I{include}" for include in FOLDERS)]
    command += ["-isystem", BUILD / "deps/newlib/include", "-isystem", compiler.include_folder()]
    ended = subprocess.run([*command, *sources], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr


def including(headers):
    return "".join(f"#include <{header}>\n" for header in headers)


def test_each_compiles_alone_and_twice(tmp_path):
    assert "barrelfish/barrelfish.h" in HEADERS
    compile_texts(tmp_path, [including([header, header]) for header in ALL_HEADERS])


@pytest.mark.parametrize("order", [ALL_HEADERS, ALL_HEADERS[::-1]], ids=["forwards", "backwards"])
def test_together_they_leave_everyday_names_free(tmp_path, order):
    definitions = "".join(f"struct mine *{name};\n" for name in EVERYDAY_NAMES.split())
    compile_texts(tmp_path, [including(order) + definitions])


def test_the_libraries_define_no_everyday_name():
    archives = sorted((BUILD / "x86_64/lib").glob("*.a"))
    command = ["nm", "--extern-only", "--defined-only", "--just-symbols", *archives]
    symbols = set(subprocess.check_output(command, text=True).split())
    assert "cap_retype" in symbols
    assert not symbols & set(EVERYDAY_NAMES.split())
