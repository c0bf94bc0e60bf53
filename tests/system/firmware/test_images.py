"""What `driftfish image` writes, booted in each way in which a server could boot it."""

import pytest

LINES = """#include <stdio.h>
int main(int argc, char *argv[])
{
    for (int i = 1; i <= 200; i++)
        printf("line %d\\n", i);
    for (int i = 1; i < argc; i++)
        printf("<%s>\\n", argv[i]);
    for (char c = '!'; c <= '~'; c++)
        putchar(c);
    return putchar('\\n') - 3;
}
"""
TEXT = """it's "$x" }; halt #\\ `a`"""
ASCII = bytes(range(ord("!"), ord("~") + 1)).decode()
VGA = ("-device", "VGA")
STICK = ("-drive", "if=none,id=stick,format=raw,file=driftfish.iso", "-device", "qemu-xhci")
STICK += ("-device", "usb-storage,drive=stick,bootindex=0")


@pytest.fixture
def image(driftfish, tmp_path):
    (tmp_path / "lines.c").write_text(LINES)

    def make(*words):
        assert driftfish.command("image", *words).status == 0

    return make


def test_a_stick_under_a_bios_with_only_a_screen(server, image):
    image("--iso", "driftfish.iso", "--wait", 250, "lines.c", "--", TEXT, "a\nb")
    machine = server(*STICK, *VGA)
    machine.await_screen(f"*Run lines {TEXT} a?b", " Shell", " Self-tests", " Benchmarks, quick")
    machine.press("down", "down", "ret")
    machine.await_screen("Self-test of Driftfish", "selftest: PASSED", "P powers off")
    machine.press("p")
    machine.await_power_off()


def test_a_cd_under_uefi_with_only_a_screen(server, image):
    image("--iso", "driftfish.iso", "--wait", 0, "lines.c", "--", TEXT)
    machine = server("-cdrom", "driftfish.iso", *VGA, uefi=True)
    lines = machine.await_screen(f"line 200\n<{TEXT}>\n{ASCII}\nThe run has ended with status 7")
    machine.press(*["pgup"] * (200 // (len(lines) - 1) + 1))
    first = machine.await_screen("Lines 1 to ", "line 1\nline 2\n")
    assert first[:-1] == [f"line {number}" for number in range(1, len(lines))]
    machine.press("pgdn")
    machine.await_screen(f"Lines {len(lines)} to ", f"line {len(lines)}\n")


def test_the_application_over_the_network(server, image, tmp_path):
    """QEMU's own TFTP server, on a network that leads nowhere."""
    (tmp_path / "served").mkdir()
    (tmp_path / "menu.lst").write_text("module /x86_64/sbin/lines core=1 from-the-menu\n")
    image("--efi", "served/boot.efi", "--wait", 250, "--start=shell", "--menu=menu.lst", "lines.c")
    words = ["-netdev", "user,id=net,restrict=on,ipv6=off,tftp=served,bootfile=boot.efi"]
    words += ["-device", "virtio-net-pci,netdev=net,romfile=,bootindex=0"]
    machine = server(*words, *VGA, port=0x3F8, uefi=True)
    menu = machine.read_until("or after Enter, 2 starts")
    assert "1  Run menu.lst\r\n  2  Shell\r\n  3  Self-tests\r\n  4  Benchmarks\r\n" in menu
    machine.send("1")
    machine.read_until("line 200\r\n<from-the-menu>\r\n")
    machine.await_screen(f"<from-the-menu>\n{ASCII}\nThe run has ended with status 7")


def test_a_panic_reaches_the_framebuffer(server, image):
    image("--iso", "driftfish.iso", "--wait", 0)
    machine = server(*STICK, *VGA, "-cpu", "max,-fsgsbase", uefi=True)
    machine.await_screen("driftfish: panic: the processor lacks FSGSBASE")


def test_grubs_menu_on_the_consoles_port(server, image, tmp_path):
    (tmp_path / "given").mkdir()
    (tmp_path / "given/note").write_text("carried along\n")
    image("--iso", "driftfish.iso", "--wait", 250, "--console", "com2,57600", "--files", "given")
    machine = server("-drive", "format=raw,file=driftfish.iso", port=0x2F8)
    machine.read_until("Benchmarks, quick")
    machine.read_until("automatically")
    machine.send("\r")
    machine.read_until("driftfish> ")
    machine.send("cat /note; poweroff\r")
    machine.read_until("carried along\r\n")
    machine.await_power_off()


@pytest.mark.parametrize("medium", [[], ["--medium", "usb"]], ids=["application", "stick"])
def test_run_under_uefi_shows_only_the_program(driftfish, medium):
    outcome = driftfish.run("examples/hello", options=["--firmware", "uefi", *medium])
    assert outcome == type(outcome)(0, "Hello from hello on core 0\n", "")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--console com5", "expected com1 to com4"),
        ("--console com1,230400", "expected com1 to com4"),
        ("--boot-option log=0x0", "expected com1 to com4"),
        ("--wait -1", "expected a number"),
        ("--start program", "needs a PROGRAM or --menu"),
        ("--iso .", "is not a regular file"),
        ("--iso gone/a.iso", "its folder is missing"),
        ("--iso same --efi ./same", "both name"),
        ("gone.c", "there is no file gone.c"),
        ("-- argument", "need a PROGRAM"),
    ],
)
def test_a_refusal_leaves_the_old_image(driftfish, tmp_path, words, message):
    (tmp_path / "driftfish.iso").write_text("old")
    outcome = driftfish.command("image", *words.split())
    assert (outcome.status, message in outcome.stderr) == (125, True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [
        ("driftfish.iso", "old")
    ]
