"""The system's own build: its order, and what the host's compiler may not put into the kernel."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
VECTOR_REGISTER = re.compile(r"%([xyz]?mm\d|st\b|k[0-7]\b)")

# What some distribution's compiler, or a later one, does without being asked.
DEFAULTS = ["-fpie", "-fstack-protector-all", "-mred-zone", "-fcf-protection=full", "-mavx2"]
TEMPTATIONS = """
int table[64], other[64];
void add(void) { for (int i = 0; i < 64; i++) table[i] += other[i]; }
int leaf(int i) { volatile char local[64]; local[i] = 1; return local[0]; }
int *address(void) { return table; }
"""
SIGNS = {
    "vector registers": VECTOR_REGISTER,
    "a red zone": re.compile(r"-\d+\(%rsp[,)]"),
    "a stack protector": re.compile("__stack_chk"),
    "branch tracking": re.compile("endbr"),
    "position independence": re.compile(r"leaq\s+table\(%rip\)"),
}


def output(*command, **options):
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, **options).stdout


def test_whatever_includes_a_generated_file_is_built_after_it():
    """Ninja compares what the compiler read with the graph, so this covers every order of jobs."""
    report = output("ninja", "-f", "build/build.ninja", "-t", "missingdeps", "all", "all-tests")
    assert "No missing dependencies on generated files found" in report


def test_the_kernel_uses_no_vector_register():
    listing = output("objdump", "-d", "--no-show-raw-insn", "build/x86_64/sbin/cpu", check=True)
    assert "sysret" in listing
    assert [line for line in listing.splitlines() if VECTOR_REGISTER.search(line)] == []


@pytest.mark.parametrize("sign", SIGNS)
def test_the_kernels_flags_override_the_compilers_defaults(sign):
    commands = json.loads((ROOT / "build/compile_commands.json").read_text())
    entry = next(each for each in commands if "-DDRIFTFISH_KERNEL" in str(each))
    compiler, *words = entry.get("arguments") or shlex.split(entry["command"])
    flags = [word for word in words if word[:2] in ("-f", "-m") and not word.startswith("-flto")]

    def assembly(*extra):
        source = ["-O3", "-S", "-xc", "-o", "-", "-"]
        return output(compiler, *DEFAULTS, *extra, *source, input=TEMPTATIONS, check=True)

    unprotected = ["-fno-stack-protector"] if sign == "a red zone" else []
    assert SIGNS[sign].search(assembly(*unprotected))
    assert not SIGNS[sign].search(assembly(*flags))
