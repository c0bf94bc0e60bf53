"""`driftfish image`: writes the images from which a physical machine boots."""

import argparse
import contextlib
import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import IO

from driftfish import archive, boot_menu, efi, folders, font, grub, menu, placement
from driftfish.archive import Instance
from driftfish.boot import kernel_file
from driftfish.errors import LaunchError
from driftfish.machine import MAX_CORES
from driftfish.programs import Programs, base_name
from hake.layout import Layout

USUAL_ISO, USUAL_EFI = Path("driftfish.iso"), Path("driftfish.efi")
FILES_MIB = 512  # loaders put the archive below 4 GiB, in one piece


def image(layout: Layout, options: argparse.Namespace) -> int:
    iso, application = options.iso, options.efi
    if iso is None and application is None:
        iso, application = USUAL_ISO, USUAL_EFI
    _check(iso, application)
    kernel = kernel_file(layout)
    programs = Programs(layout, cflags=options.cflags)
    plan, own = _own_plan(programs, options)
    plan = [replace(instance, environment=options.env) for instance in plan]
    words = [*options.boot_option, *([f"console={options.console}"] if options.console else [])]
    entries = boot_menu.entries(own, words)
    names = [entry.name for entry in entries]
    if options.start and options.start not in names:
        raise LaunchError(f"--start {options.start} needs a PROGRAM or --menu")

    files = programs.images() | boot_menu.standard_plans() | {archive.FONT_NAME: font.load()}
    if plan:
        files[archive.PLAN_NAME] = archive.encode_plan(plan)
    menu_places = menu.places(options.menu, MAX_CORES) if options.menu else []
    files |= placement.files([*menu_places, *options.place])
    if options.files:
        files[folders.FILES_NAME] = folders.pack_within(
            options.files, FILES_MIB << 20, f"{FILES_MIB}M, which is all that an image takes"
        )
    with contextlib.ExitStack() as stack:
        packed = stack.enter_context(tempfile.TemporaryFile())
        archive.write(packed, files)
        usual = names.index(options.start) if options.start else 0
        contents = boot_menu.Contents(kernel, packed, entries, usual, options.wait)
        made = {}
        if iso:
            made[iso] = stack.enter_context(grub.make_image(contents))
        if application:
            made[application] = stack.enter_context(efi.make_application(layout, contents))
        _store(made)
    for path, purpose in ((iso, "a CD or USB stick, BIOS or UEFI"), (application, "UEFI alone")):
        if path:
            print(f"{path}: {path.stat().st_size / (1 << 20):.1f} MiB, for {purpose}")
    return 0


def _check(iso: Path | None, application: Path | None) -> None:
    """Refuse before anything is built."""
    if iso and application and iso.resolve() == application.resolve():
        raise LaunchError(f"--iso and --efi both name {iso}")
    for path in filter(None, (iso, application)):
        if path.exists() and not path.is_file():
            raise LaunchError(
                f"{path} is not a regular file; write a file, and copy that to a disk"
            )
        if not os.access(path.resolve().parent, os.W_OK | os.X_OK):
            raise LaunchError(f"cannot write {path}: its folder is missing or not writable")
    if iso:
        grub.find_tools()
    if application:
        efi.find_tools()
    font.find()


def _own_plan(programs: Programs, options: argparse.Namespace) -> tuple[list[Instance], str | None]:
    """Return what the user's entry starts, and what the boot menu says of it."""
    if options.arguments and (options.menu or options.program is None):
        raise LaunchError("arguments after -- need a PROGRAM; with --menu they go on its lines")
    first = "" if options.program is None else programs.supply(options.program)
    for companion in options.companions:
        programs.supply(companion)
    if options.menu:
        return menu.plan(options.menu, programs, MAX_CORES), options.menu.name
    if not first:
        return [], None
    arguments = [base_name(first), *options.arguments]
    return [Instance(first, arguments)], " ".join(arguments)


def _store(made: dict[Path, IO[bytes]]) -> None:
    """No old image is replaced until every new one is whole."""
    temporaries: dict[Path, Path] = {}
    try:
        for path, source in made.items():
            temporaries[path] = path.resolve().with_name(f".driftfish-{os.urandom(8).hex()}")
            with temporaries[path].open("xb") as copy:
                shutil.copyfileobj(source, copy)
        for path, temporary in temporaries.items():
            temporary.replace(path.resolve())
    except OSError as error:
        raise LaunchError(f"cannot write {path}: {error.strerror}") from None
    finally:
        for temporary in temporaries.values():
            temporary.unlink(missing_ok=True)
