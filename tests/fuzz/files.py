"""What the properties of the text readers share: ways to save a file, and ways to damage one."""

import contextlib
import math
import tempfile
import time
from pathlib import Path

from hypothesis import HealthCheck, Phase, configuration, settings
from hypothesis import strategies as st

ROOT = Path(__file__).resolve().parents[2]
FOLDER_NAMES = ["plain", "my files, (copy 2)", "caf\xe9 \u8868 $HOME #1: it's"]
REMARKS = ["", " a remark", " Z\xfcrich \u20ac \u2028 \x85 \xa0", " \u8868 \U0001f41f \" ' \\ ;"]

input_count = 0
_end_time = math.inf


class TimeIsUp(KeyboardInterrupt):
    """Hypothesis takes other exceptions for failures."""


def _load_profile(**differences):
    configuration.set_hypothesis_home_dir(ROOT / "build/cache/hypothesis")
    common = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
    settings.register_profile("ours", **common, **differences)
    settings.load_profile("ours")


_load_profile(derandomize=True, max_examples=40)


def explore(seconds):
    """Have the properties that are defined from now on try new examples, until TimeIsUp."""
    global _end_time
    _end_time = time.monotonic() + seconds
    # Without shrinking, which the end of the time could interrupt, losing the failure.
    _load_profile(
        derandomize=False, max_examples=100, phases=[Phase.generate], report_multiple_bugs=False
    )


def count_input():
    global input_count
    if time.monotonic() > _end_time:
        raise TimeIsUp
    input_count += 1


@contextlib.contextmanager
def saved(name, content, folder="plain"):
    """A file with exactly these bytes."""
    count_input()
    with tempfile.TemporaryDirectory() as top:
        path = Path(top, folder, name)
        path.parent.mkdir()
        path.write_bytes(content)
        yield path


folders = st.sampled_from(FOLDER_NAMES)


@st.composite
def savings(draw, text, comment):
    """The bytes of `text` as some editor leaves it, with remarks that start with `comment`."""
    ends = st.sampled_from(draw(st.sampled_from([["\n"], ["\r\n"], ["\r"], ["\n", "\r\n"]])))
    space = draw(st.sampled_from([" ", "\t", " \t "]))
    remark = f" {comment}{draw(st.sampled_from(REMARKS))}"
    tails = st.sampled_from(["", " ", "\t ", remark, "\n  "])
    lines = [line.replace(" ", space) + draw(tails) + draw(ends) for line in text.splitlines()]
    whole = "".join(lines).rstrip() if draw(st.booleans()) else "".join(lines)
    return whole.encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "cp1252"])), "replace")


@st.composite
def damaged(draw, text, words):
    """The bytes of `text` with a few pieces lost, repeated or replaced, perhaps by `words`."""
    data = text.encode() if isinstance(text, str) else text
    known = st.sampled_from([word.encode() for word in words])
    insertions = st.one_of(known, known.map(lambda word: word * 5000), st.binary(max_size=3))
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(data)))
        end = start + draw(st.integers(0, 12))
        piece = draw(st.one_of(st.just(data[start:end] * 2), insertions))
        data = data[:start] + piece + data[end:]
    return data


def assert_names_its_place(error, path):
    """A refusal starts with the file, and any line that it gives is one that the file has."""
    place, separator, message = str(error).removeprefix(str(path)).partition(": error: ")
    assert str(error).startswith(str(path)) and separator and message
    if place:
        assert 1 <= int(place.split(":")[1]) <= len(path.read_bytes().splitlines()) + 1
