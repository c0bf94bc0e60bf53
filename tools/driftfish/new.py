"""`driftfish new`: makes a folder with a client, a server and the interface between them."""

import re
import shlex
from pathlib import Path

from driftfish.errors import LaunchError
from flounder.reader import is_free_interface_name
from hake.layout import Layout

TEMPLATE = Path(__file__).with_name("template")
SUFFIX = ".in"  # keeps the system's own build away from the template's Hakefile
FALLBACK_NAME = "service"
# The library has names that an interface's would collide with, such as mem_binding.
TAKEN = frozenset({"mem"})


def new(layout: Layout, folder: Path) -> int:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise LaunchError(f"{folder} exists already, and is not an empty folder")
    name = interface_name(layout, folder.resolve().name)
    folder.mkdir(parents=True, exist_ok=True)
    for template in TEMPLATE.glob(f"*{SUFFIX}"):
        file = folder / template.stem.replace("NAME", name)
        file.write_text(template.read_text().replace("@NAME@", name))
    print(f"Created {folder} with client.c, server.c, {name}.if and a Hakefile.")
    print(f"Run it with: driftfish run {shlex.quote(str(folder))}")
    return 0


def interface_name(layout: Layout, folder_name: str) -> str:
    """A C identifier, as close to the folder's name as may be, that the system does not use."""
    name = "_".join(re.findall(r"[A-Za-z0-9]+", folder_name)) or FALLBACK_NAME
    headers = (folder / "if" / f"{name}_defs.h" for folder in layout.public_includes())
    is_the_systems = any(header.exists() for header in headers)
    if name[0].isdigit() or name in TAKEN or not is_free_interface_name(name) or is_the_systems:
        return f"my_{name}"
    return name
