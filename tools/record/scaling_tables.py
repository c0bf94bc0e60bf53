"""What the documents say of parallel efficiency. Whatever the record lacks is shown as lacking."""

from driftfish.bench import catalogue, efficiency
from driftfish.bench.catalogue import Catalogue
from driftfish.bench.efficiency import COLD, TARGETS, Curve
from driftfish.bench.results import LINUX, OURS, Results

LOADS_COLUMNS = ("Row", "Each worker", "On Linux")


def loads(known: Catalogue) -> list[dict[str, str]]:
    cells = [(f"`{n}`", known[n].what, str(known[n].linux)) for n in catalogue.loads(known)]
    return [dict(zip(LOADS_COLUMNS, each, strict=True)) for each in cells]


def _base(curve: Curve) -> str:
    return f"{curve.alone.median:,}" if curve.alone else "-"


def curves(known: Catalogue, record: Results) -> tuple[list[dict[str, str]], tuple[str, ...]]:
    """The rows and the headings. A cell has our figure, and Linux's in brackets."""
    sides = [efficiency.curves(record.of(system).values()) for system in (OURS, LINUX)]
    crowds = sorted({n for side in sides for each in side.values() for n in each.percent} - {1})
    rows = []
    for name in catalogue.loads(known):
        ours, linux = (side.get((name, COLD), Curve()) for side in sides)
        row = {"Load": efficiency.load_of(name), "Base time": f"{_base(ours)} ({_base(linux)})"}
        for cores in crowds:
            own, theirs = (each.percent.get(cores, "-") for each in (ours, linux))
            is_missed = cores in ours.percent and ours.misses(cores)
            row[str(cores)] = f"**{own}** ({theirs})" if is_missed else f"{own} ({theirs})"
        rows.append(row)
    return rows, ("Load", "Base time", *map(str, crowds))


def summary(known: Catalogue, record: Results) -> str:
    found = efficiency.curves(record.of(OURS).values())
    names, missed, lacking = catalogue.loads(known), [], []
    for name in names:
        curve = found.get((name, COLD), Curve())
        verdicts = [curve.misses(cores) for cores in TARGETS if cores in curve.percent]
        if any(verdicts):
            missed.append(efficiency.load_of(name))
        elif len(verdicts) < len(TARGETS):
            lacking.append(efficiency.load_of(name))
    if len(lacking) == len(names):
        return "Driftfish's figures for the targets are not in the record."
    met = len(names) - len(missed) - len(lacking)
    sentences = [f"{met} of {len(names)} loads meet both targets."]
    sentences += [f"These miss: {', '.join(missed)}."] if missed else []
    sentences += [f"These are not fully recorded: {', '.join(lacking)}."] if lacking else []
    return " ".join(sentences)
