"""The check of which folder may use which."""

import pytest

from lint import layers

TREE = {
    "kernel/core.h": "",
    "lib/kpi/include/kpi.h": "",
    "lib/barrelfish/include/os.h": "#include <kpi.h>",
    "lib/barrelfish/cap/slots.h": "#include <os.h>",
    "lib/barrelfish/vm/pages.h": '#include "../cap/slots.h"',
    "lib/a/include/a.h": "#include <os.h>",
    "lib/b/include/b.h": "#include <a.h>",
    "usr/app/main.c": "#include <b.h>\n#include <stdio.h>",
    "hake/tree.py": "import os",
    "tools/driftfish/run.py": "from hake import tree",
}


@pytest.mark.parametrize(
    ("file", "text", "complaint"),
    [
        ("usr/app/other.c", '#include "main.c"', None),
        ("kernel/x.c", "\n#include <os.h>", "kernel/x.c:2: may not use lib/barrelfish/include"),
        ("boot/x.S", '#include "../kernel/core.h"', "boot/x.S:1: may not use kernel/core.h"),
        ("usr/app/x.c", '#include "../../lib/barrelfish/cap/slots.h"', "usr/app/x.c:1: may not"),
        ("usr/app/Hakefile", 'cFiles = ["/lib/kpi/elf.c"]', "usr/app/Hakefile:1: may not"),
        ("lib/barrelfish/cap/x.c", '#include "../vm/pages.h"', "lib/barrelfish/cap/x.c:1: may"),
        ("lib/a/x.c", "#include <b.h>", "lib: these depend on each other"),
        ("hake/x.py", "from driftfish import run", "hake/x.py:1: may not use tools/driftfish"),
    ],
)
def test_each_kind_of_forbidden_use_is_named(tmp_path, file, text, complaint):
    for name, contents in (TREE | {file: text}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(contents)
    found = layers.complaints(tmp_path)
    assert [line[: len(complaint)] for line in found] == ([complaint] if complaint else [])
