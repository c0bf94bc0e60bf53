"""Writes the API reference to build/docs/html, from marked copies of the public headers."""

import shutil
import subprocess
import sys
from pathlib import Path

from driftfish import VERSION
from hake.layout import Layout
from hake.source import read_text, write_if_changed
from reference.comments import for_doxygen


def main() -> int:
    layout = Layout(Path())
    output = Path(sys.argv[1]) if sys.argv[1:] else layout.build / "docs"
    for part in ("include", "html"):
        shutil.rmtree(output / part, ignore_errors=True)
    # One tree, so that each header has the name by which programs include it.
    for folder in layout.public_includes():
        for header in folder.rglob("*.h"):
            name = header.relative_to(folder)
            if folder != layout.generated_include or name.parts[0] != "if":  # servers' own
                write_if_changed(output / "include" / name, for_doxygen(read_text(header)))
    shutil.copy("docs/api.md", output / "include")

    settings = f"{read_text(Path('docs/Doxyfile'))}PROJECT_NUMBER = {VERSION}\n"
    status = subprocess.run(["doxygen", "-"], input=settings, text=True, cwd=output).returncode
    if status == 0:
        print(f"Wrote {output / 'html/index.html'}")
    return status


if __name__ == "__main__":
    sys.exit(main())
