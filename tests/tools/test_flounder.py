"""Flounder's command line and its messages. Booted tests compile and run what it generates."""

import subprocess
import sys
from pathlib import Path

import pytest

from flounder.header import header_text
from flounder.reader import read_interface
from flounder.stubs import source_text
from hake.source import SourceError

ROOT = Path(__file__).resolve().parents[2]
SAMPLE = """\
// A comment.
interface t "text" {
    typedef enum { a, b } e; /* another */
    rpc r(in e x, out String s[8], out uint8 data[n, 4]);
};
"""


def read(folder, data):
    path = folder / "t.if"
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return read_interface(path)


def run_flounder(folder):
    command = [sys.executable, "-I", ROOT / "tools/run_tool.py", "flounder", "t.if"]
    outputs = ["--header", "out dir/if/t_defs.h", "--source", "out dir/t_stubs.c"]
    return subprocess.run([*command, *outputs], cwd=folder, capture_output=True, text=True)


def test_an_rpc_has_the_documented_signatures(tmp_path):
    header = header_text(read(tmp_path, SAMPLE))
    first, ins = "struct t_binding *", "t_e_t in_x"
    outs = "char *out_s, uint8_t *out_data, size_t *length_out_data"
    received = "const char *out_s, const uint8_t *out_data, size_t length_out_data"
    assert "typedef enum { t_a, t_b } t_e_t;" in header
    assert f"errval_t (*r)({first}, {ins}, {outs});" in header
    assert f"errval_t (*r_call)({first}, {ins}, {outs});" in header
    assert f"errval_t (*r_call)({first}, struct event_closure, {ins});" in header
    assert f"void (*r_response)({first}, {received});" in header


@pytest.mark.parametrize(
    "saved",
    [
        SAMPLE.replace("\n", "\r\n").encode(),
        SAMPLE.replace("\n", "\r").encode(),
        SAMPLE.replace("    ", "\t").rstrip().encode("utf-8-sig"),
        SAMPLE.replace("A comment", "Zürich").encode("latin-1"),
    ],
)
def test_how_a_file_is_saved_changes_nothing(tmp_path, saved):
    assert source_text(read(tmp_path, saved)) == source_text(read(tmp_path, SAMPLE))


# The mistake is at the "^", which is not part of the text.
@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("message m() ^}", "expected ';', but found '}'"),
        ("message m(int^);", "expected a name, but found ')'"),
        ("message m(^uint23 x);", "unknown type 'uint23'; did you mean 'uint32'?"),
        ("message m(^later x); typedef int later;", "unknown type 'later'"),
        ("message m(^in int x);", "only an rpc has 'in'"),
        ("rpc r(^int x);", "expected 'in' or 'out'"),
        ("message m(int ^out);", "'out' is a reserved word"),
        ("message m(int x, char ^x);", "'x' is used twice"),
        ("message m(); message ^m();", "already a message 'm'"),
        ("message r_call(); rpc ^r();", "already a message 'r_call'"),
        ("message ^while();", "'while' has a meaning in C"),
        ("message ^errno();", "'errno' has a meaning in C"),
        ("message m(int x[^4]);", "as in x[length, 4]"),
        ("message m(int x[n^]);", "expected ','"),
        ("message m(String s[^0]);", "expected a number from 1"),
        ("message m(uint64 x[n, ^200000000]);", "expected a buffer of at most"),
        ("message m(^cap x[n, 4]);", "without strings or capabilities"),
        ("rpc r(out String ^s);", "the caller supplies the room"),
        ("typedef struct { int x^[2]; } s;", "expected ';', but found '['"),
        ("typedef struct { int x; int ^x; } s;", "already a field 'x'"),
        ("typedef struct { int ^float; } s;", "'float' has a meaning in C"),
        ("typedef enum { a, ^a } e;", "'t_a' is already declared"),
        ("typedef enum { ^bind } e;", "'t_bind' is already declared"),
        ("typedef int n; typedef enum { ^n_t } e;", "'t_n_t' is already declared"),
        ("typedef int ^size;", "'size' is a built-in type"),
        ("typedef int n; alias m ^n;", "'n' is not a built-in type"),
        ("typedef cap ^many[300];", "at most 256 separate values"),
        ("typedef char a[100000]; typedef a ^b[100000];", "expected a type of at most"),
        ("^/* message m();", "never closed"),
        ("message m(); ^#", "unexpected character '#'"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, body, message):
    with pytest.raises(SourceError) as raised:
        read(tmp_path, f"interface t {{\n{body.replace('^', '')}\n}};\n")
    assert str(raised.value).startswith(f"{tmp_path / 't.if'}:2:{body.index('^') + 1}: error: ")
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "1:1: error: expected '@' or 'interface', but found the end of the file"),
        ("interface t {};", "1:11: error: expected at least one message or rpc in this interface"),
        ("interface u { message m(); };", "1:11: error: expected the interface to be named 't'"),
    ],
)
def test_the_command_reports_a_mistake_and_writes_nothing(tmp_path, text, message):
    (tmp_path / "t.if").write_text(text)
    ended = run_flounder(tmp_path)
    assert ended.returncode == 1
    assert ended.stderr.startswith(f"t.if:{message}")
    assert not (tmp_path / "out dir").exists()


def test_the_command_writes_both_files(tmp_path):
    interface = read(tmp_path, SAMPLE)
    assert run_flounder(tmp_path).returncode == 0
    assert (tmp_path / "out dir/if/t_defs.h").read_text() == header_text(interface)
    assert (tmp_path / "out dir/t_stubs.c").read_text() == source_text(interface)
