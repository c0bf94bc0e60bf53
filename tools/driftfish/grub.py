"""Makes the hybrid CD and USB image, from which GRUB boots the system under a BIOS or UEFI."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from driftfish import host
from driftfish.boot_menu import Contents, parse_serial
from driftfish.errors import LaunchError

MODULE_FOLDERS = ("/usr/lib/grub", "/usr/lib/grub2", "/usr/share/grub2")
BIOS = ("BIOS", "i386-pc", "grub-pc-bin")
UEFI = ("UEFI", "x86_64-efi", "grub-efi-amd64-bin")

# The system takes VGA text from a BIOS, and from UEFI the mode that the firmware has set.
ENTRY = """\
menuentry {title} {{
    if multiboot2 /boot/cpu {words}; then
        set gfxpayload=$video
        if module2 --nounzip /boot/archive; then
            boot
        fi
    fi
    echo "driftfish: panic: GRUB could not load the system"
    {after_failure}
}}
"""
VIDEO = """\
set video=text
if [ "$grub_platform" = efi ]; then
    insmod efi_gop
    set video=auto
fi
"""
# GRUB's complaints go to the kernel's log port. Under -no-reboot, `reboot` ends QEMU.
FOR_LAUNCHER = """\
serial --port=0x2f8
terminfo serial dumb
terminal_output serial
"""
# Without it, the menu is wherever the firmware has its console.
ON_SERIAL_PORT = """\
if serial --port={port:#x} --speed={speed}; then
    terminal_input --append serial
    terminal_output --append serial
fi
"""


def _modules(firmware: str, platform: str, package: str) -> Path:
    for folder in MODULE_FOLDERS:
        if Path(folder, platform, "multiboot2.mod").is_file():
            return Path(folder, platform)
    raise LaunchError(f"GRUB's {firmware} modules are missing; Debian's package {package} has them")


def find_tools(*, needs_uefi: bool = True) -> list[str | Path]:
    """Return the command that makes the image, for both firmwares if the host can."""
    mkrescue = host.find_tool("grub-mkrescue", "grub2-mkrescue", package="grub-common")
    host.find_tool("xorriso", package="xorriso")
    bios_modules = _modules(*BIOS)
    try:
        _modules(*UEFI)
        for tool in ("mformat", "mcopy"):
            host.find_tool(tool, package="mtools")
    except LaunchError:
        if needs_uefi:
            raise
        return [mkrescue, "-d", bios_modules]
    return [mkrescue]


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "'\\''") + "'"


def _configuration(contents: Contents) -> Iterator[str]:
    words = contents.entries[contents.usual].words
    consoles = [word.removeprefix("console=") for word in words if word.startswith("console=")]
    port, speed = parse_serial(consoles[-1]) if consoles else (0, 0)
    if contents.is_launched:
        yield FOR_LAUNCHER
    elif port and speed:
        yield ON_SERIAL_PORT.format(port=port, speed=speed)
    yield VIDEO
    yield f"set default={contents.usual}\nset timeout={contents.seconds}\n"
    for entry in contents.entries:
        yield ENTRY.format(
            title=_quoted(entry.title),
            words=" ".join(entry.words),
            after_failure="reboot" if contents.is_launched else "sleep --interruptible 60",
        )


def make_image(contents: Contents, *, needs_uefi: bool = True) -> IO[bytes]:
    """Return the image as an open file that has no name."""
    command = find_tools(needs_uefi=needs_uefi)
    with tempfile.TemporaryDirectory(prefix="driftfish-") as name:
        boot = Path(name, "contents/boot")
        (boot / "grub").mkdir(parents=True)
        (boot / "grub/grub.cfg").write_text("".join(_configuration(contents)), encoding="utf-8")
        shutil.copyfile(contents.kernel, boot / "cpu")
        shutil.copyfile(host.descriptor_path(contents.archive.fileno()), boot / "archive")
        command += ["--fonts=", "--locales=", "--themes=", "-o", "boot.iso", "contents"]
        host.run_tool([*command, "-volid", "DRIFTFISH"], Path(name))
        return Path(name, "boot.iso").open("rb")
