"""The record of counts: what `make bench-check` objects to, and that the documents agree."""

import re
from pathlib import Path

import pytest

from driftfish.bench import catalogue, files
from driftfish.bench.results import LINUX, OURS, Result
from record import documents, judge, measure

ROOT = Path(__file__).resolve().parents[2]


def counts(medians, unit="guest instructions"):
    results = [
        Result(name.partition("/")[0], name, "", unit, n, n, n, n, n, samples=1)
        for name, n in medians.items()
    ]
    return {result.key: result for result in results}


SERIES = {f"series/{size}": 1000 for size in range(20)}


@pytest.mark.parametrize(
    ("change", "objections"),
    [
        ({"rpc": 1049}, []),
        ({"rpc": 500}, []),
        ({"rpc": 1050}, ["RISEN   rpc: 1,000 -> 1,050 (+5.0%)"]),
        ({"rpc": None}, ["MISSING rpc"]),
        ({"series/3": 1300, "series/4": 800}, []),
        ({"series/3": 2000}, ["RISEN   series/3: 1,000 -> 2,000 (+100.0%)"]),
        (
            dict.fromkeys(SERIES, 1060),
            ["RISEN   series, the mean of 20 points: 1,000 -> 1,060 (+6.0%)"],
        ),
    ],
)
def test_the_check_objects_to_a_rise(change, objections):
    recorded = {"rpc": 1000} | SERIES
    now = {name: median for name, median in (recorded | change).items() if median}
    findings = judge.findings(counts(recorded), counts(now), ["rpc", "series"])
    assert [finding.remark for finding in findings if finding.fails] == objections


def test_the_check_objects_to_a_first_message_and_to_an_unrecorded_benchmark():
    old, new = (counts({"messages/copy": n}, "messages") for n in (0, 1))
    assert [finding.fails for finding in judge.findings(old, new, ["messages", "new"])] == [
        True
    ] * 2


def test_the_documents_show_the_record():
    """`make bench-docs` rewrites them."""
    texts, unknown = documents.rendered(ROOT)
    assert unknown == []
    for path, text in texts.items():
        assert documents.PLACE.search(text)
        assert path.read_text() == text


@pytest.mark.parametrize("part", [documents.COUNTS, documents.CYCLES])
def test_every_benchmark_is_recorded_and_shown(part):
    """`make bench-record` records them, and usr/bench/record/figures.toml gives each its place."""
    known = catalogue.load()
    record = files.load(documents.record_path(ROOT, part))
    names = set(measure.recorded(known, part))
    assert {key.benchmark for key in record.of(OURS)} == names
    on_linux = {name for name in names if known[name].is_on_linux(icount=part == documents.COUNTS)}
    assert {key.benchmark for key in record.of(LINUX)} == on_linux
    assert list(record.complaints()) == []
    shown = "".join((ROOT / name).read_text() for name in documents.DOCUMENTS)
    assert names <= set(re.findall(r"`(\w+)`", shown))


def test_the_small_form_of_the_scaling_loads_is_recorded():
    record = files.load(documents.record_path(ROOT, documents.SCALING_SMALL))
    assert {key.benchmark for key in record.of(OURS)} == set(measure.SMALL_LOADS)
    assert list(record.complaints()) == []
