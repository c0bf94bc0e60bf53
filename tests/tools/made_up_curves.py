"""Results of the scaling loads, for tests that boot nothing."""

from driftfish.bench import catalogue
from driftfish.bench.results import CYCLES, Result, Run

KNOWN = catalogue.load()
LOADS = catalogue.loads(KNOWN)


def run_of(system, **loads):
    """Each load has its cold efficiency by cores. The warm one is a point higher."""
    return Run(
        {"system": system},
        [
            Result(f"scaling_{load}", f"scaling_{load}/{its_pass}/{cores}", "", unit, *[n] * 5, 1)
            for load, curve in loads.items()
            for cores, percent in curve.items()
            for its_pass, more in (("cold", 0), ("warm", 1))
            for unit, n in ((CYCLES, 100_000 // percent), ("percent", percent + more))
        ],
    )
