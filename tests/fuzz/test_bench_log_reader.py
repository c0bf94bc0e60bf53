"""A benchmark log gives the results that were printed and no others, and names what is lost."""

import contextlib

from hypothesis import given
from hypothesis import strategies as st

from driftfish.bench import files as stored
from driftfish.bench import log
from driftfish.bench.results import Result
from driftfish.errors import LaunchError
from tests.fuzz import files

WORDS = [*'9 #.,;"[{\r\n\x1b=-', "result ", "\x1b[0m", "null", "1e999", "NaN", "\ud7ff"]
NOISE = ["", "\r", " ", "\t", "\x1b[2K", "\n", "\nZ\xfcrich \u8868\n", "\n[12:00:01] ", "\nnote "]

names = st.text("ab_9=-+@',;\"", min_size=1, max_size=5)


@st.composite
def results(draw):
    least, median, p99, most = sorted(
        draw(st.lists(st.integers(0, 2**64 - 1), min_size=4, max_size=4))
    )
    counters = draw(st.sampled_from([{}, {"cycles": 1.25}]))
    name, unit = draw(names), "guest instructions"
    return Result(name, name, "", unit, median, median, least, p99, most, 9, counters)


def texts_of(printed):
    benchmarks = list(dict.fromkeys(result.benchmark for result in printed))
    yield from ("suite 1", "fact system driftfish", f"plan {' '.join(benchmarks)}")
    for r in printed:
        counters = "".join(f" {name}={value}" for name, value in r.counters.items())
        fields = f"mean={r.mean} p99={r.p99} of={r.benchmark} clock=instructions{counters}"
        yield f"result {r.name} {r.median} {r.min} {r.max} {r.samples} ticks {fields}"
    for name in benchmarks:
        yield f"done {name} ok {sum(result.benchmark == name for result in printed)}"
    yield "end all"


def sealed(texts):
    return "".join(log.seal(text, 7, number) for number, text in enumerate(texts, start=1))


def parse(data):
    files.count_input()
    return stored.parse(data)


def all_results(parsed):
    return [result for run in parsed.runs for result in run.results]


def assert_can_be_stored(parsed):
    for render in (stored.to_json, stored.to_csv):
        assert all_results(parse(render(parsed).encode())) == all_results(parsed)


def assert_is_read_or_refused(data):
    try:
        parsed = parse(data)
    except LaunchError:
        return
    assert_can_be_stored(parsed)


result_lists = st.lists(results(), min_size=1, max_size=4)


@given(st.data(), result_lists, st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
def test_how_a_log_is_captured_changes_nothing(data, printed, encoding):
    end = data.draw(st.sampled_from(["\n", "\r\n", "\r", "\r\r\n"]))
    lines = sealed(texts_of(printed)).splitlines()
    text = "".join(line + data.draw(st.sampled_from(NOISE)) + "\n" for line in lines)
    parsed = parse(text.rstrip().replace("\n", end).encode(encoding, "replace"))
    assert all_results(parsed) == printed and not list(parsed.complaints())
    assert_can_be_stored(parsed)


@given(st.data(), result_lists)
def test_damage_invents_nothing_and_hides_no_loss(data, printed):
    with contextlib.suppress(LaunchError):
        parsed = parse(data.draw(files.damaged(sealed(texts_of(printed)), WORDS)))
        assert all(result in printed for result in all_results(parsed))
        assert all_results(parsed) == printed or list(parsed.complaints())


@given(st.data(), result_lists)
def test_wrong_records_under_right_checksums_are_read_or_refused(data, printed):
    damaged = data.draw(files.damaged("\n".join(texts_of(printed)), WORDS))
    assert_is_read_or_refused(sealed(damaged.decode("ascii", "ignore").split("\n")).encode())


@given(st.data(), result_lists, st.sampled_from([stored.to_json, stored.to_csv]))
def test_a_damaged_file_of_results_is_read_or_refused(data, printed, render):
    text = render(parse(sealed(texts_of(printed)).encode()))
    assert_is_read_or_refused(data.draw(files.damaged(text, WORDS)))
