"""Hosts that lack part of what makes a boot image, or name it differently."""

import pytest

from driftfish import grub
from driftfish.errors import LaunchError

FILES = {
    "bin/grub-mkrescue": "grub-common",
    "bin/xorriso": "xorriso",
    "bin/mformat": "mtools",
    "bin/mcopy": "mtools",
    "grub/i386-pc/multiboot2.mod": "grub-pc-bin",
    "grub/x86_64-efi/multiboot2.mod": "grub-efi-amd64-bin",
}


@pytest.fixture(autouse=True)
def host(tmp_path, write, monkeypatch):
    for name in FILES:
        write(name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(grub, "MODULE_FOLDERS", [tmp_path / "grub"])


@pytest.mark.parametrize("missing", FILES)
def test_what_is_missing_is_named_with_its_package(tmp_path, missing):
    (tmp_path / missing).unlink()
    with pytest.raises(LaunchError, match=f"package {FILES[missing]} "):
        grub.find_tools()


def test_tools_may_be_named_grub2(tmp_path):
    renamed = (tmp_path / "bin/grub-mkrescue").rename(tmp_path / "bin/grub2-mkrescue")
    assert grub.find_tools()[0] == str(renamed)


def test_a_bios_boot_needs_no_mtools(tmp_path):
    (tmp_path / "bin/mformat").unlink()
    assert tmp_path / "grub/i386-pc" in grub.find_tools(needs_uefi=False)
