"""A menu starts what its lines say, or gets a message with its line."""

import functools

from hypothesis import given
from hypothesis import strategies as st

from driftfish import archive, menu
from driftfish.programs import Programs
from hake.layout import Layout
from hake.source import SourceError
from tests.fuzz import files

CORES = 8
SAMPLE = """\
title A test
module /x86_64/sbin/spawnd boot
module /x86_64/sbin/demo/server core=1 spawnflags=1 # a remark
modulenounzip /x86_64/sbin/other nospawn
module /x86_64/sbin/client core=0,2-3 --rounds 10
"""
WORDS = [*",-#=/9 \n\u0663", "core=", "module ", "auto ", "a ", "/sbin/"]

arguments = st.lists(st.text("ab-=,'\"$\\%", min_size=1, max_size=5), max_size=4)
core_ranges = st.lists(st.integers(0, CORES - 1), min_size=2, max_size=2).map(sorted)
modules = st.tuples(
    st.sampled_from(["client", "demo/server"]), st.lists(core_ranges, max_size=3), arguments
)


@functools.cache
def programs():
    known = Programs(Layout(files.ROOT))
    known.supplied = {"client": b"", "demo/server": b""}
    return known


def line_of(name, ranges, words):
    cores = ",".join(f"{low}-{high}" if low < high else str(low) for low, high in ranges)
    return " ".join(["module", f"/x86_64/sbin/{name}", f"core={cores}" if cores else "", *words])


@given(st.data(), st.lists(modules, min_size=1, max_size=5), files.folders)
def test_it_starts_what_it_says_however_it_is_saved(data, lines, folder):
    text = "".join(f"{line_of(*line)}\n" for line in lines)
    expected = [
        archive.Instance(name, [name.split("/")[-1], *words], core, number == len(lines))
        for number, (name, ranges, words) in enumerate(lines, start=1)
        for core in dict.fromkeys(c for a, b in ranges or [(0, 0)] for c in range(a, b + 1))
    ]
    with files.saved("menu.lst", data.draw(files.savings(text, "#")), folder) as path:
        assert menu.plan(path, programs(), CORES) == expected


@given(files.damaged(SAMPLE, WORDS))
def test_a_damaged_menu_gives_a_plan_that_init_accepts_or_is_refused(content):
    with files.saved("menu.lst", content) as path:
        try:
            instances = menu.plan(path, programs(), CORES)
        except SourceError as error:
            files.assert_names_its_place(error, path)
            return
    assert any(instance.awaited for instance in instances)
    assert all(0 <= each.core < CORES and 1 <= len(each.arguments) <= 128 for each in instances)
    words = sum(4 + len(instance.arguments) for instance in instances)
    assert archive.encode_plan(instances).count(b"\0") == words
