"""The kernel's log gives one verdict however it arrives, and no bytes break its reader."""

import itertools

from hypothesis import example, given
from hypothesis import strategies as st

from driftfish.kernel_log import KernelLog
from tests.fuzz import files

SAMPLE = """\
core 0: console: input wanted
driftfish: stack 1 of hello at 0x401000 0x3ef000 0x3ef010
driftfish: stack 1 0x3ef020 0x401234
driftfish: stack 1
driftfish: state 0 client waits for a message
driftfish: stack 0 of client at 0x401000 0x3ef000 0x3ef010
driftfish: stack 0
driftfish: state 0
driftfish: error: something is amiss
driftfish: exit 3
"""
WORDS = [*"9 \r\nz-\u0663", "0x", " 0x1", "driftfish: exit 1\n", "driftfish: stack 1\n"]


def outcome(data, cuts=()):
    files.count_input()
    shown = []
    log = KernelLog(
        verbose=False,
        show=shown.append,
        on_input_wanted=lambda: shown.append("input"),
        symbol_file=lambda name: None,
    )
    edges = [0, *sorted(cuts), len(data)]
    for start, end in itertools.pairwise(edges):
        log.feed(data[start:end])
    log.finish()
    log.show_states(2)
    return log.status, shown


@example(b"driftfish: stack 1 of a at 0x4z 0x1 0x1", [])
@example(b"driftfish: exit " + b"9" * 5000, [])
@given(files.damaged(SAMPLE, WORDS), st.lists(st.integers(0, len(SAMPLE))))
def test_the_pieces_in_which_any_bytes_arrive_do_not_matter(data, cuts):
    status, shown = outcome(data)
    assert status is None or 0 <= status <= 255
    assert outcome(data, [min(cut, len(data)) for cut in cuts]) == (status, shown)


@given(st.sampled_from(["\n", "\r\n", "\r\r\n"]), st.booleans())
def test_line_ends_do_not_matter(end, is_last_missing):
    text = (SAMPLE.rstrip() if is_last_missing else SAMPLE).replace("\n", end)
    assert outcome(text.encode()) == outcome(SAMPLE.encode())
    assert outcome(text.encode())[0] == 3


@given(
    st.sampled_from(SAMPLE.splitlines()),
    st.text(st.characters(codec="utf-8", exclude_characters="\n")),
)
def test_what_a_program_logs_is_never_a_verdict(line, before):
    assert outcome(f"core 1: program: {before}{line}\n".encode()) == outcome(b"")
