"""The parts of the driftfish command that need no guest."""

import itertools
import struct
import subprocess
import sys

import pytest

from driftfish import archive, elf, options
from driftfish.errors import LaunchError
from driftfish.kernel_log import KernelLog

NOTE = '.section .note.d,"a",@note\n.balign 4\n.long 10, 0, 1\n.asciz "Driftfish"\n.balign 4\n'


def qemu_values(words, option):
    machine = options.parse(["run", *words]).machine
    pairs = itertools.pairwise(machine.arguments() + machine.qemu_arguments)
    return [value for word, value in pairs if word == option]


@pytest.mark.parametrize(
    ("text", "mebibytes"),
    [("64M", 64), ("512", 512), ("1g", 1024), ("1.5GiB", 1536), ("2 GB", 2048), ("65536k", 64)],
)
def test_memory_sizes(text, mebibytes):
    assert options.parse(["run", "--memory", text]).machine.memory_mib == mebibytes


def test_everything_after_the_dashes_is_the_programs():
    chosen = options.parse(["run", "p", "--cores", "2", "--", "--cores", "--", "", "--qemu-arg"])
    assert (chosen.program, chosen.cores) == ("p", 2)
    assert chosen.arguments == ["--cores", "--", "", "--qemu-arg"]


@pytest.mark.parametrize(
    ("option", "value"),
    [("-smp", "8,sockets=2"), ("-cpu", "EPYC"), ("-accel", "tcg,thread=single"), ("-m", "2G")],
)
def test_a_qemu_argument_replaces_ours(option, value):
    assert qemu_values([f"--qemu-arg={option}", "--qemu-arg", value], option) == [value]


def test_nodes_share_all_cores_and_memory():
    words = ["--cores", "5", "--numa", "3", "--memory", "100M"]
    numa = qemu_values(words, "-numa")
    assert [node.split("cpus=")[1] for node in numa[:3]] == ["0-0", "1-2", "3-4"]
    assert len([value for value in numa if value.startswith("dist,")]) == 3
    sizes = [backend.split(",")[2] for backend in qemu_values(words, "-object")]
    assert sizes == ["size=33M", "size=33M", "size=34M"]


def test_archive_layout(tmp_path):
    files = {"a": b"x" * 4097, "dir/b": b"y", "b": b"y", "empty": b""}
    with (tmp_path / "archive").open("wb") as output:
        size = archive.write(output, files)
    data = (tmp_path / "archive").read_bytes()
    assert size == len(data) == 4 * 4096
    assert struct.unpack_from("<8sII", data) == (b"DRIFTARC", 1, 4)
    entries = list(struct.iter_unpack("<QQ112s", data[16 : 16 + 4 * 128]))
    assert {n.rstrip(b"\0").decode(): data[at : at + size] for at, size, n in entries} == files
    assert all(offset % 4096 == 0 for offset, _, _ in entries)


def test_a_name_must_leave_room_for_its_nul(tmp_path):
    with (tmp_path / "archive").open("wb") as output, pytest.raises(LaunchError, match="111"):
        archive.write(output, {"\xe9" * 56: b""})


def test_plan_encoding():
    plan = [archive.Instance("d/a", ["a"], 3, False), archive.Instance("b", ["b", "", "x y"])]
    words = archive.encode_plan(plan).decode().split("\0")
    assert words == ["start", "3", "d/a", "1", "a", "wait", "0", "b", "3", "b", "", "x y", ""]


@pytest.fixture
def link(tmp_path, write):
    def link_program(assembly, *flags):
        source = write("p.s", f".text\n.globl _start\n_start: ret\n{assembly}")
        subprocess.run(["gcc", "-g", "-nostdlib", *flags, source, "-o", tmp_path / "p"], check=True)
        return tmp_path / "p"

    return link_program


def test_a_program_loses_only_what_is_not_loaded(link):
    path = link(NOTE + '.data\n.ascii "last"\n', "-static")
    image, whole = elf.read_program(path), path.read_bytes()
    assert b".debug_info" in whole
    assert image.endswith(b"last")
    assert image[64:] == whole[64 : len(image)]


@pytest.mark.parametrize(
    ("assembly", "flag", "message"),
    [
        ("", "-static", "not built for Driftfish"),
        (NOTE, "-pie", "not a static executable"),
        (NOTE, "-c", "not a static executable"),
        (NOTE, "-m32", "not for x86-64"),
    ],
)
def test_unsuitable_programs(link, assembly, flag, message):
    with pytest.raises(LaunchError, match=message):
        elf.read_program(link(assembly, flag))


def test_a_program_cut_short_anywhere_is_refused(link, write):
    image = elf.read_program(link(NOTE, "-static"))
    for length in [*range(0, len(image), 29), len(image) - 1]:
        with pytest.raises(LaunchError):
            elf.read_program(write("cut", image[:length]))


@pytest.mark.parametrize(
    ("log", "status", "shown"),
    [
        ("booting\ndriftfish: exit 3\n", 3, ""),
        ("driftfish: error: no core\ndriftfish: exit 1\n", 1, "driftfish: error: no core\n"),
        ("driftfish: exit 0\ndriftfish: panic: late", 125, "driftfish: panic: late\n"),
        ("driftfish: panic: bad\ndriftfish: exit 0\n", 125, "driftfish: panic: bad\n"),
        ("said driftfish: exit 0\n", None, ""),
    ],
)
def test_the_kernels_log_arriving_byte_by_byte(capfd, log, status, shown):
    reader = KernelLog(
        verbose=False,
        show=lambda line: print(line, file=sys.stderr),
        on_input_wanted=pytest.fail,
        symbol_file=pytest.fail,
    )
    for character in log:
        reader.feed(character.encode())
    reader.finish()
    assert (reader.status, capfd.readouterr().err) == (status, shown)
