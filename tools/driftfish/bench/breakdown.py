"""Says where the instructions of each capability case go, from the trace of `bench breakdown`."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping

from driftfish.bench.results import Result, Run
from driftfish.trace import Event, Record, Trace

# usr/bench/cases.h puts these around each operation, and names those that are to be described.
BENCH, BEGIN, END, NAME = 2, 1, 2, 3


def _phases(trace: Trace) -> Iterator[tuple[Record, str]]:
    """Every record in order of time, with what its core does from then on."""
    running: dict[int, str] = {}
    doing: dict[int, str] = {}
    for record in sorted(itertools.chain(*trace.cores), key=lambda record: record.time):
        core = record.core
        if record.is_a(Event.RUN, Event.MONITOR):
            application = "application" if record.argument else "idle, waking"
            running[core] = doing[core] = "monitor" if record.is_a(Event.MONITOR) else application
        elif record.begins_work():
            doing[core] = Event(record.event).name.lower()
        elif record.is_a(Event.DONE):
            doing[core] = running.get(core, "application")
        yield record, doing.get(core, "application")


def cases(trace: Trace) -> dict[str, Counter[str]]:
    """Under -icount one clock counts all cores' instructions, and only one core runs at a time.

    The time up to a record is charged to the phase that the record before it began.
    """
    found = {}
    name, spent = b"", None
    for (record, phase), (following, _) in itertools.pairwise(_phases(trace)):
        if (record.subsystem, record.event) == (BENCH, NAME):
            name += record.argument.to_bytes(4, "little")
        elif (record.subsystem, record.event) == (BENCH, BEGIN):
            spent = Counter[str]()
        elif (record.subsystem, record.event) == (BENCH, END) and spent is not None:
            if name:
                found[name.rstrip(bytes(1)).decode()] = spent
            name, spent = b"", None
        if spent is not None:
            spent[phase] += following.time - record.time
    return found


def describe(found: Mapping[str, Counter[str]]) -> Iterator[str]:
    for name, spent in found.items():
        parts = ", ".join(f"{part} {ticks:,}" for part, ticks in spent.most_common())
        yield f"{name:<16} {spent.total():>7,}: {parts}"


def results(found: Mapping[str, Counter[str]], run: Run) -> list[Result]:
    """Each phase as one sample, named CASE/PHASE, in the unit of the run's own first result."""
    return [
        Result("breakdown", f"{name}/{part}", "", run.results[0].unit, n, n, n, n, n, samples=1)
        for name, spent in found.items()
        for part, n in spent.most_common()
        if n >= 0
    ]
