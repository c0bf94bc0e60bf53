"""Replays each libFuzzer target's seeds, and a fixed number of mutations of them."""

import re
import subprocess

import pytest

from tests.fuzz import campaign, seeds

MUTATIONS = 2000
TIMEOUT_SECONDS = 600


def run(target, corpus, *options):
    command = campaign.libfuzzer(target, corpus, *options)
    ended = subprocess.run(
        command, capture_output=True, text=True, errors="replace", timeout=TIMEOUT_SECONDS
    )
    assert ended.returncode == 0, ended.stderr
    return ended.stderr


@pytest.mark.parametrize("target", seeds.TARGETS)
def test_seeds_reach_every_property(target, tmp_path):
    sources = (campaign.ROOT / "tests/fuzz").glob(f"{target}*.c")
    marks = {mark for c in sources for mark in re.findall(r'REACHED\("(.*)"\)', c.read_text())}
    output = run(target, tmp_path / "corpus", "-runs=0")
    assert marks and set(re.findall(r"reached: (.*)", output)) == marks


@pytest.mark.parametrize("target", seeds.TARGETS)
def test_mutations_keep_the_properties(target, tmp_path):
    output = run(target, tmp_path / "corpus", "-seed=1", f"-runs={MUTATIONS}")
    assert f"Done {MUTATIONS} runs" in output
