"""Makes the CD image from which GRUB boots the system with Multiboot2."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from driftfish import host
from driftfish.errors import LaunchError

BIOS_MODULE_FOLDERS = ("/usr/lib/grub/i386-pc", "/usr/share/grub2/i386-pc")
MODULES = "normal multiboot2 serial terminfo terminal echo reboot"

# GRUB's complaints go to the kernel's log port. Under -no-reboot, `reboot` ends QEMU.
CONFIGURATION = """\
serial --unit=1
terminfo serial dumb
terminal_output serial
if multiboot2 /boot/cpu {options}; then
    if module2 --nounzip /boot/archive; then
        boot
    fi
fi
echo "driftfish: panic: GRUB could not load the system"
reboot
"""


def find_tools() -> tuple[str, str]:
    """Return grub-mkrescue and the folder of its BIOS modules, if all that it needs is there."""
    mkrescue = host.find_tool("grub-mkrescue", "grub2-mkrescue", package="grub-common")
    host.find_tool("xorriso", package="xorriso")
    modules = next((folder for folder in BIOS_MODULE_FOLDERS if Path(folder).is_dir()), None)
    if modules is None:
        raise LaunchError("GRUB's BIOS modules are missing; Debian's package grub-pc-bin has them")
    return mkrescue, modules


def make_image(kernel: Path, archive: IO[bytes], boot_options: Sequence[str]) -> IO[bytes]:
    """Return the image as an open file that has no name."""
    mkrescue, modules = find_tools()
    with tempfile.TemporaryDirectory(prefix="driftfish-") as name:
        contents, image = Path(name, "contents"), Path(name, "boot.iso")
        (contents / "boot/grub").mkdir(parents=True)
        configuration = CONFIGURATION.format(options=" ".join(boot_options))
        (contents / "boot/grub/grub.cfg").write_text(configuration)
        shutil.copyfile(kernel, contents / "boot/cpu")
        shutil.copyfile(host.descriptor_path(archive.fileno()), contents / "boot/archive")
        choices = [f"--install-modules={MODULES}", "--fonts=", "--locales=", "--themes="]
        status, printed = host.capture([mkrescue, "-d", modules, *choices, "-o", image, contents])
        if status != 0:
            raise LaunchError(f"grub-mkrescue failed:\n{printed.rstrip()}")
        return image.open("rb")
