"""The tools that make boot images are found under their other names, or their package is named."""

import shutil

import pytest

from driftfish import efi, firmware, font, grub
from driftfish.errors import LaunchError

TOOLS = ("grub-mkrescue", "xorriso", "mformat", "mcopy", "gcc", "objcopy")


@pytest.fixture
def tools(tmp_path, monkeypatch):
    """A host whose tools and GRUB modules can be taken away."""
    for name in TOOLS:
        (tmp_path / name).symlink_to(shutil.which(name) or shutil.which(name.replace("-", "2-")))
    for platform in ("i386-pc", "x86_64-efi"):
        (tmp_path / platform).mkdir()
        (tmp_path / platform / "multiboot2.mod").touch()
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(grub, "MODULE_FOLDERS", [tmp_path])
    return tmp_path


@pytest.mark.parametrize(
    ("gone", "package", "bios_works"),
    [
        ("grub-mkrescue", "grub-common", False),
        ("xorriso", "xorriso", False),
        ("i386-pc/multiboot2.mod", "grub-pc-bin", False),
        ("x86_64-efi/multiboot2.mod", "grub-efi-amd64-bin", True),
        ("mformat", "mtools", True),
    ],
)
def test_what_grub_lacks(tools, gone, package, bios_works):
    (tools / gone).unlink()
    with pytest.raises(LaunchError, match=f"package {package} has"):
        grub.find_tools(needs_uefi=bios_works)
    if bios_works:
        assert grub.find_tools(needs_uefi=False)[1:] == ["-d", tools / "i386-pc"]


def test_grub2_names(tools):
    (tools / "grub-mkrescue").rename(tools / "grub2-mkrescue")
    assert grub.find_tools() == [str(tools / "grub2-mkrescue")]


@pytest.mark.parametrize(
    ("module", "places", "find", "package"),
    [
        (efi, "INCLUDE_FOLDERS", efi.find_tools, "gnu-efi"),
        (efi, "LIBRARY_FOLDERS", efi.find_tools, "gnu-efi"),
        (firmware, "OVMF", firmware.find_ovmf, "ovmf"),
        (font, "FOLDERS", font.load, "grub-common"),
    ],
)
def test_missing_files(monkeypatch, module, places, find, package):
    monkeypatch.setattr(module, places, [])
    with pytest.raises(LaunchError, match=f"package {package} has"):
        find()


def test_either_of_grubs_fonts_serves(monkeypatch):
    glyphs = font.load()
    assert len({glyphs[at : at + font.HEIGHT] for at in range(0, len(glyphs), font.HEIGHT)}) == 95
    monkeypatch.setattr(font, "FILE_NAMES", ["unicode.pf2"])
    assert font.load() == glyphs


def test_a_damaged_font_is_named(monkeypatch, tmp_path):
    (tmp_path / "ascii.pf2").write_bytes(font.find().read_bytes()[:1000])
    monkeypatch.setattr(font, "FOLDERS", [tmp_path])
    with pytest.raises(LaunchError, match="is not a PF2 font"):
        font.load()
