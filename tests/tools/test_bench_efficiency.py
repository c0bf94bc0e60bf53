"""Parallel efficiency on the host: which rows are chosen, their table and their figure."""

import re
from xml.etree import ElementTree

import pytest

from driftfish import __main__ as command
from driftfish import options
from driftfish.bench import files, runner, scaling
from driftfish.bench.command import _chosen
from driftfish.bench.results import LINUX, OURS, Results
from driftfish.errors import LaunchError
from driftfish.plot import draw, panels
from tests.tools.made_up_curves import KNOWN, LOADS, run_of

RESULTS = Results(
    [
        run_of(LINUX, files={1: 100, 32: 16}, tar={1: 100, 32: 50}),
        run_of(OURS, files={1: 100, 32: 90, 64: 84}, tar={1: 100, 32: 90, 64: 85}),
    ]
)


def chosen(*words):
    return _chosen(KNOWN, options.parse(["bench", *words]))


def test_the_loads_run_only_when_they_are_asked_for():
    assert chosen("scaling") == LOADS
    assert chosen("scaling_*tar", "rpc") == ["scaling_tar", "scaling_untar", "rpc"]
    assert chosen("sca*") == ["scale"]
    assert set(chosen("--list")) - set(chosen()) == set(LOADS)
    with pytest.raises(LaunchError, match="only a name that begins with 'scaling'"):
        chosen("*_postmark")


@pytest.mark.parametrize("form", [files.to_json, files.to_csv])
def test_the_table_has_linux_below_us_and_judges_32_and_64_cores(form, tmp_path, capsys):
    (tmp_path / "saved").write_text(form(RESULTS))
    assert command._dispatch(["bench", "--from-log", str(tmp_path / "saved"), "scaling"]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[:5] == [
        "efficiency by cores system pass base time 1 32 64",
        "scaling_files Driftfish cold 1,000 100% 90% 84% MISS modelled cycles",
        "scaling_files Driftfish warm 1,000 101% 91% 85% modelled cycles",
        "scaling_files Linux cold 1,000 100% 16% - modelled cycles",
        "scaling_files Linux warm 1,000 101% 17% - modelled cycles",
    ]
    assert "1 of 2 targets met by the median" in lines


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("scaling --machine qemu", "needs --machine timed or --accel kvm"),
        ("scaling --cores 4 --workers 2,8", "8 workers need a core each, and the machine has 4"),
        ("scaling --workers 65", "65 workers need a core each, and the machine has 64"),
        ("scaling --workers 2,0", "--workers: expected a number from 1 to"),
        ("scaling --workers ,", "--workers: expected a number from 1 to"),
        ("rpc --workers 2", "--workers and --warm are for 'scaling'"),
        ("scaling_fils", "did you mean 'scaling_files'"),
        ("scaling files", "the load 'files' is called scaling_files"),
    ],
)
def test_a_mistake_is_refused_before_anything_boots(words, cause):
    with pytest.raises(LaunchError, match=cause):
        command._dispatch(["bench", *words.split()])


def test_a_long_run_says_how_long_it_takes():
    def advice(*words):
        asked = options.parse(["bench", "--machine=timed", "scaling", *words])
        boots = runner.plan(KNOWN, LOADS, OURS, asked)
        assert [boot.names for boot in boots] == [[name] for name in LOADS]
        return " ".join(scaling.advice(KNOWN, boots, asked))

    whole, part = (int(re.search(r"(\d+) minutes", advice(*w))[1]) for w in ([], ["--workers=32"]))
    assert whole > part
    assert advice("--cores=4") == ""


def test_the_figure_has_linux_beside_us_and_marks_semperos_among_the_applications():
    figures = {figure.name: figure for figure in panels.figures(RESULTS)}
    assert [(panel.series, bool(panel.band)) for panel in figures["scaling"].panels] == [
        ({"files": {"1": 100, "32": 90, "64": 84}}, False),
        ({"files": {"1": 100, "32": 16}}, False),
        ({"tar": {"1": 100, "32": 90, "64": 85}}, True),
        ({"tar": {"1": 100, "32": 50}}, True),
    ]
    assert figures["scaling_warm"].panels[1].series == {"files": {"1": 101, "32": 17}}
    assert len({tuple(panel.order) for panel in figures["scaling"].panels} - {()}) == 1
    texts = set(ElementTree.fromstring(draw.for_report(figures["scaling"])).itertext())
    assert "SemperOS at 512, by another method" in texts
