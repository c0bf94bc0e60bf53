"""The API reference, and the filter that lets Doxygen read the headers' plain comments."""

import html
import re
import subprocess
from pathlib import Path

from hake.layout import Layout
from reference.comments import for_doxygen

ROOT = Path(__file__).resolve().parents[2]

HEADER = """/* Things. */
#define PATTERN "/* no comment */" /* see <a/b.h> */

/* Set *first or *second,
 * or `a<b`. */
int set(int *first,
        int *second);
int set_again(void);

int alone(void);
"""

MARKED = r"""/** @file
 * @brief Things. */
#define PATTERN "/* no comment */" /**< see \<a/b.h\> */

/** Set \*first or \*second,
 * or `a<b`. */
int set(int *first,
        int *second);
/** Set \*first or \*second, or `a<b`. */ int set_again(void);

int alone(void);
"""


def test_comments_are_marked_escaped_and_shared():
    assert for_doxygen(HEADER) == MARKED


def test_doxygen_describes_every_public_header_without_a_warning(tmp_path):
    command = [*Layout(ROOT).tool_command("reference"), tmp_path]
    ended = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")

    def text(page):
        markup = (tmp_path / "html" / page).read_text()
        return " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup)).split())

    files = text("files.html")
    assert all(header.name in files for header in ROOT.glob("lib/*/include/**/*.h"))
    capabilities = text("capabilities_8h.html")
    assert "Delete every other copy and every descendant" in capabilities
    assert "stored in *got" in capabilities
    assert capabilities.count("Take an empty slot of an L2 CNode") == 2
    assert 'href="capabilities_8h.html"' in (tmp_path / "html/index.html").read_text()
