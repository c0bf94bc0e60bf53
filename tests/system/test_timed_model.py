"""The model of caches and TLBs, as a program on the timed machine feels it."""

import re

import pytest

# Small caches are quick to fill. The latencies differ from the defaults', so only this file can
# give the figures below.
L1, L2, L3, LOCAL, REMOTE, SECOND_TLB, WALK = 5, 20, 50, 300, 700, 30, 100
MODEL = f"""
l1_data = {{ kib = 16, latency = {L1} }}
l2 = {{ kib = 64, latency = {L2} }}
l3 = {{ kib = 512, ways = 8, latency = {L3} }}
memory = {{ local = {LOCAL}, remote = {REMOTE} }}
tlb = {{ second_latency = {SECOND_TLB}, walk_latency = {WALK} }}
"""


def near(cycles):
    return pytest.approx(cycles, rel=0.1, abs=1)


def memory_costs(driftfish, *options):
    (driftfish.folder / "small.toml").write_text(MODEL)
    machine = ["--machine", "timed", "--model", "small.toml", "--numa", 2]
    outcome = driftfish.run("memory_costs", cores=2, options=[*machine, *options])
    assert outcome.status == 0
    return {name: int(value) for name, value in map(str.split, outcome.lines)}


def test_a_load_costs_what_the_users_model_says(driftfish):
    costs = memory_costs(driftfish)
    assert [costs[f"l{level}_kib"] for level in (1, 2, 3)] == [16, 64, 512]
    assert [costs[f"l{level}_full"] for level in (1, 2, 3)] == [near(L1), near(L2), near(L3)]
    assert [costs[f"l{level}_twice"] for level in (1, 2, 3)] == [near(L2), near(L3), near(LOCAL)]
    assert (costs["local"], costs["remote"]) == (near(LOCAL), near(REMOTE))
    assert costs["small_pages"] - costs["large_pages"] == near(SECOND_TLB)
    assert costs["after_a_call"] < costs["small_pages"] + WALK / 2
    assert costs["after_mprotect"] >= costs["small_pages"] + WALK


def test_without_pcids_a_call_empties_the_tlb(driftfish):
    costs = memory_costs(driftfish, "--boot-option", "pcid=off")
    assert costs["after_a_call"] >= costs["small_pages"] + WALK


def test_each_kind_of_instruction_pays_its_own_price(driftfish):
    kinds = ["divide_32", "divide_64", "divide_float", "gather", "string_start", "string_step"]
    kinds += ["vzeroall", "float_control", "fxsave", "xsave", "xgetbv", "read_base", "write_base"]
    kinds += ["popf", "cpuid", "clflush", "locked", "mfence", "lfence", "pause"]
    prices = {kind: 1000 * rank for rank, kind in enumerate(kinds, 1)}
    lines = ["[instructions]", *(f"{kind} = {price}" for kind, price in prices.items())]
    (driftfish.folder / "dear.toml").write_text("\n".join(lines))
    options = ["--machine", "timed", "--model", "dear.toml"]
    outcome = driftfish.run("instruction_costs", options=options)
    paid = {(kind, int(cycles) // 1000 * 1000) for kind, cycles in map(str.split, outcome.lines)}
    assert paid == {*prices.items(), ("ordinary", 0)}


def test_calibrate_compares_the_host_with_the_default_model(driftfish):
    outcome = driftfish.command("calibrate", "--quick")
    assert outcome.status == 0
    rows = re.findall(r"^(.*?) +([\d.]+) +[\d.]+ +[\d.]+ +([\d.]+) +(\S+)%$", outcome.stdout, re.M)
    model = {name: float(cycles) for name, _, cycles, _ in rows}
    chases = [model[f"pointer chase, {size}"] for size in ("16 KiB", "256 KiB", "4 MiB")]
    assert chases == [near(4), near(14), near(77)]
    # Its misses are independent, so they overlap.
    assert model["RandomAccess, 4 MiB"] < model["pointer chase, 4 MiB"] / 5
    for _, host, modelled, error in rows:
        assert 1 + int(error) / 100 == pytest.approx(float(modelled) / float(host), 0.1, 0.01)
