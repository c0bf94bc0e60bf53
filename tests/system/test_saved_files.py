"""A whole project, saved as editors on other systems leave it, runs as the clean one does."""

import pytest

PROJECT = {
    "Hakefile": """\
-- Zürich
[ build application { target = "sum", cFiles = [ "my sum.c" ],
                      flounderBindings = [ "adder" ] } ]
""",
    "adder.if": """\
// Zürich
interface adder "Zürich" {
    typedef enum { zero, one } digit;
    rpc add(in digit a, out int sum);
};
""",
    "twice.h": """\
#define TWICE(x) \\
    (2 * (x)) // Zürich
""",
    "my sum.c": """\
#include "twice.h"
#include <if/adder_defs.h>
/* Zürich */
int main(int argc, char **argv)
{
    printf("%d %d %s.\\n", TWICE(adder_one), __LINE__, argv[argc - 1]);
}
""",
    "menu.lst": """\
module /x86_64/sbin/sum core=0 last
# Zürich
""",
}

SAVINGS = {
    "windows": lambda text: text.replace("\n", " \r\n").rstrip().encode("utf-8-sig"),
    "old mac": lambda text: text.replace("    ", "\t").replace("\n", "\r").encode("mac-roman"),
}


def save(folder, saving):
    folder.mkdir()
    for name, text in PROJECT.items():
        (folder / name).write_bytes(saving(text))


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_project_runs_however_it_was_saved(driftfish, tmp_path, saving):
    folder = tmp_path / "my project, été (copy 2)"
    save(folder, SAVINGS[saving])
    outcome = driftfish.command("run", "--cores", "1", "--menu", folder / "menu.lst", folder)
    assert (outcome.status, outcome.lines) == (0, ["2 6 last."])


def test_a_c_file_in_utf_16_is_named_as_such(driftfish, tmp_path):
    (tmp_path / "wide.c").write_text("int main(void) {}\n", "utf-16")
    outcome = driftfish.command("run", tmp_path / "wide.c")
    assert outcome.status == 125
    assert "wide.c: error: the file is UTF-16; save it as UTF-8" in outcome.stderr
